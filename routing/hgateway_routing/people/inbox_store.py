"""Reading the lists that inboxes are made of. `people/inbox_ranges.py` says what is in them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from pydantic_core import to_json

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
    def __init__(self, keyspace: Keyspace) -> None:
        self._ranges = keyspace.script("people/waiting")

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
