"""Judging tool calls, handing each approval to one attempt, and taking results."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from hgateway_sdk import Resolution
from hgateway_sdk._shared import (
    CallBody,
    CallResults,
    CallStatus,
    Masking,
    Pickup,
    ResultBody,
    answered,
    is_refusal,
    summarised,
)

from ..allowances.limits import APPROVE
from ..allowances.store import AllowanceStore
from ..audit.decisions import verdict_of
from ..audit.events import DECIDED
from ..delivery.pickup import Pickups
from ..errors import AuditIncomplete, CallChanged, RoutingError, SessionMoved, TooManyOpenRequests
from ..metrics import Metrics
from ..requests import events
from ..requests.intake import Intake
from ..requests.records import Request
from ..requests.terms import Terms
from ..rules.agents import Agent, Policy
from ..rules.evidence import counts_read
from ..rules.facts import edits_in
from ..sessions.actions import SessionActions
from ..sessions.records import SessionLink
from ..steps import in_step
from ..store.commit import Store
from ..threads import off_loop
from .lifecycle import WAITING, may_yet_run, verdict_for, with_reasons
from .lookup import CallLookup, may_retry
from .markers import Marker, RunState
from .posted import PostedCall
from .preview import Previews, would_deny
from .store import CallStore

# No card shows the result of a call that a rule allowed, and there are many of those.
_MOST_AUDITED_BYTES = 60
# Clients know an observed `allow` by this name, which is its resolution's comment.
_OBSERVED = Terms(decision=APPROVE, rules=("mode: observe",))


@dataclass
class CallActions:
    """Judges tool calls.

    `is_wanted` says whether the caller is still there to collect a verdict.
    """

    _store: Store
    _calls: CallStore
    _intake: Intake
    _pickups: Pickups
    _previews: Previews
    _allowances: AllowanceStore
    _sessions: SessionActions
    _policy: Callable[[], Policy]
    _masking: Masking
    _metrics: Metrics
    _turns: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    def __post_init__(self) -> None:
        self._lookup = CallLookup(self._store, self._calls)

    async def judge(
        self,
        agent: Agent,
        body: CallBody,
        is_wanted: Callable[[], bool],
        front: str = "calls",
        unmasked: CallBody | None = None,
    ) -> CallStatus:
        """Give a call its verdict. Raises `Unroutable`, `TooManyOpenRequests` or `CallChanged`.

        `unmasked` is the body as it was posted, if the gateway has masked its arguments since.
        """
        call = PostedCall(self._policy(), agent, body, front)
        link = call.link
        if body.session:
            await self._sessions.note_call(agent, body.session)
        if not (link and call.policy.readers.reads_session):
            return await self._verdict(call, is_wanted, unmasked)

        async def in_session() -> CallStatus:
            session = await self._sessions.read(link)
            return await self._verdict(replace(call, session=session), is_wanted, unmasked)

        with suppress(SessionMoved):
            return await in_session()
        # Those that lose a race for a count take turns, or n calls would be judged n² times.
        async with self._turns.setdefault(link.key, asyncio.Lock()):
            while True:
                with suppress(SessionMoved):
                    return await in_session()

    async def wait(
        self,
        agent: Agent,
        request_id: str,
        attempt: str,
        seconds: float,
        is_wanted: Callable[[], bool],
    ) -> CallStatus:
        """Wait for the verdict on a call that `judge` left pending."""

        async def look(request: Request) -> tuple[CallStatus, bool]:
            status = await self._collect(request, attempt, is_wanted)
            return status, status.verdict != "pending" or not is_wanted()

        return await self._pickups.poll(agent, request_id, seconds, look)

    async def report(self, agent: Agent, request_id: str, result: ResultBody) -> None:
        summary = summarised(result.summary, self._masking)
        if request_id.startswith(DECIDED):
            brief = summary.encode()[:_MOST_AUDITED_BYTES].decode(errors="ignore")
            event = {"ok": result.ok, "summary": brief}
            audited = self._calls.add_result(agent, request_id, event)
            if agent.session:
                # Together, they share a round trip.
                await asyncio.gather(audited, self._sessions.add_result(agent, request_id, result))
            else:
                await audited
        else:
            await self._pickups.own(agent, request_id)
            reported = events.ResultReported(result.ok, summary)
            request = await self._store.attempt(request_id, reported)
            if request.call and request.call.link and request.outcome:
                edits = edits_in(request.content, request.outcome.response)
                values = (await self._store.facts(request))["values"]
                values |= {name: new for name, (_, new) in edits.items()}
                await self._sessions.add_result(agent, request_id, result, values)

    async def give_back(self, agent: Agent, request_id: str, attempt: str, why: str) -> None:
        """Keep the approval of a call that never reached its tool. A rule's is only audited."""
        if request_id.startswith(DECIDED):
            await self.report(agent, request_id, ResultBody(ok=False, summary=why))
        else:
            await self._store.attempt(request_id, events.Returned(attempt))

    async def report_all(self, agent: Agent, given: CallResults) -> dict[str, str]:
        """Take several results in one round trip to Redis. Returns why any was refused, by id."""
        refused = {}

        async def report(request_id: str, result: ResultBody) -> None:
            try:
                await self.report(agent, request_id, result)
            except AuditIncomplete:
                # The call is in an archive that is away, so the agent is to send these again.
                raise
            except RoutingError as error:
                refused[request_id] = str(error)

        await asyncio.gather(*(report(each.id, each) for each in given.results))
        return refused

    async def _verdict(
        self, call: PostedCall, is_wanted: Callable[[], bool], unmasked: CallBody | None
    ) -> CallStatus:
        agent, body = call.agent, call.body
        while agent.observes and agent.name not in await self._allowances.paused():
            if status := await self._observe(call, is_wanted):
                return status
        if body.invalid:
            reason = f"This call was not run: {body.invalid}."
            return CallStatus(id="", verdict="deny", code="invalid", reason=reason)
        # What follows is enforced, as a paused agent's calls are.
        call = replace(call, agent=replace(agent, observes=False)) if agent.observes else call

        async def verdict() -> CallStatus:
            if unmasked and (request := await self._lookup.stored_as(replace(call, body=unmasked))):
                await self._note_repeat(request, body)
                return await self._answer(request, body, is_wanted)
            return await self._judge(call, is_wanted)

        return await self._store.replication.confirmed(verdict, lambda v: v.verdict == "allow")

    async def _judge(self, call: PostedCall, is_wanted: Callable[[], bool]) -> CallStatus:
        body, bulk = call.body, call.bulk
        # Most calls end here. One that has a request or a marker goes by that.
        await off_loop(bulk, _warm, call)
        terms = await off_loop(bulk, call.outright)
        if terms and (status := await self._decide(call, terms, unless=call.identity)):
            return status
        request_id, request, now = await self._lookup.find(call)
        if isinstance(request, Marker):
            return await self._judge_spent(call, request_id, request)
        if request:
            await self._note_repeat(request, body)
        else:
            new = await off_loop(bulk, call.request, request_id, now)
            unless = request_id if body.call_id else ""
            if status := await self._decide(call, new.terms, unless):
                return status
            if (request := await self._open(call, new)) is None:
                return await self._judge(call, is_wanted)
        return await self._answer(request, body, is_wanted)

    async def _observe(self, call: PostedCall, is_wanted: Callable[[], bool]) -> CallStatus | None:
        """Allow a call, and audit what would have become of it. `None` means to try again."""
        body, found, unless = call.body, None, ""
        await off_loop(call.bulk, _warm, call)
        try:
            request_id, found, now = await self._lookup.find(call)
            unless = request_id if body.call_id and not found else ""
        except CallChanged:
            call.observation = would_deny("its call_id was used with other arguments")
        if isinstance(found, Request):
            # It was asked before the mode changed, or in a pause. An answer to that stands.
            withdrawn = events.Withdrawn("gateway", "the agent is now only observed")
            found = (await self._store.apply(found.id, withdrawn)).request
            is_unspent = found.call and (
                found.call.state == "open"
                or (found.call.attempt == body.attempt and not found.result)
            )
            if is_unspent and found.state == "resolved":
                return await self._answer(found, body, is_wanted)
        elif found and found.entry and str(found) == str(call.marker):
            return _by_rule(f"{DECIDED}{found.entry}", call, _OBSERVED)
        if body.invalid or (found and found.state != "withdrawn"):
            call.observation = would_deny(body.invalid or "its call_id is spent")
        if body.step == "ask" and unless:
            # The graph is pausing already, and only a stored answer resumes it.
            new = await off_loop(call.bulk, call.request, unless, now)
            request = await self._open(call, new.but(terms=_OBSERVED))
            return await self._answer(request, body, is_wanted) if request else None
        try:
            return await self._audit(call, _OBSERVED, unless)
        except TooManyOpenRequests:
            # An alert has said that the agent is over a limit, so that its calls go unrecorded.
            return _by_rule(call.identity, call, _OBSERVED)

    async def _answer(
        self, request: Request, body: CallBody, is_wanted: Callable[[], bool]
    ) -> CallStatus:
        if _is_to_pause(body, request):
            return CallStatus(id=request.id, verdict="pending", reason=WAITING)
        return await self._collect(request, body.attempt, is_wanted)

    async def _judge_spent(self, call: PostedCall, request_id: str, marker: Marker) -> CallStatus:
        """Deny a spent call. The attempt that a rule allowed may repeat, until it reports."""
        call_id = f"{DECIDED}{marker.entry}" if marker.entry else request_id
        if marker.digest != call.marker.digest:
            raise CallChanged(call_id, has_run=marker.state is RunState.RAN)
        if marker.entry and str(marker) == str(call.marker):
            call = replace(call, session=call.session.counting("ran", call.body.tool, -1))
            terms = await off_loop(call.bulk, call.terms)
            if terms.decision and not is_refusal(terms.decision):
                return _by_rule(call_id, call, terms)
            if refusal := await self._decide(call, terms, unless=""):
                return refusal
        return marker.denial(call_id)

    async def _open(self, call: PostedCall, new: Request) -> Request | None:
        """Store a call's new request. Returns `None` if another attempt was first."""
        body, settings, context = call.body, call.agent.session, None
        if settings and call.link:
            context = partial(self._sessions.context, settings, call.link, body.args)
        request = await self._intake.open(call, new, asks=body.step != "check", context=context)
        if request and not body.call_id:
            await self._calls.attach(call.identity, body.attempt, request.id)
        elif request and body.server:
            await self._withdraw_serverless(call)
        return request

    async def _withdraw_serverless(self, call: PostedCall) -> None:
        """Close the card that this call got before its client learned to name the server."""
        earlier = replace(call, body=call.body.model_copy(update={"server": None}))
        for each in await self._store.get_all([earlier.identity]):
            if each.question.hitl_key == call.body.tool and not each.outcome:
                withdrawn = events.Withdrawn("gateway", "the call was made again, with a new card")
                await self._store.apply(each.id, withdrawn)

    async def _note_repeat(self, request: Request, body: CallBody) -> None:
        if body.step == "ask":
            again = events.Reregistered(request.digest, body.delivery or Pickup(), request.memo)
            await self._store.apply(request.id, again)
        elif body.delivery and body.delivery.questions and not request.pickup.questions:
            await self._store.apply(request.id, events.QuestionsOffered())

    async def _decide(self, call: PostedCall, terms: Terms, unless: str) -> CallStatus | None:
        """Audit a rule's answer and return it, unless the call needs a stored request."""
        if terms.decision and not is_refusal(terms.decision):
            await self._store.replication.require_link()
        return None if call.needs_record(terms) else await self._audit(call, terms, unless)

    async def _audit(self, call: PostedCall, terms: Terms, unless: str) -> CallStatus | None:
        await in_step()
        body, response, now = call.body, terms.decision or {}, time.time()
        event = {
            "agent": call.agent.name,
            "key": body.tool,
            "event": "decided",
            "verdict": verdict_of(response),
            "response": response,
            "rules": terms.rules,
            "values": call.audited_args,
            **call.evidence(),
        }
        event |= {name: v for name in ("server", "session") if (v := getattr(body, name))}
        event |= call.location
        event |= {"notes": terms.notes} if terms.notes else {}
        event |= await self._previews.observe(call)
        # An attempt that repeats a call with no `call_id` must not draw on a budget again.
        spent_id = unless if body.call_id else terms.charges and call.attempt_id
        marked = (spent_id, call.marker) if spent_id else None
        plan = call.session_plan(terms)
        try:
            call_id = await self._calls.decide(
                call.agent, event, unless, marked, may_retry(body), plan, terms.charges
            )
        except TooManyOpenRequests as error:
            await self._intake.alert_on_limit(call.agent, error, now)
            raise
        if call_id is None:
            return None
        self._metrics.observe_decided(call.agent.name, terms)
        await self._intake.alert_of_faults(call.agent.name, call_id, terms, now)
        return _by_rule(call_id, call, terms)

    async def _collect(
        self, request: Request, attempt: str, is_wanted: Callable[[], bool]
    ) -> CallStatus:
        # A request keeps its terms, but no call starts against the rules of that moment.
        whole, counts = dict[str, Any](), {}
        policy, facts = self._policy(), None
        if may_yet_run(request):
            facts, large = await self._store.facts(request), getattr(request.content, "large", None)
            whole = {name: facts["values"][name] for name in large or ()}
            if rule := await off_loop(policy.bulk(facts), policy.refusing_rule, request, facts):
                refused = events.RuleRefused(rule.name, rule.reason or "")
                request = (await self._store.apply(request.id, refused)).request
            counts = counts_read(facts)
        if request.outcome and request.call and request.call.state == "open" and is_wanted():
            if request.is_go_ahead:
                await self._store.replication.require_link()
            try:
                collected = events.Collected(attempt, counts)
                request = (await self._store.apply(request.id, collected)).request
            except SessionMoved:
                return await self._collect(await self._store.get(request.id), attempt, is_wanted)
        status = verdict_for(request, attempt, whole)
        if status.verdict == "allow" and facts and facts["call"]["cwd"]:
            facts = facts | {"values": status.args}
            read = await off_loop(policy.bulk(facts), policy.reading_of, facts)
            status.paths, status.searches = list(read.paths), read.searches
        return _wanting(status, request.call.link if request.call else None)


def _warm(call: PostedCall) -> None:
    """Fill the caches that are slow for a large call."""
    _ = call.identity, call.digest, call.audited_args


def _by_rule(call_id: str, call: PostedCall, terms: Terms) -> CallStatus:
    resolution = Resolution("policy", [], ", ".join(terms.rules), datetime.now(UTC), call_id)
    status = answered(call_id, call.body.args, terms.decision or {}, resolution, ())
    if status.verdict == "allow" and call.body.cwd:
        status.paths, status.searches = list(call.context.paths), call.context.searches
    return _wanting(with_reasons(status, terms), call.link)


def _wanting(status: CallStatus, link: SessionLink | None) -> CallStatus:
    """Ask for the output of a call that is allowed in a session which the gateway keeps."""
    status.wants_output = bool(link) and status.verdict == "allow"
    return status


def _is_to_pause(body: CallBody, request: Request) -> bool:
    """Say whether the graph must pause. It collects an answer only once resumed with it."""
    if body.step != "check" or request.call is None:
        return body.step == "ask"
    awaits_resume = request.call.pauses and not request.call.attempt
    return request.state == "pending" or (request.state == "resolved" and awaits_resume)
