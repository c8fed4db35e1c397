"""Keeping a suggestion to what people saw: what it may leave untested, and what it may not.

People who approved a hundred queries have said nothing of the next one. So a rule tests every
value, except an id, and a remark beside a value that it does test.
"""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .examples import Example, Scalar, Test, literal

MOST_VALUES = 12
"""A field with no more is a kind of thing, such as an account, whatever it is called."""

NAMES_A_THING = re.compile(r"(?i:(?<![a-z])(id|uuid|ref|seq|nonce|zip|phone|code))\W*$|[a-z]I[dD]$")
_NAMES_A_RECORD = re.compile(r"(?i)\.(order|invoice|ticket|customer|commit|sha)$")
_NAMES_A_REMARK = re.compile(r"(?i)^values\.(reason|justification|note|memo)$")
_TOKEN = re.compile(r"[\w-]+", re.ASCII)
_STEP = re.compile(r'\.(\w+)|\[("[^"]*")]')
_WORD = re.compile(r"(\d[\d,]*(?:\.\d+)?)|[^\W\d_]+")


def ids_in(examples: Iterable[Example]) -> set[str]:
    """List the fields that are named like an id, and whose approved values all look like one."""
    seen: dict[str, set[Scalar | None]] = {}
    for each in examples:
        for path, value in each.fields.items() if each.is_yes else ():
            seen.setdefault(path, set()).add(value)
    return {
        path
        for path, values in seen.items()
        if (NAMES_A_THING.search(path) or _NAMES_A_RECORD.search(path))
        and len(values) > MOST_VALUES
        and all(each is not None and _TOKEN.fullmatch(str(each)) for each in values)
        and 2 * sum(any(map(str.isdigit, str(each))) for each in values) > len(values)
    }


def unbounded(inside: Iterable[Example], tests: Sequence[Test], ids: Collection[str]) -> list[str]:
    """List the fields in which these tests would approve what nobody has seen."""
    paths = {path for each in inside for path in each.fields} - {each.path for each in tests}
    return sorted(p for p in paths if p not in ids and not (tests and _NAMES_A_REMARK.match(p)))


def only_names_seen(inside: Iterable[Example]) -> list[str]:
    """Write clauses that fail for an argument, such as `force`, that no approved request had."""
    names: dict[str, set[str]] = {"values": set()}
    for path in {path for each in inside for path in each.fields if path.startswith("values")}:
        for step in _STEP.finditer(path):
            names.setdefault(path[: step.start()], set()).add(step[2] or literal(step[1]))
    return [
        f"{holder}.all(name, name in [{', '.join(sorted(held))}])" if held else "size(values) == 0"
        for holder, held in sorted(names.items())
    ]


@dataclass
class Wording:
    """Tracks whether a key's questions differ in more than their values, which rules test."""

    varies: bool = False
    _in_all: set[str] | None = None
    _in_no_value: set[str] = field(default_factory=set)

    def add(self, content: Any, fields: dict[str, Scalar | None], values: Any) -> None:
        if self.varies:
            return
        words = _words(content)
        self._in_all = words if self._in_all is None else self._in_all & words
        self._in_no_value |= words - _words([fields, values])
        self.varies = not self._in_no_value <= self._in_all


def _words(value: Any) -> set[str]:
    """Split text into words. A number is one word however it is spelled: 1200 and 1,200.00."""
    text = re.sub(r"\\+[nrt]", " ", json.dumps(value, ensure_ascii=False)).casefold()
    found = _WORD.finditer(text)
    return {f"{float(each[1].replace(',', '')):.2f}" if each[1] else each[0] for each in found}
