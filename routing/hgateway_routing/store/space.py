"""How full Redis is, and making room in it."""

import math
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Gauge
from pydantic_core import to_json

from ..audit.events import EntryId, call_entry
from ..audit.log import AuditLog
from ..errors import Denied
from .keyspace import Keyspace

_PURGE_PAGE = 200


class Space:
    def __init__(self, keyspace: Keyspace, audit: AuditLog, registry: CollectorRegistry) -> None:
        self._keyspace = keyspace
        self._audit = audit
        self._memory = keyspace.script("store/_memory", "store/memory")
        self._purge = keyspace.script("jobs/_lanes", "store/purge")
        self._expire = keyspace.script("jobs/_lanes", "store/_expiry", "store/expire")
        meaning = "The share of Redis's maxmemory in use. NaN if it has none, or does not tell."
        self._fullness = Gauge("hgateway_redis_memory_ratio", meaning, registry=registry)
        self._fullness.set(math.nan)

    async def measure(self) -> float | None:
        """Return the share of its memory that Redis uses, if it has a limit."""
        used, limit = await self._memory()
        self._fullness.set(used / limit if limit else math.nan)
        return float(used / limit) if limit else None

    async def expire_counters(self) -> None:
        """Delete the counters that have expired. `store/_expiry.lua` says why Redis does not."""
        while await self._expire(_PURGE_PAGE) == _PURGE_PAGE:
            pass

    async def purge(
        self, before: float, agent: str | None, with_webhooks: Iterable[str] = ()
    ) -> int:
        """Delete the finished requests that closed before then, and say how many there were."""
        has_webhook = to_json(dict.fromkeys(with_webhooks, True))
        total, offset, seen = 0, 0, _PURGE_PAGE
        while seen == _PURGE_PAGE:
            seen, purged, kept = await self._purge(
                before, agent or "", offset, _PURGE_PAGE, has_webhook
            )
            total, offset = total + purged, offset + kept
        return total

    async def drop_calls(self, before: float, agent: str | None) -> int:
        """Delete the events of calls that rules answered outright, and say how many there were."""
        if self._audit.archive or (await self._audit.stream.position()).head:
            raise Denied("This gateway has an archive, which keeps those calls out of Redis.")
        total, end, minutes = 0, EntryId.at(before), set[int]()
        async for page in self._audit.pages(await self._audit.span(before=end)):
            calls = [
                e for e in page.events if call_entry(e["request"]) and agent in (None, e["agent"])
            ]
            total += await self._audit.stream.drop(calls)
            minutes |= {EntryId.parse(each["id"]).milliseconds // 60_000 for each in calls}
        for minute in minutes - {end.milliseconds // 60_000} if agent is None else ():
            await self._keyspace.redis.delete(self._keyspace.key("results", str(minute)))
        return total
