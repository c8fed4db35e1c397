"""The jobs that post a card, and keep it up to date."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import structlog

from hgateway_routing.errors import LookupFailed
from hgateway_routing.jobs.schedule import Job
from hgateway_routing.people.directory import Directory
from hgateway_routing.requests import events
from hgateway_routing.requests.records import Card, Request
from hgateway_routing.rules.agents import Policy
from hgateway_routing.store.commit import Store

from ..blockkit.blocks import MessageBody
from ..client import Rejected, Throttled
from ..screens import cards
from . import mentions
from .digests import DigestPoster
from .sending import Sender

log = structlog.get_logger()

T = TypeVar("T")

_TOO_BIG = ("msg_blocks_too_long", "invalid_blocks", "msg_too_long")
_REMEDIES = {
    "channel_not_found": "the channel does not exist, or is private and the bot is not in it",
    "not_in_channel": "the bot is not in the channel; invite it",
    "is_archived": "the channel is archived",
    "users_not_found": "Slack has no such person",
    "user_disabled": "the account is deactivated",
    "message_not_found": "the card was deleted",
}


@dataclass
class CardPoster:
    """Posts and updates cards. Each job returns whether it sent anything."""

    _sender: Sender
    _store: Store
    _directory: Directory
    _digest_poster: DigestPoster
    _policy: Callable[[], Policy]
    _console_link: Callable[[str], str] | None

    async def show(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        try:
            if card.state == "pending":
                return await self._post(request, job.index)
            if card.state == "posted" and not card.in_digest:
                await self._redraw(request, job.index)
        except Rejected as rejection:
            await self._fail(rejection, request, job.index)
        return card.state == "posted" and not card.in_digest

    async def redraw_digest(self, job: Job) -> bool:
        try:
            return await self._digest_poster.redraw(job)
        except Rejected as rejection:
            await self._digest_poster.lose(job.request_id, partial(self._fail, rejection))
            return True

    async def _fail(self, rejection: Rejected, request: Request, index: int) -> None:
        reason = _REMEDIES.get(str(rejection), f"Slack answered {rejection}")
        is_public = await is_sent_to_public(self._directory, request)
        last_resort = self._policy().alert_channel if is_public else None
        await self._store.apply(request.id, events.CardFailed(index, reason, last_resort))

    async def recheck(self, job: Job, request: Request) -> bool:
        """Repair what a late call to Slack may have left: an unrecorded copy, or a stale card."""
        card = request.cards[job.index]
        if card.channel:
            for ts in await self._find_posts(request, card):
                await self._store.apply(request.id, events.CardSeen(card.channel, ts))
        return card.state == "posted" and await self.show(job, request)

    async def _post(self, request: Request, index: int) -> bool:
        card = request.cards[index]
        if card.channel and card.attempted_at and (found := await self._find_posts(request, card)):
            await self._store.apply(request.id, events.CardSeen(card.channel, found[-1]))
            return False
        channel, user = await self._sender.conversation(card.to)
        if (
            is_posted := await self._digest_poster.gather(request, index, channel, user)
        ) is not None:
            return is_posted
        # A direct message notifies by itself.
        pings = () if user else await mentions.in_channel(self._directory, request)
        # The intent is committed first, so that after a crash we know to look before we post.
        request = (
            await self._store.apply(request.id, events.PostBegan(index, channel, user, pings))
        ).request
        if request.cards[index].state != "pending":
            return False
        metadata = {"event_type": cards.EVENT_TYPE, "event_payload": {"id": request.id}}
        try:
            ts = await self._send(
                request, index, partial(self._sender.send, channel, metadata=metadata)
            )
        except Throttled:
            await self._store.apply(request.id, events.PostDeferred(index))
            raise
        seen = events.CardSeen(channel, ts, up_to_date=True)
        current = (await self._store.apply(request.id, seen)).request
        if current.appearance != request.appearance and current.cards[index].state == "posted":
            await self._redraw(current, index)
        return True

    async def _find_posts(self, request: Request, card: Card) -> list[str]:
        """Find copies of the card in its channel that are not on record."""
        around = float(card.ts or card.attempted_at or request.created_at)
        found = await self._sender.find(
            str(card.channel), {"id": request.id}, since=around, until=around if card.ts else None
        )
        return [ts for ts in found if all(each.ts != ts for each in request.cards)]

    async def _redraw(self, request: Request, index: int) -> None:
        """Update the card until the record stops changing: an old update can land after a new."""
        update = partial(self._sender.update, request.cards[index])
        while True:
            await self._send(request, index, update)
            rendered, request = request, await self._store.get(request.id)
            if request.appearance == rendered.appearance:
                return

    async def _send(
        self, request: Request, index: int, send: Callable[[MessageBody], Awaitable[T]]
    ) -> T:
        link = self._console_link(request.id) if self._console_link else None
        message = cards.render(request, request.cards[index], link=link)
        try:
            return await send(message)
        except Rejected as rejection:
            # Slack's limit on a whole message is undocumented.
            if str(rejection) not in _TOO_BIG:
                raise
            log.warning("card_shortened", error=str(rejection))
        message = cards.render(request, request.cards[index], brief=True, link=link)
        return await send(message)


async def is_sent_to_public(directory: Directory, request: Request) -> bool:
    """Whether it was addressed to a channel that any member may read. In doubt, it was not."""
    for card in request.cards:
        if card.role in ("primary", "secondary") and card.to.startswith("#"):
            with suppress(LookupFailed):
                channel = await directory.channel(card.to[1:])
                if channel and await directory.is_public(channel.id):
                    return True
    return False
