"""What operators do: find requests, settle or retry them, and read the audit."""

from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import structlog

from ..errors import UnknownRequest
from ..request import events
from ..request.indexes import Stage, stage
from ..request.records import Request, Response
from ..store.activity import Activity, RefusedRegistration
from ..store.keyspace import Keyspace
from ..store.queries import Queries
from ..store.requests import Store
from ..store.space import Space

log = structlog.get_logger()


@dataclass(frozen=True)
class Filter:
    agent: str | None = None
    key: str | None = None
    thread: str | None = None

    @property
    def facets(self) -> dict[str, str]:
        return {facet: value for facet, value in vars(self).items() if value is not None}

    def admits(self, agent: str, key: str) -> bool:
        return self.agent in (None, agent) and self.key in (None, key)

    def admits_request(self, request: Request) -> bool:
        is_on_thread = self.thread in (None, request.thread_id)
        return is_on_thread and self.admits(request.agent, request.question.hitl_key)


@dataclass
class Page:
    requests: list[Request] = field(default_factory=list)
    unreadable: int = 0
    next_cursor: str | None = None


@dataclass
class OperatorActions:
    """Methods raise `UnknownRequest`, or `Denied` if the request is in no state for the action."""

    _keyspace: Keyspace
    _store: Store
    _queries: Queries
    _space: Space
    _activity: Activity

    async def page(self, of: Stage, only: Filter, limit: int, cursor: str | None) -> Page:
        """Newest first. A record that this replica cannot read is counted, and left out."""
        page, (time, _, last_id) = Page(), (cursor or "inf:").partition(":")
        index = await self._store.lists.shortest(of, only.facets)
        async for times in self._queries.before(index, float(time), last_id, limit + 1):
            for each, request in (await self._store.get_readable(list(times))).items():
                if request is None:
                    page.unreadable += 1
                elif only.admits_request(request) and stage(request) == of:
                    if len(page.requests) == limit:
                        page.next_cursor = cursor
                        return page
                    page.requests.append(request)
                cursor = f"{times[each]!r}:{each}"
        return page

    async def answer(
        self, request_id: str, admin: str, response: Response, comment: str | None
    ) -> Request:
        """Settle a request whatever its approvers. Raises `InvalidResponse`."""
        return await self._store.attempt(request_id, events.AdminAnswered(response, comment, admin))

    async def withdraw(self, request_id: str, admin: str, reason: str | None) -> Request:
        return await self._store.attempt(request_id, events.Withdrawn("admin", reason, admin))

    async def retry(self, request_id: str, admin: str) -> Request:
        return await self._store.attempt(request_id, events.DeliveryRetried(admin))

    async def dismiss(self, request_id: str, admin: str, comment: str | None) -> Request:
        return await self._store.attempt(request_id, events.DeliveryDismissed(admin, comment))

    async def purge(self, before: datetime, agent: str | None, admin: str) -> int:
        purged = await self._space.purge(before.timestamp(), agent)
        log.warning("purged", requests=purged, before=before.isoformat(), agent=agent, user=admin)
        return purged

    async def refusals(self, agents: Iterable[str], limit: int) -> list[RefusedRegistration]:
        """Newest first."""
        found = [each for agent in agents for each in await self._activity.refusals(agent)]
        return sorted(found, key=lambda each: each.at, reverse=True)[:limit]

    async def audit(
        self,
        only: Filter,
        since: datetime | None,
        until: datetime | None,
        request_id: str | None = None,
    ) -> AsyncIterator[dict[str, Any]]:
        """Raises what it can before the first event, while an error can still be sent."""
        # The present is the latest end, or a busy gateway's export would never finish.
        start, end = since.timestamp() if since else 0, await self._keyspace.now() + 0.001
        end = min(end, until.timestamp()) if until else end
        history = await self._queries.history(request_id) if request_id else []
        if request_id and not history:
            raise UnknownRequest(request_id)

        async def own_events() -> AsyncIterator[dict[str, Any]]:
            for entry in history:
                yield entry

        # An event is committed a moment after its `at`.
        candidates = own_events() if history else self._queries.audit(start - 1, end + 60)
        return (
            entry
            async for entry in candidates
            if start <= entry["at"] < end and only.admits(entry["agent"], entry["key"])
        )
