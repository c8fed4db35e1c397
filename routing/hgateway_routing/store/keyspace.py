"""The gateway's part of Redis: its key prefix, its scripts, and how long it keeps things."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.resources import files
from typing import Any

from redis.asyncio import Redis
from redis.commands.core import AsyncScript
from redis.exceptions import NoScriptError, ReadOnlyError

from .batches import Batches
from .replication import Replication

Script = Callable[..., Awaitable[Any]]


@dataclass(frozen=True)
class Retention:
    """For how many seconds finished requests and audit events are kept."""

    finished: float
    audit: float


@cache
def _source(*names: str) -> str:
    folder = files("hgateway_routing")
    return "\n".join((folder / f"{name}.lua").read_text() for name in names)


class Keyspace:
    """Names the gateway's keys and runs its scripts."""

    def __init__(self, redis: Redis, name: str) -> None:
        self.redis = redis
        # The braces make a hash tag, which keeps every key that a script touches in one slot.
        self.prefix = f"{{{name}}}:"
        self.replication = Replication(redis, self.key("replicated"))
        self._batches = Batches(redis.connection_pool)

    def key(self, *parts: str) -> str:
        return self.prefix + ":".join(parts)

    def script(self, *names: str) -> Script:
        """Join these Lua files, named as "jobs/claim", into one script to call."""
        return partial(self._run, self.redis.register_script(_source(*names)))

    async def now(self) -> float:
        seconds, microseconds = await self.redis.time()
        return float(seconds + microseconds / 1e6)

    async def _run(self, script: AsyncScript, *args: Any) -> Any:
        try:
            return await self._batches.call("EVALSHA", script.sha, 1, self.prefix, *args)
        except (NoScriptError, ReadOnlyError):
            # Called directly, a script loads itself into a Redis that has restarted, and leaves a
            # primary that was demoted. A batch does neither.
            return await script(keys=[self.prefix], args=args)
