"""Running a body behind the gate, and reporting how it went. In a graph, the wait is a pause."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast
from weakref import WeakKeyDictionary

from .._answer import scripted
from .._client.hosting import blocking
from .._gate.client import ToolCall
from .._gate.sessions import inside_a_tool
from .._gate.verdict import CallDenied, Verdict
from .._protocol.masking.state import described
from .call import PauseSignal, remember
from .gating import GateOutcome, admit
from .node import as_node
from .task import Task, is_control_flow

T = TypeVar("T")
# The first call that has paused in each graph of a run. LangGraph makes a new stream writer for
# each run, so a resume starts with none.
_paused: WeakKeyDictionary[object, dict[str, object]] = WeakKeyDictionary()


def _as_it_is(value: object) -> tuple[bool, object, object]:
    return True, value, None


@dataclass(frozen=True)
class Guarded(Generic[T]):
    """Runs a body once its call is allowed.

    `result` says whether a returned value is a success, and gives its summary and its output.
    """

    call: ToolCall
    keep: bool = True
    result: Callable[[T], tuple[bool, object, object]] = _as_it_is

    def run(self, body: Callable[[Verdict], T]) -> T:
        """Run `body` if it is allowed. Raises `CallDenied`, or with no verdict `HGatewayError`."""

        def admitting() -> GateOutcome:
            return blocking(lambda _: self._admit())

        with _in_order():
            admission = as_node(admitting, self.call.tool, {})() if _can_pause() else admitting()
            if admission.returned:
                return cast(T, admission.returned.value)
            verdict = _required(admission)
            try:
                with inside_a_tool(self.call.within):
                    value = body(verdict)
            except BaseException as error:
                blocking(lambda _, error=error: _failed(admission, error))  # type: ignore[misc]
                raise
        verdict.report(*self._saved(admission, value))
        return value

    async def arun(self, body: Callable[[Verdict], Awaitable[T]]) -> T:
        admitting = as_node(self._admit, self.call.tool, {}) if _can_pause() else self._admit
        with _in_order():
            admission: GateOutcome = await admitting()
            if admission.returned:
                return cast(T, admission.returned.value)
            verdict = _required(admission)
            try:
                with inside_a_tool(self.call.within):
                    value = await body(verdict)
            except BaseException as error:
                await asyncio.shield(_failed(admission, error))
                raise
        await verdict.areport(*self._saved(admission, value))
        return value

    async def _admit(self) -> GateOutcome:
        if _can_pause():
            return await admit(self.call, keep=self.keep)
        return GateOutcome(await self.call.verdict())

    def _saved(self, admission: GateOutcome, value: T) -> tuple[bool, object, object]:
        if admission.save:
            admission.save(value)
        return self.result(value)


def names(given: Collection[str]) -> frozenset[str]:
    """Read an option that takes one name or several."""
    return frozenset([given] if isinstance(given, str) else given)


def picked(state: object, fields: Collection[str]) -> dict[str, Any]:
    """Return the named fields of a mapping or an object, where it has them."""
    if isinstance(state, Mapping):
        return {name: state[name] for name in sorted(fields) if name in state}
    return {name: getattr(state, name) for name in sorted(fields) if hasattr(state, name)}


def _can_pause() -> bool:
    task = Task.current()
    return bool(task and task.can_resume and not scripted.get())


def _required(admission: GateOutcome) -> Verdict:
    if admission.verdict.resolution:
        remember(admission.verdict.resolution)
    if not admission.verdict:
        raise CallDenied(admission.verdict)
    return admission.verdict


async def _failed(admission: GateOutcome, error: Any) -> None:
    if admission.paused and (isinstance(error, PauseSignal) or is_control_flow(error)):
        admission.paused()
    else:
        await admission.verdict.areport(False, described(error))


@contextmanager
def _in_order() -> Iterator[None]:
    """Under `max_concurrency=1`, put the block off until the resume if an earlier call paused.

    LangGraph goes on with the rest of a step, so a later call would overtake the one that waits.
    """
    task = Task.current()
    if not (task and _can_pause() and task.is_sequential):
        yield
        return
    from langgraph.config import get_stream_writer
    from langgraph.errors import GraphInterrupt

    paused = _paused.setdefault(get_stream_writer(), {})
    graph, call = task.checkpoint_ns.rpartition("|")[0], (task.checkpoint_ns, task.tool_call_id)
    if paused.get(graph, call) != call:
        # This asks nothing and saves nothing, so the task starts afresh on the next resume.
        raise GraphInterrupt(())
    try:
        yield
    except (GraphInterrupt, PauseSignal):
        paused[graph] = call
        raise
