"""Gating a tool call in a LangGraph task: pause for people, and recognise it on a replay.

A call is known by its tool and by how many other arguments that tool has had in this task. Each
repeat is a revision: a retry, another turn of a loop, or the same call with changed arguments.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any, NoReturn

from .._client.api import GatewayApi
from .._client.hosting import blocking
from .._client.transport import Ack
from .._errors import ContentChanged, InvalidResponse
from .._gate.client import GatewayCall, ToolCall
from .._gate.results import send_result
from .._gate.values import BadArguments
from .._gate.verdict import Verdict, invalid
from .._protocol.calls import CallStatus
from .._protocol.coverage import json_digest
from .._protocol.limits import MAX_REVISIONS
from .._wire import Memo, Question
from .call import NodeCall
from .ledger import envelopes_in
from .pausing import pause
from .results import ResultStore, SavedResult
from .task import Task, Unanswered

_SPENT = Verdict("deny", code="spent", reason="This call has run already, so it was not run again.")


@dataclass(frozen=True)
class GateOutcome:
    """A call's verdict or, if it has run before, what it returned."""

    verdict: Verdict
    returned: SavedResult | None = None
    save: Callable[[Any], None] | None = None
    paused: Callable[[], None] | None = None
    """Both are set if the task may be replayed, and tell the replay how the body ended."""


class _NoLocalAnswer:
    """Content that no bare resume value answers, since only the gateway allows a call."""

    def validate_response(self, response: object) -> NoReturn:
        raise InvalidResponse({"response": "A gated call is answered through the gateway."})


async def admit(call: ToolCall, *, keep: bool) -> GateOutcome:
    """Get a call's verdict inside a `hitl_node`. `keep` is for a task that may replay after it."""
    node_call, task, api = NodeCall.current(), Task.current(), GatewayApi()
    assert node_call and task
    call = replace(
        call,
        layers=(task.invocation.features, *node_call.features, *call.layers),
        session=call.session or task.thread_id,
    )
    try:
        asking = GatewayCall(call, await api.registrar(), api)
    except BadArguments as problem:
        return GateOutcome(invalid(str(problem)))
    return await _Gating(call, asking, node_call, task, keep).admit()


@dataclass
class _Gating:
    call: ToolCall
    asking: GatewayCall
    node_call: NodeCall
    task: Task
    keep: bool

    async def admit(self) -> GateOutcome:
        fingerprint, changes = self.asking.fingerprint, 0
        while True:
            question = self._next_question(fingerprint)
            is_answered = any(e.question == question for e in envelopes_in(self.task.held()))
            if is_answered:
                self._take(question)
            call_id = json_digest(astuple(question))[:32]
            results = ResultStore(self.task, call_id, fingerprint)
            if returned := results.load():
                self.task.execution.returned.append(call_id)
                return GateOutcome(_SPENT, returned)
            if results.last_run.returned:
                raise self._ran_with_other_arguments()
            attempt = results.last_run.attempt or self.call.attempt
            call = replace(self.call, call_id=call_id, attempt=attempt)
            wire = self._wire(call, question)
            try:
                status = await self._post(wire, is_answered)
            except ContentChanged as conflict:
                code = getattr(conflict.__cause__, "code", None)
                if code == "already_run" or self._has_returned(call):
                    raise self._ran_with_other_arguments() from None
                if (changes := changes + 1) > MAX_REVISIONS:
                    raise ContentChanged(
                        f"{call.tool!r} has other arguments on every replay, so it was not run; "
                        "work them out in an earlier node"
                    ) from None
                continue
            has_run = status.code == "spent" and status.result and status.result.ok
            # The gateway may have missed its result, or no longer keep it.
            if not has_run and self._has_returned(call):
                if status.verdict == "allow":
                    await send_result(status.id, False, _SPENT.reason)
                return GateOutcome(_SPENT)
            if status.verdict == "pending" and not is_answered:
                self._pause(question, wire)
            # Work that has failed, or was cut off, needs a new go-ahead.
            if status.code != "spent" or has_run:
                break

        def save(value: Any) -> None:
            self.task.execution.returned.append(call_id)
            results.save(SavedResult(value), [status.id] if is_answered and self.keep else [])

        def paused() -> None:
            results.last_run.attempt = attempt

        return GateOutcome(await self.asking.read(status), save=save, paused=paused)

    def _has_returned(self, call: ToolCall) -> bool:
        memos = (each.memo for each in envelopes_in(self.task.held()))
        return any(memo and call.call_id in memo.returned for memo in memos)

    def _next_question(self, fingerprint: str) -> Question:
        uses = self.task.execution.gated
        key = self.call.tool, self.task.tool_call_id, fingerprint
        last = uses.get(key)
        uses[key] = question = (
            replace(last, revision=last.revision + 1)
            if last
            else self.task.next_question(self.call.tool)
        )
        return question

    def _take(self, question: Question) -> object:
        content: Any = _NoLocalAnswer()
        return self.task.answers(question, content)

    def _wire(self, call: ToolCall, question: Question) -> dict[str, Any]:
        task = self.task
        memo = Memo(call=self.node_call.label, returned=list(task.execution.returned))
        runtime = {
            "thread_id": task.thread_id,
            "run_id": task.run_id,
            "checkpoint_ns": question.checkpoint_ns,
            "occurrence": question.occurrence,
            "tool_call_id": question.tool_call_id,
            "revision": question.revision,
            "node": task.node,
            "memo": memo.model_dump(exclude_defaults=True),
        }
        delivery = {**task.invocation.pickup.model_dump(exclude_defaults=True), "envelope": True}
        names = {"call_id": call.call_id, "attempt": call.attempt}
        return {**self.asking.body, **names, "runtime": runtime, "delivery": delivery}

    async def _post(self, wire: dict[str, Any], is_answered: bool) -> CallStatus:
        self.asking.was_asked |= bool(self.task.held())
        step = {} if is_answered else {"step": "check", "keep": self.keep}
        return await self.asking.propose(body=wire | step)

    def _pause(self, question: Question, wire: dict[str, Any]) -> NoReturn:
        unanswered = self._take(question)
        assert isinstance(unanswered, Unanswered)
        body = wire | (self.asking.joined or {}) | {"step": "ask"}

        def send(*_: object) -> Ack:
            return Ack(True, blocking(lambda _: self.asking.propose(body=body)).id)

        pause(self.node_call, unanswered, None, lambda _: body, send)

    def _ran_with_other_arguments(self) -> ContentChanged:
        return ContentChanged(
            f"{self.call.tool!r} has run in this step already, with other arguments than this "
            "replay gives it, so it was not run again; give it a node of its own"
        )
