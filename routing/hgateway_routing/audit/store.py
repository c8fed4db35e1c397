"""Completing decisions' rows with what came later, and with the state while that is kept."""

from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from pydantic_core import from_json

from ..errors import AuditIncomplete
from ..store.keyspace import Keyspace
from .decisions import Decision, decision_of
from .events import Event
from .log import AuditLog

MOST_AT_ONCE = 100


class DecisionStore:
    def __init__(self, keyspace: Keyspace, log: AuditLog) -> None:
        self._log = log
        self._states = keyspace.script("audit/states")

    async def joined(
        self, closings: Sequence[Event], with_state: bool, note: Callable[[list[str]], None]
    ) -> AsyncIterator[tuple[Decision, Any]]:
        """Yield each closing's decision, with its whole state if that is wanted and still kept.

        `note` is told if a result may be lacking, because part of the archive cannot be read.
        """
        try:
            later = await self._log.after(closings) if closings else {}
        except AuditIncomplete as error:
            note(error.problems)
            later = {}
        states = self._states_of([each for each in closings if each["event"] != "decided"])
        for closing in closings:
            state = await anext(states) if with_state and closing["event"] != "decided" else ""
            yield (
                decision_of(closing, later.get(closing["id"], ())),
                from_json(state) if state else None,
            )

    async def _states_of(self, closings: Sequence[Event]) -> AsyncIterator[str]:
        while closings:
            found = await self._states(*(each[n] for each in closings for n in ("request", "at")))
            closings = closings[len(found) :]
            for each in found:
                yield each
