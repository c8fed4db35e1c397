"""Storing a new request, for a question or a tool call alike, once however often it is sent."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from redis.exceptions import RedisError

from hgateway_sdk._shared import Registration

from ..allowances.grants import GrantActions, route
from ..audit.activity import Activity
from ..calls.preview import Previews
from ..errors import LookupFailed, QuestionChanged, TooManyOpenRequests, Unroutable
from ..jobs.alerts import Alerts
from ..people.directory import Directory, charged_to
from ..rules.agents import Agent, Policy
from ..rules.edits import tightened
from ..rules.rules import faults
from ..sessions.records import CallContext
from ..store.commit import Store
from ..threads import off_loop
from . import events
from .names import readable
from .posted import Posted, PostedQuestion
from .records import Request
from .terms import Terms

# Well inside an agent's timeout. Past it the request is accepted, and posted when Slack is back.
LOOKUP_SECONDS = 1.0
_KNOWN_SECONDS = 1.0


@dataclass
class Intake:
    _store: Store
    _previews: Previews
    _grants: GrantActions
    _activity: Activity
    _alerts: Alerts
    _directory: Directory
    _policy: Callable[[], Policy]
    _known_until: dict[str, float] = field(default_factory=dict)
    """The recipients that Slack has just been seen to have, so that a burst looks each up once."""

    async def register(
        self, agent: Agent, registration: Registration, digest: str, *, watched: bool = False
    ) -> Request:
        """Store a question, or return the request that it already has.

        A new one can raise `Unroutable` or `TooManyOpenRequests`, and a repeat `QuestionChanged`.
        """
        posted = PostedQuestion(self._policy(), agent, registration)
        try:
            return await self._register(posted, digest, watched)
        except (Unroutable, TooManyOpenRequests) as error:
            is_guarded = posted.matches or registration.features.approvers or agent.owner
            error.gateway_only = bool(is_guarded) or None
            # The HTTP API notes the others, along with those that never get this far.
            if watched:
                key, thread_id = registration.hitl_key, registration.runtime.thread_id
                await self._activity.note_refusal(agent.name, key, thread_id, str(error))
            raise

    async def open(
        self,
        posted: Posted,
        request: Request,
        *,
        asks: bool = True,
        context: Callable[[], Awaitable[CallContext]] | None = None,
    ) -> Request | None:
        """Store a new request, answered by a rule or a grant where one allows it.

        Unless it `asks`, one that needs people is returned and not stored. Returns `None` if it
        was there already. Raises `Unroutable` or `TooManyOpenRequests`. `context` is for a card.
        """

        async def commit(request: Request) -> Request | None:
            if request.terms.decision is None:
                await self._require_recipients(request)
                if not asks:
                    return request
                request = request.but(context=await context()) if context else request
            if observation := await self._previews.observe(posted, request):
                request = request.but(evidence=(request.evidence or {}) | observation)
            try:
                created = await self._store.create(request, posted.state, posted.agent)
            except TooManyOpenRequests as error:
                await self.alert_on_limit(posted.agent, error, request.created_at)
                raise
            if created:
                await self.alert_of_faults(
                    created.agent, created.id, created.terms, created.created_at
                )
            return created

        return await route(posted, request, commit, self._grants)

    async def rejudged(self, request: Request) -> Request:
        """Set aside the approval of a tool review that has yet to run, if a rule now refuses it.

        Whoever follows the interrupt then asks anew, and gets that rule's answer.
        """
        if request.is_unused_approval_of_a_call:
            facts = await self._store.facts(request)
            if rule := await off_loop(facts, self._policy().refusing_rule, request, facts):
                return (await self._store.apply(request.id, events.RuleRefused(rule.name))).request
        return request

    async def alert_on_limit(self, agent: Agent, error: TooManyOpenRequests, now: float) -> None:
        """Alert once an hour for each agent and limit, except `max_open`, which is often met."""
        if error.retry_after:
            # A Redis that is quite full takes no alert, and the caller should still hear why.
            with suppress(RedisError):
                await self._alerts.once(agent.name, str(error), (error.code, str(now // 3600)))

    async def alert_of_faults(self, agent: str, request_id: str, terms: Terms, now: float) -> None:
        """Alert once a day for each agent and faulty rule. The request is accepted regardless."""
        for fault, note in faults(terms).items():
            problem = f"{note} See request {request_id}, and check the rule."
            with suppress(RedisError):
                await self._alerts.once(agent, problem, (fault, str(now // 86400)))

    async def _register(self, posted: PostedQuestion, digest: str, watched: bool) -> Request:
        found, now = await self._store.load_all([posted.identity, *posted.related_ids.values()])
        posted.earlier = {each.request.id: each.request for each in found}
        if known := posted.earlier.get(posted.identity):
            return await self._register_again(posted, known, digest)
        revised = posted.related("revised")
        state = await self._store.graph_state(revised.id) if revised else None
        request = await off_loop(posted.bulk, posted.request, digest, now, state, watched)
        for earlier in filter(None, (revised, posted.related("interrupt"))):
            await self._store.apply(earlier.id, events.AnswerRead("revised"))
        if created := await self.open(posted, request):
            return created
        return await self._register_again(posted, await self._store.get(request.id), digest)

    async def _register_again(
        self, posted: PostedQuestion, request: Request, digest: str
    ) -> Request:
        pickup, has_other_terms = posted.body.delivery, False
        if posted.policy.rules:
            first = await self._store.facts(request)
            read = [first, posted.bulk]
            has_other_terms = await off_loop(read, posted.has_other_terms, request, first)
        # A client of this kind reads the answer as that of whatever it sent last.
        takes_it_as_it_is = "envelope" not in pickup.model_fields_set and not request.watched
        is_pushed_to_graph = posted.agent.langgraph and not (pickup.fetch or pickup.queue)
        is_changed = has_other_terms or digest != request.digest
        if is_changed and takes_it_as_it_is and not is_pushed_to_graph:
            await self._store.apply(request.id, events.ChangeRefused(digest))
            raise QuestionChanged(request.id)
        if has_other_terms and not posted.memo:
            found = await off_loop(posted.bulk, lambda: posted.matches)
            if (stricter := tightened(request.terms, found, request.content)) != request.terms:
                await self._store.apply(request.id, events.Tightened(request.terms, stricter))
        again = events.Reregistered(digest, pickup, posted.memo, has_other_terms)
        return (await self._store.apply(request.id, again)).request

    async def _require_recipients(self, request: Request) -> None:
        """Raise `Unroutable` if Slack knows none of them. A card that fails raises an alert."""
        directory, recipients = self._directory, request.terms.primary
        if any(time.monotonic() < self._known_until.get(to, 0) for to in recipients):
            return
        lookups = {"#": directory.channel, "@": directory.user_id, "&": directory.group_id}
        with suppress(LookupFailed, TimeoutError), charged_to(request.agent):
            async with asyncio.timeout(LOOKUP_SECONDS):
                for to in recipients:
                    if await lookups[to[0]](to[1:]):
                        self._known_until[to] = time.monotonic() + _KNOWN_SECONDS
                        return
            problem = (
                f"Slack has no {', '.join(map(readable, recipients))}. Check the spelling; people "
                "are named by email or ID, and the bot must be invited to a private channel"
            )
            raise Unroutable({"features.routing.primary": problem})
