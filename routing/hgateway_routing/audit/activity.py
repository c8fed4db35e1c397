"""What agents did that left no request: when each key was last used, and refused registrations.

These notes are best effort. Failing to write one never fails the call that it is about.
"""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import structlog
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel
from redis.exceptions import RedisError

from ..store.keyspace import Keyspace

log = structlog.get_logger()

MOST_REFUSALS = 100
"""For each agent, so that one's flood does not push out another's."""
SEEN_EVERY_SECONDS = 60

_REFUSALS_KEPT_SECONDS = 7 * 86400
_SEEN_KEPT_SECONDS = 400 * 86400
_WRITE_SECONDS = 0.5


class RefusedRegistration(BaseModel):
    at: datetime
    agent: str
    key: str | None
    thread_id: str | None
    cause: str


class Activity:
    """Notes when keys were used and which registrations were refused."""

    def __init__(self, keyspace: Keyspace, registry: CollectorRegistry) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._push_refusal = keyspace.script("audit/refusal")
        self._mark_seen = keyspace.script("audit/seen")
        self._marked_at: dict[tuple[str, str], float] = {}
        self._writes: set[asyncio.Task[None]] = set()
        self._refused = Counter(
            "hgateway_refused_registrations",
            "Registrations that were not accepted.",
            ["agent"],
            registry=registry,
        )

    async def note_refusal(
        self, agent: str, key: str | None, thread_id: str | None, cause: str
    ) -> None:
        refusal = RefusedRegistration(
            at=datetime.now(UTC),
            agent=agent,
            key=key and key[:200],
            thread_id=thread_id and thread_id[:200],
            cause=cause[:500],
        )
        log.warning("registration_refused", **refusal.model_dump(exclude={"at"}))
        self._refused.labels(agent).inc()
        with suppress(RedisError, TimeoutError):
            async with asyncio.timeout(_WRITE_SECONDS):
                entry = refusal.model_dump_json()
                await self._push_refusal(agent, entry, MOST_REFUSALS, _REFUSALS_KEPT_SECONDS)

    async def refusals(self, agent: str) -> list[RefusedRegistration]:
        entries = await self._redis.lrange(self._key("refusals", agent), 0, -1)
        return [RefusedRegistration.model_validate_json(entry) for entry in entries]

    def note_seen(self, agent: str, key_hash: str) -> None:
        now = time.monotonic()
        if now - self._marked_at.get((agent, key_hash), -math.inf) >= SEEN_EVERY_SECONDS:
            self._marked_at[agent, key_hash] = now
            write = asyncio.create_task(self._write_seen(agent, key_hash))
            self._writes.add(write)
            write.add_done_callback(self._writes.discard)

    async def last_seen(self, agent: str) -> dict[str, datetime]:
        """Return when each of an agent's keys was last used, by fingerprint."""
        seen = await self._redis.hgetall(self._key("seen", agent))
        return {key: datetime.fromtimestamp(int(at), UTC) for key, at in seen.items()}

    async def _write_seen(self, agent: str, key_hash: str) -> None:
        with suppress(RedisError):
            await self._mark_seen(agent, fingerprint(key_hash), _SEEN_KEPT_SECONDS)


def fingerprint(key_hash: str) -> str:
    """Return enough of a key's hash to tell an agent's keys apart."""
    return key_hash[:8]
