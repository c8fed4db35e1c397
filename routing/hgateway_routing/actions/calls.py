"""Judging tool calls, handing each approval to one attempt, and taking results."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from hgateway_sdk import Resolution
from hgateway_sdk._protocol import (
    CallBody,
    CallResult,
    CallResults,
    CallStatus,
    Masking,
    Pickup,
    answered,
    is_refusal,
    summarised,
)

from ..errors import CallChanged, RoutingError, TooManyOpenRequests, UnknownRequest
from ..metrics import Metrics
from ..policy.agents import Agent, Policy
from ..policy.calls import PostedCall, id_from
from ..request import events
from ..request.calls import WAITING, verdict_for
from ..request.records import Request, Terms
from ..store.calls import CallStore
from ..store.queries import DECIDED
from ..store.requests import Store
from ..store.signals import Signals, wait_for_signal
from .agents import AgentActions

# No card shows the result of a call that a rule allowed, and there are many of those.
_MOST_AUDITED_BYTES = 60


@dataclass
class CallActions:
    """`is_wanted` says whether the caller is still there. One who has gone collects nothing."""

    _store: Store
    _calls: CallStore
    _agents: AgentActions
    _signals: Signals
    _policy: Callable[[], Policy]
    _masking: Masking
    _metrics: Metrics

    async def judge(
        self, agent: Agent, body: CallBody, is_wanted: Callable[[], bool], front: str = "calls"
    ) -> CallStatus:
        """Raises `Unroutable`, `TooManyOpenRequests` or `CallChanged`."""
        try:
            return await self._judge(PostedCall(agent, body, front), is_wanted)
        except TooManyOpenRequests as error:
            await self._agents.alert_on_limit(agent, error, time.time())
            raise

    async def wait(
        self, request_id: str, attempt: str, seconds: float, is_wanted: Callable[[], bool]
    ) -> CallStatus:
        """For a call that `judge` left pending: its verdict, as soon as there is one."""
        loop = asyncio.get_running_loop()
        until = loop.time() + seconds
        with self._signals.on(request_id) as woken:
            while True:
                status = await self._collect(await self._store.get(request_id), attempt, is_wanted)
                is_over = status.verdict != "pending" or self._signals.closing or not is_wanted()
                if is_over or not await wait_for_signal(woken, until - loop.time()):
                    return status

    async def report(self, agent: Agent, request_id: str, result: CallResult) -> None:
        summary = summarised(result.summary, self._masking)
        if request_id.startswith(DECIDED):
            brief = summary.encode()[:_MOST_AUDITED_BYTES].decode(errors="ignore")
            event = {"ok": result.ok, "summary": brief}
            await self._calls.add_result(agent, request_id, event)
        elif (await self._store.get(request_id)).agent != agent.name:
            raise UnknownRequest(request_id)
        else:
            await self._store.attempt(request_id, events.Reported(result.ok, summary))

    async def report_all(self, agent: Agent, given: CallResults) -> dict[str, str]:
        """Why, by id, each was refused that was. Together they share a round trip to Redis."""
        refused = {}

        async def report(request_id: str, result: CallResult) -> None:
            try:
                await self.report(agent, request_id, result)
            except RoutingError as error:
                refused[request_id] = str(error)

        await asyncio.gather(*(report(each.id, each) for each in given.results))
        return refused

    async def _judge(self, call: PostedCall, is_wanted: Callable[[], bool]) -> CallStatus:
        body, policy = call.body, self._policy()
        terms = None if body.step == "ask" else call.outright(policy)
        # A rule's no stands whatever came before. Its yes gives way to what people were asked.
        if terms and (is_refusal(terms.decision) or not body.keep):
            unless = "" if is_refusal(terms.decision) else call.identity
            if status := await self._decide(call, policy, terms, unless):
                return status
        request_id, request, now = await self._find(call, policy)
        if request is None:
            request = call.request(policy, request_id, now)
            needs_record = body.keep or body.step == "ask" or request.terms.draws
            if (
                request.terms.decision
                and not needs_record
                and (status := await self._decide(call, policy, request.terms, unless=""))
            ):
                return status
            request = await self._agents.open(
                call.agent,
                request,
                call.state,
                lambda: call.facts,
                partial(call.terms, policy),
                asks=body.step != "check",
            )
            if request is None:
                return await self._judge(call, is_wanted)
            if not body.call_id:
                await self._calls.attach(call.identity, body.attempt, request_id)
        elif body.step == "ask":
            again = events.Reregistered(request.digest, body.delivery or Pickup(), request.memo)
            await self._store.apply(request_id, again)
        elif body.delivery and body.delivery.questions and not request.pickup.questions:
            await self._store.apply(request_id, events.QuestionsOffered())
        # A graph collects an answer only once it has been resumed with it.
        is_for_later = body.step == "check" and request.call and request.call.pauses
        if body.step == "ask" or (is_for_later and request.call and not request.call.attempt):
            return CallStatus(id=request_id, verdict="pending", reason=WAITING)
        return await self._collect(request, body.attempt, is_wanted)

    async def _decide(
        self, call: PostedCall, policy: Policy, terms: Terms, unless: str
    ) -> CallStatus | None:
        body, response, now = call.body, terms.decision or {}, time.time()
        event = {
            "agent": call.agent.name,
            "key": body.tool,
            "event": "decided",
            "response": response,
            "rules": terms.rules,
            "values": body.args,
            "file": policy.version,
            **(policy.readers.read(call.facts) if policy.readers else {}),
        }
        event |= {name: v for name in ("server", "session") if (v := getattr(body, name))}
        if (call_id := await self._calls.decide(call.agent, event, unless)) is None:
            return None
        self._metrics.observe_decided(call.agent.name, terms)
        at = datetime.fromtimestamp(now, UTC)
        resolution = Resolution("policy", [], ", ".join(terms.rules), at, call_id)
        return answered(call_id, body.args, response, resolution, ())

    async def _find(self, call: PostedCall, policy: Policy) -> tuple[str, Request | None, float]:
        """The call's request if it has one, or else the id that it is to have. And the time.

        Calls with no `call_id` form a line, each id following from the last, so that replicas
        agree on the next. An attempt stays with the request that it first met.
        """
        body = call.body
        attempts = {} if body.call_id else await self._calls.attempts(call.identity)
        request_id = attempts.get(body.attempt) or next(iter(attempts.values()), call.identity)
        while True:
            found, now = await self._store.load_all([request_id])
            request = found[0].request if found else None
            if request is None and request_id not in attempts.values():
                return request_id, None, now
            if request and request.call:
                state = await self._store.graph_state(request_id)
                is_alike = call.is_judged_as(request, state, policy)
                if body.call_id and not is_alike:
                    raise CallChanged(
                        request_id, has_run=bool(request.result and request.result.ok)
                    )
                is_its = (
                    attempts.get(body.attempt) == request_id or request.call.attempt == body.attempt
                )
                is_attached = body.call_id or is_its
                is_unspent = request.call.state == "open" and (request.call.due or now + 1) > now
                if is_alike and is_attached:
                    return request_id, request, now
                if is_alike and is_unspent:
                    await self._calls.attach(call.identity, body.attempt, request_id)
                    return request_id, request, now
            request_id = id_from(request_id)

    async def _collect(
        self, request: Request, attempt: str, is_wanted: Callable[[], bool]
    ) -> CallStatus:
        if request.outcome and request.call and request.call.state == "open" and is_wanted():
            request = (await self._store.apply(request.id, events.Collected(attempt))).request
        return verdict_for(request, attempt)
