"""The jobs that put cards, reminders and alerts into Slack, and keep the cards true."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import structlog

from hgateway_routing.errors import LookupFailed
from hgateway_routing.jobs.alerts import Alerts
from hgateway_routing.jobs.queues import DONE, UNPACED, Next, Pace, Queues, backoff
from hgateway_routing.jobs.workers import Handler
from hgateway_routing.policy.agents import Policy
from hgateway_routing.policy.directory import Directory, payer
from hgateway_routing.request import events
from hgateway_routing.request.deliveries import without_agents_words
from hgateway_routing.request.posts import why_failed
from hgateway_routing.request.records import Card, Request
from hgateway_routing.request.schedule import Job, Kind
from hgateway_routing.store.digests import DigestStore
from hgateway_routing.store.requests import Loaded, Store

from . import mentions
from .blockkit.blocks import Message
from .client import RateLimited, Rejected, Slack, SlackFailure
from .conversing import Conversing
from .gathering import Gatherer
from .lookups import ShareSpent
from .screens import cards, notes

log = structlog.get_logger()

# `parse` must be sent with every update too, or Slack turns link parsing back on.
_INERT = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
_TOO_BIG = ("msg_blocks_too_long", "invalid_blocks", "msg_too_long")
_CLOCK_SKEW_SECONDS = 120
_LATE_SECONDS = 300
_OUTAGE_SECONDS = 2
# For this long an urgent card that Slack fails on stays first. After that it must block no others.
_URGENT_SECONDS = 30

_REMEDIES = {
    "channel_not_found": "the channel does not exist, or is private and the bot is not in it",
    "not_in_channel": "the bot is not in the channel; invite it",
    "is_archived": "the channel is archived",
    "users_not_found": "Slack has no such person",
    "user_disabled": "the account is deactivated",
    "message_not_found": "the card was deleted",
}


@dataclass(frozen=True)
class Limits:
    posts: Pace = UNPACED
    bulk_updates: Pace = UNPACED


# Slack takes about a post a second in a channel, and 50 updates a minute in a workspace.
# Bulk updates go slower than that, which leaves room for the updates that follow a click.
SLACK_LIMITS = Limits(posts=Pace(interval=1.0, burst=10), bulk_updates=Pace(interval=1.5, burst=20))


@dataclass
class Poster:
    _slack: Slack
    _directory: Directory
    _store: Store
    _alerts: Alerts
    _policy: Callable[[], Policy]
    _limits: Limits
    _digests: DigestStore
    _queues: Queues
    _digest_over: int
    _console_link: Callable[[str], str] | None = None

    @cached_property
    def _gatherer(self) -> Gatherer:
        stores = self._store, self._digests, self._queues
        return Gatherer(self._slack, *stores, self._directory, self._digest_over, self._send)

    def handlers(self) -> dict[Kind, Handler]:
        conversing = Conversing(self._slack, self._store, self._send, self._conversation)
        return {
            "post": self._retrying(self._show_card),
            "redraw": self._retrying(self._show_card),
            "redraw_digest": self._patiently(self._redraw_digest),
            "recheck": self._retrying(self._recheck),
            "remind": self._retrying(self._remind),
            "nudge": self._retrying(self._nudge),
            "announce": self._retrying(self._announce),
            "tell_forwarder": self._retrying(self._tell_forwarder),
            "converse": self._retrying(conversing.post),
            "post_alert": self._patiently(self._post_alert),
            "sum_up": self._patiently(self._sum_up),
        }

    def _retrying(self, act: Callable[[Job, Request], Awaitable[bool]]) -> Handler:
        """Run an action that says whether it sent anything, and wait out Slack's troubles."""

        async def handle(job: Job) -> Next:
            loaded = await self._store.load(job.request_id)
            try:
                return Next(pace=self._pace(job)) if await act(job, loaded.request) else DONE
            except Rejected as rejection:
                log.error("slack_rejected", job=job.kind, error=str(rejection))
                return DONE
            except SlackFailure as failure:
                return await self._postpone(job, loaded, failure)

        return handle

    def _patiently(self, act: Callable[[Job], Awaitable[bool]]) -> Handler:
        """The same, for an action that has no request."""

        async def handle(job: Job) -> Next:
            try:
                return Next(pace=self._pace(job)) if await act(job) else DONE
            except Rejected as rejection:
                log.error("slack_rejected", job=job.kind, error=str(rejection))
                return DONE
            except RateLimited as limit:
                return _after(limit)
            except SlackFailure as failure:
                log.warning("slack_postponed", job=job.kind, error=str(failure))
                return Next(retry=0, rest=_OUTAGE_SECONDS)

        return handle

    def _pace(self, job: Job) -> Pace:
        if job.kind not in ("redraw", "redraw_digest"):
            return self._limits.posts
        return self._limits.bulk_updates if job.is_bulk else UNPACED

    async def _postpone(self, job: Job, loaded: Loaded, failure: SlackFailure) -> Next:
        request = loaded.request
        log.warning("slack_postponed", job=job.kind, error=str(failure))
        age = loaded.now - (request.outcome.at if request.outcome else request.created_at)
        if job.kind == "post" and not request.outcome and age > _LATE_SECONDS:
            problem = f"The card for {request.cards[job.index].to} is late: Slack is not taking it."
            await self._store.apply(request.id, events.Alerted(problem))
        if isinstance(failure, RateLimited):
            return _after(failure)
        if job.kind in ("post", "redraw", "recheck"):
            await self._store.apply(request.id, events.CardUncertain(job.index))
        if job.kind == "post" and request.terms.priority == "urgent" and age < _URGENT_SECONDS:
            return Next(retry=0, rest=backoff(age, 1, 5))
        # The lane rests too, so an outage costs a call for each channel and not for each request.
        return Next(retry=backoff(age, 1, 30), rest=backoff(age, 1, 5))

    async def _show_card(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        try:
            if card.state == "pending":
                return await self._post(request, job.index)
            if card.state == "posted" and not card.in_digest:
                await self._redraw(request, job.index)
        except Rejected as rejection:
            await self._fail(rejection, request, job.index)
        return card.state == "posted" and not card.in_digest

    async def _redraw_digest(self, job: Job) -> bool:
        try:
            return await self._gatherer.redraw(job)
        except Rejected as rejection:
            await self._gatherer.lose(job.request_id, partial(self._fail, rejection))
            return True

    async def _fail(self, rejection: Rejected, request: Request, index: int) -> None:
        reason = _REMEDIES.get(str(rejection), f"Slack answered {rejection}")
        last_resort = self._policy().alert_channel if await self._is_public(request) else None
        await self._store.apply(request.id, events.CardFailed(index, reason, last_resort))

    async def _is_public(self, request: Request) -> bool:
        """Whether it was addressed to a channel that any member may read. In doubt, it was not."""
        for card in request.cards:
            if card.role in ("primary", "secondary") and card.to.startswith("#"):
                with suppress(LookupFailed):
                    channel = await self._directory.channel(card.to[1:])
                    if channel and await self._directory.is_public(channel.id):
                        return True
        return False

    async def _recheck(self, job: Job, request: Request) -> bool:
        """Undo what a late call may have done: a copy that nobody knows of, or an old drawing."""
        card = request.cards[job.index]
        if card.channel:
            for ts in await self._find_posts(request, card):
                await self._store.apply(request.id, events.CardSeen(card.channel, ts))
        return card.state == "posted" and await self._show_card(job, request)

    async def _post(self, request: Request, index: int) -> bool:
        card = request.cards[index]
        if card.channel and card.attempted_at and (found := await self._find_posts(request, card)):
            await self._store.apply(request.id, events.CardSeen(card.channel, found[-1]))
            return False
        channel, user = await self._conversation(card.to)
        if (is_posted := await self._gatherer.gather(request, index, channel, user)) is not None:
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
            posted = await self._draw(
                request, index, lambda **card: self._send(channel, metadata=metadata, **card)
            )
        except RateLimited:
            await self._store.apply(request.id, events.PostDeferred(index))
            raise
        seen = events.CardSeen(channel, posted["ts"], up_to_date=True)
        current = (await self._store.apply(request.id, seen)).request
        if current.appearance != request.appearance and current.cards[index].state == "posted":
            await self._redraw(current, index)
        return True

    async def _find_posts(self, request: Request, card: Card) -> list[str]:
        """Slack has no idempotency key, so a post whose reply was lost is looked for."""
        bot_id = (await self._slack.identity())["bot_id"]
        around = float(card.ts or card.attempted_at or request.created_at)
        try:
            messages = await self._slack.listing(
                "conversations.history",
                "messages",
                channel=card.channel,
                oldest=f"{around - _CLOCK_SKEW_SECONDS:.6f}",
                latest=f"{around + _CLOCK_SKEW_SECONDS:.6f}" if card.ts else None,
                include_all_metadata=True,
            )
        except Rejected:
            # Better a second card, which is harmless, than none.
            return []
        known, found = {each.ts for each in request.cards}, []
        for message in messages:
            about = (message.get("metadata") or {}).get("event_payload") or {}
            is_ours = message.get("bot_id") == bot_id and about.get("id") == request.id
            if is_ours and message["ts"] not in known:
                found.append(str(message["ts"]))
        return found

    async def _redraw(self, request: Request, index: int) -> None:
        """Draw until the record holds still: a slow update can land after a newer one."""
        card = request.cards[index]

        async def update(**drawn: Any) -> dict[str, Any]:
            where = {"channel": card.channel, "ts": card.ts}
            return await self._slack.call("chat.update", parse="none", **where, **drawn)

        while True:
            await self._draw(request, index, update)
            drawn, request = request, await self._store.get(request.id)
            if request.appearance == drawn.appearance:
                return

    async def _draw(
        self, request: Request, index: int, send: Callable[..., Awaitable[dict[str, Any]]]
    ) -> dict[str, Any]:
        link = self._console_link(request.id) if self._console_link else None
        message = cards.render(request, request.cards[index], link=link)
        try:
            return await send(text=message.text, blocks=message.blocks)
        except Rejected as rejection:
            # Slack's limit on a whole message is undocumented.
            if str(rejection) not in _TOO_BIG:
                raise
            log.warning("card_shortened", error=str(rejection))
        message = cards.render(request, request.cards[index], brief=True, link=link)
        return await send(text=message.text, blocks=message.blocks)

    async def _remind(self, job: Job, request: Request) -> bool:
        return await self._reply(request, job.index)

    async def _nudge(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        return card.twin is not None and await self._reply(request, card.twin, card)

    async def _reply(self, request: Request, index: int, arrived: Card | None = None) -> bool:
        """Remind in a card's thread, or say there that another has `arrived` for its place."""
        card = request.cards[index]
        if request.outcome or card.channel is None:
            return False
        if (pings := await mentions.under(self._directory, request, card)) is None:
            return False
        if card.in_digest:
            return await self._gatherer.remind(request, card, pings, arrived)
        note = notes.nudge(request, arrived, pings) if arrived else notes.reminder(request, pings)
        await self._send(card.channel, thread_ts=card.ts, text=note.text, blocks=note.blocks)
        return True

    async def _announce(self, job: Job, request: Request) -> bool:
        problem = request.alerts[job.index]
        if (guarded := without_agents_words(problem)) != problem:
            problem = problem if await self._is_public(request) else guarded
        return await self._alert(job, request.agent, problem, notes.alert(request, problem))

    async def _post_alert(self, job: Job) -> bool:
        alert = await self._alerts.get(job.request_id)
        return await self._alert(job, alert.agent, alert.problem, notes.agent_alert(alert))

    async def _alert(self, job: Job, agent: str, problem: str, note: Message) -> bool:
        channel = self._policy().alert_channel
        if channel is None or await self._alerts.is_left_to_summary(job, agent, problem):
            return False
        return await self._tell(channel, note)

    async def _sum_up(self, job: Job) -> bool:
        tally = await self._alerts.tally(job.request_id)
        try:
            await self._tell(self._policy().alert_channel, notes.summary(tally))
        except Rejected as rejection:
            log.error("slack_rejected", job=job.kind, error=str(rejection))
        await self._alerts.start_over(job.request_id)
        return True

    async def _tell_forwarder(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        note = notes.forward_failed(request, card, why_failed(request, card))
        forwarder = f"@{card.forwarded_by.id.lower()}" if card.forwarded_by else None
        return await self._tell(forwarder, note)

    async def _tell(self, to: str | None, note: Message) -> bool:
        if to is None:
            return False
        channel, _ = await self._conversation(to)
        await self._send(channel, text=note.text, blocks=note.blocks)
        return True

    async def _send(self, channel: str, **message: Any) -> dict[str, Any]:
        try:
            return await self._slack.call("chat.postMessage", channel=channel, **_INERT, **message)
        except Rejected as rejection:
            if str(rejection) != "not_in_channel":
                raise
        await self._slack.call("conversations.join", channel=channel)
        return await self._slack.call("chat.postMessage", channel=channel, **_INERT, **message)

    async def _conversation(self, to: str) -> tuple[str, str | None]:
        """The ID of the conversation for an address and, if it is a DM, of the person."""
        try:
            if to.startswith("#"):
                if (channel := await self._directory.channel(to[1:])) is None:
                    raise Rejected("channel_not_found")
                return channel.id, None
            if (user := await self._directory.user_id(to[1:])) is None:
                raise Rejected("users_not_found")
            return await self._directory.direct_message(user), user
        except LookupFailed as failure:
            raise failure.__cause__ or failure from None


def _after(limit: RateLimited) -> Next:
    if isinstance(limit, ShareSpent):
        # A rest would hold for other agents too. And a lookup that we joined can be another's.
        return Next(retry=limit.seconds if limit.agent == payer.get() else 0)
    return Next(retry=0, rest=limit.seconds)
