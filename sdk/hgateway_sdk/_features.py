"""Where a question goes, how long it waits and who may answer it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any, Literal, Protocol, get_args

from pydantic import BeforeValidator, ConfigDict, with_config

from ._content_base import HitlContent
from ._errors import FeatureValidationError, InvalidResponse
from ._protocol.limits import MAX_KEY, MAX_RECIPIENTS, MAX_TTL_SECONDS

# A safeguard that the gateway does not understand is refused, not ignored.
_no_unknown_keys = with_config(ConfigDict(extra="forbid"))
_PERSON = re.compile(r"@?(?:[^@\s]+@[^@\s]+|(?i:[uw](?=[a-z]*\d)[a-z\d]+)|[UW][A-Z]{8,})")


def _listed(names: Any) -> Any:
    """Turn a lone string into a list of one."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    return list(names) if isinstance(names, tuple | set | frozenset) else names


class _NotGiven(list[str]):
    """An empty list that tells `Approvers(required=2)` from `Approvers(users=[], required=2)`."""


def without_empty_lists(approvers: Mapping[str, Any]) -> dict[str, Any]:
    lists = ("users", "groups")
    return {key: each for key, each in approvers.items() if key not in lists or _listed(each) != []}


Names = Annotated[Sequence[str], BeforeValidator(_listed)]

Priority = Literal["low", "normal", "urgent"]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)


class CrossFeatureRule(Protocol):
    """A condition that one feature sets on the others."""

    def check(self, features: "RunFeatures") -> list[str]:
        """Return what is wrong, or an empty list."""


class Feature:
    """A member of `RunFeatures`."""

    def validate(self) -> list[str]:
        """Return what is wrong with this feature alone, or an empty list."""
        return []

    def cross_rules(self) -> list[CrossFeatureRule]:
        """Return the conditions that this feature sets on the others."""
        return []


@_no_unknown_keys
@dataclass(frozen=True)
class Recipients:
    """Channels (`#ops`, `ops` or an ID), people (an email or an ID) and user groups (`@oncall`).

    Each member of a group gets a direct message.

    Recipients(channels=["#ops"], users=["lead@example.com"])
    """

    channels: Names = field(default_factory=list)
    users: Names = field(default_factory=list)
    groups: Names = field(default_factory=list)

    def __post_init__(self) -> None:
        object.__setattr__(self, "channels", _listed(self.channels))
        object.__setattr__(self, "users", _listed(self.users))
        object.__setattr__(self, "groups", _listed(self.groups))

    def __bool__(self) -> bool:
        return bool(self.channels or self.users or self.groups)


@_no_unknown_keys
@dataclass(frozen=True)
class Routing(Feature):
    """Who gets the card, and who gets it next: `Routing(Recipients(channels=["#ops"]))`."""

    primary: Recipients
    secondary: Recipients | None = None

    def validate(self) -> list[str]:
        problems = (
            [] if self.primary else ["routing.primary is empty; name a channel, a user or a group"]
        )
        for name, recipients in (("primary", self.primary), ("secondary", self.secondary)):
            if isinstance(recipients, Recipients):
                problems += _name_problems(f"routing.{name}.channels", recipients.channels)
                problems += _name_problems(f"routing.{name}.users", recipients.users)
                problems += _name_problems(f"routing.{name}.groups", recipients.groups)
            elif recipients is not None:
                problems.append(f"routing.{name} must be Recipients(channels=..., users=...)")
        return problems


class OnExpiry(StrEnum):
    """What happens when a TTL runs out."""

    DEFAULT_RESPONSE = "default-response"
    FORWARD_TO_SECONDARY = "forward-to-secondary-responder"


class TtlForwardNeedsSecondary:
    """A TTL that forwards needs somebody to forward to."""

    def check(self, features: "RunFeatures") -> list[str]:
        forwards = features.ttl and features.ttl.on_expiry == OnExpiry.FORWARD_TO_SECONDARY
        if forwards and not (isinstance(features.routing, Routing) and features.routing.secondary):
            return ["ttl.on_expiry forwards, but routing.secondary is empty; name who is next"]
        return []


@_no_unknown_keys
@dataclass(frozen=True)
class Ttl(Feature):
    """How long a question waits, and what happens then.

    Ttl(1800, OnExpiry.DEFAULT_RESPONSE, {"decision": "reject"})
    """

    seconds: float
    on_expiry: OnExpiry
    default_response: Mapping[str, Any] | None = None

    def validate(self) -> list[str]:
        problems = []
        if type(self.seconds) not in (int, float) or not 0 < self.seconds <= MAX_TTL_SECONDS:
            problems.append(f"ttl.seconds must be a number above 0 and at most {MAX_TTL_SECONDS}")
        if self.on_expiry not in list(OnExpiry):
            problems.append(f"ttl.on_expiry must be one of {', '.join(OnExpiry)}")
        if self.on_expiry == OnExpiry.DEFAULT_RESPONSE and self.default_response is None:
            problems.append("ttl.default_response is missing; give the response to use on expiry")
        return problems

    def cross_rules(self) -> list[CrossFeatureRule]:
        return [TtlForwardNeedsSecondary()]


@_no_unknown_keys
@dataclass(frozen=True)
class Approvers(Feature):
    """Who may answer, and how many of them must agree. The requester never may.

    Approvers(groups=["@finance-leads"], required=2, requester="ana@example.com")
    """

    users: Names = field(default_factory=_NotGiven)
    groups: Names = field(default_factory=_NotGiven)
    required: int = 1
    requester: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "users", _listed(self.users))
        object.__setattr__(self, "groups", _listed(self.groups))

    @property
    def _narrows(self) -> bool:
        return bool(self.users or self.groups) or self.required != 1

    def validate(self) -> list[str]:
        problems = [
            *_name_problems("approvers.users", self.users),
            *_name_problems("approvers.groups", self.groups),
            *_name_problems("approvers.requester", _listed(self.requester)),
        ]
        given = [name for name in ("users", "groups") if type(getattr(self, name)) is not _NotGiven]
        if given and not (self.users or self.groups):
            problems.append(
                f"approvers.{given[0]} is empty, which would let anyone answer; "
                "name someone, or leave it out"
            )
        if not isinstance(self.requester, str | None):
            problems.append("approvers.requester must be one email or ID")
        if isinstance(self.requester, str) and not _PERSON.fullmatch(self.requester.strip()):
            problems.append("approvers.requester must be an email or a Slack ID, or it bars nobody")
        if type(self.required) is not int or not 1 <= self.required <= MAX_RECIPIENTS:
            problems.append(f"approvers.required must be a whole number from 1 to {MAX_RECIPIENTS}")
        if problems or self.groups or not self.users:
            return problems
        able = {user.strip().lower() for user in self.users}
        able.discard((self.requester or "").strip().lower())
        if len(able) < self.required:
            problems.append(
                f"approvers.required is {self.required}, but only {len(able)} of approvers.users "
                "may answer; list more people or require fewer"
            )
        return problems


@_no_unknown_keys
@dataclass(frozen=True)
class RunFeatures:
    """A question's routing, TTL, approvers and priority. Raises `FeatureValidationError` if bad.

    RunFeatures(routing=Routing(Recipients(channels=["#ops"])))
    """

    routing: Routing | None = None
    ttl: Ttl | None = None
    approvers: Approvers | None = None
    priority: Priority | None = None

    def __post_init__(self) -> None:
        problems = []
        for name, kind in (("routing", Routing), ("ttl", Ttl), ("approvers", Approvers)):
            feature = getattr(self, name)
            if isinstance(feature, kind):
                problems += feature.validate()
                problems += [each for rule in feature.cross_rules() for each in rule.check(self)]
            elif feature is not None:
                problems.append(f"{name} must be a {kind.__name__}, not {type(feature).__name__}")
        if self.priority not in (None, *PRIORITIES):
            problems.append(f"priority must be one of {', '.join(PRIORITIES)}")
        if problems:
            raise FeatureValidationError("; ".join(problems))


def feature_problems(features: RunFeatures, content: HitlContent[Any]) -> dict[str, str]:
    """Return what is wrong with using these features for this content, by field."""
    problems = {}
    if features.ttl and features.ttl.default_response is not None:
        try:
            content.validate_response(features.ttl.default_response)
        except InvalidResponse as error:
            problems["ttl.default_response"] = f"is no valid response to this content ({error})"
    if features.approvers and features.approvers.required > 1 and content._refusal is None:
        problems["approvers.required"] = (
            "above 1 needs content that can be refused: a confirmation, "
            "or an approval with a choice whose key is 'reject'"
        )
    return problems


def _name_problems(place: str, names: object) -> list[str]:
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return [f"{place} must be a string or a list of strings"]
    if len(names) > MAX_RECIPIENTS:
        return [f"{place} has {len(names)} entries; the most is {MAX_RECIPIENTS}"]
    if not all(name.strip(" \t\r\n#@") and len(name) <= MAX_KEY for name in names):
        return [f"{place} has a name that is blank or over {MAX_KEY} characters"]
    return []
