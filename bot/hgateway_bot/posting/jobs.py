"""Which handler does each job for Slack, at what pace, and what follows when Slack fails."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from hgateway_routing.core import Core
from hgateway_routing.jobs.queues import DONE, UNPACED, Next, Pace, backoff
from hgateway_routing.jobs.schedule import Job, Kind
from hgateway_routing.jobs.workers import Handler
from hgateway_routing.people.directory import payer
from hgateway_routing.requests import events
from hgateway_routing.requests.records import Request
from hgateway_routing.store.commit import Loaded

from ..client import Rejected, Slack, SlackFailure, Throttled
from ..lookups import ShareSpent
from .cards import CardPoster
from .conversing import ConversationPoster
from .digests import DigestPoster
from .mentions import RETRY_SECONDS, NotYet
from .notes import NotePoster
from .sending import Sender

log = structlog.get_logger()

_LATE_SECONDS = 300
_OUTAGE_SECONDS = 2
# For this long an urgent card that Slack fails on stays first. After that it must block no others.
_URGENT_SECONDS = 30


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
    _core: Core
    _limits: Limits
    _digest_over: int
    _console_link: Callable[[str], str] | None = None

    def handlers(self) -> dict[Kind, Handler]:
        core, store, directory = self._core, self._core.store, self._core.directory
        sender = Sender(self._slack, directory)
        digests = DigestPoster(
            sender, store, core.digests, core.queues, directory, self._digest_over
        )
        cards = CardPoster(sender, store, directory, digests, core.policy, self._console_link)
        notes = NotePoster(sender, directory, digests, core.alerts, core.policy)
        return {
            "post": self._retrying(cards.show),
            "redraw": self._retrying(cards.show),
            "redraw_digest": self._patiently(cards.redraw_digest),
            "recheck": self._retrying(cards.recheck),
            "remind": self._retrying(notes.remind),
            "nudge": self._retrying(notes.nudge),
            "mention": self._retrying(notes.mention),
            "tell_forwarder": self._retrying(notes.tell_forwarder),
            "converse": self._retrying(ConversationPoster(sender, store).post),
            "post_alert": self._patiently(notes.post_alert),
            "sum_up": self._patiently(notes.sum_up),
        }

    def _retrying(self, act: Callable[[Job, Request], Awaitable[bool]]) -> Handler:
        """Make a handler of an action on a request, which backs off as the request ages."""

        async def handle(job: Job) -> Next:
            loaded = await self._core.store.load(job.request_id)
            try:
                return await self._paced(job, act(job, loaded.request))
            except NotYet:
                age = loaded.now - loaded.request.created_at
                return Next(retry=backoff(age, RETRY_SECONDS, 60))
            except SlackFailure as failure:
                return await self._postpone(job, loaded, failure)

        return handle

    def _patiently(self, act: Callable[[Job], Awaitable[bool]]) -> Handler:
        """Make a handler of an action that has no request, which waits out Slack's failures."""

        async def handle(job: Job) -> Next:
            try:
                return await self._paced(job, act(job))
            except Throttled as limit:
                return _after(limit)
            except SlackFailure as failure:
                log.warning("slack_postponed", job=job.kind, error=str(failure))
                return Next(retry=0, rest=_OUTAGE_SECONDS)

        return handle

    async def _paced(self, job: Job, sending: Awaitable[bool]) -> Next:
        """Await an action, and count it against Slack's limit if it sent anything."""
        try:
            if not await sending:
                return DONE
        except Rejected as rejection:
            log.error("slack_rejected", job=job.kind, error=str(rejection))
            return DONE
        if job.kind not in ("redraw", "redraw_digest"):
            return Next(pace=self._limits.posts)
        pace = self._limits.bulk_updates if job.is_bulk else UNPACED
        # Or a growing digest would use up the whole burst on counts that nobody has time to read.
        return Next(pace=pace, rest=pace.interval / 2 if job.kind == "redraw_digest" else 0)

    async def _postpone(self, job: Job, loaded: Loaded, failure: SlackFailure) -> Next:
        request = loaded.request
        log.warning("slack_postponed", job=job.kind, error=str(failure))
        age = loaded.now - (request.outcome.at if request.outcome else request.created_at)
        if job.kind == "post" and not request.outcome and age > _LATE_SECONDS:
            problem = f"The card for {request.cards[job.index].to} is late: Slack is not taking it."
            await self._core.store.apply(request.id, events.Alerted(problem))
        if isinstance(failure, Throttled):
            return _after(failure)
        if job.kind in ("post", "redraw", "recheck"):
            await self._core.store.apply(request.id, events.CardUncertain(job.index))
        if job.kind == "post" and request.terms.priority == "urgent" and age < _URGENT_SECONDS:
            return Next(retry=0, rest=backoff(age, 1, 5))
        # The lane rests too, so an outage costs a call for each channel and not for each request.
        return Next(retry=backoff(age, 1, 30), rest=backoff(age, 1, 5))


def _after(limit: Throttled) -> Next:
    if isinstance(limit, ShareSpent):
        # A rest would hold for other agents too. And a lookup that we joined can be another's.
        return Next(retry=limit.seconds if limit.agent == payer.get() else 0)
    # Slack may refuse every other post, and one agent would then have all of those turns.
    return Next(retry=0, rest=limit.seconds, keeps_turn=True)
