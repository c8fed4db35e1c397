"""A call's arguments: as the gateway may see them, and as the tool is to get them."""

import hmac
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from .._coverage import canonical
from .._errors import validation_problems
from .._fields import MOST_LEVELS, is_text, same
from .._limits import MAX_ARGUMENT_BYTES
from .._masking.patterns import MASKED, SYNTAX, Masking
from .._masking.state import outgoing_state
from .._masking.unmasking import MaskDisturbed, unmasked
from .wire import Args

_ARGS: TypeAdapter[dict[str, Any]] = TypeAdapter(Args)
_SPELT_AS_TEXT = (Decimal, date, time, timedelta, UUID, PurePath, AnyUrl)
_BETWEEN_WORDS = re.compile(f"{SYNTAX}|[=:@]")
# Shorter ones turn up in any text by chance.
_SHORTEST_SECRET = 4


class BadArguments(Exception):
    """The message is a clause that names the cause. It never quotes a value."""


class Arguments:
    """Raises `BadArguments` when made, if a card could not show them whole."""

    def __init__(self, given: Mapping[str, Any], masking: Masking) -> None:
        if not isinstance(given, Mapping):
            raise BadArguments("its arguments are not an object with a name for each")
        self._given = dict(given)
        self._exact: dict[str, Any] = _Spelling(reveals=True).of(given)
        self._plain: dict[str, Any] = _Spelling(reveals=False).of(given)
        try:
            _ARGS.validate_python(self._plain)
        except ValidationError as error:
            raise BadArguments(next(validation_problems(error))[1]) from None
        self.shown: dict[str, Any] = outgoing_state(self._plain, masking.for_arguments)
        if self.shown != self._plain and _trims(self.shown) > _trims(self._plain):
            raise BadArguments("a key or a number in its arguments is too long to show")

    def digest(self, key: str) -> str | None:
        """What tells apart two calls that look alike once masked. A key keeps it from guesses."""
        if same(self.shown, self._exact):
            return None
        return hmac.new(key.encode(), canonical(self._exact), "sha256").hexdigest()

    def secrets(self) -> tuple[str, ...]:
        """What was masked. A tool's result or error may repeat it where no pattern finds it."""
        found = _hidden(self.shown, self._exact)
        return tuple(each for each in found if len(each) >= _SHORTEST_SECRET)

    def approved(self, allowed: Mapping[str, Any] | None) -> dict[str, Any]:
        """The caller's own objects, but for the edits. Raises `BadArguments`."""
        if allowed is None or allowed.keys() != self.shown.keys():
            raise BadArguments("the gateway allowed other arguments than it was asked about")
        if not same(_Spelling(reveals=True).of(self._given), self._exact):
            raise BadArguments("its arguments were changed while it waited")
        # Masking may have changed a name, but never the order.
        return {
            name: value if same(allowed[shown], was) else self._edited(name, allowed[shown], was)
            for (name, value), (shown, was) in zip(
                self._given.items(), self.shown.items(), strict=True
            )
        }

    def _edited(self, name: str, edit: Any, shown: Any) -> Any:
        given = self._given[name]
        try:
            value = unmasked(edit, shown, self._exact[name])
            if type(given) in (str, bool, int, float, type(None)):
                return value
            typed = TypeAdapter(_type_of(given)).validate_python(
                value, by_alias=False, by_name=True
            )
        except MaskDisturbed:
            raise BadArguments(f"a person's edit of {name} disturbed a masked value") from None
        except (ValueError, TypeError):
            kind = type(given).__name__
            raise BadArguments(f"a person's edit of {name} is no valid {kind}") from None
        if not _is_as_written(typed, value):
            raise BadArguments(f"the tool would take a person's edit of {name} for another value")
        return typed


def _is_as_written(typed: Any, written: Any) -> bool:
    """A model may fill in a default, drop a key or rewrite a value, and nobody approved that."""
    if isinstance(typed, _SPELT_AS_TEXT):
        return True
    match _members(typed), written:
        case Mapping() as members, dict():
            return members.keys() == written.keys() and all(
                _is_as_written(members[key], written[key]) for key in written
            )
        case list() | tuple(), list():
            return len(typed) == len(written) and all(map(_is_as_written, typed, written))
    return same(_Spelling(reveals=True).of(typed), written)


def _members(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return value


def _hidden(shown: Any, exact: Any) -> Iterator[str]:
    if same(shown, exact) or exact is None or isinstance(exact, bool):
        return
    if isinstance(exact, dict | list):
        parts = list(exact.values() if isinstance(exact, dict) else exact)
        seen = shown.values() if isinstance(shown, dict) else shown
        for pair in zip(
            [shown] * len(parts) if isinstance(shown, str) else seen, parts, strict=True
        ):
            yield from _hidden(*pair)
    else:
        if shown == MASKED:
            yield str(exact)
        yield from set(_BETWEEN_WORDS.split(str(exact))) - set(_BETWEEN_WORDS.split(str(shown)))


def _type_of(value: Any) -> Any:
    """As far as the value shows it, so that an edited list of models is one again."""
    if isinstance(value, list | Mapping):
        kinds = set(map(_type_of, value.values() if isinstance(value, Mapping) else value))
        kind = kinds.pop() if len(kinds) == 1 else Any
        kind = Any if kind in (str, bool, int, float, type(None)) else kind
        return dict[str, kind] if isinstance(value, Mapping) else list[kind]  # type: ignore[valid-type]
    return type(value)


class _Spelling:
    """A copy as JSON, of the types that JSON spells without loss. It stops at the limits."""

    def __init__(self, *, reveals: bool) -> None:
        self._reveals = reveals
        self._room = MAX_ARGUMENT_BYTES

    def of(self, value: Any, level: int = 0) -> Any:
        self._room -= 1 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            most = f"{MAX_ARGUMENT_BYTES:,} bytes"
            raise BadArguments(f"its arguments are over the {most} that a card can show")
        if level > MOST_LEVELS + 1:
            raise BadArguments(f"its arguments are nested over {MOST_LEVELS} levels deep")
        if isinstance(value, Enum):
            return self.of(value.value, level)
        if value is None or isinstance(value, int) or is_text(value):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if hasattr(type(value), "get_secret_value"):
            return self.of(value.get_secret_value(), level) if self._reveals else "[masked]"
        # Rules compare amounts, so one is a number wherever that loses no digit.
        if isinstance(value, Decimal) and value.is_finite() and Decimal(str(float(value))) == value:
            return float(value)
        if isinstance(value, _SPELT_AS_TEXT):
            return to_jsonable_python(value)
        if isinstance(value, list | tuple):
            return [self.of(each, level + 1) for each in value]
        if isinstance(value := _members(value), Mapping) and all(map(is_text, value)):
            return {self.of(key): self.of(each, level + 1) for key, each in value.items()}
        raise BadArguments(f"its arguments hold {_oddity(value)}, which is not JSON")


def _oddity(value: object) -> str:
    match value:
        case float():
            return "a number that is not finite"
        case str():
            return "half a surrogate pair"
        case Mapping():
            return "a key that is not text"
        case _:
            return f"a value of type {type(value).__name__}"


def _trims(value: Any) -> int:
    return json.dumps(value).count("[trimmed: ")
