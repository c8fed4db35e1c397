"""What waits for one person."""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ..errors import Denied, LookupFailed
from ..policy.access import Access
from ..policy.directory import Directory
from ..request.records import Request
from ..store.queries import Queries
from ..store.requests import Store

_SCAN_PAGE = 500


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
        async for request in _answerable(store, queries, access, user_id, places, most + 1):
            if request is None:
                unreadable += 1
                continue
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


async def _answerable(
    store: Store, queries: Queries, access: Access, user_id: str, places: set[str], wanted: int
) -> AsyncIterator[Request | None]:
    """Most urgent first, with `None` for each that is unreadable.

    Once one request is denied to the person, others with its audience are passed over unopened.
    """
    denied: set[bytes | None] = set()
    async for ids in _pages(queries, places, wanted):
        audiences = await store.audiences(ids)
        while ids := [each for each in ids if audiences[each] not in denied]:
            batch, ids = ids[:wanted], ids[wanted:]
            for each, request in (await store.get_readable(batch)).items():
                try:
                    if request:
                        await access.to_be_handed(request, user_id)
                except Denied:
                    denied |= {audiences[each]} - {None}
                else:
                    yield request


async def _pages(queries: Queries, places: set[str], depth: int) -> AsyncIterator[list[str]]:
    """Each look starts from the top, so a request that closes meanwhile hides no other."""
    seen: set[str] = set()
    while True:
        ids = await queries.inbox(places, depth)
        fresh = [each for each in ids if each not in seen]
        seen.update(fresh)
        for start in range(0, len(fresh), _SCAN_PAGE):
            yield fresh[start : start + _SCAN_PAGE]
        if len(ids) < depth:
            return
        depth *= 8
