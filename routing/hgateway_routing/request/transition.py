"""One step in a request's life, as it is built up and then committed whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..errors import Denied
from .records import Card, Request, Role
from .schedule import Job, Work, clock_job, message_job


@dataclass
class Transition:
    before: Request | None
    request: Request
    now: float
    audit: list[dict[str, Any]] = field(default_factory=list)
    work: Work = field(default_factory=dict)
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
        served = {card.to for card in self.request.cards if card.state != "failed"}
        new = [to for to in recipients if to not in served]
        self.change(cards=(*self.request.cards, *(Card(to=to, role=role, **fields) for to in new)))
        return new

    def record(self, event: str, **details: Any) -> None:
        self.audit.append({"event": event, **{k: v for k, v in details.items() if v is not None}})

    def do(self, job: Job | None) -> None:
        if job:
            self.work[job] = self.now

    def alert(self, problem: str) -> None:
        """The log line is a job apart from the post, so that it never waits on Slack."""
        if problem in self.request.alerts:
            return
        index = len(self.request.alerts)
        self.change(alerts=(*self.request.alerts, problem))
        self.record("alert", problem=problem)
        self.do(clock_job(self.request, "alarm", index))
        self.do(message_job(self.request, "announce", "alerts", index))
