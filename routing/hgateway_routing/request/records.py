"""A request as it is stored. Times are seconds since the epoch, by Redis's clock.

Stored records outlive releases, and leave out what equals its default. So add fields with
defaults, and never change a field's stored name, type or default. A record keeps the fields that
it does not know, at every depth, since a newer replica may have written them.
"""

import hashlib
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, PlainSerializer

from hgateway_sdk import HitlContent, Recipients, Resolution
from hgateway_sdk._protocol import Envelope, Pickup, Question, Reason, Status

FORMAT = 1

Response = dict[str, Any]
Role = Literal["primary", "secondary", "forward", "alert", "duplicate"]
DeliveryState = Literal["waiting", "sent", "delivered", "superseded", "failed"]


def _stored_as(name: str) -> Any:
    """The name that a field has in Redis, the audit and the admin API."""
    return Field(alias=name)


def _all_attributes(question: Question) -> dict[str, Any]:
    """Pydantic reads a dataclass's unknown fields, but would not write them."""
    return {name: value for name, value in vars(question).items() if value is not None}


class Record(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", serialize_by_alias=True, validate_by_name=True
    )

    def but(self, **changes: Any) -> Self:
        if unknown := changes.keys() - self.__pydantic_fields__.keys():
            raise TypeError(f"{type(self).__name__} has no {unknown}")
        return self.model_copy(update=changes)


class StoredPickup(Pickup, Record):
    model_config = ConfigDict(from_attributes=True)


class Responder(Record):
    id: str
    name: str


class ApproverList(Record):
    """People and groups. Being on it means being one of the people or in one of the groups."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


class Terms(Record):
    """What the agent's features and the gateway's rules came to, fixed at registration."""

    primary: tuple[str, ...] = ()
    secondary: tuple[str, ...] = ()
    approver_lists: Annotated[tuple[ApproverList, ...], _stored_as("shortlists")] = ()
    """A responder must be on every one, so that neither the agent nor a rule undoes the other."""
    required: int = 1
    requesters: tuple[str, ...] = ()
    ttl: Annotated[float | None, _stored_as("period")] = None
    escalates: bool = False
    default_response: Response | None = None
    remind_every: float | None = None
    decision: Response | None = None
    """A rule's outright answer."""
    rules: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """Where a rule could not be evaluated, or was not applied as written."""


class Card(Record):
    """One copy of the question in Slack. `to` is `#channel` or `@person`, as it was asked for."""

    to: str
    role: Role = "primary"
    state: Literal["pending", "posted", "skipped", "failed"] = "pending"
    channel: str | None = None
    ts: str | None = None
    user: str | None = None
    attempted_at: float | None = None
    """Set while a post may have reached Slack without our knowing."""
    forwarded_by: Responder | None = None
    note: str | None = None


class Vote(Record):
    responder: Responder
    response: Response
    comment: str | None = None


class Outcome(Record):
    """How a request closed: with a response, or withdrawn without one."""

    source: Literal["human", "timeout", "policy", "admin", "agent", "gateway"]
    at: float
    response: Response | None = None
    responders: tuple[Responder, ...] = ()
    comment: str | None = None
    reason_code: str | None = None


class Delivery(Record):
    """Getting the response to the graph. Each `round` resumes it at most once."""

    state: DeliveryState = "waiting"
    round: int = 0
    since: float
    reason: str | None = None
    reason_code: str | None = None
    was_resumed: bool = False
    """Set if it failed only after the graph had the response, and may have acted on it."""


class Request(Record):
    format: int = FORMAT
    id: str
    agent: str
    thread_id: str
    question: Annotated[Question, PlainSerializer(_all_attributes)]
    run_id: str = ""
    node: str = ""
    content: InstanceOf[HitlContent[Any]] = Field(exclude=True)
    digest: str
    last_digest: str | None = None
    """Of the latest content that a replay sent in place of the content shown."""
    pickup: StoredPickup = StoredPickup()
    watched: bool = False
    """Whether the gateway found the interrupt itself, in a graph that knows nothing of it."""
    terms: Terms
    created_at: float
    deadline: float | None = None
    remind_at: float | None = None
    escalated: bool = False
    alerts: tuple[str, ...] = ()
    cards: tuple[Card, ...] = ()
    votes: tuple[Vote, ...] = ()
    outcome: Outcome | None = None
    delivery: Delivery | None = None

    @property
    def state(self) -> Literal["pending", "resolved", "withdrawn"]:
        if self.outcome is None:
            return "pending"
        return "withdrawn" if self.outcome.response is None else "resolved"

    @property
    def next_timer(self) -> float | None:
        times = [at for at in (self.deadline, self.remind_at) if at is not None]
        return min(times) if times and self.outcome is None else None

    @property
    def appearance(self) -> object:
        """Changes whenever the cards must be drawn again."""
        delivery = self.delivery and (
            "delivered" if self.delivery.state == "sent" else self.delivery.state,
            self.delivery.reason,
        )
        recipients = [card.to for card in self.cards if card.role != "duplicate"]
        return self.outcome, delivery, self.votes, self.deadline, self.escalated, recipients

    def status(self) -> Status:
        """The request as its agent sees it."""
        status = Status(
            hitl_instance_id=self.id,
            state=self.state,
            thread_id=self.thread_id,
            hitl_key=self.question.hitl_key,
        )
        if self.outcome is None:
            return status
        if self.outcome.response is None or self.outcome.source in ("agent", "gateway"):
            reason, code = self.outcome.comment, self.outcome.reason_code
            if self.outcome.source != "admin":
                code = code or Reason.told_by(reason)
            return status.model_copy(update={"reason": reason, "reason_code": code})
        resolution = Resolution(
            source=self.outcome.source,
            responders=[responder.id for responder in self.outcome.responders],
            comment=self.outcome.comment,
            decided_at=datetime.fromtimestamp(self.outcome.at, UTC),
            hitl_instance_id=self.id,
        )
        answer: dict[str, Any] = {"response": self.outcome.response, "resolution": resolution}
        envelope = Envelope(
            hitl_instance_id=self.id, question=self.question, content_digest=self.digest, **answer
        )
        return status.model_copy(update={**answer, "envelope": envelope})


def request_id(agent: str, thread_id: str, question: Question) -> str:
    """The same question always gets the same id, so dedup is the first write winning."""
    identity = [
        agent,
        thread_id,
        question.checkpoint_ns,
        question.hitl_key,
        question.occurrence,
        question.tool_call_id,
    ]
    return "hitl_" + hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]


def plain_name(name: str) -> str:
    """A channel, person or group without its sigil, case and surrounding spaces."""
    return name.strip().lstrip("#@").strip().lower()


def plain_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(plain_name, names)))


def addresses(recipients: Recipients | None) -> tuple[str, ...]:
    """Recipients as `#channel` and `@person`."""
    if recipients is None:
        return ()
    return (
        *(f"#{name}" for name in plain_names(recipients.channels)),
        *(f"@{name}" for name in plain_names(recipients.users)),
    )
