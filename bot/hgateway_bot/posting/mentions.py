"""Whom a message is to notify."""

import asyncio

import structlog

from hgateway_routing.errors import LookupFailed
from hgateway_routing.policy.directory import Directory
from hgateway_routing.policy.reach import Reach
from hgateway_routing.request.records import Card, Request

log = structlog.get_logger()

_LOOKUP_SECONDS = 1.0


async def in_channel(directory: Directory, request: Request) -> tuple[str, ...]:
    """Nobody, if Slack is slow to say: a message that notifies no one is better than a late one."""
    if request.outcome or not request.terms.approver_lists:
        return ()
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            return await Reach(directory).mentions(request)
    except (LookupFailed, TimeoutError) as failure:
        log.warning("mentions_left_out", error=str(failure) or "the lookup took too long")
        return ()


async def under(directory: Directory, request: Request, card: Card) -> tuple[str, ...] | None:
    """For a card's thread. `None` if it is a direct message whose person is to be left in peace."""
    if card.user is None:
        return await in_channel(directory, request)
    absences = await directory.absences()
    if {card.user, card.covers} & request.voters or card.user in absences:
        return None
    is_own = any(each.user == card.user and not each.covers for each in request.cards)
    absence = absences.get(card.covers or "")
    is_covering = request.terms.cover and absence is not None and absence.cover == card.user
    return (f"@{card.user}",) if is_own or is_covering else None
