"""The decorator that puts a function under the gateway's rules."""

import functools
import inspect
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from os import PathLike
from typing import Any, TypeVar, Unpack, overload

from .._cascade import FeatureKeywords, Features, Layer, layer
from .._gate.client import ToolCall
from .._gate.verdict import CallDenied, Verdict, invalid
from .._langgraph.call import NodeCall
from .._langgraph.guarding import Guarded, names, picked

F = TypeVar("F", bound=Callable[..., Any])

# What frameworks hand to a tool besides its arguments. One that is in use has been imported.
_CONTEXTS = {
    "langgraph.prebuilt.tool_node": "ToolRuntime",
    "langgraph.runtime": "Runtime",
    "pydantic_ai.tools": "RunContext",
    "agents.run_context": "RunContextWrapper",
}


@overload
def guard(function: F, /) -> F: ...
@overload
def guard(
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
    state: Collection[str] = (),
    cwd: str | PathLike[str] | None = None,
    workspace: str | PathLike[str] | None = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> Callable[[F], F]: ...
def guard(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    ignore: Collection[str] = (),
    state: Collection[str] = (),
    cwd: str | PathLike[str] | None = None,
    workspace: str | PathLike[str] | None = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> Any:
    """Run a function only once the gateway allows its arguments, and report its result.

    It runs with any edits, or else raises `CallDenied`. Rules see it as `name`. `ignore` lists
    parameters that are neither shown nor judged, such as a connection. `state` names the fields
    of the surrounding `hitl_node`'s state that rules and people may see. `cwd` is where
    its relative paths start, and `workspace` is its project's folder.

    @hg.guard(channels="#finance")
    def refund(order: str, amount: float) -> str: ...
    """
    own, ignored = layer(features, flat), names(ignore)

    def decorate(function: Any) -> Any:
        _check(function, ignored)
        about = name or function.__name__, ignored, own, names(state), cwd, workspace
        return _wrap(_Guard(function, *about))

    return decorate if function is None else decorate(function)


def _check(function: Any, ignored: frozenset[str]) -> None:
    if not (inspect.isfunction(function) or inspect.ismethod(function)):
        raise TypeError(
            f"guard takes a function, not {type(function).__name__}; put it directly above the "
            "def, below @tool or @staticmethod, and give a name as in @guard(name=...)"
        )
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("guard cannot tell when a generator has run; guard a function that returns")
    if hasattr(function, "raw_function"):
        raise TypeError(
            "validate_call would change the arguments after they were judged; put guard below it"
        )
    if unknown := ignored - inspect.signature(function).parameters.keys():
        raise TypeError(f"{function.__name__} has no parameter {min(unknown)!r} to ignore")


def _wrap(guard: "_Guard") -> Callable[..., Any]:
    function, signature = guard.function, inspect.signature(guard.function)

    def prepared(args: Any, kwargs: Any) -> tuple[Guarded[Any], Callable[[Verdict], Any]]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return Guarded(guard.call(bound)), functools.partial(guard.run, bound)

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        call, body = prepared(args, kwargs)
        return call.run(body)

    @functools.wraps(function)
    async def async_guarded(*args: Any, **kwargs: Any) -> Any:
        call, body = prepared(args, kwargs)
        return await call.arun(body)

    return async_guarded if inspect.iscoroutinefunction(function) else guarded


@dataclass(frozen=True)
class _Guard:
    function: Callable[..., Any]
    name: str
    ignored: frozenset[str]
    features: Layer
    state: frozenset[str]
    cwd: object
    workspace: object

    def call(self, bound: inspect.BoundArguments) -> ToolCall:
        named, rest = self._judged(bound)
        if twice := named.keys() & rest.keys():
            raise CallDenied(invalid(f"it has two arguments named {min(twice)}"))
        about = (inspect.getdoc(self.function) or "").partition("\n\n")[0]
        node = NodeCall.current() if self.state else None
        state = picked(node and node.state, self.state)
        return ToolCall(
            self.name,
            named | rest,
            (self.features,),
            description=about,
            state=state,
            cwd=self.cwd,
            workspace=self.workspace,
        )

    def run(self, bound: inspect.BoundArguments, verdict: Verdict) -> Any:
        named, rest = self._judged(bound)
        bound.arguments.update({name: verdict.args[name] for name in named})
        rest.update({name: verdict.args[name] for name in rest})
        return self.function(*bound.args, **bound.kwargs)

    def _judged(self, bound: inspect.BoundArguments) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the arguments to judge: the named ones, and those that `**kwargs` holds."""
        named, rest = {}, {}
        for index, (name, value) in enumerate(bound.arguments.items()):
            is_receiver = index == 0 and name in ("self", "cls") and self._is_method_of(value)
            if is_receiver or name in self.ignored or _is_context(value):
                continue
            if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
                rest = value
            else:
                named[name] = value
        return named, rest

    def _is_method_of(self, value: object) -> bool:
        owner = self.function.__qualname__.rpartition(".")[0]
        classes = (value if isinstance(value, type) else type(value)).__mro__
        return any(each.__qualname__ == owner for each in classes)


def _is_context(value: object) -> bool:
    loaded = (getattr(sys.modules.get(module), name, ()) for module, name in _CONTEXTS.items())
    return any(isinstance(value, each) for each in loaded)
