"""The gateway's corner of a Redis server: one key prefix, and the scripts that work under it."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis

Script = Callable[..., Awaitable[Any]]


class Keyspace:
    def __init__(self, redis: Redis, name: str) -> None:
        self.redis = redis
        # The braces make a hash tag, which keeps every key that a script touches in one slot.
        self.prefix = f"{{{name}}}:"

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    def script(self, *names: str) -> Script:
        """The named Lua files as one script, called with its arguments."""
        folder = files(__package__) / "lua"
        script = self.redis.register_script(
            "\n".join((folder / f"{name}.lua").read_text() for name in names)
        )
        return lambda *args: script(keys=[self.prefix], args=args)

    async def now(self) -> float:
        seconds, microseconds = await self.redis.time()
        return float(seconds + microseconds / 1e6)
