"""Ruling on a response that the agent's own application gave, instead of a person on a card."""

from dataclasses import dataclass

from hgateway_sdk import InvalidResponse
from hgateway_sdk._shared import LocalAnswer, LocalRuling, Reason, is_refusal

from ..errors import UnknownRequest
from ..rules.agents import Agent, Policy
from ..rules.facts import edited, edits_in
from ..store.commit import Store
from . import events
from .base import Response
from .queries import Queries
from .records import Request
from .status import local_envelope

_REFUSED = "it was refused in the agent's own application"


@dataclass
class LocalAnswers:
    _store: Store
    _queries: Queries
    _policy: Policy

    async def rule(self, agent: Agent, answer: LocalAnswer) -> LocalRuling:
        """Close the card if the response stands. Raises `UnknownRequest` if it answers none."""
        request = await self._request(agent, answer)
        if request.call:
            return LocalRuling(envelope=None, reason="a gated call is answered through the gateway")
        try:
            response = request.content.validate_response(answer.response)
        except InvalidResponse as error:
            if not answer.hitl_instance_id:
                # It may be meant for a plain `interrupt()` in the same task.
                raise UnknownRequest("that takes this response") from None
            return LocalRuling(envelope=None, reason=f"it is no valid response ({error})")
        if is_refusal(response):
            await self._store.apply(request.id, events.Withdrawn("agent", _REFUSED))
        elif why := await self._objection(request, response):
            return LocalRuling(envelope=None, reason=why)
        elif not request.pickup.fetch:
            # A waiting `run` closes its own cards, once it sees that the thread has gone on.
            await self._store.apply(request.id, events.Withdrawn("agent", **Reason.MOVED_ON.fields))
        return LocalRuling(envelope=local_envelope(request, response))

    async def _request(self, agent: Agent, answer: LocalAnswer) -> Request:
        """Find the request that the pause names, or else the task's first open one."""
        named = answer.hitl_instance_id
        ids = (
            [named] if named else await self._queries.open_on_thread(agent.scope, answer.thread_id)
        )
        place = agent.scope, answer.thread_id, answer.checkpoint_ns
        found = [
            each
            for each in await self._store.get_all(ids)
            if each.memo and (each.scope, each.thread_id, each.question.checkpoint_ns) == place
            if answer.tool_call_id in (None, each.question.tool_call_id)
        ]
        if not found:
            raise UnknownRequest(named or "open in this task")
        return min(found, key=lambda each: each.created_at)

    async def _objection(self, request: Request, response: Response) -> str | None:
        """Say why the response may not stand, by today's rules and by those that its edits meet."""
        outcome = request.outcome
        if request.is_overruled or (outcome and outcome.source in ("human", "admin")):
            return "it has been settled at the gateway"
        facts = await self._store.facts(request)
        edits = edits_in(request.content, response)
        ways = [facts, *(edited(facts, edits) if edits else ())]
        if request.terms.is_gateway_only or any(map(self._policy.matches, ways)):
            return "a rule or an approver list applies, so only the gateway can approve it"
        return None
