"""A request as it is stored. Times are seconds since the epoch, by Redis's clock.

Stored records outlive releases, and leave out what equals its default. So add fields with
defaults, and never change a field's stored name, type or default. A record keeps the fields that
it does not know, at every depth, since a newer replica may have written them.
"""

from operator import not_
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, InstanceOf, PlainSerializer

from hgateway_sdk import HitlContent
from hgateway_sdk._shared import (
    Batch,
    Pickup,
    Question,
    Reading,
    content_to_wire,
    is_refusal,
    overrules,
    same,
)

from ..calls.records import Call, Result
from ..conversations.records import Exchange
from ..sessions.records import CallContext
from .base import Owner, Record, Responder, Response, scope_of, stored_as
from .revisions import PlainInterrupt, Revision, RulesRead
from .terms import ApproverList, Grant, GrantUse, Scope, Terms, admitting

FORMAT = 1
Role = Literal["primary", "secondary", "forward", "alert", "duplicate"]
DeliveryState = Literal["waiting", "sent", "delivered", "superseded", "failed"]


def _all_attributes(question: Question) -> dict[str, Any]:
    """Serialise a question with its unknown fields, which Pydantic would read but not write."""
    defaults = (("tool_call_id", None), ("revision", 0))
    return dict(each for each in vars(question).items() if each not in defaults)


class StoredPickup(Pickup, Record):
    model_config = ConfigDict(from_attributes=True)


class StoredBatch(Batch, Record):
    pass


class Card(Record):
    """One copy of the question in Slack. `to` is `#channel` or `@person`, as it was asked for.

    One for a `&group` is never posted. It is skipped once each member has a card.
    """

    to: str
    role: Role = "primary"
    state: Literal["pending", "posted", "skipped", "failed"] = "pending"
    channel: str | None = None
    ts: str | None = None
    user: str | None = None
    added_at: float | None = None
    """For a card that the request did not start with."""
    attempted_at: float | None = None
    """Set while a post may have reached Slack without our knowing."""
    forwarded_by: Responder | None = None
    note: str | None = None
    in_digest: str | None = None
    """Set if `ts` is a digest, which stands for many like cards."""
    via: str | None = None
    """The group whose member it is for."""
    covers: str | None = None
    """The absent person whose cover it is for. Such a card lets nobody answer."""
    cover_ended: bool = False
    """Set once that person is back, or has another cover."""
    mentions: tuple[str, ...] = ()
    """As `@USER_ID` and `&GROUP_ID`."""
    same_channel_as: Annotated[int | None, stored_as("twin")] = None
    """The card that its channel had already, if that is to be told of this one."""

    @property
    def is_for_group(self) -> bool:
        return self.to.startswith("&")

    def is_only_for_covering(self, user_id: str) -> bool:
        """Whether they have this card only as a cover, even by their own forward."""
        by = self.forwarded_by
        return bool(self.covers or (by and by.covers and by.id == user_id))


class Vote(Record):
    responder: Responder
    response: Response
    comment: str | None = None
    counts: bool = True
    """Otherwise it is a proposal, by someone who may not approve the values in it."""
    waives_prompt: bool = False
    scope: Scope | None = None
    """Set if it offers a grant too."""
    entries: tuple[int, ...] = ()
    """Which of the request's `entries` the voter was on."""
    proposer: Responder | None = None
    """Who gave this response first, if it agrees with an earlier vote."""


class Outcome(Record):
    """How a request closed: with a response, or withdrawn without one."""

    source: Literal["human", "timeout", "policy", "admin", "agent", "gateway"]
    at: float
    response: Response | None = None
    responders: tuple[Responder, ...] = ()
    comment: str | None = None
    reason_code: str | None = None
    waives_prompt: bool = False
    """Whether the response stands even if the prompt changes."""
    grant: GrantUse | None = None
    against: str | None = Field(default=None, exclude_if=not_)
    """A rule that refuses what an operator's override lets go ahead."""


class Delivery(Record):
    """The progress of a response to its graph. Each `round` resumes the graph at most once."""

    state: DeliveryState = "waiting"
    round: int = 0
    since: float
    reason: str | None = None
    reason_code: str | None = None
    was_resumed: bool = False
    """Set if it failed only after the graph had the response, and may have acted on it."""
    dismissed: bool = False
    """Set if it failed and an operator has let it go. It finishes, and only a retry sends it."""
    retry_key: str = Field(default="", exclude_if=not_)
    """The idempotency key of the last retry."""
    dismissed_by: Responder | None = Field(default=None, exclude_if=not_)
    reading: Reading | Literal["revised", "unconfirmed"] | None = None
    """What the node made of the response, where there is something to say."""
    readings: int = 0

    @property
    def is_under_way(self) -> bool:
        return self.state in ("waiting", "sent")


class Request(Record):
    format: int = FORMAT
    id: str
    agent: str
    owner: Owner | None = Field(default=None, exclude_if=not_)
    """Set if it was made with a personal key."""
    thread_id: str
    question: Annotated[Question, PlainSerializer(_all_attributes)]
    run_id: str = ""
    node: str = ""
    content: InstanceOf[HitlContent[Any]] = Field(exclude=True)
    posted_content: dict[str, Any] | None = Field(default=None, exclude=True)
    """The content's wire form, which a new request has at hand."""
    tool_args: dict[str, Any] | None = Field(default=None, exclude=True)
    """The tool's arguments that the content does not hold. Version 0.1 kept none."""
    earlier_content: InstanceOf[HitlContent[Any]] | None = Field(default=None, exclude=True)
    evidence: dict[str, Any] | None = Field(default=None, exclude=True)
    """What its decision's row will say of how it was asked. It is stored with the content."""
    large_values: dict[str, Any] | None = Field(default=None, exclude=True)
    """A call's `values` that its content abridges, and all its `masked`. Only a new one has it."""
    counts_read: dict[str, int | None] = Field(default_factory=dict, exclude=True)
    """The session's counts that rules went by. Only a new one has them."""
    context: CallContext | None = None
    revision: Revision | None = None
    may_be_a_retry: bool = False
    """Whether its step has just been given a go-ahead for the same, which a replay uses again."""
    digest: str
    differences: int = 0
    last_digest: str | None = None
    """The latest content's digest, once a replay has sent other content than was judged."""
    memo: dict[str, Any] | None = None
    rules_read: RulesRead = RulesRead()
    pickup: StoredPickup = StoredPickup()
    watched: bool = False
    """Whether the gateway found the interrupt itself, in a graph that knows nothing of it."""
    plain: PlainInterrupt | None = None
    terms: Terms
    effects: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """What the commands and queries that rules read would do, in plain words."""
    created_at: float
    deadline: float | None = None
    remind_at: float | None = None
    escalated: bool = False
    lists_at_escalation: int = 0
    """The backups of an approver list that came later have not had to wait, so they stay out."""
    is_escalated_early: bool = False
    requester_check: Literal["due", "overdue"] | None = None
    """Set until Slack is seen to know its requesters. Once overdue, the default waits for that."""
    alerts: tuple[str, ...] = ()
    cards: tuple[Card, ...] = ()
    votes: tuple[Vote, ...] = ()
    outcome: Outcome | None = None
    delivery: Delivery | None = None
    call: Call | None = None
    batch: StoredBatch | None = None
    result: Result | None = None
    grant: Grant | None = None
    asked_while_paused: bool = False
    """Noted only where grants are offered. Of a rule's approval, `terms.withheld` tells."""
    agent_explains: bool = False
    """Whether the agent's entry said where questions go, when this was registered."""
    exchanges: tuple[Exchange, ...] = ()

    @property
    def state(self) -> Literal["pending", "resolved", "withdrawn"]:
        if self.outcome is None:
            return "pending"
        return "withdrawn" if self.outcome.response is None else "resolved"

    @property
    def scope(self) -> str:
        return scope_of(self.agent, self.owner)

    @property
    def is_for_owner_alone(self) -> bool:
        """Whether only the person whose key made it may answer."""
        return self.owner is not None and ApproverList.of(self.owner) in self.terms.approver_lists

    @property
    def wire(self) -> dict[str, Any]:
        """The content in its wire form."""
        return self.posted_content or content_to_wire(self.content)

    @property
    def next_timer(self) -> float | None:
        times = [self.deadline, self.remind_at, *(each.due for each in self.exchanges)]
        if self.outcome:
            grant_ends = self.grant.until if self.grant and not self.grant.ended else None
            times = [self.call.due if self.call else None, grant_ends]
        return min((at for at in times if at is not None), default=None)

    @property
    def takes_questions(self) -> bool:
        return self.pickup.questions or self.agent_explains

    @property
    def approver_lists(self) -> tuple[ApproverList, ...]:
        """The lists that whoever answers must be on, with the backups who may answer by now."""
        return admitting(self._lists_by_now)

    @property
    def entries(self) -> list[ApproverList]:
        """The entries of every `approvers.each`, with the backups who may answer by now."""
        return [entry for listed in self._lists_by_now for entry in listed.each]

    @property
    def _lists_by_now(self) -> tuple[ApproverList, ...]:
        count = self.lists_at_escalation if self.escalated else 0
        lists = self.terms.approver_lists
        return (*(each.with_backup() for each in lists[:count]), *lists[count:])

    @property
    def voters(self) -> set[str]:
        """The ids of those who have voted, and of those whose cover has."""
        return {each for vote in self.votes if vote.counts for each in vote.responder.ids}

    @property
    def editor(self) -> Responder | None:
        """Who first made the edits that people then settled on, if there are any."""
        outcome = self.outcome
        if not (outcome and outcome.source == "human" and self.is_go_ahead and self.is_overruled):
            return None
        if set(outcome.response or ()) == {"decision"}:
            return None
        agreeing = (each for each in self.votes if same(each.response, outcome.response))
        return next((each.proposer or each.responder for each in agreeing), outcome.responders[0])

    @property
    def can_waive_prompt(self) -> bool:
        """Whether an answer may be given for whatever the prompt, or a plain value, becomes.

        What rules read has to meet them each time that it changes.
        """
        if self.revision is None:
            return False
        if self.plain:
            return not self.rules_read_its_value
        return self.revision.is_of_prompt_alone and "prompt" not in self.rules_read.content

    @property
    def rules_read_its_value(self) -> bool:
        """Whether rules read a plain interrupt's value. Only a tool call has `values`."""
        is_review = self.plain and self.plain.is_review
        fixed = ("type", "sub_type", *(() if is_review else ("modifiable", "args")))
        return any(name not in fixed for name in self.rules_read.content)

    @property
    def holds_if_changed(self) -> bool:
        """Whether the answer to a plain interrupt stands, whatever its replay asks."""
        if not (self.plain and self.outcome):
            return False
        if self.outcome.source == "policy":
            # A rule answers for what rules read, which for a tool call includes its name.
            return not (self.outcome.grant or self.plain.is_review or self.rules_read_its_value)
        return self.outcome.waives_prompt

    @property
    def is_set_aside(self) -> bool:
        """Whether a plain interrupt is asked anew, and this answer is never to be used."""
        is_revised = self.delivery is not None and self.delivery.reading == "revised"
        return self.plain is not None and (is_revised or self.plain.refused_by is not None)

    @property
    def is_unused_approval_of_a_call(self) -> bool:
        """Whether this approves a plain interrupt's tool call, which has yet to run."""
        response = (self.outcome and self.outcome.response) or {}
        is_unused = self.delivery and self.delivery.state in ("waiting", "superseded")
        is_review = self.plain and self.plain.is_review and not self.is_set_aside
        return bool(is_review and is_unused and response.get("decision") == "approve")

    @property
    def may_use_other_content(self) -> bool:
        """Whether the agent has sent other content since, and will not check the answer for it."""
        return self.last_digest is not None and self.memo is None

    @property
    def is_refused(self) -> bool:
        return self.outcome is not None and is_refusal(self.outcome.response)

    @property
    def is_go_ahead(self) -> bool:
        """Whether it has an answer other than a refusal."""
        return self.state == "resolved" and not self.is_refused

    @property
    def is_stopped(self) -> bool:
        """Whether it was refused or withdrawn, or its grant has ended."""
        return bool(self.outcome and not self.is_go_ahead) or bool(self.grant and self.grant.ended)

    @property
    def is_overruled(self) -> bool:
        """Whether going on without the answer could do what was not approved."""
        response = self.outcome.response if self.outcome else None
        return response is not None and overrules(self.content, response)

    @property
    def overruling(self) -> str:
        """How it was overruled, to start an alert with."""
        return "It was refused" if self.is_refused else "It was not approved as proposed"

    @property
    def is_not_to_resume(self) -> bool:
        return self.is_overruled and not (self.memo or {}).get("resume_if_refused", True)

    @property
    def appearance(self) -> object:
        """A value that changes whenever the cards must be drawn again."""
        delivery: Any = self.delivery and (
            "delivered" if self.delivery.state == "sent" else self.delivery.state,
            self.delivery.reason,
            None if self.delivery.reading == "read" else self.delivery.reading,
            self.delivery.dismissed,
        )
        if self.call and delivery:
            # Slack allows few updates, so the steps between an answer and its end look alike.
            is_on_its_way = delivery[0] in ("waiting", "delivered")
            end = self.call.state if self.call.state in ("uncollected", "unreported") else None
            delivery = None if self.is_refused else (end, None if is_on_its_way else delivery)
        targets = [
            (c.to, c.state == "failed", c.cover_ended) for c in self.cards if c.role != "duplicate"
        ]
        progress = self.outcome, delivery, self.votes, self.deadline, self.escalated
        offers = self.grant, self.terms, self.takes_questions
        return progress, targets, self.result, offers, self.may_use_other_content
