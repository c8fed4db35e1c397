"""What replicas that relay MCP must tell each other. All of it expires."""

import hashlib
import json
from dataclasses import dataclass

from ..store.keyspace import Keyspace

# A call is judged for a little longer than it is held.
_MARGIN_SECONDS = 60
_SESSION_SECONDS = 7 * 86400


@dataclass
class RelayStore:
    _keyspace: Keyspace

    @staticmethod
    def name(*parts: object) -> str:
        return "cancel:" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    async def cancel(self, name: str, hold: float) -> None:
        """Note that a held call was cancelled, and signal that under the topic `name`."""
        life = int((hold + _MARGIN_SECONDS) * 1000)
        async with self._keyspace.redis.pipeline() as pipeline:
            pipeline.set(self._key(name), life, px=life)
            pipeline.publish(self._keyspace.key("signals"), name)
            await pipeline.execute()

    async def cancelled_ago(self, name: str) -> float | None:
        """Return the seconds since this call was cancelled, if it was."""
        if (life := await self._keyspace.redis.get(self._key(name))) is None:
            return None
        return float(int(life) - await self._keyspace.redis.pttl(self._key(name))) / 1000

    async def put(self, name: str, value: str, seconds: int) -> None:
        await self._keyspace.redis.set(self._key(name), value, ex=seconds)

    async def take(self, name: str) -> str | None:
        value = await self._keyspace.redis.getdel(self._key(name))
        return str(value) if value else None

    async def bind(self, session: str, scope: str) -> None:
        """Note whose MCP session this is, unless it is another's already."""
        await self._keyspace.redis.set(self._key(session), scope, ex=_SESSION_SECONDS, nx=True)

    async def bound_to(self, session: str) -> str | None:
        scope = await self._keyspace.redis.getex(self._key(session), ex=_SESSION_SECONDS)
        return str(scope) if scope else None

    def _key(self, name: str) -> str:
        return self._keyspace.key("mcp", name)
