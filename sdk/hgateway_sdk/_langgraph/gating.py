"""A gated call inside a task. It pauses the graph for people, and knows itself on a replay.

Its place is its tool and how many other arguments that tool has had in this task. Each use of a
place is a revision: a retry, another turn of a loop, or the same call with changed arguments.
"""

import hashlib
import logging
from collections import OrderedDict
from dataclasses import astuple, dataclass, replace
from typing import Any, NoReturn

from .._client.api import GatewayApi
from .._client.hosting import blocking
from .._drivers.invocation import Registering
from .._errors import ContentChanged, HGatewayError, InvalidResponse
from .._gate.client import Asking, ToolCall
from .._gate.results import send_result
from .._gate.values import BadArguments
from .._gate.verdict import Verdict, invalid
from .._protocol.calls import CallStatus
from .._protocol.coverage import canonical
from .._protocol.limits import MAX_REVISIONS
from .._wire import Memo, Question
from . import results
from .call import Call
from .ledger import envelopes_in
from .markers import OWNED, marker
from .task import Task, Unanswered

log = logging.getLogger("hgateway_sdk")

_PATIENCE_SECONDS = 30
_MOST_REMEMBERED = 256
_SPENT = Verdict("deny", code="spent", reason="This call has run already, so it was not run again.")


@dataclass(frozen=True)
class Admission:
    """A verdict or, for a call that has run before in this process, what it returned."""

    verdict: Verdict
    call: ToolCall
    fingerprint: str = ""
    returned: tuple[Any] | None = None
    task: Task | None = None
    can_save: bool = False
    """Whether people approved it, so that its value can be saved with their answer."""

    def remember(self, returned: tuple[Any] | None) -> None:
        """For the task's replay. With `None` its body has paused, and is to be let in again."""
        if self.fingerprint and self.call.call_id:
            _remembered[self.call.call_id] = replace(self, returned=returned, task=None)
            while len(_remembered) > _MOST_REMEMBERED:
                _remembered.popitem(last=False)
        if not (returned and self.task and self.call.call_id):
            return
        self.task.execution.returned.append(self.call.call_id)
        if self.can_save and self.verdict.id:
            name, result = (
                f"{self.call.call_id}/{self.fingerprint}",
                results.Result(returned[0], []),
            )
            results.keep(self.task, name, [self.verdict.id], result)


_remembered: OrderedDict[str, Admission] = OrderedDict()


class _NoLocalAnswer:
    """Only the gateway allows a call, so a value given to `Command(resume=...)` answers none."""

    def validate_response(self, response: object) -> NoReturn:
        raise InvalidResponse({"response": "A gated call is answered through the gateway."})


async def admit(call: ToolCall, *, keep: bool) -> Admission:
    """Call this in a `hitl_node`. `keep` is for a call whose task may replay once it has run."""
    frame, task, api = Call.current(), Task.current(), GatewayApi()
    assert frame and task
    call = replace(
        call,
        layers=(task.invocation.features, *frame.features, *call.layers),
        session=call.session or task.thread_id,
    )
    try:
        asking = Asking(call, await api.registrar(), api)
    except BadArguments as problem:
        return Admission(invalid(str(problem)), call)
    return await _Gating(call, asking, frame, task, keep).admit()


@dataclass
class _Gating:
    call: ToolCall
    asking: Asking
    frame: Call
    task: Task
    keep: bool

    async def admit(self) -> Admission:
        fingerprint, changes = self.asking.fingerprint, 0
        while True:
            question = self._next_question(fingerprint)
            is_answered = any(e.question == question for e in envelopes_in(self.task.held()))
            if is_answered:
                self._take(question)
            call = replace(self.call, call_id=_digest(astuple(question)))
            if is_answered and (kept := results.kept(self.task, f"{call.call_id}/{fingerprint}")):
                return Admission(_SPENT, call, returned=(kept.value,))
            if (earlier := _remembered.get(call.call_id or "")) and earlier.returned:
                if earlier.fingerprint != fingerprint:
                    raise self._ran_with_other_arguments()
                return earlier
            call = replace(call, attempt=earlier.call.attempt) if earlier else call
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
                return Admission(_SPENT, call)
            if status.verdict == "pending" and not is_answered:
                self._pause(question, wire)
            # Work that has failed, or was cut off, needs a new go-ahead.
            if status.code != "spent" or has_run:
                can_save = is_answered and self.keep and hasattr(self.task.checkpointer, "serde")
                verdict = await self.asking.read(status)
                return Admission(verdict, call, fingerprint, task=self.task, can_save=can_save)

    def _has_returned(self, call: ToolCall) -> bool:
        memos = (each.memo for each in envelopes_in(self.task.held()))
        return any(memo and call.call_id in memo.returned for memo in memos)

    def _next_question(self, fingerprint: str) -> Question:
        uses, place = (
            self.task.execution.gated,
            (self.call.tool, self.task.tool_call_id, fingerprint),
        )
        last = uses.get(place)
        uses[place] = question = (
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
        memo = Memo(call=self.frame.place, returned=list(task.execution.returned))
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
        if is_answered:
            self.asking.api.expect_replies()
        step = {} if is_answered else {"step": "check", "keep": self.keep}
        return await self.asking.post(0, _PATIENCE_SECONDS, wire | step)

    def _pause(self, question: Question, wire: dict[str, Any]) -> NoReturn:
        unanswered = self._take(question)
        assert isinstance(unanswered, Unanswered)
        neighbours = self.task.execution.neighbours
        self.frame.pauses(
            unanswered, lambda: neighbours.show(unanswered.show, self._ask(wire | {"step": "ask"}))
        )
        raise unanswered.signal

    def _ask(self, wire: dict[str, Any]) -> object:
        """Have the card posted, and return what the paused graph is to show."""
        self.task.invocation.registrations.append(registration := Registering(wire))
        if self.task.invocation.pickup.queue:
            # Asked once the pause is saved, or a quick answer could reach a worker first.
            return {OWNED: True, **wire}
        try:
            status = blocking(lambda _: self.asking.post(0, _PATIENCE_SECONDS, wire))
        except HGatewayError as error:
            registration.fell_back = True
            log.warning("not_registered: %r pauses with no card, as %s", self.call.tool, error)
            return wire
        registration.request_id = status.id
        return marker(status.id)

    def _ran_with_other_arguments(self) -> ContentChanged:
        return ContentChanged(
            f"{self.call.tool!r} has run in this step already, with other arguments than this "
            "replay gives it, so it was not run again; give it a node of its own"
        )


def _digest(value: object) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:32]
