"""Whom a message is to notify."""

import asyncio
from contextlib import suppress

import structlog

from hgateway_routing.errors import Denied, LookupFailed
from hgateway_routing.people.access import Access
from hgateway_routing.people.directory import Directory
from hgateway_routing.people.inbox_ranges import audience
from hgateway_routing.people.reach import MOST_MENTIONS, Reach
from hgateway_routing.requests.records import Card, Request

log = structlog.get_logger()

RETRY_SECONDS = 2.0

_LOOKUP_SECONDS = 1.0


class NotYet(Exception):
    """Slack has yet to say whom a note should mention, so the note is tried again later."""


async def in_channel(directory: Directory, *requests: Request) -> tuple[str, ...] | None:
    """Find whom to mention: those who have yet to vote. `None` if Slack is slow to say."""
    asking = (each for each in requests if each.terms.approver_lists and not each.outcome)
    reach, found = Reach(directory), list[str]()
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            for request in {audience(each): each for each in asking}.values():
                found += await reach.mentions(request)
    except (LookupFailed, TimeoutError) as failure:
        log.warning("mentions_left_out", error=str(failure) or "the lookup took too long")
        return None
    return tuple(sorted(set(found)))[:MOST_MENTIONS]


async def in_thread(directory: Directory, *requests: Request) -> tuple[str, ...]:
    """Find whom to mention in a thread, which notifies nobody else. Raises `NotYet`."""
    if (found := await in_channel(directory, *requests)) is None:
        raise NotYet
    return found


async def missed(directory: Directory, request: Request, card: Card) -> tuple[str, ...]:
    """Find those who have yet to vote, and whom the card did not mention."""
    return tuple(each for each in await in_thread(directory, request) if each not in card.mentions)


async def is_to_be_reminded(directory: Directory, request: Request, card: Card) -> bool:
    """Whether the person whose direct message it is has yet to answer, and could."""
    absences = await directory.absences()
    if {card.user, card.covers} & request.voters or card.user in absences:
        return False
    theirs = (each for each in request.cards if each.user == card.user)
    is_own = any(not each.is_only_for_covering(str(card.user)) for each in theirs)
    absence = absences.get(card.covers or "")
    is_covering = request.terms.cover and absence is not None and absence.cover == card.user
    if not (request.entries and card.user and (is_own or is_covering)):
        return is_own or is_covering
    access = Access(directory)
    with suppress(Denied):
        return await access.is_awaited(request, await access.to_answer(request, card.user))
    return False
