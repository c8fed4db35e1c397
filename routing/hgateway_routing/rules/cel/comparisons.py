"""An expression's tests of something against literals, and whether any value can pass them."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise, product
from typing import Any

from .functions import kind_of, matches
from .syntax import Node

TEXT_TESTS: dict[str, Callable[[str, str], bool]] = {
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "contains": operator.contains,
}
_TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "_==_": operator.eq,
    "_!=_": operator.ne,
    "_<_": operator.lt,
    "_<=_": operator.le,
    "_>_": operator.gt,
    "_>=_": operator.ge,
    "@in": operator.eq,
    **TEXT_TESTS,
}
_RANGES = {
    "size": (0, math.inf),
    "getMonth": (0, 11),
    "getDayOfWeek": (0, 6),
    "getDate": (1, 31),
    "getDayOfMonth": (0, 30),
    "getDayOfYear": (0, 365),
}
# Of a duration, these give the whole length in that unit.
_CLOCK_RANGES = {"getHours": (0, 23), "getMinutes": (0, 59), "getSeconds": (0, 59)}
_MOST_TEXTS = 1000


@dataclass(frozen=True)
class Comparison:
    """A test of something against one or more literals, such as `key in ["a", "b"]`."""

    node: Node
    subject: Node
    literals: list[Any]

    @property
    def texts(self) -> list[str]:
        return [each for each in self.literals if isinstance(each, str)]

    @property
    def is_equality(self) -> bool:
        return self.node.op in ("_==_", "_!=_", "@in")

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the most that its subject can be, if that is a function with a range."""
        op, args = self.subject.op, self.subject.args
        if op in _CLOCK_RANGES and (args[1:] or _is_timestamp(args[0])):
            return _CLOCK_RANGES[op]
        return _RANGES.get(op)

    @property
    def about(self) -> str:
        """The field that it tests, or a function of that with `bounds`. Otherwise empty."""
        args = (each.name or each.text or "..." for each in self.subject.args)
        return f"{self.subject.op}({', '.join(args)})" if self.bounds else self.subject.name

    def finds(self, text: str, name: str) -> bool:
        """Say whether one of its literals picks out a name, be it to match or to exclude it."""
        return TEXT_TESTS.get(self.node.op, operator.eq)(name, text)

    def holds_for(self, value: Any) -> bool:
        test = _TESTS.get(self.node.op, matches)
        order = 1 if self.subject is self.node.args[0] else -1
        return any(test(*(value, each)[::order]) for each in self.literals)


def _is_timestamp(node: Node) -> bool:
    if node.op == "_-_":
        return _is_timestamp(node.args[0]) and node.args[1].op == "duration"
    is_sum = node.op == "_+_" and any(map(_is_timestamp, node.args))
    return is_sum or node.op == "timestamp" or node.name == "now"


def comparisons(root: Node) -> Iterator[Comparison]:
    return filter(None, map(comparison, root.nodes()))


def comparison(node: Node) -> Comparison | None:
    if node.op not in _TESTS:
        return None
    left, right = node.args
    if node.op == "@in":
        literals = [each.value for each in _members(right) if each.op == "constant"]
        return Comparison(node, left, literals) if right.op in ("list", "map") else None
    if right.op == "constant":
        return Comparison(node, left, [right.value])
    if right.op == "item" and (texts := possible_texts(right)):
        return Comparison(node, left, texts)
    if left.op == "item" and node.op not in TEXT_TESTS and (texts := possible_texts(left)):
        return Comparison(node, right, texts)
    is_reversed = left.op == "constant" and node.op not in TEXT_TESTS
    return Comparison(node, right, [left.value]) if is_reversed else None


def _members(node: Node) -> tuple[Node, ...]:
    """Return a list's items, or a map's keys."""
    return node.args[::2] if node.op == "map" else node.args


def possible_texts(node: Node) -> list[str]:
    """List the texts, written in the expression, that a node may come out as."""
    match node.op:
        case "bound":
            return possible_texts(node.value)
        case "item":
            over = node.value.value if node.value.op == "bound" else node.value
            return (
                [text for each in over.args for text in possible_texts(each)]
                if over.op == "list"
                else []
            )
        case "_?_:_":
            return [*possible_texts(node.args[1]), *possible_texts(node.args[2])]
        case "_+_":
            return [*map("".join, islice(product(*map(possible_texts, node.args)), _MOST_TEXTS))]
    return [] if node.text is None else [node.text]


def is_of_literals(test: Comparison) -> bool:
    listed = len(_members(test.node.args[1])) if test.node.op == "@in" else 1
    is_whole = 0 < len(test.literals) == listed and None not in test.literals
    is_in_loop = any(each.op == "item" for each in test.node.args)
    return is_whole and bool(test.about) and not is_in_loop


def can_all_hold(tests: list[Comparison]) -> bool:
    """Say whether some value passes them all, by trying each literal and each gap between them."""
    subject, ops = tests[0].subject, {each.node.op for each in tests}
    values = [value for each in tests for value in each.literals]
    kinds = set(map(kind_of, values))
    if len(kinds) > 1 or (kinds != {"string"} and ops & TEXT_TESTS.keys()):
        return len(tests) == 1 or any(len({*map(kind_of, each.literals)}) > 1 for each in tests)
    if (bounds := tests[0].bounds) and kinds == {"number"}:
        least, most = bounds
        values = [min(max(least, e // 1 + step), most) for e in values for step in (-1, 0, 1)]
    elif kinds == {"number"}:
        values.sort()
        gaps = [(low + high) / 2 for low, high in pairwise(values)]
        values += [*gaps, -float("inf"), float("inf")]
    elif not ops & {"_==_", "@in"}:
        starts = [e.literals[0] for e in tests if e.node.op == "startsWith"]
        ends = [e.literals[0][::-1] for e in tests if e.node.op == "endsWith"]
        return all(max(side, key=len).startswith(each) for side in (starts, ends) for each in side)
    elif subject.name in ("agent", "key"):
        values = [each for each in values if each != ""]
    return any(all(each.holds_for(value) for each in tests) for value in values)
