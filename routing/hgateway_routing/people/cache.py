"""Short-lived values and counts that all replicas share."""

from contextlib import suppress

from redis.exceptions import OutOfMemoryError

from ..store.keyspace import Keyspace

# An agent may use this many times what it leaves for the others.
_MOST_PER_LEFT = 4


class Cache:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._share = keyspace.script("store/_even_when_full", "people/share")

    async def get(self, name: str) -> str | None:
        value = await self._keyspace.redis.get(self._keyspace.key("cache", name))
        return str(value) if value else None

    async def put(self, name: str, value: str, seconds: int) -> None:
        # People must be able to look and answer while Redis is full.
        with suppress(OutOfMemoryError):
            await self._keyspace.redis.set(self._keyspace.key("cache", name), value, ex=seconds)

    async def spend(self, name: str, agent: str, most: int, seconds: int) -> float:
        """Use one of the `most` that each period allows. Returns 0, or else how long to wait.

        One agent may use at most 80% of what the others have left.
        """
        return int(await self._share(name, agent, most, _MOST_PER_LEFT, seconds * 1000)) / 1000
