"""Giving, finding and ending grants, and trying a request on rules, grants and then people."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple, TypeVar

from ..errors import Denied, LookupFailed, UnknownRequest, Withheld
from ..jobs.queues import DONE, Next
from ..jobs.schedule import Job
from ..people.access import Access
from ..people.directory import Directory
from ..people.quorum import vacancies
from ..people.roles import Operator
from ..requests import events
from ..requests.answering import LOOKUP_SECONDS, Actor, ApproverActions
from ..requests.names import origin_id
from ..requests.posted import Posted
from ..requests.queries import Queries
from ..requests.records import Card, Request
from ..requests.terms import GrantOffer, Scope, Terms
from ..rules.agents import Policy
from ..store.commit import Store
from ..threads import off_loop
from .lifecycle import use_of
from .limits import APPROVE, conditions, fingerprint, is_like, masked, offer
from .store import AllowanceStore

MOST_SEARCHED = 2000
"""A new grant is tried on this many of its agent's open requests with its key, newest first."""

_NOT_OFFERED = "The rules do not offer a grant for this request."

T = TypeVar("T")


class UnknownGrant(UnknownRequest):
    def __init__(self) -> None:
        Exception.__init__(self, "There is no such grant. `hgateway grants list` shows them.")


@dataclass(frozen=True)
class Effect:
    """What a grant would do if it were given now."""

    settles: int = 0
    """How many other open requests it would approve."""
    is_paused: bool = False


class _Coverage(NamedTuple):
    """What a request must share with a grant's origin. It never changes, so it is cached."""

    free: tuple[str, ...]
    in_session: bool
    fingerprint: str


@dataclass
class GrantActions:
    """Gives, finds and ends grants. Each use is checked as its givers' click would be."""

    _store: Store
    _queries: Queries
    _allowances: AllowanceStore
    _approvers: ApproverActions
    _directory: Directory
    _policy: Callable[[], Policy]
    _coverage: dict[tuple[str, str], dict[str, _Coverage]] = field(default_factory=dict)
    """Those of the live grants by their ids, for each agent and key."""

    async def preview(
        self, request_id: str, actor: Actor, scope: Scope | None
    ) -> tuple[Request, Effect]:
        """Return the open request, and what that grant would do now. Raises `Denied`."""
        request = await self._approvers.begin(request_id, actor)
        offered = await self._offer(request)
        if offered is None or offered != request.terms.grants:
            raise Denied(_NOT_OFFERED)
        access = Access(self._directory)
        try:
            await access.to_answer(_as_new(request), actor.user_id)
        except Denied:
            raise Denied(
                "You may answer this request, but would not be asked about the next."
            ) from None
        if await self.is_paused(request.agent):
            return request, Effect(is_paused=True)
        count = 0
        async for _ in self._open_and_covered(request, scope or Scope(), [actor.user_id], access):
            if (count := count + 1) == offered.uses:
                break
        return request, Effect(settles=count)

    async def give(self, request: Request, actor: Actor, scope: Scope) -> Request:
        """Approve a request that `preview` has just returned, and offer a grant with that."""
        if hidden := masked(request, scope.free):
            remedy = "Free it too, or nothing" if request.call else "Free it, or approve only this"
            raise Denied(f"{hidden[0]} is masked, so it cannot be compared. {remedy}.")
        return await self._approvers.answer(request.id, actor, APPROVE, scope=scope)

    async def covering(self, request: Request) -> AsyncIterator[Request]:
        """Yield the requests whose grants cover one that is not stored yet."""
        access = Access(self._directory)
        for origin in await self._origins(await self._candidates(request)):
            if origin.grant and await self._covers(
                origin, origin.grant.scope, _givers(origin), request, access, is_new=True
            ):
                yield origin

    async def live(self) -> list[Request]:
        """List the requests whose grants are in force, with their uses so far, newest first."""
        found, access = [], Access(self._directory)
        for origin in await self._origins(await self._allowances.live_grants()):
            with suppress(LookupFailed):
                if await self._end_if_invalid(origin, access):
                    continue
            used = await self._allowances.uses(origin.id)
            if origin.grant and used < origin.grant.uses:
                found.append(origin.but(grant=origin.grant.but(used=used)))
        return sorted(found, key=lambda each: -each.created_at)

    async def live_for(self, user_id: str) -> list[Request]:
        """List the live grants that this person may revoke."""
        found, access = [], Access(self._directory)
        for origin in await self.live():
            with suppress(Denied):
                await access.to_answer(origin, user_id)
                found.append(origin)
        return found

    async def revoke(self, request_id: str, actor: Actor) -> Request:
        """End a grant, for anyone who could have answered its request."""
        loaded, responder = await self._approvers.admit(request_id, actor, "revoke")
        return await self._store.attempt(loaded, events.GrantEnded("it was revoked", responder))

    async def revoke_as_operator(self, grant_id: str, by: Operator) -> Request:
        by.require("revoke")
        found = await self._store.get_all([origin_id(grant_id)])
        if not (found and found[0].grant):
            raise UnknownGrant
        ended = events.GrantEnded("an operator revoked it", by.on_record)
        return await self._store.attempt(found[0].id, ended)

    async def is_paused(self, agent: str) -> bool:
        return agent in await self._allowances.paused()

    async def set_paused(
        self, agent: str, by: Operator, reason: str | None, *, is_paused: bool
    ) -> None:
        """Pause or unpause an agent. While paused, no rule, grant or default approves for it."""
        by.require("pause")
        await self._allowances.set_paused(agent, by.on_record, reason, is_paused=is_paused)

    async def settle(self, job: Job) -> Next:
        """Approve the open requests that a new grant covers."""
        origin, access = await self._store.get(job.request_id), Access(self._directory)
        if origin.grant is None or origin.grant.ended:
            return DONE
        with suppress(Withheld):
            async for each in self._open_and_covered(
                origin, origin.grant.scope, _givers(origin), access
            ):
                await self._store.apply(each.id, events.Granted(*use_of(origin), each.terms))
        return DONE

    async def count(self, job: Job) -> Next:
        await self._store.apply(
            job.request_id, events.GrantCounted(await self._allowances.uses(job.request_id))
        )
        return DONE

    async def _candidates(self, request: Request) -> list[str]:
        """Return the ids of the live grants that may cover it, reading only those not yet seen."""
        place = request.agent, request.question.hitl_key
        ids = await self._allowances.live_grants(*place)
        known = self._coverage.pop(place, {})
        if not ids:
            return []
        coverage = self._coverage[place] = {each: known[each] for each in ids if each in known}
        for origin in await self._origins([each for each in ids if each not in known]):
            if origin.grant:
                free, in_session = origin.grant.scope.free, origin.grant.scope.in_session
                theirs = fingerprint(origin, free, in_session=in_session)
                coverage[origin.id] = _Coverage(free, in_session, theirs)
        ours = cache(lambda free, in_session: fingerprint(request, free, in_session=in_session))
        return sorted(
            id_
            for id_, each in coverage.items()
            if each.fingerprint == ours(each.free, each.in_session)
        )

    async def _origins(self, ids: list[str]) -> list[Request]:
        found = await self._store.get_readable(ids) if ids else {}
        for purged in set(ids) - found.keys():
            await self._allowances.forget_grant(purged)
        return [each for each in found.values() if each and each.grant and not each.grant.ended]

    async def _open_and_covered(
        self, origin: Request, scope: Scope, givers: list[str], access: Access
    ) -> AsyncIterator[Request]:
        facets = {"agent": origin.agent, "key": origin.question.hitl_key}
        index, ids = await self._queries.smallest_index("pending", facets), list[str]()
        async for page in self._queries.before(index, float("inf"), "", MOST_SEARCHED):
            if len(ids := [*ids, *page]) >= MOST_SEARCHED:
                break
        while ids:
            batch, ids = ids[-100:][::-1], ids[:-100]
            for each in (await self._store.get_readable(batch)).values():
                is_untouched = each and each.id != origin.id and not (each.outcome or each.votes)
                if (
                    each
                    and is_untouched
                    and await self._covers(origin, scope, givers, each, access)
                ):
                    yield each

    async def _covers(
        self,
        origin: Request,
        scope: Scope,
        givers: list[str],
        request: Request,
        access: Access,
        is_new: bool = False,
    ) -> bool:
        """Say whether a grant covers a request. In doubt, as when Slack is down, it does not."""
        given, asked = origin.terms.grants, request.terms.grants
        if not (
            given and asked and is_like(request, origin, scope.free, in_session=scope.in_session)
        ):
            return False
        now = asked if is_new else await self._offer(request)
        if not (now and _is_within(asked, given) and _is_within(now, given)):
            return False
        if origin.grant and len(givers) < request.terms.required:
            return False
        with suppress(Denied, LookupFailed, TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                if origin.grant and await self._end_if_invalid(origin, access):
                    return False
                for giver in givers:
                    await access.to_answer(_as_new(request), giver)
                if origin.grant and not await _fills_each(origin, request, access):
                    return False
                return not await access.unknown_requester(request)
        return False

    async def _end_if_invalid(self, origin: Request, access: Access) -> bool:
        """End a grant whose rule, or whose giver's authority, is gone. Raises `LookupFailed`."""
        rules = {
            rule.name: rule for rule in self._policy().rules if rule.grants and not rule.observe
        }
        offered, why = origin.terms.grants, None
        if offered is None or not rules.keys() >= set(offered.by):
            why = "its rule no longer offers grants"
        elif conditions(rules[name] for name in offered.by) != offered.conditions:
            why = "its rule's condition has changed"
        else:
            lists = filter(None, (rules[name].approver_list for name in offered.by))
            today = origin.but(terms=origin.terms.but(approver_lists=tuple(lists)))
            try:
                for giver in _givers(origin):
                    await access.to_answer(_as_new(today), giver)
                if not await _fills_each(origin, today, access):
                    why = "those who gave it no longer make one for each entry of its approvers"
            except Denied:
                why = "one who gave it may no longer approve this"
        if why:
            await self._store.apply(origin.id, events.GrantEnded(why))
        return why is not None

    async def _offer(self, request: Request) -> GrantOffer | None:
        facts = await self._store.facts(request)
        policy = self._policy()
        return offer(await off_loop(policy.bulk(facts), policy.matches, facts), request.content)


def _is_within(asked: GrantOffer, given: GrantOffer) -> bool:
    """Say whether the same rules offer the grant, and none matches that its givers had not met."""
    return set(asked.by) == set(given.by) and set(asked.under) <= set(given.under)


async def _fills_each(origin: Request, request: Request, access: Access) -> bool:
    """Say whether a grant's givers, in their own right, meet a request's `approvers.each`."""
    givers = (
        each.but(covers=None) for each in (origin.outcome.responders if origin.outcome else ())
    )
    people = [await access.entries_of(_as_new(request), each) for each in givers]
    return not any(vacancies(request.terms, people))


def _givers(origin: Request) -> list[str]:
    return [each.id for each in origin.outcome.responders] if origin.outcome else []


def _as_new(request: Request) -> Request:
    """Return the request as it was first asked, with no forward, escalation or cover.

    Those let someone answer one request and no other, as does a card kept after leaving a group.
    """
    cards = tuple(Card(to=to) for to in request.terms.primary)
    return request.but(cards=cards, escalated=False, terms=request.terms.but(cover=False))


async def route(
    posted: Posted,
    request: Request,
    commit: Callable[[Request], Awaitable[T]],
    grants: GrantActions | None,
) -> T:
    """Commit the request in the first of those ways for which `commit` raises no `Withheld`."""
    if request.terms.decision is not None:
        try:
            return await commit(request)
        except Withheld as why:
            request = request.but(terms=await off_loop(posted.bulk, posted.terms, str(why)))
    if grants and request.terms.grants:
        async for origin in grants.covering(request):
            use, charge = use_of(origin)
            terms = Terms(decision=APPROVE, rules=request.terms.rules, charges=(charge,), grant=use)
            with suppress(Withheld):
                return await commit(request.but(terms=terms))
        if await grants.is_paused(request.agent):
            request = request.but(asked_while_paused=True)
    return await commit(request)
