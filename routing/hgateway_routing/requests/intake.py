"""Turning a registration into a request, once however often it is sent."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json
from redis.exceptions import RedisError

from hgateway_sdk._shared import Registration, is_go_ahead, same

from ..allowances import lifecycle as grants
from ..allowances.grants import GrantActions
from ..allowances.limits import APPROVE
from ..audit.activity import Activity
from ..delivery.changed_interrupts import as_interrupt, rejudged
from ..errors import LookupFailed, QuestionChanged, TooManyOpenRequests, Unroutable, Withheld
from ..jobs.alerts import Alerts
from ..people.directory import Directory, charged_to
from ..rules.agents import Agent, Policy
from ..rules.edits import tightened
from ..rules.evidence import read_by, revision_of
from ..rules.facts import Facts, facts_of, stored_facts
from ..rules.rules import faults, matches
from ..store.commit import Store
from ..threads import off_loop
from . import events
from .follow_ups import earlier_question, inherited_terms
from .names import readable
from .records import Request, StoredBatch, StoredPickup, request_id
from .terms import Terms

# Well inside an agent's timeout. Past it the request is accepted, and posted when Slack is back.
LOOKUP_SECONDS = 1.0


@dataclass
class AgentActions:
    _store: Store
    _activity: Activity
    _alerts: Alerts
    _directory: Directory
    _grants: GrantActions
    _policy: Callable[[], Policy]

    def note_seen(self, agent_name: str, key_hash: str) -> None:
        """Returns at once, and writes at most once a minute for each key."""
        self._activity.note_seen(agent_name, key_hash)

    async def note_refusal(
        self, agent_name: str, key: str | None, thread_id: str | None, cause: str
    ) -> None:
        """Log, count and list a refused registration. It does not raise if Redis is down."""
        await self._activity.note_refusal(agent_name, key, thread_id, cause)

    async def register(
        self, agent: Agent, registration: Registration, digest: str, *, watched: bool = False
    ) -> Request:
        """Raises `Unroutable` or `TooManyOpenRequests`, but never for a question already taken.

        That one can raise `QuestionChanged`.
        """
        try:
            return await self._register(agent, registration, digest, watched)
        except (Unroutable, TooManyOpenRequests) as error:
            found = matches(self._policy().rules, facts_of(agent.name, registration))
            error.gateway_only = bool(found or registration.features.approvers) or None
            # The HTTP API notes the others, along with those that never get this far.
            if watched:
                key, thread_id = registration.hitl_key, registration.runtime.thread_id
                await self.note_refusal(agent.name, key, thread_id, str(error))
            raise

    async def _register(
        self, agent: Agent, registration: Registration, digest: str, watched: bool
    ) -> Request:
        runtime = registration.runtime
        identity = request_id(agent.name, runtime.thread_id, registration.question)
        found, now = await self._store.load_all([identity])
        if found:
            return await self._register_again(agent, found[0].request, registration, digest)
        terms, policy = await self._inherited_terms(agent, registration), self._policy()
        if terms is None:
            read = facts_of(agent.name, registration) if policy.rules else None
            terms = await off_loop(read, policy.terms, agent, registration)
        request = Request(
            id=identity,
            agent=agent.name,
            thread_id=runtime.thread_id,
            question=registration.question,
            run_id=runtime.run_id,
            node=runtime.node or runtime.checkpoint_ns.rpartition("|")[2].partition(":")[0],
            content=registration.content,
            tool_args=_unshown_arguments(registration),
            digest=digest,
            memo=_memo(registration),
            pickup=StoredPickup(**vars(registration.delivery)),
            batch=StoredBatch(**vars(runtime.batch)) if runtime.batch else None,
            watched=watched,
            agent_explains=agent.takes_questions,
            terms=terms,
            evidence=policy.evidence(agent, registration, terms),
            created_at=now,
        )
        if runtime.memo or runtime.revision:
            request = await self._bound(request, facts_of(agent.name, registration))
        state = runtime.state
        if runtime.plain:
            new = registration, runtime.plain, request
            request, state = await as_interrupt(self._store, policy, agent, *new)
        try:
            facts = partial(facts_of, agent.name, registration)
            asked = partial(policy.terms, agent, registration, None)
            if created := await self.open(agent, request, state, facts, asked):
                return created
        except TooManyOpenRequests as error:
            await self.alert_on_limit(agent, error, now)
            raise
        return await self._register_again(
            agent, await self._store.get(identity), registration, digest
        )

    async def rejudged(self, request: Request) -> Request:
        """Return the request, set aside if it approves a tool review that a rule now refuses."""
        return await rejudged(self._store, self._policy(), request)

    async def open(
        self,
        agent: Agent,
        request: Request,
        state: Any,
        facts: Callable[[], Facts],
        without_rules_answer: Callable[[str], Terms],
        *,
        asks: bool = True,
    ) -> Request | None:
        """Store a new request, answered by a rule or a grant where one allows it.

        Unless it `asks`, one that needs people is returned and not stored. Returns `None` if it
        was there already. Raises `Unroutable` or `TooManyOpenRequests`.
        """
        if request.terms.decision is not None:
            try:
                return await self._create(agent, request, state)
            except Withheld as why:
                request = request.but(terms=await off_loop(facts(), without_rules_answer, str(why)))
        if request.terms.grants:
            async for origin in self._grants.covering(request, facts()):
                use, draw = grants.use_of(origin)
                terms = Terms(decision=APPROVE, rules=request.terms.rules, draws=(draw,), grant=use)
                with suppress(Withheld):
                    return await self._create(agent, request.but(terms=terms), state)
            if asks and await self._grants.is_paused(agent.name):
                request = request.but(asked_while_paused=True)
        with charged_to(agent.name):
            is_routable = await self._any_may_exist(request.terms.primary)
        if not is_routable:
            raise Unroutable({"features.routing.primary": _not_found(request.terms.primary)})
        return await self._create(agent, request, state) if asks else request

    async def _create(self, agent: Agent, request: Request, state: Any) -> Request | None:
        if created := await self._store.create(request, state, agent):
            await self.alert_of_faults(agent.name, created.id, created.terms, created.created_at)
        return created

    async def alert_on_limit(self, agent: Agent, error: TooManyOpenRequests, now: float) -> None:
        """Once an hour for each agent and limit. `max_open` is met in the normal run of things."""
        if error.retry_after:
            # A Redis that is quite full takes no alert, and the caller should still hear why.
            with suppress(RedisError):
                await self._alerts.once(agent.name, str(error), (error.code, str(now // 3600)))

    async def alert_of_faults(self, agent: str, request_id: str, terms: Terms, now: float) -> None:
        """Once a day for each agent and rule. The request is accepted whatever becomes of this."""
        for fault, note in faults(terms).items():
            problem = f"{note} See request {request_id}, and check the rule."
            with suppress(RedisError):
                about = fault, str(now // 86400)
                await self._alerts.once(agent, problem, about)

    async def _bound(self, request: Request, facts: Facts) -> Request:
        """With what its replay is to be checked against, and what it revises."""
        request = request.but(rules_read=read_by(self._policy().rules, facts))
        if request.question.occurrence and not request.question.revision:
            return request.but(may_be_a_retry=await self._may_be_a_retry(request))
        before = replace(request.question, revision=request.question.revision - 1)
        ids = [request_id(request.agent, request.thread_id, before)] if before.revision >= 0 else []
        for earlier in await self._store.get_all(ids) if ids else ():
            await self._store.apply(earlier.id, events.AnswerRead("revised"))
            revision = revision_of(earlier, await self._store.graph_state(earlier.id), facts)
            return request.but(revision=revision, earlier_content=earlier.content)
        return request

    async def _may_be_a_retry(self, request: Request) -> bool:
        """A retry loop in the agent's own code cannot be told from any other loop."""
        last = replace(request.question, occurrence=request.question.occurrence - 1)
        return any(
            each.digest == request.digest
            and each.outcome is not None
            and is_go_ahead(each.content, each.outcome.response)
            and each.id not in (request.memo or {}).get("replaces", ())
            for each in await self._store.get_all(
                [request_id(request.agent, request.thread_id, last)]
            )
        )

    async def _register_again(
        self, agent: Agent, request: Request, registration: Registration, digest: str
    ) -> Request:
        pickup, memo = registration.delivery, _memo(registration)
        has_other_terms = await self._has_other_terms(agent, request, registration)
        # A client of this kind reads the answer as that of whatever it sent last.
        takes_it_as_it_is = "envelope" not in pickup.model_fields_set and not request.watched
        is_pushed_to_graph = agent.langgraph and not (pickup.fetch or pickup.queue)
        if (
            takes_it_as_it_is
            and not is_pushed_to_graph
            and (has_other_terms or digest != request.digest)
        ):
            await self._store.apply(request.id, events.ChangeRefused(digest))
            raise QuestionChanged(request.id)
        if has_other_terms and not memo:
            facts = facts_of(agent.name, registration)
            found = await off_loop(facts, matches, self._policy().rules, facts)
            if (stricter := tightened(request.terms, found, request.content)) != request.terms:
                await self._store.apply(request.id, events.Tightened(request.terms, stricter))
        again = events.Reregistered(digest, pickup, memo, has_other_terms)
        return (await self._store.apply(request.id, again)).request

    async def _has_other_terms(self, agent: Agent, request: Request, again: Registration) -> bool:
        """Whether today's rules make something else of this body than of the first."""
        if not (policy := self._policy()).rules:
            return False
        first = stored_facts(request, await self._store.graph_state(request.id))
        # As they would be stored, which is how the first body's are known.
        now = from_json(to_json(facts_of(agent.name, again), inf_nan_mode="strings"))
        if "unmatched" in first:
            now["unmatched"] = first["unmatched"]
        if request.tool_args is None:
            first["values"] = now["values"] | first["values"]
        if same(first, now):
            return False
        before = await off_loop(first, policy.effect_on, first, request.content)
        return before != await off_loop(now, policy.effect_on, now, again.content)

    async def _inherited_terms(self, agent: Agent, registration: Registration) -> Terms | None:
        if (question := earlier_question(registration)) is None:
            return None
        earlier = request_id(agent.name, registration.runtime.thread_id, question)
        return next(map(inherited_terms, await self._store.get_all([earlier])), None)

    async def _any_may_exist(self, recipients: tuple[str, ...]) -> bool:
        """One real recipient is enough: the cards for the others fail, and that raises alerts."""
        directory = self._directory
        lookups = {"#": directory.channel, "@": directory.user_id, "&": directory.group_id}
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                for to in recipients:
                    if await lookups[to[0]](to[1:]):
                        return True
        except (LookupFailed, TimeoutError):
            return True
        return False


def _memo(registration: Registration) -> dict[str, Any] | None:
    memo = registration.runtime.memo
    return memo.model_dump(exclude_defaults=True) if memo else None


def _unshown_arguments(registration: Registration) -> dict[str, Any]:
    content, given = registration.content, registration.runtime.tool_args or {}
    shown = {
        each.key for each in getattr(content, "modifiable", None) or getattr(content, "args", ())
    }
    return {key: value for key, value in given.items() if key not in shown}


def _not_found(recipients: tuple[str, ...]) -> str:
    names = ", ".join(map(readable, recipients))
    return (
        f"Slack has no {names}. Check the spelling; people are named by email or ID, "
        "and the bot must be invited to a private channel"
    )
