"""The parts that content is built from: choices and typed fields."""

import math
import re
from collections.abc import Iterable
from datetime import date
from enum import StrEnum
from typing import Annotated, Any, TypeGuard

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from pydantic.dataclasses import dataclass
from pydantic_core import from_json, to_json

from ._protocol.limits import MAX_HINT, MAX_KEY, MAX_LABEL, MAX_OPTIONS

# A misspelt keyword is an error in Python. The wire overrides this, to allow newer clients.
NO_UNKNOWN_KEYWORDS = ConfigDict(extra="forbid")

# Far enough below the 200 levels that the JSON parser takes to fit inside any record or envelope.
MOST_LEVELS = 32


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank; give some text")
    return text


def _as_json(value: Any) -> Any:
    try:
        plain = from_json(to_json(value), allow_inf_nan=False)
    except ValueError as error:
        raise ValueError(f"cannot be sent as JSON ({error}); convert it first") from None
    if _depth(plain) > MOST_LEVELS:
        raise ValueError(f"is nested over {MOST_LEVELS} levels deep; flatten it")
    return plain


def _depth(value: Any) -> int:
    if not isinstance(value, (dict, list)):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


NotBlank = AfterValidator(_not_blank)
Key = Annotated[str, Field(min_length=1, max_length=MAX_KEY)]
Label = Annotated[str, Field(max_length=MAX_LABEL), NotBlank]
Hint = Annotated[str, Field(max_length=MAX_HINT)]
Json = Annotated[Any, AfterValidator(_as_json)]


class FieldType(StrEnum):
    """What a field holds. A `DATE` is an ISO 8601 string."""

    STRING = "string"
    NUMBER = "number"
    BOOLEAN = "boolean"
    DATE = "date"
    DROPDOWN = "dropdown"


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class Choice:
    """A button or an option. An irreversible one asks for confirmation, with its impact hint.

    Choice("approve", "Refund", irreversible=True, impact_hint="Money leaves the account")
    """

    key: Key
    label: Label
    description: Hint | None = None
    irreversible: bool = False
    impact_hint: Hint | None = None


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class FreetextInput:
    """The text box of a free-text question: `FreetextInput("Account name", "Acme")`."""

    label: Label
    placeholder: Hint | None = None


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class FormField:
    """An empty field to fill in. A dropdown with no options is a text box.

    FormField("carrier", "Carrier", FieldType.DROPDOWN, options=["DHL", "UPS"])
    """

    key: Key
    label: Label
    type: FieldType
    required: bool = False
    placeholder: Hint | None = None
    options: Annotated[list[Json], Field(max_length=MAX_OPTIONS)] | None = None

    def _filled(self, answer: object) -> object:
        is_blank = isinstance(answer, str) and not answer.strip()
        return None if is_blank and answer not in (self.options or ()) else answer

    def _problem_with(self, answer: object) -> str | None:
        if answer is None:
            return "This field is required." if self.required else None
        return _type_problem(self.type, self.options, answer)


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class ModifiableField:
    """A proposed value that may be changed: `ModifiableField("amount", "Amount", 120, "number")`.

    A dropdown's `value` is its list of options. Any other list or dict is edited as JSON.
    """

    key: Key
    label: Label
    value: Json
    type: FieldType

    @model_validator(mode="before")
    @classmethod
    def _absent_value_is_null(cls, given: Any) -> Any:
        return {"value": None, **given} if isinstance(given, dict) else given

    def __post_init__(self) -> None:
        if len(self._options) > MAX_OPTIONS:
            raise ValueError(f"a dropdown takes at most {MAX_OPTIONS} options")

    @property
    def _options(self) -> list[Any]:
        is_dropdown = self.type is FieldType.DROPDOWN and isinstance(self.value, list)
        return self.value if is_dropdown else []

    @property
    def _is_nested(self) -> bool:
        return isinstance(self.value, dict | list) and self.type is not FieldType.DROPDOWN

    def _problem_with(self, answer: object) -> str | None:
        if same(answer, self.value) and not self._options:
            return None
        if self._is_nested:
            return _json_problem(type(self.value), answer)
        return _type_problem(self.type, self._options, answer)


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class ToolArg(ModifiableField):
    """An argument of a tool call: `ToolArg("db", "Database", "prod", "string", editable=False)`."""

    editable: bool = True

    def _problem_with(self, answer: object) -> str | None:
        if self.editable:
            return super()._problem_with(answer)
        return None if same(answer, self.value) else "This argument cannot be changed."


def same(one: object, other: object) -> bool:
    """Compare two values as JSON does: unlike `==`, this tells `True` from `1` at any depth."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return one == other and isinstance(one, bool) == isinstance(other, bool)


def is_text(answer: object) -> TypeGuard[str]:
    """Whether this is text that UTF-8 can store. JSON can spell half a surrogate pair."""
    return isinstance(answer, str) and (
        answer.isascii() or not re.search("[\ud800-\udfff]", answer)
    )


def distinct_keys(parts: Iterable[Choice | FormField | ModifiableField]) -> Any:
    seen = set()
    for part in parts:
        if part.key in seen:
            raise ValueError(f"the key {part.key!r} is repeated; give each its own")
        seen.add(part.key)
    return parts


def _type_problem(kind: FieldType, options: list[Any] | None, answer: object) -> str | None:
    match kind:
        case FieldType.NUMBER:
            return None if is_number(answer) else "Enter a number."
        case FieldType.BOOLEAN:
            return None if isinstance(answer, bool) else "Choose yes or no."
        case FieldType.DATE:
            return None if is_date(answer) else "Enter a date as YYYY-MM-DD."
        case FieldType.DROPDOWN if options:
            listed = any(same(answer, option) for option in options)
            return None if listed else "Choose one of the options."
        case _:
            return None if is_text(answer) else "Enter text."


def _json_problem(shape: type, answer: object) -> str | None:
    if not isinstance(answer, shape):
        return "Enter a JSON object, in { }." if shape is dict else "Enter a JSON list, in [ ]."
    try:
        _as_json(answer)
    except ValueError:
        return f"Enter plain JSON: no NaN or Infinity, and at most {MOST_LEVELS} levels deep."
    return None


def is_number(answer: object) -> bool:
    return type(answer) is int or (type(answer) is float and math.isfinite(answer))


def is_date(answer: object) -> bool:
    try:
        return isinstance(answer, str) and date.fromisoformat(answer).isoformat() == answer
    except ValueError:
        return False
