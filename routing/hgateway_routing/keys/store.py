"""Personal keys in Redis: one hash, with a `Keyring` for each Slack ID."""

from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic_core import to_json

from ..requests.base import Owner, Responder
from ..store.keyspace import Keyspace
from .records import Keyring, audit_of

UNCHECKED_SECONDS = 2 * 3600
"""Keys stop working once Slack has not vouched for their owners for this long."""


class StoredKeyring(NamedTuple):
    ring: Keyring | None
    checked_at: float
    now: float


class KeyStore:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._redis: Any = keyspace.redis
        self._read = keyspace.script("keys/read")
        self._checked = keyspace.script("store/_even_when_full", "keys/checked")
        self._swap = keyspace.script("store/_even_when_full", "audit/_stream", "keys/swap")

    async def read(self, user_id: str) -> StoredKeyring:
        text, checked_at, now = await self._read(user_id)
        ring = Keyring.model_validate_json(text) if text else None
        return StoredKeyring(ring, float(checked_at), float(now))

    async def all(self) -> list[Keyring]:
        stored = self._redis.hscan_iter(self._keyspace.key("keyrings"), count=200)
        found = {user_id: Keyring.model_validate_json(text) async for user_id, text in stored}
        return sorted(found.values(), key=lambda ring: ring.owner.email)

    async def change(
        self, owner: Owner, change: Callable[[Keyring, float], Keyring], by: Responder | None = None
    ) -> int:
        """Change a person's keys, given the time, and audit that. Returns how many ended."""
        while True:
            old, _, now = await self._read(owner.id)
            before = Keyring.model_validate_json(old) if old else Keyring(owner=owner)
            after = change(before, float(now))
            new = after.model_dump_json(exclude_defaults=True) if after.keys else ""
            events = map(to_json, audit_of(before, after, float(now), by))
            if await self._swap(owner.id, old, new, *events):
                stays = {key.hash for key in after.live}
                return sum(key.hash not in stays for key in before.live)

    async def note_checked(self, at: float) -> None:
        await self._checked(at, UNCHECKED_SECONDS)
