"""What a call's session adds to its card, and the steps of a session's timeline."""

import json
from collections.abc import Iterator, Sequence

from hgateway_routing.requests.records import Request
from hgateway_routing.sessions.records import TimelineEntry, ValueOrigin

from .lines import Line, Span, bold, code, line
from .text import visible

_ORIGINS = {
    "user": "is from the user.",
    "always": "is on the list of those always known.",
    "trusted": "is from the trusted tool ",
    "output": "is not from the user. It first appeared in the output of ",
    "nowhere": "is not from the user, nor from any output that the agent reported.",
    "unknown": "cannot be traced: it is masked, or a part of the session is missing.",
}
_VERDICTS = {"allow": "allowed", "deny": "not run", "ask": "waiting for people", None: ""}


def asked(request: Request) -> list[Line]:
    """Quote what the user last wrote before the call."""
    if not (request.context and request.context.asked):
        return []
    words = " ".join(visible(request.context.asked).split())
    return [line(bold("The user last asked")), line(words, kind="quote")]


def origins(request: Request) -> list[Line]:
    """Say where each address, link and account in the call came from, the least known first."""
    if not (context := request.context) or not context.origins:
        return []
    more = [line(f"… and {context.more_origins} more.", kind="bullet")] * bool(context.more_origins)
    return [line(bold("Where values came from")), *map(_origin, context.origins), *more]


def _origin(origin: ValueOrigin) -> Line:
    tool = (code(origin.tool), ".") if origin.tool else ()
    return line(code(visible(origin.value)), " ", _ORIGINS[origin.source], *tool, kind="bullet")


def brief(request: Request) -> str:
    """Say in a few words, for a list of requests, if a value has no trusted origin."""
    sources = {each.source for each in request.context.origins} if request.context else set()
    if "output" in sources:
        return "has a value from a tool's output"
    return "has a value of unknown origin" if sources & {"nowhere", "unknown"} else ""


def earlier_tools(request: Request) -> list[Line]:
    """Name the last few calls, and no more: not all who see a card may see those."""
    if not (request.context and request.context.calls):
        return []
    names = [part for each in request.context.calls for part in (", ", code(each.tool))]
    return [line(bold("Calls tried before this:"), " ", *names[1:])]


def earlier_calls(calls: Sequence[TimelineEntry]) -> list[Line]:
    """List the last few calls with all that one viewer may see of them."""
    listed = [
        line(
            code(each.tool),
            *_after(" ", arguments(each)),
            *_after(" · ", outcome(each)),
            kind="bullet",
        )
        for each in calls
    ]
    return listed and [line(bold("Calls tried before this")), *listed]


def _after(separator: str, text: str) -> Iterator[str | Span]:
    yield from (separator, text) if text else ()


def arguments(call: TimelineEntry) -> str:
    pairs = (call.args or {}).items()
    return visible(", ".join(f"{k}: {json.dumps(v, ensure_ascii=False)}" for k, v in pairs))


def outcome(call: TimelineEntry) -> str:
    """Say what came of a call. Nothing, if it is not for the viewer."""
    if call.ok is None:
        return _VERDICTS[call.verdict]
    if call.problem:
        return f"succeeded, but vouched for nothing, as {call.problem}"
    if call.vouched:
        return f"succeeded, and vouched for {call.vouched:,} new value{'s' * (call.vouched > 1)}"
    return "succeeded" if call.ok else "failed"
