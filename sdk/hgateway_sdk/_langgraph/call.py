"""A running call of a `hitl_node`: what it was given, and the pause that must leave it."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, is_dataclass
from typing import Any

from pydantic import BaseModel

from .._cascade import Layer
from .._errors import HitlNodeRequired
from .._wire import Resolution
from .task import Task, Unanswered

_NOT_STATE = frozenset({"self", "cls", "config", "runtime", "store", "writer", "callbacks"})

_current: ContextVar["Call | None"] = ContextVar("hgateway_call", default=None)
_last: ContextVar[Resolution | None] = ContextVar("hgateway_resolution", default=None)


@dataclass
class OpenQuestion:
    """An unanswered question. `register` blocks, and returns what the paused graph shows."""

    unanswered: Unanswered
    register: Callable[[], object]
    is_shown: bool = False

    def register_and_show(self) -> None:
        self.unanswered.show(self.register())
        self.is_shown = True


@dataclass
class Call:
    """`outer` is the decorated call around this one, if that is in the same task."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    own_features: Layer
    task: Task | None
    outer: "Call | None" = None
    open_question: OpenQuestion | None = None
    resolution: Resolution | None = None

    @staticmethod
    def current() -> "Call | None":
        return _current.get()

    @contextmanager
    def bound(self) -> Iterator[None]:
        """Run the body. Once it has paused, whatever else it returns or raises is dropped.

        That is what undoes an `except Exception` around a question.
        """
        around = _current.get()
        self.outer = around if around and around.runs_in(self.task) else None
        token = _current.set(self)
        try:
            yield
        except Exception:
            if self.open_question is None:
                raise
        finally:
            _current.reset(token)

    def runs_in(self, task: Task | None) -> bool:
        return (self.task and self.task.ledger) is (task and task.ledger)

    def paused(self, open_question: OpenQuestion) -> None:
        """The first pause wins: what a body asks after swallowing one rests on no answer."""
        for call in self._outwards():
            call.open_question = call.open_question or open_question

    @property
    def must_register(self) -> bool:
        return (
            self.open_question is not None
            and not self.open_question.is_shown
            and self._outermost is self
        )

    @property
    def features(self) -> list[Layer]:
        return [call.own_features for call in self._outwards()][::-1]

    @property
    def node(self) -> str:
        """The name of the tool or the node that is asking."""
        outermost = self._outermost
        return outermost.name if outermost._tool_call_id else self._graph_node or outermost.name

    @property
    def state(self) -> object:
        """The graph's state if the node or tool was given it, or else its arguments by name."""
        outermost = self._outermost
        arguments = outermost._arguments()
        if outermost._tool_call_id:
            states = [each.state for each in arguments.values() if _is_tool_runtime(each)]
        else:
            states = [value for name, value in arguments.items() if name not in _NOT_STATE]
        if states and _is_record(states[0]):
            return states[0]
        return {
            name: value
            for name, value in arguments.items()
            if name not in _NOT_STATE and not _is_tool_runtime(value)
        }

    @property
    def _graph_node(self) -> str | None:
        return self.task.node if self.task else None

    @property
    def _tool_call_id(self) -> str | None:
        return self.task.tool_call_id if self.task else None

    @property
    def _outermost(self) -> "Call":
        """The node or the tool call that this call is part of."""
        return [call for call in self._outwards() if call._tool_call_id == self._tool_call_id][-1]

    def _outwards(self) -> Iterator["Call"]:
        call: Call | None = self
        while call:
            yield call
            call = call.outer

    def _arguments(self) -> dict[str, Any]:
        return inspect.signature(self.function).bind_partial(*self.args, **self.kwargs).arguments


def remember(resolution: Resolution) -> None:
    """Make this the `last_resolution()`."""
    _last.set(resolution)
    # Kept on the calls as well, since a variable set inside `asyncio.to_thread` stays there.
    if current := _current.get():
        for call in current._outwards():
            call.resolution = resolution


def last_resolution() -> Resolution:
    """Who gave the answer that was just returned, when and why.

    answer = hg.raise_approval("ship", "Ship it?")
    if hg.last_resolution().source == "timeout": ...
    """
    # In a node, an answer from before it began is some other question's.
    call = _current.get()
    known = [each.resolution for each in call._outwards()] if call else [_last.get()]
    if resolution := next(filter(None, known), None):
        return resolution
    raise HitlNodeRequired(
        "no question has been answered here; call last_resolution() right after asking, "
        "in the same node"
    )


def _is_record(value: object) -> bool:
    return isinstance(value, Mapping | BaseModel) or is_dataclass(value)


def _is_tool_runtime(value: object) -> bool:
    return type(value).__name__ == "ToolRuntime"
