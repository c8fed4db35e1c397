"""An audit event: how it is read from Redis, and how its id gives its place and time."""

import re
from contextlib import suppress
from typing import Any, NamedTuple, Self

from pydantic_core import from_json

Event = dict[str, Any]
"""It starts with `seq`, `id`, `at`, `request`, `agent`, `key` and `event`."""

DECIDED = "call_"
"""With the id of its audit entry, this is the id of a call that has no record."""
ENTRY = re.compile(r"\d{1,15}-\d{1,15}", re.ASCII)
RESULT_SECONDS = 30 * 86400
"""For how long after a decision a result counts as part of it."""

_NAMES = ("request", "agent", "key", "event")


class EntryId(NamedTuple):
    """An event's `id`, in a form that sorts: when Redis added it, and which of that instant."""

    milliseconds: int
    serial: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        milliseconds, _, serial = text.partition("-")
        return cls(int(milliseconds), int(serial))

    @classmethod
    def at(cls, seconds: float) -> Self:
        return cls(int(min(max(seconds, 0), 1e11) * 1000))

    def __str__(self) -> str:
        return f"{self.milliseconds}-{self.serial}"


def event_in(entry_id: str, text: str, seq: int = 0) -> Event:
    """Parse a stream's entry. A call that a rule decided takes its id and time from the entry.

    A damaged one is kept as text, so that it stops neither an export nor sealing.
    """
    at, request = int(entry_id.partition("-")[0]) / 1000, f"{DECIDED}{entry_id}"
    place = {"seq": seq, "id": entry_id}
    start = place | {"at": at, "request": request, "agent": "", "key": "", "event": "unreadable"}
    with suppress(ValueError, TypeError):
        event: Event = start | from_json(text) | place
        if isinstance(event["at"], int | float) and all(isinstance(event[n], str) for n in _NAMES):
            return event
    return start | {"request": "", "text": text}


def own_event(at: float, name: str, /, **details: Any) -> Event:
    """Make an event that is about the gateway, and no request."""
    return {"at": round(at, 3), "request": "", "agent": "", "key": "", "event": name} | details


def call_entry(request_id: str) -> str | None:
    """Return the id of the `decided` event, if this is a call that has no record."""
    entry = request_id.removeprefix(DECIDED)
    return entry if entry != request_id and ENTRY.fullmatch(entry) else None
