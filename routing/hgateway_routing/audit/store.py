"""Reading decisions out of the audit, in steps that hold up neither Redis nor the event loop."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from pydantic_core import from_json

from ..requests.queries import Queries, event_in
from ..store.keyspace import Keyspace, Script
from .decisions import Decision, Event, decision_of, is_decision

MOST_AT_ONCE = 100


class DecisionStore:
    def __init__(self, keyspace: Keyspace, queries: Queries) -> None:
        self._keyspace = keyspace
        self._queries = queries
        self._closings = keyspace.script("audit/closings")
        self._histories = keyspace.script("audit/histories")
        self._states = keyspace.script("audit/states")

    async def extent(self, start: float, end: float) -> tuple[str, str] | None:
        """Return the first and the last audit entry that were committed between these times."""
        redis: Any = self._keyspace.redis
        audit = self._keyspace.key("audit")
        low, high = (max(0, int(each * 1000)) for each in (start, end))
        first = await redis.xrange(audit, low, high, 1)
        last = await redis.xrevrange(audit, high, low, 1)
        return (first[0][0], last[0][0]) if first and last else None

    async def closings(
        self, start: str, end: str, *, backwards: bool
    ) -> tuple[list[Event], str | None]:
        """Return some events that are decisions, and the last entry read unless at the end."""
        command = "XREVRANGE" if backwards else "XRANGE"
        reached, found = await self._closings(command, start, end, MOST_AT_ONCE)
        events = (event_in(*each.split(" ", 1)) for each in found)
        return list(filter(is_decision, events)), reached or None

    async def joined(
        self, closings: Sequence[Event], with_state: bool
    ) -> AsyncIterator[tuple[Decision, Any]]:
        """Yield each closing's decision, with its whole state if that is wanted and still kept."""
        allowed = [
            each["id"]
            for each in closings
            if each["event"] == "decided" and each["response"]["decision"] == "approve"
        ]
        reported = await self._queries.results(allowed) if allowed else []
        results = {each["request"]: [each] for each in reported}
        ids = [each["request"] for each in closings if each["event"] != "decided"]
        histories, states = _each(self._histories, ids), _each(self._states, ids)
        for closing in closings:
            if closing["event"] == "decided":
                yield decision_of(closing, results.get(closing["request"], ())), None
                continue
            life, is_latest = _life_of(closing, from_json(await anext(histories)))
            state = await anext(states) if with_state else ""
            yield decision_of(closing, life), from_json(state) if state and is_latest else None


async def _each(script: Script, ids: Sequence[str]) -> AsyncIterator[str]:
    while ids:
        found = await script(*ids)
        ids = ids[len(found) :]
        for each in found:
            yield each


def _life_of(closing: Event, history: list[Event]) -> tuple[list[Event], bool]:
    """Return the events that belong with this closing, and whether they are the latest.

    A question that is asked again after its request has gone has the same id, and history.
    """
    starts = [index for index, each in enumerate(history) if each["event"] == "registered"]
    own = max((index for index in starts if history[index]["at"] <= closing["at"]), default=-1)
    beyond = next((index for index in starts if index > own), None)
    return history[max(own, 0) : beyond], beyond is None
