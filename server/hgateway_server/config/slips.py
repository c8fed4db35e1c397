"""Slips in rules that load, and then do not guard what they were written for.

A failure cannot be right, and a warning is probably wrong. Neither stops a gateway.
"""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hgateway_routing.findings import Finding, failure, warning
from hgateway_routing.policy.agents import Policy
from hgateway_routing.policy.conditions import Expression
from hgateway_routing.policy.facts import NO_CALL
from hgateway_routing.policy.intents import USUAL_KEYS, usual_key
from hgateway_routing.policy.rules import Rule
from hgateway_sdk._protocol import CONTENT_TYPES

from .code import CLOSES, OPENS, Code
from .document import Document
from .load import DEFAULT_AGENT
from .values import Place

Name = tuple[str, str]
"""What only the agent knows, as `("key", "refund")` or `("state", "order.total")`."""

_KINDS = {
    "content.type": sorted({str(kind) for kind, _ in CONTENT_TYPES}),
    "content.sub_type": sorted({str(kind) for _, kind in CONTENT_TYPES}),
}
_FIELDS = sorted({"type", "sub_type", *(f.name for c in CONTENT_TYPES.values() for f in fields(c))})
_HINTS = ("destructiveHint", "idempotentHint", "openWorldHint", "readOnlyHint", "title")
_EXPECTED = {
    "confirmed": "true or false, without quotes",
    "decision": "the key of a choice, such as reject",
    "selected": "the key of an option, or a list of them, in quotes",
    "ranking": "a list of the options' keys, in quotes",
    "values": "a mapping, such as {amount: 10}",
    "args": "a mapping, such as {limit: 10}",
}
_WRONG_SIGILS: dict[tuple[str, ...], tuple[str, str]] = {
    ("approvers", "groups"): ("#", "For its members, list it under approvers.channels."),
    ("approvers", "channels"): ("@", "List it under approvers.groups or approvers.users."),
    ("groups",): ("#", "List it under channels."),
    ("secondary_groups",): ("#", "List it under secondary_channels."),
    ("channels",): ("@", "List people under users."),
    ("secondary_channels",): ("@", "List people under secondary_users."),
}
_TEXT_TESTS = {
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": str.__contains__,
}


def slips(policy: Policy, document: Document) -> Iterator[Finding]:
    # The environment's agent may exist on the gateway without its key being set here.
    agents = sorted({DEFAULT_AGENT, *policy.agents})
    names = [name for rule in policy.rules for _, name in _names_used(rule)]
    for index, rule in enumerate(policy.rules):
        written = document.data["rules"][index]
        found = (*_in_rule(rule, agents, names), *_spellings(rule, names), *_sigils(written))
        for place, slip in dict.fromkeys(found):
            fact = document.problem(("rules", index, *place), slip.fact)
            yield Finding(slip.level, fact, slip.remedy)


def _in_rule(rule: Rule, agents: list[str], names: list[Name]) -> Iterator[tuple[Place, Finding]]:
    when = Code(rule.when)
    kinds = _kinds_matched(when)
    found: dict[Place, list[Finding]] = {
        place: [*_names(code, agents), *_fields(code), *_call_fields(code)]
        for place, code in _expressions(rule)
    }
    if not kinds and not found["when",]:
        pairs = ", ".join("/".join(each) for each in CONTENT_TYPES)
        fact = "asks for a type and a sub_type that no content has together"
        found["when",] = [failure(fact, f"Use one of: {pairs}.")]
    found["when",] += (*_numbers(when), *_unguarded_annotations(when))
    for key, response in (("decide", rule.decision), ("default_response", rule.default_response)):
        if response is not None:
            found[key,] = [*_response(response, when, kinds)]
    if rule.requester:
        found["approvers", "requester"] += _constant(Code(rule.requester))
    if rule.budget and rule.budget.by:
        found["budget", "by"] += _quoted_field(Code(rule.budget.by))
    found["editable",] = [slip for key in rule.editable or () for slip in _editable(key, names)]
    return ((place, slip) for place, each in found.items() for slip in each)


def _expressions(rule: Rule) -> Iterator[tuple[Place, Code]]:
    written: dict[Place, Expression | None] = {
        ("when",): rule.when,
        ("approvers", "requester"): rule.requester,
        ("budget", "sum"): rule.budget.sum if rule.budget else None,
        ("budget", "by"): rule.budget.by if rule.budget else None,
    }
    return ((place, Code(each)) for place, each in written.items() if each)


def _names(code: Code, agents: list[str]) -> Iterator[Finding]:
    for name, known in {"agent": agents, **_KINDS}.items():
        for given in (each for each in code.compared_with(name) if each not in known):
            fact = f"compares {name} with {_quoted(given)}, which it never is"
            if name == "agent":
                # The rule may be waiting for an agent that is yet to be added.
                is_certain = given.strip().lower() in map(str.lower, known)
                yield (failure if is_certain else warning)(fact, _choose(given, known))
            elif other := [each for each in _KINDS if given in _KINDS[each]]:
                yield failure(fact, f"Compare {other[0]} with it.")
            else:
                yield failure(fact, _choose(given, known))
        for test, part in code.find(rf"{re.escape(name)}\.({'|'.join(_TEXT_TESTS)})\((\$\d+)\)"):
            for given in code.strings_in(part):
                if not any(_TEXT_TESTS[test](each, given) for each in known):
                    fact = f"tests {name}.{test}({_quoted(given)}), which never holds"
                    yield (warning if name == "agent" else failure)(fact, _choose(given, known))


def _fields(code: Code) -> Iterator[Finding]:
    tested = code.strings_in("".join(code.find(rf"\$\d+@content{CLOSES}")))
    for name in (*code.find(r"content\.(\w+)\b(?!\()"), *tested):
        if name not in _FIELDS:
            remedy = _choose(name, _FIELDS, "A proposed value is under `values`. The fields are")
            yield failure(f"reads content.{name}, which no content has", remedy)
    for part, name in code.find(r"content\.(args|modifiable)\.(\w+)\b(?!\()"):
        yield failure(f"reads {name} from content.{part}, which is a list", f"Write values.{name}.")


def _call_fields(code: Code) -> Iterator[Finding]:
    for name in code.find(r"call\.(\w+)\b(?!\()"):
        if name not in NO_CALL:
            listing = "The tool is `key`, and its arguments are `values`. The fields are"
            yield failure(f"reads call.{name}, which no call has", _choose(name, NO_CALL, listing))
    # A server may have annotations of its own.
    for name in code.find(r"call\.annotations\.(\w+)\b(?!\()"):
        if name not in _HINTS:
            yield warning(f"reads {name}, which is no annotation of MCP's", _choose(name, _HINTS))


def _unguarded_annotations(when: Code) -> Iterator[Finding]:
    is_guarded = when.find(r"(?:key|agent|call\.server|call\.session|has)\b") or "@" in when.text
    if not is_guarded and (hints := when.find(rf"call\.annotations\.({'|'.join(_HINTS)})\b")):
        fact = "cannot be evaluated for a request that is no call, since that has no annotations"
        yield warning(fact, f"Start with has(call.annotations.{hints[0]}) &&.")


def _kinds_matched(when: Code) -> list[Any]:
    """The content types that the condition leaves possible, as far as a chain of `&&` shows."""
    kinds = dict(CONTENT_TYPES)
    if re.search(r"\|\||\?|!\(|\)[=!]=|[=!]=\(", when.text):
        return list(kinds.values())
    for index, name in enumerate(_KINDS):
        test = rf"(?<![^&])(?:{re.escape(name)}==\$\d+|\$\d+=={re.escape(name)})(?![^&])"
        for given in when.strings_in("".join(re.findall(test, when.text))):
            kinds = {names: kind for names, kind in kinds.items() if names[index] == given}
    return list(kinds.values())


def _response(response: dict[str, Any], when: Code, kinds: list[Any]) -> Iterator[Finding]:
    if "decision" in response and response.get("values") is None:
        response = {"decision": response["decision"]}
    if not any(_fits(response, kind) for kind in CONTENT_TYPES.values()):
        wanted = " and ".join(f"{key} {_EXPECTED.get(key, 'text, in quotes')}" for key in response)
        yield failure("is a response to no content", f"Give {wanted}.")
    elif kinds and not any(_fits(response, kind) for kind in kinds):
        keys = " or ".join(sorted({next(iter(k._response_type.__annotations__)) for k in kinds}))
        yield failure("is no response to the content that `when` asks for", f"Give it {keys}.")
    # An agent may have a choice with any key. One that the condition names is meant.
    elif (given := response.get("decision", "reject")) not in (*USUAL_KEYS, *when.strings):
        for key in filter(None, [usual_key(given)]):
            effect = "is no refusal" if key == "reject" else "is not the usual approval"
            fact = f"has the decision {_quoted(given)}, which {effect}"
            yield warning(fact, f"Write {key}, unless the agent has a choice with that very key.")


def _fits(response: dict[str, Any], kind: Any) -> bool:
    try:
        TypeAdapter(kind._response_type).validate_python(response, strict=True, extra="forbid")
    except ValidationError:
        return False
    return True


def _constant(requester: Code) -> Iterator[Finding]:
    if requester.find(r"(?:state|values|content)\b") or "?" in requester.text:
        return
    remedy = "Name the field that says who did, such as state.requested_by."
    constant = warning("is the same whoever asked, so they can still approve", remedy)
    yield next(_quoted_field(requester), constant)


def _quoted_field(code: Code) -> Iterator[Finding]:
    for each in code.strings:
        if re.fullmatch(r"(state|values|call)\.\w+", each):
            yield failure(
                f"is the text {_quoted(each)}, not that field", "Remove the inner quotes."
            )


def _editable(key: str, names: list[Name]) -> Iterator[Finding]:
    """Only warnings, since a field's key may be any text."""
    fact = f"has {_quoted(key)}, which is probably no field's key"
    if path := re.fullmatch(r"(?:content\.)?(?:values|args|state|content)(?:\.|\[.)(\w+)\W*", key):
        yield warning(fact, f"Write the key alone: {path[1]}.")
    elif "," in key or "*" in key:
        yield warning(fact, "List each key, as in [amount, note]. To allow all, remove editable.")
    # Elsewhere in the file, its own or another spelling says more than its looks do.
    elif re.fullmatch(r"[A-Z][a-z]+|.*\w \w.*", key) and len(_alike(("values", key), names)) == 1:
        meant = "_".join(re.findall(r"\w+", key.lower()))
        yield warning(fact, f"Write the key, not the label. Did you mean {meant}?")


def _numbers(when: Code) -> Iterator[Finding]:
    for whole, part in when.find(r"([1-9]\d{0,2})\.(\d\d0)(?![\w.])"):
        fact = f"has {whole}.{part}, which is {float(f'{whole}.{part}'):g}"
        yield warning(fact, f"For thousands write {whole}{part}. Otherwise drop the last zero.")
    ordered = re.findall(rf"[<>]=?\$\d+{CLOSES}|{OPENS}\$\d+[<>]", when.text)
    for given in when.strings_in("".join(ordered)):
        if re.fullmatch(r"-?\d[\d,.]*", given) and given.count(".") < 2:
            fact = f'compares with the text {_quoted(given)}, and as text "9" is more than "10"'
            yield warning(fact, "Remove the quotes, and put double() around a field that is text.")


def _names_used(rule: Rule) -> Iterator[tuple[Place, Name]]:
    for place, code in _expressions(rule):
        for label in ("key", "call.server"):
            yield from ((place, (label, each)) for each in code.compared_with(label))
        for name in code.find(r"(state|values)\.((?:\w+\b(?!\()\.?)+)"):
            yield place, (name[0], name[1].rstrip("."))
    yield from ((("editable",), ("values", each)) for each in rule.editable or ())


def _spellings(rule: Rule, names: list[Name]) -> Iterator[tuple[Place, Finding]]:
    """A rule that has both spellings is taken to mean both."""
    used = list(_names_used(rule))
    for place, name in used:
        alike = _alike(name, names)
        usual = max(alike, key=lambda each: (alike.count(each), each[1].islower()))
        if usual != name and (place, usual) not in used:
            fact = f"has {_quoted(name[1])}, which the file also spells {_quoted(usual[1])}"
            yield place, warning(fact, f"Did you mean {usual[1]}?")


def _alike(name: Name, names: list[Name]) -> list[Name]:
    """Those that differ from it at most in case, separators and doubled letters."""

    def bare(text: str) -> str:
        return re.sub(r"([a-z])\1+", r"\1", re.sub(r"[-_. ]", "", text.lower()))

    return [each for each in names if each[0] == name[0] and bare(each[1]) == bare(name[1])]


def _sigils(written: dict[str, Any]) -> Iterator[tuple[Place, Finding]]:
    """Names load without their # or @, so one in the wrong list names something else."""
    for place, (sigil, remedy) in _WRONG_SIGILS.items():
        given = written.get(place[0], {})
        given = given.get(place[1], []) if place[1:] else given or []
        for name in given if isinstance(given, list) else [given]:
            if name.strip().startswith(sigil):
                kind = "a channel" if sigil == "#" else "a person or a group"
                yield place, warning(f"has {_quoted(name)}, which is written as {kind}", remedy)


def _choose(given: str, known: Collection[str], listing: str = "Use one of") -> str:
    by_lower = {each.lower(): each for each in known}
    if close := get_close_matches(given.strip().lower(), by_lower, 1, 0.75):
        return f"Did you mean {by_lower[close[0]]}?"
    return f"{listing}: {', '.join(known)}."


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
