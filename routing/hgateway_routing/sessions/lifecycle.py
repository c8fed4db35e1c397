"""What a call writes to its session, in the commit that decides it. `_sessions.lua` applies it."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from ..requests.transition import Transition
from .records import SessionLink

_MOST_SHOWN_BYTES, _MOST_SHOWN_ARGUMENTS = 120, 8


def call_plan(
    link: SessionLink,
    tool: str,
    entry: dict[str, Any],
    counts: Mapping[str, int | None] | None = None,
    facts: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Plan a timeline entry. With the `facts` that `trust` will read, the call is counted too.

    It is then allowed only if the `counts` that rules read still hold, so racing calls cannot
    all pass one limit.
    """
    plan = {
        "key": link.key,
        "ttl": str(math.ceil(link.ttl * 1000)),
        "entry": to_json(entry).decode(),
    }
    if facts is None:
        return plan | {"counts": {}}
    read = {name: count for name, count in (counts or {}).items() if count is not None}
    awaited = {"allowed": tool, "owner": link.owner, "facts": to_json(facts).decode()}
    return plan | awaited | {"counts": read}


def call_entry(tool: str, args: Mapping[str, Any], verdict: str) -> dict[str, Any]:
    """Describe a call for the timeline, with its first few arguments if they are short."""
    first = list(args.items())[:_MOST_SHOWN_ARGUMENTS]
    shown = {name: v if len(to_json(v)) <= _MOST_SHOWN_BYTES else "…" for name, v in first}
    return {"kind": "call", "tool": tool, "args": shown, "verdict": verdict}


def count_call(step: Transition, counts: Mapping[str, int | None]) -> None:
    """Count an allowed call in its session, once."""
    call = step.request.call
    if call and call.link and not call.link.is_counted:
        step.change(call=call.but(link=call.link.but(is_counted=True)))
        step.counts_read = counts


def session_plan(step: Transition) -> dict[str, Any]:
    """Build the part of a commit's plan for a call that is new, or has just been counted."""
    request, call = step.request, step.request.call
    if not (call and call.link) or (step.before and step.counts_read is None):
        return {}
    tool, is_counted = request.question.hitl_key, step.counts_read is not None
    entry: dict[str, Any] = {"kind": "collected"}
    if step.before is None:
        args = {each.key: each.value for each in getattr(request.content, "modifiable", ())}
        entry = call_entry(
            tool, args, "allow" if is_counted else "deny" if request.outcome else "ask"
        )
    facts = {"call": {"server": call.server}} if is_counted else None
    return {"session": call_plan(call.link, tool, entry, step.counts_read, facts)}
