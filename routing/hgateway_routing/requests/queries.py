"""Finding requests and their audit events. It only reads."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from ..audit.stream import AuditStream
from ..jobs.schedule import Job
from ..people import inbox_ranges
from ..store.keyspace import Keyspace
from .indexes import Stage, by_facet

_PAGE = 500


class Queries:
    def __init__(self, keyspace: Keyspace) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._stream = AuditStream(keyspace)

    async def count(self, stage: Stage, facets: Mapping[str, str] | None = None) -> int:
        keys = [*map(self._key, by_facet(stage, facets or {}))] or [self._key("stage", stage)]
        if keys[1:]:
            return len(await self._redis.zinter(keys))
        return int(await self._redis.zcard(keys[0]))

    async def smallest_index(self, stage: Stage, facets: Mapping[str, str]) -> str:
        """Name the smallest index that has all of a stage's requests with these facets."""
        sizes = {name: await self._redis.zcard(self._key(name)) for name in by_facet(stage, facets)}
        return min(sizes, key=sizes.__getitem__, default=f"stage:{stage}")

    async def before(
        self, index: str, time: float, request_id: str, wanted: int
    ) -> AsyncIterator[dict[str, float]]:
        """Yield pages of request ids with their times, newest first, from just past this one.

        Unlike an offset, that holds while other requests enter and leave the index. The first
        page has about as many as are `wanted`, and later ones grow.
        """
        key, size = self._key(index), min(wanted + bool(request_id), _PAGE)
        while True:
            page = await self._redis.zrevrangebyscore(key, time, "-inf", 0, size, withscores=True)
            if fresh := {each: at for each, at in page if (at, each) < (time, request_id)}:
                yield fresh
            if len(page) < size:
                return
            size = min(2 * size, _PAGE) if fresh else 2 * size
            time, request_id = min((time, request_id), (page[-1][1], page[-1][0]))

    async def open_on_thread(self, agent: str, thread_id: str) -> list[str]:
        first, beyond = f"[{thread_id}\n", f"({thread_id}\v"
        members = await self._redis.zrangebylex(self._key("open", agent), first, beyond)
        return [member.rpartition("\n")[2] for member in members]

    async def open_of(self, scope: str) -> list[str]:
        members = await self._redis.zrange(self._key("open", scope), 0, -1)
        return [member.rpartition("\n")[2] for member in members]

    async def in_lane(self, job: Job) -> list[str]:
        """Return the requests that have a job in the same lane as this one."""
        names = await self._redis.zrange(self._key("lane", job.queue, job.lane), 0, -1)
        return [Job.named(job.queue, job.lane, name).request_id for name in names]

    async def open_page(self, agent: str, after: str = "") -> tuple[list[str], str]:
        """Return a page of an agent's open requests, and where the next starts, if there is one."""
        members = await self._redis.zrangebylex(
            self._key("open", agent), f"({after}", "+", 0, _PAGE
        )
        ids = [member.rpartition("\n")[2] for member in members]
        return ids, members[-1] if len(members) == _PAGE else ""

    async def open_in_channel(self, channel: str, most: int) -> list[str]:
        """Return up to `most` of the open requests that have a card in a channel."""
        members = await self._redis.zrange(self._key(inbox_ranges.index(channel)), 0, most - 1)
        return [member.rpartition("\n")[2] for member in members]

    async def decided_by(self, user_id: str) -> list[str]:
        """Return the requests that a person answered lately, newest first."""
        return list(await self._redis.lrange(self._key("decisions", user_id), 0, -1))

    async def history(self, request_id: str) -> list[dict[str, Any]]:
        """Return a stored request's events, oldest first. Sealed ones lack content and values."""
        return [each.event for each in await self._stream.history(request_id) if each.text]
