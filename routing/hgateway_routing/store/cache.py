"""Short-lived values and counts that all replicas share."""

from dataclasses import dataclass

from .keyspace import Keyspace


@dataclass
class Cache:
    _keyspace: Keyspace

    async def get(self, name: str) -> str | None:
        value = await self._keyspace.redis.get(self._keyspace.key("cache", name))
        return str(value) if value else None

    async def put(self, name: str, value: str, seconds: int) -> None:
        await self._keyspace.redis.set(self._keyspace.key("cache", name), value, ex=seconds)

    async def spend(self, name: str, most: int, seconds: int) -> float:
        """Use one of the `most` that each period allows. Returns 0, or else how long to wait."""
        key = self._keyspace.key("spent", name)
        async with self._keyspace.redis.pipeline() as pipeline:
            pipeline.set(key, 0, ex=seconds, nx=True)
            pipeline.incr(key)
            pipeline.pttl(key)
            _, spent, milliseconds = await pipeline.execute()
        return 0 if spent <= most else max(int(milliseconds), 1) / 1000
