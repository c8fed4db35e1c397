"""The facts that rules read of a request: as proposed, as edited, and where they are masked."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from pydantic_core import from_json

from hgateway_sdk import ContentEditContent, HitlContent, ModifyApprovalContent, ToolArgsEditContent
from hgateway_sdk._shared import (
    MASKED,
    Scanner,
    call_content,
    content_to_wire,
    hides_only_credentials,
    is_number,
    is_refusal,
    pointer,
    same,
)

from ..requests.base import Response
from ..requests.records import Request
from ..requests.revisions import PlainInterrupt

Facts = dict[str, Any]
Edits = dict[str, tuple[Any, Any]]
"""By key, what was proposed and what is to be used."""

DRAFT = "draft"

NO_CALL = {"server": "", "session": "", "cwd": "", "workspace": "", "user": "", "annotations": {}}
_PRESUMED = {
    "readOnlyHint": False,
    "destructiveHint": True,
    "idempotentHint": False,
    "openWorldHint": True,
}
# Each is looked for in the whole state, while a click waits.
_MOST_PARTS = 20

Steps = Sequence[str | int]

# A call lists where its masks are. In a state, which has no list, text of that form counts as one.
# What masking leaves of an email, a phone or card number, an IBAN and a short account number.
_PERSONAL = Scanner(r"\*\*\*@|(?:\*[ ().-]{0,2}){4}\d(?:\D{0,2}\d){3}|\*{9}\w|^\*{1,3}\d{4}$")
_TRIMMED = Scanner(r"\[trimmed: |^\[circular]$|^<(\w+|[\d,]+ bytes)>$")
_IS_MASKED = "is masked (see HGATEWAY_MASKING_ALLOW_KEYS)"
_HIDES_CODE = "has a mask where a program, a path, a flag or an address could stand"


def question_facts(
    agent: str,
    key: str,
    thread_id: str,
    content: dict[str, Any],
    tool_args: Mapping[str, Any] | None,
    state: Any,
    plain: PlainInterrupt | None,
    user: str = "",
) -> Facts:
    """Build a question's facts. A tool review in an unmodified graph gets those of a call."""
    values = {**(tool_args or {}), **_proposed(content)}
    facts: Facts = {"agent": agent, "key": key, "call": NO_CALL | {"user": user}}
    if plain and plain.is_review:
        facts["call"] |= {"session": thread_id, "annotations": _PRESUMED}
        facts["masked"] = None if plain.masked is None else list(plain.masked)
        facts["unmatched"] = plain.unmatched
    return facts | {"content": content, "values": values, "state": state}


def stored_facts(request: Request, state: Any) -> Facts:
    agent, key, content = request.agent, request.question.hitl_key, request.wire
    user = request.owner.email if request.owner else ""
    if request.call:
        return call_facts(agent, key, content, vars(request.call), state, user)
    tool_args, plain = request.tool_args, request.plain
    return question_facts(agent, key, request.thread_id, content, tool_args, state, plain, user)


def call_facts(
    agent: str,
    tool: str,
    content: dict[str, Any],
    call: Mapping[str, Any],
    state: Any,
    user: str = "",
) -> Facts:
    """Build a call's facts from the fields of its `Call`.

    As MCP says, a tool with no annotations counts as the most harmful.
    """
    hints = call["annotations"]
    presumed = _PRESUMED | {"destructiveHint": hints.get("readOnlyHint") is not True}
    about = {name: call[name] for name in ("server", "session", "cwd", "workspace")}
    return {
        "agent": agent,
        "key": tool,
        "call": about | {"user": user, "annotations": presumed | hints},
        "content": content,
        "values": _proposed(content),
        "masked": None if call["masked"] is None else list(call["masked"]),
        "links": call["links"],
        "found": call["found"],
        "state": state,
        "unmatched": call["unmatched"],
    }


def with_large_values(facts: Facts, values: Mapping[str, Any], masked: list[str] | None) -> Facts:
    """Put the whole of a stored call's large values in place of their digests."""
    whole, content = facts["values"] | values, facts["content"]
    content = call_content(facts["key"], whole, None) | {"prompt": content["prompt"]}
    return facts | {"content": content, "values": whole, "masked": masked}


def edits_in(content: HitlContent[Any], response: Response | None) -> Edits:
    """Return the edits in a valid response. A refusal has none."""
    if response is None or is_refusal(response):
        return {}
    match content:
        case ModifyApprovalContent():
            proposed, given = _proposed(content_to_wire(content)), response.get("values", {})
        case ToolArgsEditContent():
            proposed, given = _proposed(content_to_wire(content)), response["args"]
        case ContentEditContent():
            proposed, given = {DRAFT: content.draft}, {DRAFT: response["content"]}
        case _:
            return {}
    return {key: (proposed[key], new) for key, new in given.items() if not same(new, proposed[key])}


def edited(facts: Facts, edits: Edits) -> Iterator[Facts]:
    """Yield the facts for each way in which the edits may be used. The rules for all apply.

    A card's `amount` is often a copy of a field of the state, which has that name or that value.
    Equal values may be chance, so each edit's copies are tried apart, and all together, and not.
    """
    used, content = {key: new for key, (_, new) in edits.items()}, dict(facts["content"])
    for name in content.keys() & {"modifiable", "args"}:
        content[name] = [e | {"value": used.get(e["key"], e.get("value"))} for e in content[name]]
    if DRAFT in content:
        content[DRAFT] = used[DRAFT]
    changed = facts | {"content": content, "values": facts["values"] | used}
    if places := facts.get("masked"):
        # An edit may have moved a mask, or written its value out.
        tops = {pointer([key]) for key in used}
        kept = [each for each in places if "/".join(each.split("/")[:2]) not in tops]
        changed["masked"] = [*kept, *apparent_places(used)]
    seen: list[Any] = []
    copies = [list(islice(_changed_parts(*each), _MOST_PARTS)) for each in edits.values()]
    for by_value in ([], list(chain(*copies)), *copies):
        if (state := _with_edits(facts["state"], used, by_value)) not in seen:
            seen.append(state)
            yield changed | {"state": state}


def _proposed(content: Mapping[str, Any]) -> dict[str, Any]:
    fields = content.get("modifiable") or content.get("args") or []
    return {each["key"]: each.get("value") for each in fields}


def _changed_parts(old: Any, new: Any) -> Iterator[tuple[Any, Any]]:
    """Yield an edit, and the edits inside it if it is of a list or an object."""
    if not same(old, new):
        yield old, new
        if isinstance(old, dict) and isinstance(new, dict):
            old, new = [old[key] for key in old if key in new], [new[k] for k in old if k in new]
        if isinstance(old, list) and isinstance(new, list):
            yield from chain.from_iterable(map(_changed_parts, old, new))


def _with_edits(value: Any, by_name: Mapping[str, Any], by_value: list[tuple[Any, Any]]) -> Any:
    for proposed, new in by_value:
        if proposed is not None and same(value, proposed):
            return new
        if _spells(value, proposed):
            return str(new)
        if _spells(proposed, value):
            return _number_in(new)
    if isinstance(value, list):
        return [_with_edits(each, by_name, by_value) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _as(each, by_name[name]) if name in by_name else _with_edits(each, by_name, by_value)
        for name, each in value.items()
    }


def _as(old: Any, new: Any) -> Any:
    """Give a new value the old one's form. A `Decimal` is sent as text, and rules expect that."""
    if is_number(old) and isinstance(new, str):
        return _number_in(new)
    return str(new) if isinstance(old, str) and is_number(new) else new


def _number_in(text: Any) -> Any:
    """Parse text that spells a number. Other text stays as it is."""
    try:
        return number if is_number(number := from_json(text)) else text
    except (TypeError, ValueError):
        return text


def _spells(value: Any, number: Any) -> bool:
    try:
        return isinstance(value, str) and is_number(number) and float(value) == number
    except ValueError:
        return False


def why_unreadable(facts: Mapping[str, Any], path: Steps, text: str) -> str | None:
    """Say why a rule cannot read the text at `path`, such as `("values", "sql")`, if it cannot."""
    if path[0] == "content" and not {"modifiable", "args"} & {*path[1:2]}:
        return None
    places = facts.get("masked") if path[0] == "values" else None
    if places is not None:
        if not any(pointer(path[1:end]) in places for end in range(1, len(path) + 1) if places):
            return None
        if MASKED not in text or pointer(path[1:]) not in places:
            return _IS_MASKED
    elif _TRIMMED.search(text):
        return "is trimmed"
    if text == MASKED or _PERSONAL.search(text):
        return _IS_MASKED
    return None if hides_only_credentials(text) else _HIDES_CODE


def is_masked(value: object) -> bool:
    """Say whether any part of a value looks masked. Two such values can look alike and differ."""
    return next(apparent_places(value), None) is not None


def apparent_places(value: Any, *, personal: bool = True, path: Steps = ()) -> Iterator[str]:
    """List the JSON Pointers of what looks masked, in a value that came with no such list."""
    if isinstance(value, (dict, list)):
        if isinstance(value, dict) and any(_has_mask(key, personal) for key in value):
            yield pointer(path)
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from apparent_places(each, personal=personal, path=(*path, step))
    elif isinstance(value, str) and _has_mask(value, personal):
        yield pointer(path)


def _has_mask(text: str, personal: bool) -> bool:
    return MASKED in text or bool(personal and "*" in text and _PERSONAL.search(text))
