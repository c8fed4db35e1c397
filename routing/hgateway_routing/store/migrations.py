"""Brings what earlier releases stored up to today's format, before a replica starts to serve.

To change a format, add a step at the end of `migrate`, and never rename one. A step works a page at
a time, and must be safe to repeat, even on today's data: replicas may start together, and one may
die halfway. It must also work on a full Redis, since the upgrade may be what makes room.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, get_args

import structlog
from pydantic_core import from_json, to_json

from ..audit.decisions import evidence_in, is_decision, with_row
from ..audit.events import Event, event_in
from ..audit.statistics import counts_for
from ..audit.stream import AuditStream
from ..jobs.schedule import CLOCK, DELIVERY, SLACK
from ..requests import indexes
from ..requests.queries import Queries
from ..requests.records import Request
from ..rules.agents import Policy
from .commit import Store, serialize
from .keyspace import Keyspace, Retention

log = structlog.get_logger()

_PAGE = 200
_CODES_OF_0_1 = {
    "the thread has moved on": "moved_on",
    "thread not found or not permitted": "thread_gone",
    "another action of the same batch was withdrawn": "batch_incomplete",
}


async def migrate(keyspace: Keyspace, retention: Retention, policy: Policy) -> None:
    """Run the steps that have not yet been run on this data, in order."""
    redis: Any = keyspace.redis
    steps = _Steps(keyspace, retention, policy)
    done = await redis.hkeys(key := keyspace.key("migrations"))
    for name, step in {
        "dated-budgets": steps.date_budgets,
        "pruned-indexes": steps.prune_indexes,
        "indexed-requests": steps.update_requests,
        "agents-lanes": steps.move_jobs,
        "counted-audit": steps.count_audit,
        "lasting-counters": steps.keep_counters,
        "kept-evidence": steps.keep_evidence,
        "numbered-audit": steps.number_audit,
    }.items():
        if name not in done:
            await step()
            await steps.write("HSET", key, name, await keyspace.now())
            log.debug("migrated", step=name)


class _Steps:
    def __init__(self, keyspace: Keyspace, retention: Retention, policy: Policy) -> None:
        self._keyspace, self._retention, self._policy = keyspace, retention, policy
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._store = Store(keyspace, retention, observe=lambda _: None)
        self._audit = AuditStream(keyspace)
        self._script = partial(keyspace.script, "store/_even_when_full")
        self._if_unchanged = self._script("store/migrate_request")
        self.write = self._script("store/migrate_write")

    async def date_budgets(self) -> None:
        """Count each budget's old total as spent now, the latest that any of it can have been."""
        names = "jobs/_lanes", "store/_expiry", "allowances/_allowances", "store/migrate_budget"
        date, rules = self._script(*names), self._policy.rules
        periods = to_json({r.name: math.ceil(r.budget.per * 1000) for r in rules if r.budget})
        async for counters in self._members("budgets"):
            await asyncio.gather(*(date(counter, periods) for counter in counters))

    async def prune_indexes(self) -> None:
        """Delete the indexes that nothing reads, and the entries that a 0.1 replica left stale."""
        async for key in self._redis.scan_iter(self._key("*"), 1000):
            match (index := key.removeprefix(self._keyspace.prefix)).split(":"):
                case ["inbox", *_] | ["waiting"] | ["list", _]:
                    await self._redis.unlink(key)
                case ["waiting" | "unposted", *_] | [
                    "list",
                    "pending" | "undelivered" | "failed",
                    *_,
                ]:
                    await self._redis.persist(key)
                    async for members in self._members(index):
                        await self._prune(index, members)

    async def _prune(self, index: str, members: list[str]) -> None:
        ids = {member: member.rpartition("\n")[2] for member in members}
        found, removals = await self._store.load_readable(list(ids.values())), []
        for member, request_id in ids.items():
            loaded = found.get(request_id)
            if not loaded or (index, member) not in indexes.entries(loaded.request):
                # An unreadable record has a version, so its entries stay.
                version, command = (
                    loaded.version if loaded else 0,
                    ("ZREM", self._key(index), member),
                )
                removals.append(self._if_unchanged(request_id, version, to_json([command])))
        await asyncio.gather(*removals)

    async def update_requests(self) -> None:
        """Put every request in all of its indexes, and give its reasons their codes.

        It is the one step that reads every record, so it notes how far it has got.
        """
        for stage in get_args(indexes.Stage):
            note = self._key("migrating", stage)
            time, _, last_id = (await self._redis.get(note) or "inf ").partition(" ")
            pages = Queries(self._keyspace).before(f"stage:{stage}", float(time), last_id, _PAGE)
            async for page in pages:
                updates = (
                    self._if_unchanged(each.request.id, each.version, self._update(each.request))
                    for each in (await self._store.load_readable(list(page))).values()
                )
                await asyncio.gather(*updates)
                last_id, at = page.popitem()
                await self.write("SET", note, f"{at!r} {last_id}", "EX", 86400)
        await self._redis.delete(*(self._key("migrating", s) for s in get_args(indexes.Stage)))

    def _update(self, request: Request) -> bytes:
        commands = self._store.indexing(None, request)
        # A dismissed delivery that 0.1 retried stayed among the finished, where a purge finds it.
        if indexes.stage(request) != "finished":
            commands.append(("ZREM", self._key("stage:finished"), request.id))
        if (coded := _with_reason_codes(request)) is not request:
            commands.append(("HSET", self._key("request", request.id), "record", serialize(coded)))
        return to_json([[str(word) for word in command] for command in commands])

    async def move_jobs(self) -> None:
        """Move the jobs of 0.1 to their agents' lanes, and rename those of a request's alerts."""
        move = self._script("jobs/_lanes", "store/migrate_jobs")

        async def move_lane(queue: str, lane: str) -> None:
            cursor = None
            while cursor != "0":
                cursor = await move(queue, lane, cursor or "0")

        for queue in (CLOCK, SLACK, DELIVERY):
            async for lanes in self._members(f"queue:{queue}"):
                await asyncio.gather(*(move_lane(queue, lane) for lane in lanes))

    async def count_audit(self) -> None:
        """Add the events of 0.1, which kept no counters, to the statistics. Each counts once."""
        count = self._script("audit/_counts", "store/migrate_counts")
        start = await count("", "", "[]")
        while start != "0-0":
            page = await self._redis.xrevrange(self._key("audit"), f"({start}", "-", _PAGE)
            hours = defaultdict(list)
            for entry, fields in page:
                event = event_in(entry, fields["event"])
                hours[event["at"] // 3600].append(event)
            counts = filter(None, (counts_for(each, self._retention) for each in hours.values()))
            start = await count(start, page[-1][0] if page else "0-0", to_json(list(counts)))

    async def keep_counters(self) -> None:
        """Take the TTL off each counter, so that Redis cannot evict it."""
        move = self._script("jobs/_lanes", "store/_expiry", "store/migrate_expiry")
        for pattern in ("budget*", "grant:*", "markers:*", "spent:*"):
            cursor = None
            while cursor != 0:
                cursor, keys = await self._redis.scan(cursor or 0, self._key(pattern), 5 * _PAGE)
                await asyncio.gather(*map(move, keys))

    async def keep_evidence(self) -> None:
        """Store with each open request what its decision's row will need of its first event."""
        async for ids in self._members("stage:pending"):
            for id, loaded in (await self._store.load_readable(ids)).items():
                if loaded.request.evidence is None and (first := await self._registration(id)):
                    content = from_json(await self._redis.get(key := self._key("content", id)))
                    stored = to_json(content | {"evidence": evidence_in(first)}).decode()
                    await self._if_unchanged(id, loaded.version, to_json([("SET", key, stored)]))

    async def _registration(self, request_id: str) -> Event | None:
        life = await self._life(request_id, math.inf)
        return life[0] if life and life[0]["event"] == "registered" else None

    async def number_audit(self) -> None:
        """Give every event its `seq`, and every decision its row. Ids and fields are all kept."""
        move = self._script("audit/_stream", "audit/_positions", "store/migrate_audit")
        page = await move()
        while page:
            texts = await asyncio.gather(*(self._with_row(*entry) for entry in page))
            pairs = zip((id for id, _ in page), texts, strict=True)
            page = await move(*(word for pair in pairs for word in pair))

    async def _with_row(self, entry_id: str, text: str) -> str | bytes:
        event = event_in(entry_id, text)
        if not is_decision(event) or "verdict" in event:
            return text
        life = (
            [] if event["event"] == "decided" else await self._life(event["request"], event["at"])
        )
        added = {name: value for name, value in with_row(event, life).items() if name not in event}
        return to_json(from_json(text) | added)

    async def _life(self, request_id: str, until: float) -> list[Event]:
        """Return a request's events up to a time, since it was last registered."""
        entries = await self._audit.history(request_id)
        events = [event for each in entries if each.text and (event := each.event)["at"] <= until]
        starts = [index for index, each in enumerate(events) if each["event"] == "registered"]
        return events[max(starts, default=0) :]

    async def _members(self, index: str) -> AsyncIterator[list[str]]:
        cursor = None
        while cursor != 0:
            cursor, page = await self._redis.zscan(self._key(index), cursor or 0, count=_PAGE)
            yield [member for member, _ in page]


def _with_reason_codes(request: Request) -> Request:
    """Add the code for each sentence that 0.1 stored alone. A person's words never get one."""
    outcome, delivery = request.outcome, request.delivery
    is_by_program = outcome and outcome.source in ("agent", "gateway") and outcome.response is None
    if outcome and is_by_program and not outcome.reason_code and outcome.comment in _CODES_OF_0_1:
        return request.but(outcome=outcome.but(reason_code=_CODES_OF_0_1[outcome.comment]))
    if delivery and not delivery.reason_code and delivery.reason in _CODES_OF_0_1:
        return request.but(delivery=delivery.but(reason_code=_CODES_OF_0_1[delivery.reason]))
    return request
