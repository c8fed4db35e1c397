"""A question with everything that is sent about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from .._content_base import HitlContent, content_to_wire
from .._features import Recipients, RunFeatures
from .._wire import SPEC_VERSION
from .limits import MAX_KEY


@dataclass(frozen=True)
class RuntimeContext:
    """Where a question was asked. The SDK fills it, with `state` already masked.

    RuntimeContext("thread-1", "", 0, "review:651ddff4", {"build": 412})
    """

    thread_id: str
    run_id: str
    occurrence: int
    checkpoint_ns: str = ""
    state: Mapping[str, Any] = field(default_factory=dict)
    tool_call_id: str | None = None
    node: str | None = None


@dataclass(frozen=True)
class HitlSpec:
    """A question as the gateway is told of it.

    HitlSpec("ship", BinaryApprovalContent("Ship?"), RuntimeContext("thread-1", "", 0))
    """

    hitl_key: str
    content: HitlContent[Any]
    runtime: RuntimeContext
    features: RunFeatures | None = None
    spec_version: str = SPEC_VERSION


def check_question(hitl_key: object, content: object) -> None:
    if not isinstance(hitl_key, str) or not 0 < len(hitl_key) <= MAX_KEY:
        raise ValueError(f"hitl_key must be a string of 1 to {MAX_KEY} characters, such as 'ship'")
    if not isinstance(content, HitlContent) or not hasattr(content, "sub_type"):
        raise TypeError(
            f"{type(content).__name__} cannot be asked; "
            "give one of the content types, such as BinaryApprovalContent(prompt)"
        )


def spec_to_wire(spec: HitlSpec) -> dict[str, Any]:
    """Build the register body of a question. The state is passed on as it is.

    transport.register(spec_to_wire(spec), agent_api_key=key)
    """
    wire = {
        "spec_version": spec.spec_version,
        "hitl_key": spec.hitl_key,
        "content": content_to_wire(spec.content),
        "runtime": dict(_given_fields(spec.runtime)),
    }
    features = feature_to_wire(spec.features)
    return {**wire, "features": features} if features else wire


def feature_to_wire(part: object) -> Any:
    if is_dataclass(part):
        return {name: feature_to_wire(value) for name, value in _given_fields(part)}
    return to_jsonable_python(dict(part) if isinstance(part, Mapping) else part)


def _given_fields(record: Any) -> Iterable[tuple[str, Any]]:
    values = ((each.name, getattr(record, each.name)) for each in fields(record))
    # An earlier gateway refuses a key that it does not know, even an empty one.
    unused: object = ("groups", []) if isinstance(record, Recipients) else None
    return (each for each in values if each[1] is not None and each != unused)
