"""How full Redis is, and making room in it."""

import math
from collections.abc import Iterable
from contextlib import suppress

from prometheus_client import CollectorRegistry, Gauge
from pydantic_core import to_json
from redis.exceptions import OutOfMemoryError

from .keyspace import Keyspace
from .retention import Retention

_PURGE_PAGE = 200


class Space:
    def __init__(
        self, keyspace: Keyspace, retention: Retention, registry: CollectorRegistry
    ) -> None:
        self._keyspace = keyspace
        self._retention = retention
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
        """Delete the finished requests that closed before then, and say how many there were.

        The audit loses only what is past its retention, which otherwise waits for new events.
        """
        has_webhook = to_json(dict.fromkeys(with_webhooks, True))
        total, offset, seen = 0, 0, _PURGE_PAGE
        while seen == _PURGE_PAGE:
            seen, purged, kept = await self._purge(
                before, agent or "", offset, _PURGE_PAGE, has_webhook
            )
            total, offset = total + purged, offset + kept
        oldest = max(0, int((await self._keyspace.now() - self._retention.audit) * 1000))
        audit = self._keyspace.key("audit")
        await self._keyspace.redis.xtrim(audit, minid=oldest, approximate=False)
        return total

    async def audit(self, name: str, agent: str | None, details: dict[str, object]) -> None:
        """Record what an operator did to Redis, unless it is too full to take an event."""
        with suppress(OutOfMemoryError):
            at = round(await self._keyspace.now(), 3)
            event = {"at": at, "request": "", "agent": agent or "", "key": "", "event": name}
            audit = self._keyspace.key("audit")
            await self._keyspace.redis.xadd(audit, {"event": to_json(event | details)})
