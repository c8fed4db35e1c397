"""One step in a request's life, as it is built up and then committed whole."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hgateway_sdk._shared import Reason, same

from ..audit.decisions import is_decision, row_of
from ..errors import Denied
from ..jobs.schedule import (
    COUNT_SECONDS,
    Job,
    Work,
    alert_jobs,
    delivery_job,
    grant_job,
)
from .records import Card, Delivery, Outcome, Request, Role
from .terms import Charge


class Closed(Denied):
    def __init__(self, request: Request) -> None:
        super().__init__("This request is already closed.")
        self.request = request


@dataclass
class Transition:
    before: Request | None
    request: Request
    now: float
    audit: list[dict[str, Any]] = field(default_factory=list)
    work: Work = field(default_factory=dict)
    is_paused: bool = False
    """Whether a commit has just found the agent paused."""
    charges: tuple[Charge, ...] = ()
    counts_read: Mapping[str, int | None] | None = None
    """Set if it counts a call in its session: the counts that must still hold."""
    words: dict[str, str] = field(default_factory=dict)
    """Questions and replies, to be stored beside the record."""
    denial: Denied | None = None
    """Why the event was not accepted, to raise at whoever caused it."""

    @property
    def is_empty(self) -> bool:
        return self.request is self.before and not self.audit and not self.work

    def change(self, **fields: Any) -> None:
        self.request = self.request.but(**fields)

    def change_card(self, index: int, **fields: Any) -> None:
        cards = list(self.request.cards)
        cards[index] = cards[index].but(**fields)
        self.change(cards=tuple(cards))

    def add_cards(self, recipients: Iterable[str], role: Role, **fields: Any) -> list[str]:
        """Give a card to each recipient who has none. Returns those who got one."""
        served = {c.to for c in self.request.cards if c.state != "failed" and not c.covers}
        new = [to for to in recipients if to not in served]
        self.append_cards(Card(to=to, role=role, **fields) for to in new)
        return new

    def append_cards(self, cards: Iterable[Card]) -> None:
        self.change(cards=(*self.request.cards, *(card.but(added_at=self.now) for card in cards)))

    def record(self, event: str, **details: Any) -> None:
        self.audit.append({"event": event, **{k: v for k, v in details.items() if v is not None}})

    def do(self, job: Job | None) -> None:
        if job:
            self.work[job] = self.now

    def alert(self, problem: str) -> None:
        """Raise an alert about this request, once for the same words."""
        if problem in self.request.alerts:
            return
        index = len(self.request.alerts)
        self.change(alerts=(*self.request.alerts, problem))
        self.record("alert", problem=problem)
        request = self.request
        for job in alert_jobs(request.agent, request.id, index, request.terms.priority):
            self.do(job)

    def deny(self, user: str, action: str, denial: Denied) -> None:
        self.denial = denial
        self.record("refused", user=user, action=action, reason=str(denial))

    def is_still_open(self, user: str, action: str) -> bool:
        if self.request.outcome:
            self.deny(user, action, Closed(self.request))
        return self.request.outcome is None

    def close(self, outcome: Outcome) -> None:
        self.change(outcome=outcome)
        self.record(
            self.request.state,
            source=outcome.source,
            response=outcome.response,
            responders=[each.model_dump() for each in outcome.responders] or None,
            comment=outcome.comment,
            grant=outcome.grant and outcome.grant.model_dump(),
            against=outcome.against,
            waives_prompt=outcome.waives_prompt or None,
            refusal=self.request.content._is_refusal(outcome.response)
            if self.request.content._refusal and outcome.response is not None
            else None,
            seconds=round(outcome.at - self.request.created_at, 3),
        )
        if is_decision(closing := self.audit[-1]):
            closing |= _row(self.request, closing)
        if outcome.grant:
            # Counted at round times, so that a burst of uses costs the grant's card one update.
            count = grant_job(self.request.agent, outcome.grant.origin, "count")
            self.work[count] = (self.now // COUNT_SECONDS + 1) * COUNT_SECONDS
        if self.request.is_not_to_resume:
            why = Reason.NOT_RESUMED
            self.change(delivery=Delivery(state="superseded", since=self.now, **why.fields))
            remedy = f"Give thread {self.request.thread_id} new input"
            self.alert(f"{self.request.overruling}. {remedy}: {why.sentence}.")
            return
        if outcome.response is not None:
            self.change(delivery=Delivery(since=self.now))
        # A webhook hears of withdrawals too. A worker has nothing to do about one.
        if outcome.response is not None or not self.request.pickup.queue:
            self.do(delivery_job(self.request))


def _row(request: Request, closing: dict[str, Any]) -> dict[str, Any]:
    """Return what the audit says of a decision, besides its outcome."""
    asked = {"content": request.wire, "tool_args": request.tool_args or {}}
    votes = (each for each in request.votes if same(each.response, closing.get("response")))
    first = next(votes, None) if closing["source"] == "human" else None
    proposer = (first.proposer or first.responder).model_dump() if first else None
    return row_of(closing, (request.evidence or {}) | asked, request.terms.stored, proposer)
