"""The decorator that lets a node or a tool ask."""

import asyncio
import functools
import inspect
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from types import FrameType
from typing import Any, Protocol, TypeVar, Unpack, overload

from .._cascade import FeatureKeywords, Features, Layer, layer
from .._client.transport import Registrar
from .._errors import GatewayBootstrapError
from .call import NodeCall, PauseSignal
from .task import Task
from .vetting import vet

# Neighbours run on other threads and loops.
_POLL_SECONDS = 0.01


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
        wrapped = {
            kind: as_node(body, node.name, defaults) for kind, body in bodies.items() if body
        }
        return node.model_copy(update=wrapped)
    if not callable(node):
        raise TypeError(
            f"hitl_node takes a function, a method or a @tool, not {type(node).__name__}; "
            "give features by keyword, as in @hitl_node(features=...)"
        )
    return as_node(node, getattr(node, "__name__", type(node).__name__), defaults)


def as_node(function: Callable[..., Any], name: str, defaults: Layer) -> Callable[..., Any]:
    """Wrap a function, so that a question inside it can pause its task."""

    @functools.wraps(function)
    def node(*args: Any, **kwargs: Any) -> Any:
        is_tool = _is_tool_body(node, sys._getframe().f_back)
        call = NodeCall(name, function, args, kwargs, defaults, Task.current(), is_tool)
        neighbours = call.neighbours
        with neighbours.running() if neighbours else nullcontext():
            if call.task and call.task.needs_vetting:
                vet(call.task)
            try:
                with call.bound():
                    earlier = call.earlier_result
                    result = earlier.value if earlier else function(*args, **kwargs)
                    call.returns(result)
            finally:
                call.run_deferred()
        if call.unanswered is None:
            return result
        while neighbours and neighbours.may_yet_ask and not _is_on_event_loop():
            time.sleep(_POLL_SECONDS)
        raise PauseSignal if call.outer else call.unanswered.signal

    @functools.wraps(function)
    async def async_node(*args: Any, **kwargs: Any) -> Any:
        is_tool = _is_tool_body(async_node, sys._getframe().f_back)
        call = NodeCall(name, function, args, kwargs, defaults, Task.current(), is_tool)
        neighbours = call.neighbours
        with neighbours.running() if neighbours else nullcontext():
            if call.task and call.task.needs_vetting:
                await asyncio.to_thread(vet, call.task)
            if Registrar.default is None and call.task and call.task.held():
                # Checking an answer can take the masking settings, which are read from files.
                with suppress(GatewayBootstrapError):
                    await asyncio.to_thread(Registrar.current)
            try:
                with call.bound():
                    earlier = call.earlier_result
                    result = earlier.value if earlier else await function(*args, **kwargs)
                    call.returns(result)
            finally:
                if call.deferred:
                    await asyncio.to_thread(call.run_deferred)
        if call.unanswered is None:
            return result
        while neighbours and neighbours.may_yet_ask:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        raise PauseSignal if call.outer else call.unanswered.signal

    is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
    return async_node if is_async else node


def _is_tool_body(function: Callable[..., Any], caller: FrameType | None) -> bool:
    """Whether a LangChain tool is calling this as its whole body, rather than as a helper."""
    tool = caller.f_locals.get("self") if caller else None
    if not hasattr(tool, "return_direct"):
        return False
    owners = {"func": tool, "coroutine": tool, "_run": type(tool), "_arun": type(tool)}
    return any(getattr(owner, name, None) is function for name, owner in owners.items())


def _is_on_event_loop() -> bool:
    with suppress(RuntimeError):
        return bool(asyncio.get_running_loop())
    return False
