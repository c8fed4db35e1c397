"""What waits for one person."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..errors import Denied, LookupFailed
from ..policy.access import Access
from ..policy.directory import Directory
from ..request.records import Request
from ..store.queries import Queries
from ..store.requests import Store

MOST_INBOX_SCAN = 2000


@dataclass(frozen=True)
class Inbox:
    waiting: list[Request]
    """Most urgent first."""
    has_more: bool
    decided: list[Request]
    """Newest first."""
    unreadable: int
    kept: list[Request] = field(default_factory=list)
    """Those that were asked for by id, open or not, if the person may still see them."""


async def inbox_of(
    store: Store,
    queries: Queries,
    directory: Directory,
    user_id: str,
    most: int,
    keep: Sequence[str],
) -> Inbox:
    access, unreadable = Access(directory), 0
    waiting: list[Request] = []
    kept: list[Request] = []
    try:
        places = {user_id, *await directory.channels_of(user_id)}
        ids = await queries.inbox(places, MOST_INBOX_SCAN)
        for start in range(0, len(ids), 100):
            found = (await store.get_readable(ids[start : start + 100])).values()
            unreadable += sum(request is None for request in found)
            for request in filter(None, found):
                with suppress(Denied):
                    await access.to_be_handed(request, user_id)
                    waiting.append(request)
            if len(waiting) > most:
                break
        for request in filter(None, (await store.get_readable(keep)).values()):
            with suppress(Denied):
                await access.to_see(request, user_id)
                kept.append(request)
    except LookupFailed as failure:
        raise Denied(f"Your requests could not be listed: {failure}. Try again.") from None
    recent = await store.get_readable(await queries.decided_by(user_id))
    decided = [
        request
        for request in filter(None, recent.values())
        if any((card.user or card.channel) in places for card in request.cards)
    ]
    return Inbox(waiting[:most], len(waiting) > most, decided, unreadable, kept)
