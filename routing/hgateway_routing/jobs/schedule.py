"""The jobs that a request gives rise to, and the queue and lane that each runs in.

A lane runs one job at a time across all replicas, and can be rested without delaying another.
Its name starts with its agent. Lanes `AGENT|NAME` take turns at whatever `NAME` stands for.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, cast

from hgateway_sdk._shared import Priority, Reason

from ..conversations.records import Exchange
from ..requests.records import Card, Request

CLOCK, SLACK, DELIVERY, QUESTIONS = "clock", "slack", "delivery", "questions"

BULK_LANE = "bulk"
# In place of an agent, for a lane that has its turn only when no other wants one.
_LAST = "(last)"

WORKER_SECONDS = 120
"""An answer that no worker has asked for in this long raises an alert."""

FETCH_SECONDS = 600
"""The same for an agent that fetches. It may be at work on another branch of its graph."""
ABANDONED_SECONDS = 7 * 86400
"""After this long nobody is expected to fetch an answer, and its retention begins."""

COUNT_SECONDS = 2

RECHECK_SECONDS = 30
"""A call that Slack has not carried out this long after we gave up on it is taken to be dead."""

Kind = Literal[
    "tick",
    "post",
    "redraw",
    "redraw_digest",
    "recheck",
    "remind",
    "vet",
    "route",
    "absence",
    "nudge",
    "mention",
    "deliver",
    "inspect",
    "left_waiting",
    "await_worker",
    "await_fetch",
    "log_alert",
    "post_alert",
    "sum_up",
    "tell_forwarder",
    "settle",
    "count",
    "explain",
    "converse",
    "check_keys",
]


@dataclass(frozen=True)
class Job:
    """One piece of scheduled work, and where it runs."""

    queue: str
    lane: str
    kind: Kind
    request_id: str
    """For a job that has no request, whatever else it is about."""
    index: int = 0
    """Which of the request's cards, alerts or exchanges is meant."""
    priority: Priority = field(default="normal", compare=False)
    """Orders the jobs that are due in its lane. Only for one that is due at once."""

    @property
    def name(self) -> str:
        return f"{self.kind} {self.request_id} {self.index}"

    @property
    def is_bulk(self) -> bool:
        return self.lane.rpartition("|")[2] == BULK_LANE

    @classmethod
    def named(cls, queue: str, lane: str, name: str) -> "Job":
        kind, request_id, index = name.split(" ")
        return cls(queue, lane, cast(Kind, kind), request_id, int(index))


Work = dict[Job, float | None]
"""When each job is due. `None` cancels it."""

KEY_CHECK = Job(SLACK, "(keys)/owners", "check_keys", "all")


def worker_queue(agent: str, name: str) -> str:
    return f"workers/{agent}/{name}"


def delivery_job(request: Request) -> Job | None:
    """Return the job that delivers an outcome. A lane per thread keeps resumes from racing."""
    if request.pickup.queue:
        queue = worker_queue(request.scope, request.pickup.queue)
        return Job(queue, request.thread_id, "deliver", request.id)
    if request.pickup.fetch or request.owner:
        return None
    return Job(DELIVERY, f"{request.agent}/{request.thread_id}", "deliver", request.id)


def question_queue(agent: str, name: str) -> str:
    return f"{worker_queue(agent, name)}/questions"


def explain_job(request: Request, exchange: Exchange) -> Job | None:
    """Return the job that takes a person's question to the agent, unless that polls for it.

    Each has its own lane, so that a slow reply holds up no other.
    """
    if exchange.is_fetched and not exchange.queue:
        return None
    queue = question_queue(request.scope, exchange.queue) if exchange.queue else QUESTIONS
    lane = f"{request.agent}/{request.id}/{exchange.number}"
    return Job(queue, lane, "explain", request.id, exchange.number)


def converse_job(request: Request, exchange: Exchange) -> Job:
    """Return the job that posts a reply. It takes turns with the agent's cards, behind none."""
    to = (
        f"@{exchange.asker.id.lower()}"
        if exchange.card is None
        else request.cards[exchange.card].to
    )
    return Job(SLACK, f"{request.agent}:replies|post/{to}", "converse", request.id, exchange.number)


def inspection_job(agent: str, thread_id: str, seen: str = "unseen") -> Job:
    """Return the job that checks a thread which may wait with no card.

    `seen` says how it stood at the last look.
    """
    return Job(DELIVERY, f"{agent}/{thread_id}", "inspect", seen)


def alert_jobs(
    agent: str, subject: str, index: int = 0, priority: Priority = "normal"
) -> tuple[Job, Job]:
    """Return the jobs that log and post an alert. They are two, so the log never waits on Slack.

    `subject` is the id of the request that holds the alert, or else the alert's own.
    """
    return (
        Job(CLOCK, f"{agent}/{subject[-2:]}", "log_alert", subject, index),
        Job(SLACK, f"{agent}|post/alerts", "post_alert", subject, index, priority),
    )


def summary_job(agent: str, group_id: str) -> Job:
    return Job(SLACK, f"{agent}|post/alerts", "sum_up", group_id)


def clock_job(request: Request, kind: Kind, index: int = 0) -> Job:
    """Return a timer's job. Timers need no order, so each agent's are spread over 256 lanes."""
    return Job(CLOCK, f"{request.agent}/{request.id[-2:]}", kind, request.id, index)


def grant_job(agent: str, request_id: str, kind: Kind) -> Job:
    return Job(CLOCK, f"{agent}/{kind}/{request_id}", kind, request_id)


def approvers_job(request: Request) -> Job:
    """Return the job that checks a request's approvers.

    The lane rests while its agent's share of lookups is spent, so it is not shared.
    """
    return Job(SLACK, f"{request.agent}/vet", "vet", request.id)


def route_job(request: Request) -> Job:
    """Return the job that finds groups' members and covers. Cards wait for it, so it has lanes."""
    return Job(SLACK, f"{request.agent}/route/{request.id[-1]}", "route", request.id)


def absence_job(user_id: str) -> Job:
    return Job(SLACK, f"(people)/{user_id}", "absence", user_id)


def message_job(request: Request, kind: Kind, to: str, index: int) -> Job:
    """Return a job that posts a message, in its channel's lane: Slack limits posts by channel."""
    return Job(SLACK, f"{request.agent}|post/{to}", kind, request.id, index, request.terms.priority)


def post_jobs(request: Request, index: int) -> tuple[Job, Job]:
    """Return the job that posts a card while its request is open, and the one for after that."""
    to = request.cards[index].to
    post = message_job(request, "post", to, index)
    return post, replace(post, lane=f"{_LAST}|post/{to}")


def redraw_job(request: Request, index: int) -> Job:
    """Return the job that redraws a card, or its digest.

    Slack limits updates by workspace, so those that nobody is watching for share a slow lane.
    """
    if digest_id := request.cards[index].in_digest:
        # However many of its requests change meanwhile, this is one job.
        lane = f"{request.agent}|{BULK_LANE}"
        return Job(SLACK, lane, "redraw_digest", digest_id, priority="urgent")
    if request.outcome:
        watched_for = request.outcome.source in ("human", "admin")
    else:
        watched_for = bool(request.votes) or request.cards[-1].role == "forward"
    lane = f"redraw/{request.cards[index].channel}" if watched_for else BULK_LANE
    return Job(SLACK, f"{request.agent}|{lane}", "redraw", request.id, index)


def recheck_job(request: Request, index: int) -> Job:
    lane = f"{request.agent}|recheck/{request.cards[index].to}"
    return Job(SLACK, lane, "recheck", request.id, index)


def work_due(before: Request | None, after: Request, now: float) -> Work:
    """Return the posts, redraws and timers that follow from a change of the record."""
    work: Work = {}
    known: tuple[Card, ...] = before.cards if before else ()
    must_redraw = before is not None and before.appearance != after.appearance
    is_closing = after.outcome is not None and not (before and before.outcome)
    if any(_needs_routing(after, card) for card in after.cards[len(known) :]):
        work[route_job(after)] = now
    for index, card in enumerate(after.cards):
        if card.is_for_group:
            continue
        # One that may be in Slack already, with its buttons, keeps its place.
        if card.state == "pending" and is_closing and not card.attempted_at:
            post, last = post_jobs(after, index)
            work |= {post: None, last: now}
        elif card.state == "pending" and index >= len(known):
            work[message_job(after, "post", card.to, index)] = now
        elif card.state == "posted" and must_redraw:
            work[redraw_job(after, index)] = now
    if (next_timer := after.next_timer) != (before and before.next_timer):
        work[clock_job(after, "tick")] = next_timer
    if (awaits := awaits_a_worker(after)) != bool(before and awaits_a_worker(before)):
        work[clock_job(after, "await_worker")] = now + WORKER_SECONDS if awaits else None
    if (awaits := awaits_a_fetch(after)) != bool(before and awaits_a_fetch(before)):
        work[clock_job(after, "await_fetch")] = now + FETCH_SECONDS if awaits else None
    if _leaves_a_workers_thread(after) and not (before and _leaves_a_workers_thread(before)):
        work[clock_job(after, "left_waiting")] = now
    return work


def _needs_routing(request: Request, card: Card) -> bool:
    """Whether a card may be for a group, or somebody's absence may matter to it."""
    if card.covers or card.role == "duplicate":
        return False
    terms = request.terms
    return not card.to.startswith("#") or bool(terms.approver_lists or terms.secondary)


def awaits_a_worker(request: Request) -> bool:
    delivery = request.delivery
    return bool(request.pickup.queue and delivery and delivery.is_under_way)


def awaits_a_fetch(request: Request) -> bool:
    """Whether an answer waits to be fetched. A call that pauses no graph has its own timer."""
    delivery, pickup, call = request.delivery, request.pickup, request.call
    is_fetched = pickup.fetch and not pickup.queue and (call is None or call.pauses)
    return bool(is_fetched and delivery and delivery.is_under_way)


def _leaves_a_workers_thread(request: Request) -> bool:
    """Whether a worker's thread is left paused, with no process to notice that."""
    if not (request.pickup.queue and request.outcome):
        return False
    is_by_others = request.state == "withdrawn" and request.outcome.source != "agent"
    return is_by_others or (request.delivery or request.outcome).reason_code == Reason.LEFT_WAITING
