"""The decorator that lets a node or a tool ask."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, Unpack, overload

from .._cascade import FeatureKeywords, Features, Layer, layer
from .call import Call
from .task import Task


class _Tool(Protocol):
    """A LangChain tool, known by its shape so that LangChain need not be imported."""

    name: str
    return_direct: bool


Node = TypeVar("Node", bound=Callable[..., Any] | _Tool)


@overload
def hitl_node(node: Node, /) -> Node: ...
@overload
def hitl_node(
    *, features: Features = None, **flat: Unpack[FeatureKeywords]
) -> Callable[[Node], Node]: ...
def hitl_node(
    node: Any = None, /, *, features: Features = None, **flat: Unpack[FeatureKeywords]
) -> Any:
    """Let a node, method or tool ask questions. Features given here are their defaults.

    @hg.hitl_node(channels="#ops")
    def review(state):
        return {"ship": hg.raise_approval("ship", "Ship it?")["decision"] == "approve"}
    """
    decorate = functools.partial(_decorate, defaults=layer(features, flat))
    return decorate if node is None else decorate(node)


def _decorate(node: Any, defaults: Layer) -> Any:
    if hasattr(node, "func") and hasattr(node, "coroutine"):
        bodies = {"func": node.func, "coroutine": node.coroutine}
        wrapped = {kind: _wrap(body, node.name, defaults) for kind, body in bodies.items() if body}
        return node.model_copy(update=wrapped)
    if not callable(node):
        raise TypeError(
            f"hitl_node takes a function, a method or a @tool, not {type(node).__name__}; "
            "give features by keyword, as in @hitl_node(features=...)"
        )
    return _wrap(node, getattr(node, "__name__", type(node).__name__), defaults)


def _wrap(function: Callable[..., Any], name: str, defaults: Layer) -> Callable[..., Any]:
    @functools.wraps(function)
    def node(*args: Any, **kwargs: Any) -> Any:
        call = Call(name, function, args, kwargs, defaults, Task.current())
        with call.bound():
            result = function(*args, **kwargs)
        if call.open_question is None:
            return result
        if call.must_register:
            call.open_question.register_and_show()
        raise call.open_question.unanswered.signal

    @functools.wraps(function)
    async def async_node(*args: Any, **kwargs: Any) -> Any:
        call = Call(name, function, args, kwargs, defaults, Task.current())
        with call.bound():
            result = await function(*args, **kwargs)
        if call.open_question is None:
            return result
        if call.must_register:
            await asyncio.to_thread(call.open_question.register_and_show)
        raise call.open_question.unanswered.signal

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return async_node if is_async else node
