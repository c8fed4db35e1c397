"""A call as a question: an approval whose values are the tool's arguments.

A value too large for the card and the audit is abridged there. Rules and the tool get all of it.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic.dataclasses import dataclass
from pydantic_core import to_json

from .._content import ModifyApprovalContent
from .._content_base import HitlContent, content_from_wire
from .._errors import InvalidResponse
from .._responses import ModifyApprovalResponse
from .._wire import Resolution
from .calls import CallStatus
from .limits import MAX_SHOWN_BYTES
from .masking.patterns import MASKED
from .masking.places import may_hide_code, pointer

_MOST_KEPT_BYTES = 4000
_START_BYTES = 300

MOST_DESCRIPTION = 1000

_CHOICES = [
    {"key": key, "label": key.capitalize(), "irreversible": False} for key in ("approve", "reject")
]
_TYPES = {bool: "boolean", int: "number", float: "number"}
_MOST_QUOTED = 300


Masks = Literal["nothing", "credentials", "anything"]
"""What each `[masked]` in a call's arguments could stand for, at worst."""


@dataclass(frozen=True)
class LargeValue:
    """What a card tells of a value that it has no room for. `size` is in bytes."""

    start: str
    size: int


def is_large(args: Mapping[str, Any]) -> bool:
    """Whether these arguments are more than a card and the audit take."""
    return len(to_json(args)) > MAX_SHOWN_BYTES


def argument_at(place: str) -> str:
    """Cut a JSON Pointer down to the argument that it points into."""
    return "/".join(place.split("/", 2)[:2])


def abridged(
    args: Mapping[str, Any], masked: Iterable[str]
) -> tuple[dict[str, Any], dict[str, LargeValue]]:
    """Return the arguments with a digest for each large value, and what to tell of each.

    `masked` are JSON Pointers. A digest reads as trimmed, so no condition takes it for the value.
    """
    shown, large = dict(args), dict[str, LargeValue]()
    if not is_large(args):
        return shown, large
    most = min(_MOST_KEPT_BYTES, MAX_SHOWN_BYTES // len(args))
    with_masks = set(map(argument_at, masked))
    for name, value in args.items():
        if len(data := to_json(value)) > most:
            data = value.encode() if isinstance(value, str) else data
            # Two values with masks may have one digest and yet differ, which a grant must know.
            masks = f", partly {MASKED}" if pointer([name]) in with_masks else ""
            digest = hashlib.sha256(data).hexdigest()
            shown[name] = f"[trimmed: {len(data):,} bytes{masks}, SHA-256 {digest}]"
            large[name] = LargeValue(data[:_START_BYTES].decode(errors="ignore"), len(data))
    return shown, large


@dataclass(frozen=True)
class CallContent(ModifyApprovalContent):
    """A call as its card shows it. On the wire it has the type of its base class.

    Each argument in `large` has a digest for its value, and cannot be edited. `masks` is set where
    the values alone would mislead about that.
    """

    large: dict[str, LargeValue] | None = None
    masks: Masks | None = None

    def _validate(self, response: Mapping[str, Any]) -> ModifyApprovalResponse:
        valid = super()._validate(response)
        if edited := [name for name in valid.get("values", ()) if name in (self.large or ())]:
            raise InvalidResponse({f"values.{edited[0]}": "This value is too large to edit."})
        return valid


def shown_content(
    tool: str, args: Mapping[str, Any], description: str | None, masked: Sequence[str] | None
) -> HitlContent[Any]:
    """Build the content of a call's card. `masked` are the JSON Pointers to its masks, if known."""
    shown, large = abridged(args, masked or ())
    masks = masks_in(args, None if masked is None else set(masked))
    more = {"large": large or None, "masks": None if masks == masks_in(shown) else masks}
    return content_from_wire(call_content(tool, shown, description) | more, CallContent)


def masks_in(args: Mapping[str, Any], places: Collection[str] | None = None) -> Masks:
    """Say what the masks at these JSON Pointers could hide. With none given, all of them count."""
    texts = list(_masked_texts(dict(args), "", places))
    if any(map(may_hide_code, texts)):
        return "anything"
    return "credentials" if texts else "nothing"


def _masked_texts(value: Any, at: str, places: Collection[str] | None) -> Iterator[str]:
    if places is not None and at in places:
        places = None
    if isinstance(value, dict | list):
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            if places is None and MASKED in str(step):
                yield MASKED
            if isinstance(each, dict | list) or (isinstance(each, str) and MASKED in each):
                yield from _masked_texts(each, at + pointer([step]), places)
    elif places is None:
        yield value


def call_content(tool: str, args: Mapping[str, Any], description: str | None) -> dict[str, Any]:
    """Build a call's content in its wire form, with each value whole, as rules read it."""
    prompt = "Run `" + tool.replace("`", "'") + "`?"
    if about := " ".join((description or "")[: 2 * MOST_DESCRIPTION].split()):
        prompt += f"\n\n{_cut(about, MOST_DESCRIPTION)}"
    fields = [
        {"key": name, "label": name, "value": value, "type": _TYPES.get(type(value), "string")}
        for name, value in args.items()
    ]
    names = {"type": "approval", "sub_type": "modify"}
    return {**names, "prompt": prompt, "choices": _CHOICES, "modifiable": fields}


def answered(
    request_id: str,
    args: Mapping[str, Any],
    response: Mapping[str, Any],
    resolution: Resolution,
    names: Sequence[str],
) -> CallStatus:
    """Turn a response into a verdict. `names` are of those who edited or rejected it."""
    who = " and ".join(names) or ("A rule" if resolution.source == "policy" else "A person")
    about: dict[str, Any] = {"id": request_id, "resolution": resolution}
    if response["decision"] == "approve":
        edits = response.get("values", {})
        changes = ", ".join(f"{k} from {_brief(args[k])} to {_brief(v)}" for k, v in edits.items())
        reason = f"{who} changed the arguments before this call ran: {changes}." if edits else None
        about["proposed"] = args if edits else None
        return CallStatus(**about, verdict="allow", args={**args, **edits}, reason=reason)
    match resolution.source:
        case "timeout":
            code, why = "expired", "Nobody answered the request to approve this call in time"
        case "policy":
            code, why = "rule", f"A company rule ({resolution.comment}) does not allow this call"
        case _:
            code, why = "rejected", f"{who} rejected this call"
    said = f" Their reason: {resolution.comment}" if resolution.comment and code != "rule" else ""
    return CallStatus(**about, verdict="deny", code=code, reason=f"{why}, so it was not run.{said}")


def _brief(value: Any) -> str:
    return _cut(json.dumps(value, ensure_ascii=False), _MOST_QUOTED)


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
