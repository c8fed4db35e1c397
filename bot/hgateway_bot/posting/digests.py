"""The jobs that group similar requests into a digest, update it, and remind people of it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from hgateway_routing.digests import grouping as digests
from hgateway_routing.digests.store import DigestStore, LatestDigest
from hgateway_routing.errors import UnknownRequest
from hgateway_routing.jobs.queues import Queues
from hgateway_routing.jobs.schedule import RECHECK_SECONDS, Job
from hgateway_routing.people.directory import Directory
from hgateway_routing.requests import events, posts
from hgateway_routing.requests.records import Card, Request
from hgateway_routing.store.commit import Loaded, Store

from ..blockkit.blocks import MessageBody
from ..client import Rejected, SlackFailure, Throttled
from ..screens import digest, notes
from . import mentions
from .sending import Sender

# Joining a digest notifies nobody, so one takes requests only while its burst goes on.
LULL_SECONDS = 10
MOST_SECONDS = 300

_AT_ONCE = 100


@dataclass
class DigestPoster:
    _sender: Sender
    _store: Store
    _digests: DigestStore
    _queues: Queues
    _directory: Directory
    _most_waiting: int
    """More like cards than this are gathered. With 0, none are."""

    async def gather(
        self, request: Request, index: int, channel: str, user: str | None
    ) -> bool | None:
        """Put a card, and the like ones behind it, in a digest. Says whether one was posted.

        `None` means that it is to have a card of its own.
        """
        card = request.cards[index]
        if not (self._most_waiting and digests.is_waiting(request, card)):
            return None
        if posts.cards_in_channel(request, index, channel):
            return None
        kind = digests.group_key(request, card)
        count, latest = await asyncio.gather(
            self._digests.count_waiting(kind), self._current(kind, channel)
        )
        is_new = not (latest and latest.ts)
        if is_new and count <= self._most_waiting:
            return None
        waiting = await self._digests.waiting(kind, _AT_ONCE)
        if all(each.request.id != request.id for each, _ in waiting):
            waiting.append((await self._store.load(request.id), index))
        sample, now = [each.request for each, _ in waiting], waiting[0][0].now
        # Whoever has voted on these may not have on those that join later.
        unvoted = (each.but(votes=()) for each in sample)
        pings = () if user else await mentions.in_channel(self._directory, *unvoted)
        if not (latest and latest.ts):
            # An earlier post may yet land. With the same id, its button works too.
            digest_id = latest.id if latest else f"digest_{secrets.token_hex(12)}"
            intent = LatestDigest(id=digest_id, began_at=now)
            shown = card.but(mentions=pings or ())
            latest = await self._post(kind, channel, intent, sample, shown, count)
        joining = partial(events.Digested, digest=latest.id, ts=latest.ts or "", group_key=kind)
        if pings is not None:
            self._store.gathering.note(joining(index, channel, user, pings))
        await asyncio.gather(
            *(self._join(each, joining(n, channel, user, pings)) for each, n in waiting)
        )
        await self._digests.keep(kind, latest.but(joined_at=now))
        # If its terms have changed meanwhile, it is no longer like the others.
        is_left = (await self._store.get(request.id)).cards[index].state == "pending"
        return None if is_left else is_new

    async def redraw(self, job: Job) -> bool:
        counts = await self._digests.counts(job.request_id)
        category: digests.Category = "open" if counts["open"] else "closed"
        sample = (await self._digests.read(job.request_id, category, digest.SAMPLE)).requests
        if not sample:
            return False
        card = _card_in(job.request_id, sample[0])
        rendered = await asyncio.to_thread(digest.render, job.request_id, sample, card, counts)
        try:
            await self._sender.update(card, rendered)
        except (Throttled, Rejected):
            raise
        except SlackFailure:
            # This update may yet land, on top of a later one.
            again = replace(job, index=1, priority="normal")
            await self._queues.schedule(again, after=RECHECK_SECONDS)
            raise
        return True

    async def lose(self, digest_id: str, fail: Callable[[Request, int], Awaitable[None]]) -> None:
        """Fail the card of each open request in a digest whose message Slack no longer has."""
        await self._digests.note_told(digest_id, "lost", MOST_SECONDS + RECHECK_SECONDS)
        while requests := (await self._digests.read(digest_id, "open", _AT_ONCE)).requests:
            for each in requests:
                await fail(each, each.cards.index(_card_in(digest_id, each)))

    async def remind(self, request: Request, card: Card, arrived: Card | None) -> bool:
        """Post one reminder or escalation note, however many of its requests are due one."""

        async def write() -> MessageBody:
            waiting = await self._still_open(str(card.in_digest))
            if card.user:
                pings: tuple[str, ...] = (f"@{card.user}",)
            else:
                pings = await mentions.in_thread(self._directory, *waiting)
            if arrived:
                return notes.nudge(request, arrived, pings)
            return digest.reminder(len(waiting), pings)

        if arrived:
            return await self._tell_once(card, "arrival", MOST_SECONDS, write)
        period = request.terms.remind_every or 1
        return await self._tell_once(card, "reminder", 0.9 * period, write)

    async def mention(self, request: Request, card: Card) -> bool:
        """Notify those whom the digest missed, once for all its requests on the same terms."""

        async def write() -> MessageBody | None:
            pings = await mentions.missed(self._directory, request, card)
            return notes.calling("🔔 Some of these need your answer.", pings) if pings else None

        news = f"mention:{digests.group_key(request, card)}"
        return await self._tell_once(card, news, MOST_SECONDS, write)

    async def _tell_once(
        self,
        card: Card,
        news: str,
        quiet: float,
        write: Callable[[], Awaitable[MessageBody | None]],
    ) -> bool:
        digest_id = str(card.in_digest)
        if await self._digests.was_told(digest_id, news):
            return False
        if await self._digests.was_told(digest_id, "stalled"):
            raise mentions.NotYet
        try:
            if (note := await write()) is None:
                return False
        except mentions.NotYet:
            # So that the hundreds of jobs behind this one do not each wait for Slack.
            await self._digests.note_told(digest_id, "stalled", mentions.RETRY_SECONDS / 2)
            raise
        await self._sender.send(str(card.channel), note, thread_ts=card.ts)
        await self._digests.note_told(digest_id, news, quiet)
        return True

    async def _still_open(self, digest_id: str) -> list[Request]:
        page = await self._digests.read(digest_id, "open", _AT_ONCE)
        found = page.requests
        while page.later:
            page = await self._digests.read(digest_id, "open", _AT_ONCE, page.later)
            found += page.requests
        return found

    async def _current(self, kind: str, channel: str) -> LatestDigest | None:
        """Find the digest that still takes such requests. With no `ts`, it is not in Slack."""
        if (latest := await self._digests.latest(kind)) is None:
            return None
        if latest.ts is None:
            posted = await self._sender.find(channel, {"id": latest.id}, since=latest.began_at)
            await self._digests.keep(kind, found := latest.but(ts=posted[0]) if posted else None)
            return found or latest
        if await self._digests.was_told(latest.id, "lost"):
            return None
        counts, now = await self._digests.counts(latest.id), await self._digests.now()
        # A crash came between its post and its requests.
        if latest.joined_at is None and not any(counts.values()):
            return latest
        is_over = now - (latest.joined_at or now) > LULL_SECONDS
        # Once all of it is answered, people have stopped looking at it.
        is_over |= now - latest.began_at > MOST_SECONDS or not counts["open"]
        return None if is_over else latest

    async def _post(
        self,
        kind: str,
        channel: str,
        latest: LatestDigest,
        sample: list[Request],
        card: Card,
        count: int,
    ) -> LatestDigest:
        # The intent is stored first, so that after a crash we know to look before we post.
        await self._digests.keep(kind, latest)
        closed = sum(each.outcome is not None for each in sample)
        counts: dict[digests.Category, int] = {"open": max(count - closed, 0), "closed": closed}
        rendered = await asyncio.to_thread(digest.render, latest.id, sample, card, counts)
        metadata = {"event_type": digest.EVENT_TYPE, "event_payload": {"id": latest.id}}
        try:
            ts = await self._sender.send(channel, rendered, metadata=metadata)
        except Rejected:
            await self._digests.keep(kind, None)
            raise
        await self._digests.keep(kind, latest := latest.but(ts=ts))
        return latest

    async def _join(self, loaded: Loaded, event: events.Digested) -> None:
        with suppress(UnknownRequest):
            await self._store.apply(loaded, event)


def _card_in(digest_id: str, request: Request) -> Card:
    return next(card for card in request.cards if card.in_digest == digest_id)
