"""Lets a new request join an open digest at once, which spares it a job and a second commit."""

import time
from dataclasses import dataclass

from ..requests.events import Digested

FRESH_SECONDS, MOST_SECONDS = 1, 3


@dataclass
class _Joining:
    event: Digested
    noted_at: float
    is_being_checked: bool = False


class Gathering:
    """Remembers, by group key, the digests that this replica has just added cards to."""

    def __init__(self) -> None:
        self._known: dict[str, _Joining] = {}

    def note(self, event: Digested) -> None:
        now = time.monotonic()
        self._known = {k: e for k, e in self._known.items() if now - e.noted_at < MOST_SECONDS}
        self._known[event.group_key] = _Joining(event, now)

    def joining(self, group_key: str) -> Digested | None:
        """Return the event by which a new card joins its digest, if it is to do so at once.

        One card a second is left to its job, which notes the digest again if that is still open.
        """
        if (known := self._known.get(group_key)) is None:
            return None
        age = time.monotonic() - known.noted_at
        if age >= MOST_SECONDS:
            del self._known[group_key]
            return None
        if age >= FRESH_SECONDS and not known.is_being_checked:
            known.is_being_checked = True
            return None
        return known.event

    def clear(self) -> None:
        self._known.clear()
