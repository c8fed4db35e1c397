"""How features given to `init`, a driver, a node and a call add up to those of one question."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, Final, TypedDict

from ._content_base import HitlContent
from ._errors import FeatureValidationError, MutuallyExclusiveFeaturesError
from ._features import (
    Approvers,
    OnExpiry,
    Priority,
    Recipients,
    Routing,
    RunFeatures,
    Ttl,
    feature_problems,
)


class Clear(Enum):
    """The type of `CLEAR_FEATURE`."""

    CLEAR_FEATURE = "CLEAR_FEATURE"

    def __repr__(self) -> str:
        return self.name


CLEAR_FEATURE: Final = Clear.CLEAR_FEATURE
"""Removes an inherited value: `raise_approval("ship", "Ship?", ttl_seconds=CLEAR_FEATURE)`."""


class FeatureKeywords(TypedDict, total=False):
    """The flat form of `RunFeatures`. `None` inherits.

    def ask_ops(prompt: str, **flat: Unpack[hg.FeatureKeywords]): ...
    """

    channels: Sequence[str] | Clear | None
    users: Sequence[str] | Clear | None
    groups: Sequence[str] | Clear | None
    secondary_channels: Sequence[str] | Clear | None
    secondary_users: Sequence[str] | Clear | None
    secondary_groups: Sequence[str] | Clear | None
    ttl_seconds: float | Clear | None
    on_expiry: OnExpiry | str | Clear | None
    default_response: Mapping[str, Any] | Clear | None
    approvers: Approvers | Clear | None
    priority: Priority | Clear | None


Features = RunFeatures | Clear | None

# What one level says, by flat keyword. It need not be complete, since other levels add to it.
Layer = Mapping[str, Any]

_KEYWORDS = tuple(FeatureKeywords.__annotations__)
_RECIPIENTS = ("channels", "users", "groups")


def layer(features: Features, flat: Mapping[str, Any]) -> Layer:
    """Read one level of features, from either way of writing them."""
    if unknown := [name for name in flat if name not in _KEYWORDS]:
        raise FeatureValidationError(
            f"{unknown[0]!r} is not a feature; use features= or any of {', '.join(_KEYWORDS)}"
        )
    given = {name: value for name, value in flat.items() if value is not None}
    if features is None:
        return given
    if given:
        raise MutuallyExclusiveFeaturesError(
            f"features= was given along with {', '.join(given)}; use one form or the other"
        )
    if features is CLEAR_FEATURE:
        return dict.fromkeys(_KEYWORDS, CLEAR_FEATURE)
    if not isinstance(features, RunFeatures):
        raise FeatureValidationError(
            f"features= takes RunFeatures(...), not {type(features).__name__}"
        )
    return _flattened(features)


def features_for(content: HitlContent[Any], *layers: Layer) -> RunFeatures:
    """Merge the features of one question. Later layers override earlier ones, field by field."""
    merged = {name: value for each in layers for name, value in each.items()}
    kept = {name: value for name, value in merged.items() if value is not CLEAR_FEATURE}
    ttl = None if merged.get("ttl_seconds") is CLEAR_FEATURE else _ttl(kept)
    features = RunFeatures(_routing(kept), ttl, kept.get("approvers"), kept.get("priority"))
    if problems := feature_problems(features, content):
        raise FeatureValidationError("; ".join(" ".join(each) for each in problems.items()))
    return features


def _flattened(features: RunFeatures) -> Layer:
    flat: dict[str, Any] = {}
    if routing := features.routing:
        flat |= {kind: getattr(routing.primary, kind) for kind in _RECIPIENTS}
        if (secondary := routing.secondary) is not None:
            flat |= {f"secondary_{kind}": getattr(secondary, kind) for kind in _RECIPIENTS}
    if ttl := features.ttl:
        # A whole Ttl with no default response must not pick up an automatic answer from above.
        default = CLEAR_FEATURE if ttl.default_response is None else ttl.default_response
        flat |= {"ttl_seconds": ttl.seconds, "on_expiry": ttl.on_expiry}
        flat |= {"default_response": default}
    if features.approvers:
        flat["approvers"] = features.approvers
    if features.priority:
        flat["priority"] = features.priority
    return flat


def _routing(flat: Layer) -> Routing | None:
    primary = Recipients(*(flat.get(kind, []) for kind in _RECIPIENTS))
    secondary = Recipients(*(flat.get(f"secondary_{kind}", []) for kind in _RECIPIENTS))
    return Routing(primary, secondary or None) if primary or secondary else None


def _ttl(flat: Layer) -> Ttl | None:
    if not flat.keys() & {"ttl_seconds", "on_expiry", "default_response"}:
        return None
    if missing := [name for name in ("ttl_seconds", "on_expiry") if name not in flat]:
        raise FeatureValidationError(
            f"the TTL has no {' and no '.join(missing)}; add what is missing, "
            "or drop the TTL with ttl_seconds=CLEAR_FEATURE"
        )
    return Ttl(flat["ttl_seconds"], flat["on_expiry"], flat.get("default_response"))
