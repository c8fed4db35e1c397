"""Running a body behind the gate, and reporting how it went. In a graph, the wait is a pause."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .._answer import scripted
from .._client.hosting import blocking
from .._gate.client import ToolCall
from .._gate.verdict import CallDenied, Verdict
from .._protocol.masking.state import described
from .call import Call, remember
from .gating import Admission, admit
from .node import as_node
from .ordering import in_order
from .task import Task, is_control_flow

T = TypeVar("T")


def _as_it_is(value: object) -> tuple[bool, object]:
    return True, value


@dataclass(frozen=True)
class Guarded(Generic[T]):
    """Runs a body once its call is allowed.

    `result` says whether a returned value is a success, and what of it to report.
    """

    call: ToolCall
    keep: bool = True
    result: Callable[[T], tuple[bool, object]] = _as_it_is

    def run(self, body: Callable[[Verdict], T]) -> T:
        """Raises `CallDenied`, or another `HGatewayError` if there was no verdict."""
        with _in_order():
            return self._run(body)

    async def arun(self, body: Callable[[Verdict], Awaitable[T]]) -> T:
        with _in_order():
            return await self._arun(body)

    def _run(self, body: Callable[[Verdict], T]) -> T:
        def entering() -> Admission:
            return blocking(lambda _: self._admit())

        admission = as_node(entering, self.call.tool, {})() if _can_pause() else entering()
        if admission.returned:
            return admission.returned[0]  # type: ignore[no-any-return]
        verdict = _required(admission)
        try:
            value = body(verdict)
        except BaseException as error:
            blocking(lambda _, error=error: _failed(admission, error))  # type: ignore[misc]
            raise
        admission.remember((value,))
        verdict.report(*self.result(value))
        return value

    async def _arun(self, body: Callable[[Verdict], Awaitable[T]]) -> T:
        entering = as_node(self._admit, self.call.tool, {}) if _can_pause() else self._admit
        admission: Admission = await entering()
        if admission.returned:
            return admission.returned[0]  # type: ignore[no-any-return]
        verdict = _required(admission)
        try:
            value = await body(verdict)
        except BaseException as error:
            await asyncio.shield(_failed(admission, error))
            raise
        admission.remember((value,))
        await verdict.areport(*self.result(value))
        return value

    async def _admit(self) -> Admission:
        if _can_pause():
            return await admit(self.call, keep=self.keep)
        return Admission(await self.call.verdict(), self.call)


def graph_state(names: Collection[str]) -> dict[str, Any]:
    """Pick these fields from the state of the `hitl_node` that is running, if one is."""
    node = Call.current() if names else None
    state = node and node.state
    fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
    return {name: fields[name] for name in sorted(names) if name in fields}


def _can_pause() -> bool:
    task = Task.current()
    return bool(task and task.checkpointer is not None and task.thread_id and not scripted.get())


def _in_order() -> AbstractContextManager[None]:
    task = Task.current()
    return in_order(task) if task and _can_pause() else nullcontext()


def _required(admission: Admission) -> Verdict:
    if admission.verdict.resolution:
        remember(admission.verdict.resolution)
    if not admission.verdict:
        raise CallDenied(admission.verdict)
    return admission.verdict


async def _failed(admission: Admission, error: Any) -> None:
    if admission.fingerprint and is_control_flow(error):
        admission.remember(None)
    else:
        await admission.verdict.areport(False, described(error))
