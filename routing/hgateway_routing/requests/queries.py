"""Finding requests and their audit events. It only reads."""

import re
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import from_json

from ..jobs.schedule import Job
from ..people import inbox_ranges
from ..store.keyspace import Keyspace
from .indexes import Stage, by_facet

DECIDED = "call_"
"""With the id of its audit entry, this is the id of a call that has no record."""
ENTRY = re.compile(r"\d{1,15}-\d{1,15}", re.ASCII)

_PAGE = 500


class Queries:
    def __init__(self, keyspace: Keyspace) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key

    async def count(self, stage: Stage) -> int:
        return int(await self._redis.zcard(self._key("stage", stage)))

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
        """Return one request's audit events, oldest first. They outlive the request."""
        entry = request_id.removeprefix(DECIDED)
        if entry == request_id or not ENTRY.fullmatch(entry):
            return await self._events(
                await self._redis.lrange(self._key("history", request_id), 0, -1)
            )
        call = [each for each in await self._events([entry]) if each["event"] == "decided"]
        return call and call + await self.results([entry])

    async def results(self, entries: Sequence[str]) -> list[dict[str, Any]]:
        """Return the first `result` event of each of these `decided` entries (see `result.lua`)."""
        positions = [
            (divmod(int(at), 60_000), n) for at, n in (each.split("-") for each in entries)
        ]
        minutes = list({minute for (minute, _), _ in positions})
        stored = await self._redis.mget([self._key("results", str(each)) for each in minutes])
        links, found = {at: f" {text or ''}" for at, text in zip(minutes, stored, strict=True)}, []
        for (minute, offset), n in positions:
            text, start = links[minute], f" {offset}-{n}>"
            if (index := text.find(start)) >= 0:
                link = text[index + len(start) : text.index(" ", index + 1)]
                delay, result_n = link.split("-")
                found.append(f"{minute * 60_000 + offset + int(delay)}-{result_n}")
        return await self._events(found)

    async def _events(self, entries: Iterable[str]) -> list[dict[str, Any]]:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for entry in entries:
                pipeline.xrange(self._key("audit"), entry, entry)
            return [_event(*entry) for found in await pipeline.execute() for entry in found]

    async def audit(
        self, since: float | None = None, until: float | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """Yield every audit event in the order of its commit."""
        start = "-" if since is None else str(max(0, int(since * 1000)))
        end = "+" if until is None else str(max(0, int(until * 1000)))
        while page := await self._redis.xrange(self._key("audit"), start, end, _PAGE):
            for entry in page:
                yield _event(*entry)
            start = f"({page[-1][0]}"


def _event(entry_id: str, fields: dict[str, str]) -> dict[str, Any]:
    return event_in(entry_id, fields["event"])


def event_in(entry_id: str, text: str) -> dict[str, Any]:
    """Parse an audit entry. A call that a rule decided takes its id and time from the entry."""
    at = int(entry_id.partition("-")[0]) / 1000
    return {"id": entry_id, "at": at, "request": f"{DECIDED}{entry_id}", **from_json(text)}
