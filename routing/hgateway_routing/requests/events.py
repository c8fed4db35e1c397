"""Everything that can happen to a request. A card is named by its index in `Request.cards`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hgateway_sdk._shared import Pickup, Reading

from ..conversations.records import Part
from .base import Responder, Response
from .records import DeliveryState
from .terms import Charge, GrantUse, Scope, Terms

ADMIN = Responder(id="admin", name="admin")


class Event:
    pass


@dataclass(frozen=True)
class Tick(Event):
    """Only time has passed."""


@dataclass(frozen=True)
class Reregistered(Event):
    digest: str
    pickup: Pickup
    memo: dict[str, Any] | None = None
    has_other_terms: bool = False
    """Whether the rules make something else of it now than of its first body."""


@dataclass(frozen=True)
class ChangeRefused(Event):
    digest: str


@dataclass(frozen=True)
class Tightened(Event):
    checked_under: Terms
    stricter: Terms


@dataclass(frozen=True)
class RequestersKnown(Event):
    """Slack knows everyone who requested it."""


@dataclass(frozen=True)
class Answered(Event):
    """A person who may answer has answered."""

    responder: Responder
    response: Response
    comment: str | None = None
    waives_prompt: bool = False
    checked_under: Terms | None = None
    stricter: Terms | None = None
    """The terms for the response's edits, if they are stricter."""
    qualified: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The responder's entries of `approvers.each`. With `stricter`, those of all who meet them."""
    scope: Scope | None = None
    among: int = 0
    """How many requests they gave it to at once, if in bulk."""


@dataclass(frozen=True)
class RefusedOutright(Event):
    """A person who may answer said no to content that has no response for that."""

    responder: Responder
    comment: str | None = None
    among: int = 0


@dataclass(frozen=True)
class AdminAnswered(Event):
    response: Response
    comment: str | None = None
    admin: Responder = ADMIN
    against: str | None = None
    """A rule that refuses this response's values."""


@dataclass(frozen=True)
class AccessDenied(Event):
    """A person tried something that they may not do."""

    user: str
    action: str
    reason: str


@dataclass(frozen=True)
class Withdrawn(Event):
    source: Literal["agent", "admin", "gateway"]
    reason: str | None = None
    admin: Responder | None = None
    reason_code: str | None = None


@dataclass(frozen=True)
class Forwarded(Event):
    by: Responder
    to: str
    note: str | None = None


@dataclass(frozen=True)
class Alerted(Event):
    """Something needs an operator. The same words alert only once."""

    problem: str


@dataclass(frozen=True)
class PostBegan(Event):
    card: int
    channel: str
    user: str | None = None
    mentions: tuple[str, ...] | None = ()
    """`None` if they could not be looked up in time."""


@dataclass(frozen=True)
class GroupResolved(Event):
    card: int
    members: tuple[str, ...]


@dataclass(frozen=True)
class AbsenceChanged(Event):
    """Somebody whom it waits for has left, come back or changed their cover."""

    user: str
    is_away: bool
    cover: str | None


@dataclass(frozen=True)
class AbsencesFound(Event):
    covers: dict[str, str]
    """Who is to get a card, by the absent person."""
    is_everyone_away: bool
    cards: int
    """How many it had when this was found. A later one may have reached somebody."""


@dataclass(frozen=True, kw_only=True)
class Digested(PostBegan):
    """A digest that is in Slack takes the place of a card, if the card still has its group key."""

    digest: str
    ts: str
    group_key: str


@dataclass(frozen=True)
class PostDeferred(Event):
    """Slack certainly did not take the post, and asked for it later."""

    card: int


@dataclass(frozen=True)
class CardUncertain(Event):
    """A post or an update got no clear reply, so it may yet land, on top of a later one."""

    card: int


@dataclass(frozen=True)
class CardSeen(Event):
    """A card is in Slack: the post said so, or history did, or somebody clicked it."""

    channel: str
    ts: str
    up_to_date: bool = False


@dataclass(frozen=True)
class ChannelMoved(Event):
    """Slack has given a channel another ID. Its messages go with it."""

    old_id: str
    new_id: str


@dataclass(frozen=True)
class CardFailed(Event):
    card: int
    reason: str
    last_resort: str | None = None


@dataclass(frozen=True)
class DeliveryMoved(Event):
    """A delivery has a new state. With `round`, news of one round cannot settle the next."""

    state: DeliveryState
    reason: str | None = None
    round: int | None = None
    reason_code: str | None = None


@dataclass(frozen=True)
class AnswerMissed(Event):
    """The graph was resumed, yet it still waits on this question."""

    round: int


@dataclass(frozen=True)
class AnswerRead(Event):
    reading: Reading | Literal["revised"]


@dataclass(frozen=True)
class DeliveryRetried(Event):
    admin: Responder = ADMIN
    key: str = ""
    """An idempotency key: a repeat of the last retry changes nothing."""


@dataclass(frozen=True)
class DeliveryDismissed(Event):
    admin: Responder = ADMIN
    comment: str | None = None


@dataclass(frozen=True)
class RuleRefused(Event):
    """The rules have changed since a call was made, and now refuse it."""

    rule: str
    reason: str = ""


@dataclass(frozen=True)
class Collected(Event):
    """An attempt has come for a call's verdict."""

    attempt: str
    counts_read: dict[str, int | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Returned(Event):
    """The call that collected an approval certainly never reached its tool."""

    attempt: str


@dataclass(frozen=True)
class ResultReported(Event):
    ok: bool
    summary: str


@dataclass(frozen=True)
class Granted(Event):
    """Another request's grant covers this one."""

    use: GrantUse
    charge: Charge
    checked_under: Terms


@dataclass(frozen=True)
class GrantCounted(Event):
    used: int


@dataclass(frozen=True)
class GrantEnded(Event):
    why: str
    by: Responder | None = None


@dataclass(frozen=True)
class QuestionsOffered(Event):
    """Whoever now waits for a call takes questions, though its first caller did not."""


@dataclass(frozen=True)
class QuestionAsked(Event):
    """A person who may see the request has a question for its agent."""

    asker: Responder
    text: str
    key: str
    card: int | None
    is_in_thread: bool
    is_pushed: bool


@dataclass(frozen=True)
class AgentReplied(Event):
    """The agent has replied or, with no text, will not, for `reason`."""

    number: int | None
    text: str
    reason: str | None = None


@dataclass(frozen=True)
class PartPosting(Event):
    """A message of an exchange is about to be posted, or has been."""

    number: int
    part: Part
    is_done: bool
