"""Past decisions as examples to learn from, and the conditions that pick some of them out."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ..facts import is_masked, why_unreadable

Scalar = str | bool | int | float
OPAQUE = None
"""In place of a list, or of text that is long or masked. No suggestion tests those."""

_MOST_DEPTH, _MOST_CHARACTERS, _MOST_FIELDS = 3, 60, 100
_RESERVED = (
    "as break const continue else false for function if import in let loop namespace null "
    "package return true var void while"
)


@dataclass(frozen=True, slots=True)
class Example:
    at: float
    fields: dict[str, Scalar | None]
    """By their path in CEL, such as `values.amount`."""
    is_yes: bool
    is_whole: bool = True
    """Otherwise it may have had any value in the fields that it lacks."""
    approvers: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    """The rules in force that set approvers for it."""


@dataclass(frozen=True)
class Interval:
    path: str
    low: float
    high: float
    reads_text: bool = False
    """Whether the numbers may be spelled as text, as a `Decimal` is."""
    or_absent: bool = False

    def admits(self, value: Scalar | None) -> bool:
        found = number(value) if self.reads_text or not isinstance(value, str) else None
        return found is not None and self.low <= found <= self.high

    def __str__(self) -> str:
        name = f"double({self.path})" if self.reads_text else self.path
        low, high = (_numeral(each, self.reads_text) for each in (self.low, self.high))
        return f"{name} == {low}" if low == high else f"{name} >= {low} && {name} <= {high}"


@dataclass(frozen=True)
class OneOf:
    path: str
    values: frozenset[Scalar]
    or_absent: bool = False

    def admits(self, value: Scalar | None) -> bool:
        return value in self.values

    def __str__(self) -> str:
        first, *more = listed = sorted(map(literal, self.values))
        return f"{self.path} in [{', '.join(listed)}]" if more else f"{self.path} == {first}"


Test = Interval | OneOf


def covered(examples: Iterable[Example], tests: Iterable[Test]) -> list[Example]:
    """Pick the examples that the tests cover. With a field unknown, only a no counts."""
    found = list(examples)
    for test in tests:
        found = [
            each
            for each in found
            if (
                test.admits(each.fields[test.path])
                if test.path in each.fields
                else (test.or_absent if each.is_whole else not each.is_yes)
            )
        ]
    return found


def fields_in(value: Any, variable: str) -> dict[str, Scalar | None] | None:
    """Flatten a value into fields. `None` if there are too many to learn from."""
    found: dict[str, Scalar | None] = {}
    for path, each in _leaves(value, variable, 0):
        found[path] = each
        if len(found) > _MOST_FIELDS:
            return None
    return found


def can_test_absence(path: str) -> bool:
    """Say whether `has` can test this field: it needs a plain name, in a holder that exists."""
    return bool(re.fullmatch(r"\w+\.\w+", path))


def number(value: Scalar | None) -> float | None:
    try:
        found = math.nan if value is None or isinstance(value, bool) else float(value)
    except (ValueError, OverflowError):
        return None
    return found if math.isfinite(found) else None


def literal(value: Scalar) -> str:
    """Write a value in CEL, on one line, with nothing that a terminal or YAML would act on."""
    if not isinstance(value, str):
        return str(value).lower()
    is_plain = (each.isprintable() and each not in '"\\' for each in value)
    spelled = (c if ok else f"\\U{ord(c):08x}" for c, ok in zip(value, is_plain, strict=True))
    return f'"{"".join(spelled)}"'


def _leaves(value: Any, path: str, depth: int) -> Iterator[tuple[str, Scalar | None]]:
    if isinstance(value, dict) and depth < _MOST_DEPTH and (value or not depth):
        for name, each in value.items():
            is_plain = name.isascii() and name.isidentifier() and name not in _RESERVED.split()
            step = f".{name}" if is_plain else f"[{literal(name)}]"
            yield from _leaves(each, path + step, depth + 1)
    else:
        yield path, value if _can_be_tested(value) else OPAQUE


def _can_be_tested(value: object) -> bool:
    if isinstance(value, str):
        is_plain = len(value) <= _MOST_CHARACTERS and "\0" not in value
        return is_plain and not (is_masked(value) or why_unreadable({}, ["state"], value))
    return isinstance(value, int | float) and abs(value) < 2**63


def _numeral(value: float, is_double: bool) -> str:
    return (
        str(int(value))
        if value == int(value) and abs(value) < 2**53 and not is_double
        else repr(value)
    )
