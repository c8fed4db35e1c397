"""Converting a tool's Python arguments to JSON, and changes made to that JSON back again."""

import base64
import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from copy import copy
from dataclasses import fields, is_dataclass
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel, RootModel, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from .._fields import MOST_LEVELS, is_text, same
from .._protocol.limits import MAX_ARGUMENT_BYTES
from .._protocol.masking.patterns import MASKED

_PLAIN = (str, bool, int, float, type(None))
_MOST_BITS = 1024


class BadArguments(Exception):
    """A call's arguments cannot be judged. The message is a clause, and never quotes a value."""

    runnable: dict[str, Any] | None = None
    """What the tool would get with no gate, unless it could not be run then either."""


class NotJson(BadArguments):
    """A value has no JSON form."""

    def __init__(self, what: str) -> None:
        super().__init__(f"its arguments hold {what}, which is not JSON")


def as_json(value: Any, *, reveal: bool = True) -> Any:
    """Copy a value as JSON. Unless `reveal`, secret types are masked. Raises `BadArguments`."""
    return _JsonCopy(reveal).of(value)


def with_stand_ins(value: Any, given: Any) -> Any:
    """Replace each leaf that a validator made and JSON cannot hold, and keep all that is around it.

    An object that was looked up by an id stands for itself by that id, and infinity as text.
    """
    with suppress(NotJson):
        as_json(value)
        return value
    match _members(value):
        case Mapping() as members:
            ids = given if isinstance(given, Mapping) else {}
            return {key: with_stand_ins(each, ids.get(key)) for key, each in members.items()}
        case list() | tuple() as items:
            is_paired = isinstance(given, list) and len(given) == len(items)
            return list(map(with_stand_ins, items, given if is_paired else [None] * len(items)))
        case float():
            return str(value)
    return given if isinstance(given, str | int) and not isinstance(value, Iterable) else value


def without_fresh_defaults(value: Any) -> Any:
    """Copy a value as JSON, less the fields of its models that a `default_factory` has filled."""
    return _JsonCopy(reveal=True, members=_stable_members).of(value)


def typed_like(like: Any, written: Any) -> Any:
    """Convert JSON to the type of `like`, with that type's own validation."""
    if type(like) in _PLAIN:
        return written
    return TypeAdapter(_type_of(like)).validate_python(written, by_alias=False, by_name=True)


def is_as_written(typed: Any, written: Any) -> bool:
    """Whether validation kept a value: it filled in no default, dropped no key, rewrote nothing."""
    match _members(typed), written:
        case Mapping() as members, dict():
            named = {_key(key): each for key, each in members.items()}
            return named.keys() == written.keys() and all(
                is_as_written(named[key], written[key]) for key in written
            )
        case list() | tuple() | deque() as items, list():
            return len(items) == len(written) and all(map(is_as_written, items, written))
        case Set() as items, list():
            return same(as_json(items), sorted(written, key=to_json))
        case scalar, _ if not isinstance(scalar, (*_PLAIN, Enum)):
            # A date or a decimal can be written in several ways.
            with suppress(ValueError, TypeError):
                return bool(typed_like(scalar, written) == scalar)
    return same(as_json(typed), written)


def replaced(value: Any, wanted: Any) -> Any:
    """Copy a value so that its JSON is `wanted`. No model is validated again."""
    if same(as_json(value), wanted):
        return value
    members = _members(value)
    if isinstance(members, Mapping) and isinstance(wanted, dict) and members.keys() == {*wanted}:
        changed = {name: replaced(each, wanted[name]) for name, each in members.items()}
        return changed if members is value else _with_fields(value, changed)
    if isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
        return list(map(replaced, value, wanted))
    return typed_like(value, wanted)


def keep_unset(new: Any, old: Any) -> None:
    """Mark as unset again the omitted fields of `old` that an edit left alone."""
    ours, theirs = _members(new), _members(old)
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        for name in ours.keys() & theirs.keys():
            keep_unset(ours[name], theirs[name])
            is_omitted = isinstance(old, BaseModel) and name not in old.model_fields_set
            if is_omitted and isinstance(new, BaseModel) and ours[name] == theirs[name]:
                new.model_fields_set.discard(name)
    elif isinstance(ours, list | tuple) and isinstance(theirs, list | tuple):
        for index, each in enumerate(ours):
            # An edit may have removed or moved items.
            alike = (other for other in theirs if as_json(other) == as_json(each))
            if not isinstance(each, _PLAIN):
                keep_unset(each, next(alike, theirs[index] if index < len(theirs) else None))


def _with_fields(record: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(record, BaseModel):
        changed = record.model_copy(update=values)
        changed.model_fields_set.intersection_update(record.model_fields_set)
        return changed
    changed = copy(record)
    for name, value in values.items():
        object.__setattr__(changed, name, value)
    return changed


def _members(value: Any) -> Any:
    if isinstance(value, RootModel):
        return _members(value.root)
    v1 = sys.modules.get("pydantic.v1.main")
    if isinstance(value, BaseModel) or (v1 and isinstance(value, v1.BaseModel)):
        return dict(value)
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    return value


def _stable_members(value: Any) -> Any:
    if not isinstance(value, BaseModel) or isinstance(value, RootModel):
        return _members(value)
    made = {name for name, each in type(value).model_fields.items() if each.default_factory}
    return {name: each for name, each in value if name not in made - value.model_fields_set}


def _type_of(value: Any) -> Any:
    """Infer a type from a value, so that an edited list of models is a list of models again."""

    def common(items: Iterable[Any]) -> Any:
        kinds = set(map(_type_of, items))
        return kinds.pop() if len(kinds) == 1 and kinds.isdisjoint(_PLAIN) else Any

    if isinstance(value, Mapping):
        key = type(next(iter(value), ""))
        return dict[key, common(value.values())]  # type: ignore[misc,valid-type]
    container: Any = type(value)
    return container[common(value)] if container in (list, set, frozenset, deque) else container


def _key(key: object) -> str:
    written = as_json(key)
    return written if isinstance(written, str) else to_json(written).decode()


class _JsonCopy:
    """One conversion. It stops as soon as it passes the limit on size or nesting."""

    def __init__(self, reveal: bool, members: Callable[[Any], Any] = _members) -> None:
        self._reveal, self._members = reveal, members
        self._room = MAX_ARGUMENT_BYTES

    def of(self, value: Any, level: int = 0) -> Any:
        self._room -= 1 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            most = f"{MAX_ARGUMENT_BYTES:,} bytes"
            raise BadArguments(f"its arguments are over the limit of {most}; send less in one call")
        if level > MOST_LEVELS + 1:
            raise BadArguments(f"its arguments are nested over {MOST_LEVELS} levels deep")
        if isinstance(value, Enum):
            return self.of(value.value, level)
        if isinstance(value, _PLAIN):
            return _checked(value)
        if hasattr(type(value), "get_secret_value"):
            return self.of(value.get_secret_value(), level) if self._reveal else MASKED
        match self._members(value):
            case Mapping() as members:
                named = {
                    self.of(k if type(k) is str else _key(k)): self.of(each, level + 1)
                    for k, each in members.items()
                }
                if len(named) < len(members):
                    raise NotJson("two keys that are written alike")
                return named
            case list() | tuple() | deque() as items:
                return [self.of(each, level + 1) for each in items]
            case Set() as items:
                return sorted((self.of(each, level + 1) for each in items), key=to_json)
            case scalar:
                return self.of(_scalar(scalar), level)


def _checked(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        raise NotJson("a number that is not finite")
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise BadArguments(f"its arguments hold a number of over {_MOST_BITS:,} bits")
    if isinstance(value, str) and not is_text(value):
        raise NotJson("half a surrogate pair")
    return value


def _scalar(value: Any) -> Any:
    # Rules compare amounts, so a decimal is a number wherever that loses no digit.
    if isinstance(value, Decimal) and value.is_finite() and Decimal(str(float(value))) == value:
        return float(value)
    if isinstance(value, bytes | bytearray):
        with suppress(UnicodeDecodeError):
            return value.decode()
        return f"base64:{base64.b64encode(value).decode()}"
    # Reading an iterator would use it up.
    if isinstance(value, str) or not isinstance(value, Iterable):
        with suppress(ValueError):
            return to_jsonable_python(value)
    raise NotJson(f"a value of type {type(value).__name__}")
