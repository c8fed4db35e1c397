"""Who is asked and who may answer, and what may go ahead unasked."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from hgateway_sdk._shared import Priority, is_refusal

from .base import Owner, Record, Responder, Response, stored_as
from .names import origin_id

Ruling = Literal["allow", "deny", "ask"]


class ApproverList(Record):
    """People, groups and channels. Whoever is one of them, or in one, is on the list."""

    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    backup: "ApproverList | None" = Field(default=None, exclude_if=not_)
    """On it too, once the request has escalated."""
    each: "tuple[ApproverList, ...]" = Field(default=(), exclude_if=not_)
    """The parts of it that a different person must answer for."""

    @classmethod
    def of_all(cls, lists: "Sequence[ApproverList]") -> "ApproverList":
        """Return the list of everyone who is on any of these."""
        names = {
            kind: tuple(dict.fromkeys(name for each in lists for name in getattr(each, kind)))
            for kind in ("users", "groups", "channels")
        }
        backups = [each.backup for each in lists if each.backup]
        return cls(**names, backup=cls.of_all(backups) if backups else None)

    @classmethod
    def of(cls, owner: Owner) -> "ApproverList":
        return cls(users=(owner.id.lower(),))

    @property
    def addresses(self) -> tuple[str, ...]:
        kinds = ("@", self.users), ("&", self.groups), ("#", self.channels)
        return tuple(sigil + name for sigil, names in kinds for name in names)

    def with_backup(self) -> "ApproverList":
        backup = self.backup or ApproverList()
        users, groups = (*self.users, *backup.users), (*self.groups, *backup.groups)
        each = tuple(entry.with_backup() for entry in self.each)
        return self.but(users=users, groups=groups, backup=None, each=each)


def admitting(lists: Sequence[ApproverList]) -> tuple[ApproverList, ...]:
    """Return the lists that whoever answers must be on, with those that have `each` made one.

    Each of those needs its own people anyway, so being on any of them is enough to vote.
    """
    divided = [each for each in lists if each.each]
    whole = (each for each in lists if not each.each)
    return (ApproverList.of_all(divided), *whole) if divided else tuple(lists)


class Charge(Record):
    """What an approval adds to a counter. For a budget it has a rule, a limit and a period."""

    counter: str
    amount: float = 1
    rule: str = ""
    by: str = ""
    most: float = 0
    per: float = 0


class GrantOffer(Record):
    by: tuple[str, ...]
    """The rules that offer it."""
    under: tuple[str, ...]
    """All the rules that have people asked."""
    conditions: str = ""
    """A digest of the conditions of the rules that offer it."""
    up_to: float
    uses: int
    warnings: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """What its rules want people to know before they give it."""


class Scope(Record):
    """How far a person lets a grant reach. The least is exactly the same request."""

    seconds: float = 0
    free: tuple[str, ...] = ()
    in_session: bool = False


class Grant(Record):
    scope: Scope
    until: float
    uses: int
    used: int = 0
    """As last counted for the card. The counter decides."""
    ended: str | None = None
    """A clause that says why."""
    revoked_by: Responder | None = None


class GrantUse(Record):
    id: str
    givers: tuple[Responder, ...]

    @property
    def origin(self) -> str:
        return origin_id(self.id)


class Terms(Record):
    """Who is asked, who may answer and by when. Once set, terms only ever get stricter."""

    primary: tuple[str, ...] = ()
    secondary: tuple[str, ...] = ()
    approver_lists: Annotated[tuple[ApproverList, ...], stored_as("shortlists")] = ()
    """A responder must be on every one, so that neither the agent nor a rule undoes the other."""
    required: int = 1
    cover: bool = False
    """Whether an absent approver's cover may answer in their place."""
    requesters: tuple[str, ...] = ()
    known_requesters: tuple[str, ...] = ()
    """Those whom Slack has to know, since a stranger might be an approver by another name."""
    guest_lists: tuple[tuple[str, ...], ...] = ()
    """The people named by each rule that sets approvers. A guest must be on every one."""
    editable: tuple[str, ...] | None = None
    only_refusable: str | None = None
    """A clause that says why nobody may give any other answer."""
    ttl: Annotated[float | None, stored_as("period")] = None
    escalates: bool = False
    default_response: Response | None = None
    remind_every: float | None = None
    priority: Priority = "normal"
    decision: Response | None = None
    """A rule's outright answer, or that of `grant`. It stands only if `charges` can be taken."""
    charges: Annotated[tuple[Charge, ...], stored_as("draws")] = ()
    grant: GrantUse | None = None
    withheld: str | None = None
    """A clause that says why people are asked about what a rule would allow."""
    grants: GrantOffer | None = None
    rules: tuple[str, ...] = ()
    reasons: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """Why those rules ask or refuse, in their authors' words."""
    notes: tuple[str, ...] = ()
    """Where a rule could not be evaluated, or was not applied as written."""

    def __copy__(self) -> Self:
        copy = super().__copy__()
        vars(copy).pop("stored", None)
        return copy

    @cached_property
    def stored(self) -> Mapping[str, Any]:
        """The terms as JSON values, less the defaults, as the audit has them."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def verdict(self) -> Ruling:
        if self.decision is None:
            return "ask"
        return "deny" if is_refusal(self.decision) else "allow"

    @property
    def is_gateway_only(self) -> bool:
        """Whether a rule or approvers apply, so that the agent cannot approve by itself."""
        return bool(self.rules or self.approver_lists or self.requesters) or self.required > 1
