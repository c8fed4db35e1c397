"""Short-lived values and counts that all replicas share."""

from ..store.keyspace import Keyspace

_GREED = 4


class Cache:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._share = keyspace.script("people/share")

    async def get(self, name: str) -> str | None:
        value = await self._keyspace.redis.get(self._keyspace.key("cache", name))
        return str(value) if value else None

    async def put(self, name: str, value: str, seconds: int) -> None:
        await self._keyspace.redis.set(self._keyspace.key("cache", name), value, ex=seconds)

    async def spend(self, name: str, party: str, most: int, seconds: int) -> float:
        """Use one of the `most` that each period allows. Returns 0, or else how long to wait.

        No party gets them all: one that is alone gets four fifths.
        """
        return int(await self._share(name, party, most, _GREED, seconds * 1000)) / 1000
