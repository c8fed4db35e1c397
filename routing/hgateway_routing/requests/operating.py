"""What operators do: find requests, settle or retry them, and read the audit."""

import math
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime

import structlog

from ..audit.activity import Activity, RefusedRegistration
from ..audit.events import Event, own_event
from ..audit.log import AuditLog
from ..errors import Denied, ReasonNeeded, UnknownRequest
from ..people.roles import Operator, operator_with_key
from ..rules.agents import Policy, key_hash
from ..store.commit import Store
from ..store.keyspace import Keyspace
from ..store.space import Space
from ..threads import off_loop
from . import events
from .answering import Details, details_of
from .base import Response
from .indexes import Stage, stage
from .queries import Queries
from .records import Outcome, Request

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
    """What operators do. Methods raise `UnknownRequest`, or `Denied` if the state is wrong.

    Those that change something check the operator's role, and raise `Forbidden`. Every role may
    read, so the others are for anyone who has one.
    """

    _keyspace: Keyspace
    _audit: AuditLog
    _store: Store
    _queries: Queries
    _space: Space
    _activity: Activity
    _policy: Callable[[], Policy]

    def with_key(self, key: str) -> Operator | None:
        return operator_with_key(self._policy().operators, key_hash(key))

    async def page(self, of: Stage, only: Filter, limit: int, cursor: str | None) -> Page:
        """List requests, newest first. Unreadable ones are counted and left out."""
        page, (time, _, last_id) = Page(), (cursor or "inf:").partition(":")
        index = await self._queries.smallest_index(of, only.facets)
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

    async def details(self, request_id: str) -> Details:
        return await details_of(await self._store.get(request_id), self._store, self._queries)

    async def override(
        self, request_id: str, by: Operator, response: Response, reason: str | None
    ) -> Request:
        """Settle a request whatever its approvers. Raises `InvalidResponse` or `ReasonNeeded`."""
        by.require("override")
        # The admin token has never needed one, and scripts rely on that.
        if by.verified_by and not (reason or "").strip():
            raise ReasonNeeded
        against = await self.refusing_rule(request_id, response)
        overridden = events.AdminAnswered(response, reason, by.on_record, against)
        return await self._store.attempt(request_id, overridden)

    async def refusing_rule(self, request_id: str, response: Response) -> str | None:
        """Name a rule that would refuse an approver this response. Raises `InvalidResponse`."""
        request = await self._store.get(request_id)
        if request.outcome:
            return None
        valid = request.content.validate_response(response)
        answered = request.but(outcome=Outcome(source="human", at=0, response=valid))
        if not answered.is_go_ahead:
            return None
        facts = await self._store.facts(request)
        rule = await off_loop([facts, valid], self._policy().refusing_rule, answered, facts)
        return rule.name if rule else None

    async def withdraw(self, request_id: str, by: Operator, reason: str | None) -> Request:
        by.require("withdraw")
        withdrawn = events.Withdrawn("admin", reason, by.on_record)
        return await self._store.attempt(request_id, withdrawn)

    async def retry(self, request_id: str, by: Operator, key: str = "") -> Request:
        by.require("retry")
        return await self._store.attempt(request_id, events.DeliveryRetried(by.on_record, key))

    async def dismiss(self, request_id: str, by: Operator, comment: str | None) -> Request:
        by.require("dismiss")
        dismissed = events.DeliveryDismissed(by.on_record, comment)
        return await self._store.attempt(request_id, dismissed)

    async def purge(self, before: datetime, agent: str | None, by: Operator) -> int:
        by.require("purge")
        told = [name for name, each in self._policy().agents.items() if each.webhook]
        purged = await self._space.purge(before.timestamp(), agent, with_webhooks=told)
        await self._record("purged", agent, by, requests=purged, before=before.isoformat())
        return purged

    async def drop_calls(self, before: datetime, agent: str | None, by: Operator) -> int:
        """Delete the events of calls that rules answered outright, and count them."""
        by.require("purge")
        dropped = await self._space.drop_calls(before.timestamp(), agent)
        await self._record("purged", agent, by, events=dropped, before=before.isoformat())
        return dropped

    async def _record(self, event: str, agent: str | None, by: Operator, **details: object) -> None:
        """Log and audit what an operator did to Redis."""
        details |= {"user": by.id, "verified_by": by.verified_by}
        log.warning(event, agent=agent, **details)
        now = await self._keyspace.now()
        await self._audit.stream.append(own_event(now, event, agent=agent or "", **details))

    async def forget_replicas(self, by: Operator) -> None:
        """Let go-aheads through with no replica of Redis, until one is seen again."""
        by.require("forget replicas")
        if not await self._keyspace.replication.forget_replicas():
            raise Denied("Redis has a replica connected, so go-aheads still wait for it.")
        await self._record("replicas_forgotten", None, by)

    async def refusals(self, agents: Iterable[str], limit: int) -> list[RefusedRegistration]:
        """List these agents' refused registrations, newest first."""
        found = [each for agent in agents for each in await self._activity.refusals(agent)]
        return sorted(found, key=lambda each: each.at, reverse=True)[:limit]

    async def audit(
        self,
        only: Filter,
        since: datetime | None,
        until: datetime | None,
        request_id: str | None = None,
    ) -> AsyncIterator[Event | float]:
        """Stream audit events and progress. `UnknownRequest` is raised before the first."""
        start, end = since.timestamp() if since else 0, until.timestamp() if until else math.inf
        if request_id is None:
            return self._audit.export(start, end, only.admits)
        if not (history := await self._audit.of_request(request_id)):
            raise UnknownRequest(request_id)

        async def own_events() -> AsyncIterator[Event]:
            for each in history:
                if start <= each["at"] < end and only.admits(each["agent"], each["key"]):
                    yield each

        return own_events()
