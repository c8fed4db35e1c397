"""Holding an acknowledgement back until a replica of Redis has what it acknowledges.

Redis replicates asynchronously, so a failover could forget that an approval was collected, and it
would be spent again. A primary whose link is cut reports no replicas, just as one that never had
any. So a key names the primary that was last seen with a replica.
"""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, TypeVar

from redis.asyncio import Redis
from redis.exceptions import ReadOnlyError, RedisError

T = TypeVar("T")

# Short enough for a click, which Slack gives three seconds.
WAIT_MILLISECONDS = 1000
_FRESH_SECONDS = 0.1


class Unreplicated(RedisError):
    def __init__(self) -> None:
        super().__init__(
            "No replica of Redis has confirmed this, so a failover could undo it. Send it again. "
            "If the replicas are gone for good, run `hgateway redis forget-replicas`."
        )


@dataclass(frozen=True)
class Primary:
    """What a Redis primary says of its replicas. `id` changes at a promotion or a restart."""

    id: str = ""
    has_replica: bool = False
    needs_replica: bool = False
    is_confirmed: bool = False

    @property
    def is_cut_off(self) -> bool:
        return self.needs_replica and not self.is_confirmed


def primary_from(info: Mapping[str, Any], last_replicated: str | None) -> Primary:
    """Read INFO, given the id of the primary that was last seen with a replica."""
    own = info.get("master_replid", "")
    replicas = (info.get(f"slave{n}", {}) for n in range(info.get("connected_slaves", 0)))
    has_replica = any(each.get("state") == "online" for each in replicas)
    # From Redis 7, a restart from a snapshot leaves a second id too, but has received nothing.
    was_replica = info.get("second_repl_offset", -1) >= 0 and info.get(
        "total_net_repl_input_bytes", True
    )
    is_promoted = was_replica and own != last_replicated
    return Primary(own, has_replica, has_replica or bool(last_replicated and not is_promoted))


class Replication:
    def __init__(self, redis: Redis, key: str) -> None:
        self._redis: Any = redis
        self._key = key
        self._swap = (files("hgateway_routing") / "store/swap.lua").read_text()
        self._primary, self._checked_at = Primary(), -math.inf
        self._turn = asyncio.Lock()
        self._queued: asyncio.Task[Primary] | None = None

    async def confirmed(
        self, work: Callable[[], Awaitable[T]], matters: Callable[[T], object] = lambda _: True
    ) -> T:
        """Do `work`, and return its result once a replica has all that it wrote or read.

        It is done again if the primary has changed meanwhile. Raises `Unreplicated`.
        """
        while True:
            before, result = self._primary, await work()
            is_fresh = time.monotonic() - self._checked_at < _FRESH_SECONDS
            is_alone = not (before.needs_replica or self._primary.needs_replica)
            if (is_fresh and is_alone) or not matters(result):
                return result
            if (after := await self.check()).is_cut_off:
                raise Unreplicated
            if after.id == before.id or not before.needs_replica:
                return result

    async def require_link(self) -> None:
        """Raise `Unreplicated` if the link is known to be cut, before an approval is used up."""
        if self._primary.is_cut_off and (await self.check()).is_cut_off:
            raise Unreplicated

    async def forget_replicas(self) -> bool:
        """Let this primary go on alone until it next has a replica. False if it has one now."""
        await self._redis.delete(self._key)
        return not (await self.check()).has_replica

    async def check(self) -> Primary:
        """Ask whether a replica has all that was written before now. Callers share one check."""
        self._queued = self._queued or asyncio.create_task(self._check_in_turn())
        return await asyncio.shield(self._queued)

    async def _check_in_turn(self) -> Primary:
        async with self._turn:
            self._queued, waits = None, self._primary.has_replica
            primary = await self._read(waits)
            if primary.has_replica and not waits:
                primary = await self._read(waits=True)
            if self._primary.needs_replica and primary.id != self._primary.id:
                await self._reconnect()
            self._primary, self._checked_at = primary, time.monotonic()
            return primary

    async def _read(self, waits: bool) -> Primary:
        async with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.get(self._key).info("replication").info("stats")
            if waits:
                # WAIT covers what this connection has sent, and a full Redis still publishes.
                pipeline.publish(self._key, "").wait(1, WAIT_MILLISECONDS)
            last, replication, stats, *waited = await pipeline.execute(raise_on_error=False)
        if isinstance(last, Exception):
            raise last
        # A Redis that hides INFO cannot be seen with a replica. The start-up checks warn of that.
        info = {} if isinstance(replication, Exception) else replication | stats
        if info.get("role", "master") != "master":
            await self._reconnect()
            raise ReadOnlyError("Redis is a replica, and not the primary")
        primary = primary_from(info, last)
        if (primary.has_replica and last != primary.id) or (last and not primary.needs_replica):
            seen = primary.id if primary.has_replica else ""
            await self._redis.eval(self._swap, 1, self._key, last or "", seen)
        replicas = waited[-1] if waited else 0
        return replace(primary, is_confirmed=isinstance(replicas, int) and replicas > 0)

    async def _reconnect(self) -> None:
        """Replace every connection, once it is free, since any may lead to the old primary."""
        await self._redis.connection_pool.update_active_connections_for_reconnect()
        await self._redis.connection_pool.disconnect(inuse_connections=False)
