"""A call as a question: an approval whose values are the tool's arguments."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._content import ModifyApprovalContent
from .._wire import Resolution
from .wire import CallStatus

MOST_DESCRIPTION = 1000

_CHOICES = [
    {"key": key, "label": key.capitalize(), "irreversible": False} for key in ("approve", "reject")
]
_TYPES = {bool: "boolean", int: "number", float: "number"}
_MOST_QUOTED = 300


class CallContent(ModifyApprovalContent):
    """On the wire it is its base class. A card shows its values exactly."""


def call_content(tool: str, args: Mapping[str, Any], description: str | None) -> dict[str, Any]:
    """In its wire form, which is all that a rule's outright answer needs."""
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
    """The verdict that a response amounts to. `names` are those of its responders."""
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
