"""The jobs that post reminders, alerts and other notes."""

from collections.abc import Callable
from dataclasses import dataclass

import structlog

from hgateway_routing.delivery.lifecycle import without_agents_words
from hgateway_routing.jobs.alerts import Alerts
from hgateway_routing.jobs.schedule import Job
from hgateway_routing.people.directory import Directory
from hgateway_routing.requests.posts import why_failed
from hgateway_routing.requests.records import Card, Request
from hgateway_routing.rules.agents import Policy

from ..blockkit.blocks import MessageBody
from ..client import Rejected
from ..screens import notes
from . import mentions
from .cards import is_sent_to_public
from .digests import DigestPoster
from .sending import Sender

log = structlog.get_logger()


@dataclass
class NotePoster:
    """Posts reminders, alerts and other notes. Each job returns whether it sent anything."""

    _sender: Sender
    _directory: Directory
    _digest_poster: DigestPoster
    _alerts: Alerts
    _policy: Callable[[], Policy]

    async def remind(self, job: Job, request: Request) -> bool:
        return await self._reply(request, job.index)

    async def nudge(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        other = card.same_channel_as
        return other is not None and await self._reply(request, other, card)

    async def mention(self, job: Job, request: Request) -> bool:
        """Notify whom a card has not: Slack was slow to name them, or the terms have tightened."""
        card = request.cards[job.index]
        if card.state == "pending":
            raise mentions.NotYet
        if card.state != "posted":
            return False
        if card.in_digest:
            return await self._digest_poster.mention(request, card)
        if not (pings := await mentions.missed(self._directory, request, card)):
            return False
        await self._sender.send(
            str(card.channel), notes.reminder(request, pings), thread_ts=card.ts
        )
        return True

    async def _reply(self, request: Request, index: int, arrived: Card | None = None) -> bool:
        """Remind in a card's thread, or say there that another card has `arrived`."""
        card = request.cards[index]
        if request.outcome or card.channel is None:
            return False
        if card.user and not await mentions.is_to_be_reminded(self._directory, request, card):
            return False
        if card.in_digest:
            return await self._digest_poster.remind(request, card, arrived)
        pings = (
            (f"@{card.user}",) if card.user else await mentions.in_thread(self._directory, request)
        )
        note = notes.nudge(request, arrived, pings) if arrived else notes.reminder(request, pings)
        await self._sender.send(card.channel, note, thread_ts=card.ts)
        return True

    async def post_alert(self, job: Job) -> bool:
        """Post an alert. What an agent said of a private request stays out of the alert channel."""
        alert, channel = await self._alerts.get(job), self._policy().alert_channel
        safe = without_agents_words(alert.problem)
        if alert.request and safe != alert.problem:
            is_public = await is_sent_to_public(self._directory, alert.request)
            alert = alert if is_public else alert.but(problem=safe)
        if channel is None or await self._alerts.is_left_to_summary(job, alert):
            return False
        return await self._tell(channel, notes.alert(alert))

    async def sum_up(self, job: Job) -> bool:
        group = await self._alerts.group(job.request_id)
        try:
            await self._tell(self._policy().alert_channel, notes.summary(group))
        except Rejected as rejection:
            log.error("slack_rejected", job=job.kind, error=str(rejection))
        await self._alerts.start_over(job.request_id)
        return True

    async def tell_forwarder(self, job: Job, request: Request) -> bool:
        card = request.cards[job.index]
        note = notes.forward_failed(request, card, why_failed(request, card))
        forwarder = f"@{card.forwarded_by.id.lower()}" if card.forwarded_by else None
        return await self._tell(forwarder, note)

    async def _tell(self, to: str | None, note: MessageBody) -> bool:
        if to is None:
            return False
        channel, _ = await self._sender.conversation(to)
        await self._sender.send(channel, note)
        return True
