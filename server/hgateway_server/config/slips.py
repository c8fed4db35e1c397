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
from hgateway_routing.policy.rules import Rule
from hgateway_sdk._protocol import CONTENT_TYPES

from .document import Document
from .load import DEFAULT_AGENT
from .schema import Place

_KINDS = {
    "content.type": sorted({str(kind) for kind, _ in CONTENT_TYPES}),
    "content.sub_type": sorted({str(kind) for _, kind in CONTENT_TYPES}),
}
_FIELDS = sorted({"type", "sub_type", *(f.name for c in CONTENT_TYPES.values() for f in fields(c))})
_SYNONYMS = {
    "reject": r"den(y|ied)|declined?|refused?|block(ed)?|disapproved?|rejection|no|false",
    "approve": r"allow(ed)?|approval|true",
}
_EXPECTED = {
    "confirmed": "true or false, without quotes",
    "decision": "the key of a choice, such as reject",
    "selected": "the key of an option, or a list of them, in quotes",
    "ranking": "a list of the options' keys, in quotes",
    "values": "a mapping, such as {amount: 10}",
    "args": "a mapping, such as {limit: 10}",
}
_TEXT_TESTS = {
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": str.__contains__,
}

_STRING_OR_COMMENT = re.compile(
    r"""//[^\n]*|\b[rR]("{3}|'{3}|["'])(.*?)\1|("{3}|'{3}|["'])((?:\\.|[^\\])*?)\3""", re.DOTALL
)
# An operand is whole only between these. In `agent == "a" + x`, the agent is not compared with "a".
_OPENS, _CLOSES = r"(?<![^(\[{,&|?:])", r"(?![^)\]},&|?:])"


def slips(policy: Policy, document: Document) -> Iterator[Finding]:
    # The environment's agent may exist on the gateway without its key being set here.
    agents = sorted({DEFAULT_AGENT, *policy.agents})
    for index, rule in enumerate(policy.rules):
        for place, slip in dict.fromkeys(_in_rule(rule, agents)):
            fact = document.problem(("rules", index, *place), slip.fact)
            yield Finding(slip.level, fact, slip.remedy)


class _Code:
    """An expression with no comments or spacing, and `$0`, `$1`... in place of its strings.

    The CEL engine gives no syntax tree to read.
    """

    def __init__(self, expression: Expression) -> None:
        self.strings: list[str] = []
        text = _STRING_OR_COMMENT.sub(self._set_aside, expression.source)
        text = re.sub(r"\s+", "", re.sub(r"\bin\b", "@", text))
        text = re.sub(r"(?<=[\w\]])\[\$(\d+)]", self._as_field, text)
        # A loop's variable may have the name of one of ours.
        for name in re.findall(r"\.(?:all|exists|exists_one|map|filter)\((\w+),", text):
            text = re.sub(rf"(?<![\w.]){name}\b", "_", text)
        self.text = text

    def find(self, pattern: str) -> list[Any]:
        return re.findall(rf"(?<![\w.]){pattern}", self.text)

    def compared_with(self, name: str) -> Iterator[str]:
        """The strings on the other side of `==`, `!=` or `in`."""
        name, one = rf"(?:{re.escape(name)}|\({re.escape(name)}\))", r"\$\d+"
        tests = rf"{name}[=!]={one}|{one}[=!]={name}|{name}@\[(?:[\w.$]+,?)+]"
        for test in re.findall(f"{_OPENS}(?:{tests}){_CLOSES}", self.text):
            yield from self.strings_in(test)

    def strings_in(self, part: str) -> list[str]:
        """Without those that have escapes, which only the engine can read."""
        found = (self.strings[int(index)] for index in re.findall(r"\$(\d+)", part))
        return [each for each in found if "\\" not in each]

    def _set_aside(self, found: re.Match[str]) -> str:
        if found[0].startswith("//"):
            return " "
        self.strings.append(found[2] or found[4] or "")
        return f"${len(self.strings) - 1}"

    def _as_field(self, found: re.Match[str]) -> str:
        name = self.strings[int(found[1])]
        return f".{name}" if name.isidentifier() else found[0]


def _in_rule(rule: Rule, agents: list[str]) -> Iterator[tuple[Place, Finding]]:
    when = _Code(rule.when)
    kinds = _kinds_matched(when)
    found: dict[Place, list[Finding]] = {("when",): [*_names(when, agents), *_fields(when)]}
    if not kinds and not found["when",]:
        pairs = ", ".join("/".join(each) for each in CONTENT_TYPES)
        fact = "asks for a type and a sub_type that no content has together"
        found["when",] = [failure(fact, f"Use one of: {pairs}.")]
    for key, response in (("decide", rule.decision), ("default_response", rule.default_response)):
        if response is not None:
            found[key,] = [*_response(response, when, kinds)]
    if rule.requester:
        code = _Code(rule.requester)
        found["approvers", "requester"] = [*_names(code, agents), *_fields(code), *_constant(code)]
    found["editable",] = [slip for key in rule.editable or () for slip in _editable(key, when)]
    return ((place, slip) for place, each in found.items() for slip in each)


def _names(code: _Code, agents: list[str]) -> Iterator[Finding]:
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


def _fields(code: _Code) -> Iterator[Finding]:
    tested = code.strings_in("".join(code.find(rf"\$\d+@content{_CLOSES}")))
    for name in (*code.find(r"content\.(\w+)\b(?!\()"), *tested):
        if name not in _FIELDS:
            remedy = _choose(name, _FIELDS, "A proposed value is under `values`. The fields are")
            yield failure(f"reads content.{name}, which no content has", remedy)
    for part, name in code.find(r"content\.(args|modifiable)\.(\w+)\b(?!\()"):
        yield failure(f"reads {name} from content.{part}, which is a list", f"Write values.{name}.")


def _kinds_matched(when: _Code) -> list[Any]:
    """The content types that the condition leaves possible, as far as a chain of `&&` shows."""
    kinds = dict(CONTENT_TYPES)
    if re.search(r"\|\||\?|!\(|\)[=!]=|[=!]=\(", when.text):
        return list(kinds.values())
    for index, name in enumerate(_KINDS):
        test = rf"(?<![^&])(?:{re.escape(name)}==\$\d+|\$\d+=={re.escape(name)})(?![^&])"
        for given in when.strings_in("".join(re.findall(test, when.text))):
            kinds = {names: kind for names, kind in kinds.items() if names[index] == given}
    return list(kinds.values())


def _response(response: dict[str, Any], when: _Code, kinds: list[Any]) -> Iterator[Finding]:
    if "decision" in response and response.get("values") is None:
        response = {"decision": response["decision"]}
    if not any(_fits(response, kind) for kind in CONTENT_TYPES.values()):
        wanted = " and ".join(f"{key} {_EXPECTED.get(key, 'text, in quotes')}" for key in response)
        yield failure("is a response to no content", f"Give {wanted}.")
    elif kinds and not any(_fits(response, kind) for kind in kinds):
        keys = " or ".join(sorted({next(iter(k._response_type.__annotations__)) for k in kinds}))
        yield failure("is no response to the content that `when` asks for", f"Give it {keys}.")
    # An agent may have a choice with any key. One that the condition names is meant.
    elif (given := response.get("decision", "reject")) not in (*_SYNONYMS, *when.strings):
        word = given.strip().lower()
        meant = [key for key, words in _SYNONYMS.items() if re.fullmatch(words, word)]
        for key in meant or get_close_matches(word, _SYNONYMS, 1, 0.83):
            effect = "is no refusal" if key == "reject" else "is not the usual approval"
            fact = f"has the decision {_quoted(given)}, which {effect}"
            yield warning(fact, f"Write {key}, unless the agent has a choice with that very key.")


def _fits(response: dict[str, Any], kind: Any) -> bool:
    try:
        TypeAdapter(kind._response_type).validate_python(response, strict=True, extra="forbid")
    except ValidationError:
        return False
    return True


def _constant(requester: _Code) -> Iterator[Finding]:
    if requester.find(r"(?:state|values|content)\b") or "?" in requester.text:
        return
    if paths := [each for each in requester.strings if re.fullmatch(r"(state|values)\.\w+", each)]:
        yield failure(
            f"is the text {_quoted(paths[0])}, not that field", "Remove the inner quotes."
        )
    else:
        remedy = "Name the field that says who did, such as state.requested_by."
        yield warning("is the same whoever asked, so they can still approve", remedy)


def _editable(key: str, when: _Code) -> Iterator[Finding]:
    """Only warnings, since a field's key may be any text."""
    fact = f"has {_quoted(key)}, which is probably no field's key"
    read = when.find(r"values\.(\w+)")
    if path := re.fullmatch(r"(?:content\.)?(?:values|args|state|content)(?:\.|\[.)(\w+)\W*", key):
        yield warning(fact, f"Write the key alone: {path[1]}.")
    elif "," in key or "*" in key:
        yield warning(fact, "List each key, as in [amount, note]. To allow all, remove editable.")
    elif key not in read and (same := [each for each in read if each.lower() == key.lower()]):
        yield warning(fact, f"Did you mean {same[0]}?")


def _choose(given: str, known: Collection[str], listing: str = "Use one of") -> str:
    by_lower = {each.lower(): each for each in known}
    if close := get_close_matches(given.strip().lower(), by_lower, 1, 0.75):
        return f"Did you mean {by_lower[close[0]]}?"
    return f"{listing}: {', '.join(known)}."


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
