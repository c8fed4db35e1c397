"""The kinds of value in `hgateway.yml`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, PlainValidator

from hgateway_routing.requests.names import plain_name
from hgateway_routing.rules.conditions import Condition, Expression, People
from hgateway_sdk._shared import CONTENT_TYPES, MAX_RECIPIENTS, MAX_TTL_SECONDS, parse_duration

from .settings import Channel

Location = tuple[str | int, ...]

_CONSTANTS = {"true": True, "false": False, "null": None, "~": None}
_NUMBER = re.compile(r"[-+]?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?")
# YAML 1.1 reads these as booleans and numbers (1:30 is 90, 010 is 8), and YAML 1.2 differently.
_BOOLEAN_LIKE = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_NUMBER_LIKE = re.compile(r"[-+]?(\d[\d_]*(:\d\d?)*(\.\d*)?|0[xob][\da-f]+|\.(\d+|inf|nan))")
_TEXT_KEYS = {"name", "sha256", "explain", "agents", "editable", "channels", "groups"}
_TEXT_KEYS |= {"secondary_channels", "secondary_groups"}


def unquoted(text: str, loc: Location) -> JsonValue:
    """Return an unquoted scalar's value. `yes` and `no` are booleans only where text is not."""
    word = text.lower()
    match loc:
        case (
            ("agents", _, "watch")
            | ("rules", _, "when" | "observe" | "ask" | "lifts_deny")
            | ("rules", _, _, "confirmed" | "outside_requesters" | "cover")
        ):
            word = _BOOLEAN_LIKE.get(word, word)
    if word in _CONSTANTS:
        return _CONSTANTS[word]
    if _holds_text(loc) and (_NUMBER.fullmatch(text) or _NUMBER_LIKE.fullmatch(word)):
        return text
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] or number[3] else int(text)
    if not text:
        raise ValueError("has no value. Give one or remove it; a leading # needs quotes")
    if word in _BOOLEAN_LIKE:
        raise ValueError(f'is ambiguous. Write {_BOOLEAN_LIKE[word]}, or "{text}" for the word')
    if _NUMBER_LIKE.fullmatch(word):
        raise ValueError("is ambiguous. Write a plain number, a duration like 1h30m, or quotes")
    return text


def _holds_text(loc: Location) -> bool:
    """Whether the value there is a name, an id or a hash, and so is never a number."""
    match loc:
        case ("rules", _, "decide" | "default_response", *inside):
            return inside == ["decision"]
        case (int(), key, *_):  # A case of `rules test`.
            return key not in ("args", "state", "annotations", "before")
        case ("agents", _, "watch", *_):
            return False
        case (*_, key, int()) | (*_, key):
            return key in _TEXT_KEYS
    return False


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {expected}")
        return text

    return AfterValidator(check)


def duration(shortest: str, longest: str = f"{MAX_TTL_SECONDS // 86400}d") -> PlainValidator:
    def check(given: object) -> float:
        seconds = parse_duration(given)
        if not parse_duration(shortest) <= seconds <= parse_duration(longest):
            raise ValueError(f"must be from {shortest} to {longest}")
        return seconds

    return PlainValidator(check)


def size_with_unit(given: object) -> object:
    if not re.fullmatch(r"\d+(\.\d+)? ?[kKMGT]i?B", str(given)):
        raise ValueError("must be a size with a unit, such as 500KB, 200MB or 1.5GB")
    return given


def condition(source: object) -> Condition:
    if not isinstance(source, str | bool):
        raise ValueError("must be a CEL condition, or true for every request")
    return Condition(source.strip() if isinstance(source, str) else str(source).lower())


def people(source: object) -> People:
    if isinstance(source, list):
        raise ValueError("must be one CEL expression. Put a list in quotes: '[state.a, state.b]'")
    if not isinstance(source, str) or re.fullmatch(r"[\w.+-]+@[\w.-]+", source):
        raise ValueError("must be a CEL expression, such as state.requested_by")
    return People(source.strip())


def key_list(given: object) -> object:
    if isinstance(given, bool | dict):
        raise ValueError(
            "must list keys, such as [amount]. Write [] for none, or remove it for all"
        )
    return given if isinstance(given, list) else [given]


def _response(given: dict[str, JsonValue]) -> dict[str, JsonValue]:
    shapes = [kind._response_type.__annotations__.keys() for kind in CONTENT_TYPES.values()]
    if not given or not any(given.keys() <= shape for shape in shapes):
        raise ValueError("is no response. Write one like {decision: reject} or {confirmed: false}")
    return given


OneOrMany = BeforeValidator(lambda given: given if isinstance(given, list) else [given])
_Plain = AfterValidator(plain_name)
_Few = Field(max_length=MAX_RECIPIENTS)

Name = Annotated[str, matching(r"\w[\w.-]{0,63}", "one word of letters, digits, - . and _")]
RuleName = Annotated[str, matching(r"\S.{0,99}", "one line of at most 100 characters")]
User = Annotated[
    str, _Plain, matching(r"[\w.+'-]+@[\w.-]+|[uw](?=.*\d)[a-z0-9]+", "an email or a Slack ID")
]
Group = Annotated[
    str,
    _Plain,
    matching(r"[\w.-]+", 'one user group, such as "@finance-leads", with straight quotes'),
]
Channels = Annotated[list[Channel], _Few, OneOrMany]
Users = Annotated[list[User], _Few, OneOrMany]
Groups = Annotated[list[Group], _Few, OneOrMany]
Count = Annotated[int, Field(ge=1), BeforeValidator(lambda n: None if isinstance(n, bool) else n)]
Response = Annotated[dict[str, JsonValue], AfterValidator(_response)]
Remark = Annotated[
    str,
    AfterValidator(lambda text: " ".join(text.split())),
    matching(r".{1,300}", "1 to 300 characters"),
]
Assistant = Annotated[str, matching(r"\S.{0,199}", "the name of a graph, or an assistant's id")]
Header = Annotated[str, matching(r"[A-Za-z][A-Za-z0-9_-]*", "the name of an HTTP header")]
Variable = Annotated[str, matching(r"[A-Z_][A-Z0-9_]*", "the name of a variable, in capitals")]


def switch(given: object) -> object:
    if not isinstance(given, bool | dict):
        raise ValueError("must be true or false, without quotes, or a mapping of settings")
    return {} if given is True else None if given is False else given


def expression(kind: type[Expression], example: str) -> PlainValidator:
    def check(source: object) -> Expression:
        if not isinstance(source, str):
            raise ValueError(f"must be a CEL expression, such as {example}")
        return kind(source.strip())

    return PlainValidator(check)
