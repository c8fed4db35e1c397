"""Turning a registration into a request, once however often it is sent."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from hgateway_sdk._protocol import Registration

from ..errors import LookupFailed, Unroutable
from ..policy.agents import Agent, Policy
from ..policy.directory import Directory
from ..policy.follow_ups import earlier_question, inherited_terms
from ..request.events import Reregistered
from ..request.records import Request, StoredPickup, Terms, request_id
from ..store.requests import Store

# Well inside an agent's timeout. Past it the request is accepted, and posted when Slack is back.
LOOKUP_SECONDS = 1.0


@dataclass
class AgentActions:
    _store: Store
    _directory: Directory
    _policy: Callable[[], Policy]

    async def register(
        self, agent: Agent, registration: Registration, digest: str, *, watched: bool = False
    ) -> Request:
        """Raises `Unroutable` or `TooManyOpenRequests`, but never for a question already taken."""
        runtime, again = registration.runtime, Reregistered(digest, registration.delivery)
        identity = request_id(agent.name, runtime.thread_id, registration.question)
        found, now = await self._store.load_all([identity])
        if found:
            return (await self._store.apply(found[0], again)).request
        terms = await self._inherited_terms(agent, registration)
        terms = terms or self._policy().terms(agent, registration)
        if terms.decision is None and not await self._any_may_exist(terms.primary):
            raise Unroutable({"features.routing.primary": _not_found(terms.primary)})
        request = Request(
            id=identity,
            agent=agent.name,
            thread_id=runtime.thread_id,
            question=registration.question,
            run_id=runtime.run_id,
            node=runtime.node or runtime.checkpoint_ns.rpartition("|")[2].partition(":")[0],
            content=registration.content,
            digest=digest,
            pickup=StoredPickup(**vars(registration.delivery)),
            watched=watched,
            terms=terms,
            created_at=now,
        )
        created = await self._store.create(request, runtime.state, agent.max_open)
        return created or (await self._store.apply(identity, again)).request

    async def _inherited_terms(self, agent: Agent, registration: Registration) -> Terms | None:
        if (question := earlier_question(registration)) is None:
            return None
        earlier = request_id(agent.name, registration.runtime.thread_id, question)
        return next(map(inherited_terms, await self._store.get_all([earlier])), None)

    async def _any_may_exist(self, recipients: tuple[str, ...]) -> bool:
        """One real recipient is enough: the cards for the others fail, and that raises alerts."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                for to in recipients:
                    lookup = self._directory.channel if to[0] == "#" else self._directory.user_id
                    if await lookup(to[1:]):
                        return True
        except (LookupFailed, TimeoutError):
            return True
        return False


def _not_found(recipients: tuple[str, ...]) -> str:
    names = ", ".join(to.removeprefix("@") for to in recipients)
    return (
        f"Slack has no {names}. Check the spelling; people are named by email or ID, "
        "and the bot must be invited to a private channel"
    )
