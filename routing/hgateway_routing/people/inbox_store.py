"""Reading the lists that inboxes are made of. `people/inbox_ranges.py` says what is in them."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from ..errors import UnreadableRecord
from ..store.commit import Store
from ..store.keyspace import Keyspace
from . import inbox_ranges as waiting


@dataclass(frozen=True, order=True)
class Entry:
    """Entries sort most urgent first."""

    urgency: str
    id: str
    index: str
    member: str

    @classmethod
    def of(cls, index: str, member: str) -> "Entry":
        _, _, urgency, request_id = member.split("\n")
        return cls(urgency, request_id, index, member)


@dataclass(frozen=True)
class Range:
    """The open requests of one agent and key that wait for the same people."""

    first: list[Entry]
    audience: str
    agent: str
    key: str
    size: int


class WaitingLists:
    def __init__(self, keyspace: Keyspace, store: Store) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._store = store
        self._ranges = keyspace.script("people/waiting")
        self._reindex = keyspace.script("people/reindex")

    async def ranges(self, places: Iterable[str], depth: int | None) -> list[Range]:
        """Each with its first `depth` entries, or all. One that is in several places comes once.

        It is one snapshot, since entries move, as when a card is posted.
        """
        found, lists = {}, to_json([waiting.index(place) for place in places])
        for index, size, members in await self._ranges(depth or -1, lists):
            audience, kind, *_ = members[0].split("\n")
            agent, key = json.loads(kind)
            first = [Entry.of(index, member) for member in members]
            found[audience, kind] = Range(first, audience, agent, key, size)
        return list(found.values())

    async def catch_up(self) -> None:
        """List the requests that an earlier release has stored."""
        pending, listed = self._key("stage:pending"), self._key(waiting.ALL)
        async with self._redis.pipeline(transaction=True) as pipeline:
            for key in (pending, listed):
                pipeline.zcard(key).zrange(key, 0, 0).zrange(key, -1, -1)
            found = await pipeline.execute()
        if found[:3] != found[3:]:
            for one, other in ((pending, listed), (listed, pending)):
                for request_id in await self._redis.zdiff([one, other]):
                    await self.mend(request_id)

    async def mend(self, request_id: str, stale: Entry | None = None) -> None:
        """An earlier release changes a request without moving its entries."""
        with suppress(UnreadableRecord):
            found, _ = await self._store.load_all([request_id])
            right = waiting.entries(found[0].request) if found else {}
            doubtful = [
                (waiting.ALL, request_id),
                *([(stale.index, stale.member)] if stale else []),
            ]
            commands = [("ZREM", self._key(index), member) for index, member in doubtful]
            adding = [
                ("ZADD", self._key(index), str(score), member)
                for (index, member), score in right.items()
            ]
            version = found[0].version if found else 0
            await self._reindex(request_id, version, to_json([*commands, *adding]))
