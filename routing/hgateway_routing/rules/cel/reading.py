"""The parts of a request's facts that expressions read: their flaws, their size and their cost."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from hgateway_sdk._shared import is_text

from ..facts import why_unreadable
from .syntax import Node, Path, Step, parser_of

LABELS = ("agent", "key", "call")
"""The variables that are small and never masked, and that settle most rules by themselves."""

_Place = tuple[str | int, ...]
_HOLDERS, _PRESENCE = (dict, list), (Step.PRESENCE,)

# The unit is one value in a list or map that is handed to a function, as to `==`.
MOST_COST = 75_000
_CHARACTER, _COPIED_ITEM, _COMPILED_PATTERN = 1 / 500, 1 / 50, 100
_MOST_TURNS = 10_000
_MOST_PATH_SETS = 4096

_TOUCHES_NO_DATA = {"field", "has", "_[_]", "size", "list", "map", "dyn", "_?_:_", "bind"}
_GIVES_NO_DATA = {
    *("has", "size", "@in", "matches", "contains", "startsWith", "endsWith", "int", "double"),
    *("said", "known", "ran", "succeeded"),
    *("_==_", "_!=_", "_<_", "_<=_", "_>_", "_>=_", "_&&_", "_||_", "!_"),
    *("inside", "names", "runs", "may_write", "is_project"),
}
# They give words, paths or links out of a text, which are taken to be this long on average.
_PARSERS, _CHARACTERS_IN_PART = ("shell", "sql", "links", "globs"), 16


@dataclass(frozen=True)
class Size:
    """How large a value is: its own items, the values at any depth inside it, and its text."""

    items: float = 0
    parts: float = 0
    characters: float = 0


class Reading:
    """Answers questions about the facts, and remembers the answers for the next rule."""

    def __init__(self, facts: Mapping[str, Any]) -> None:
        self.facts = facts
        self._flaws: dict[Path, str | None] = {}
        self._sizes: dict[Path, Size] = {}
        self._labels: dict[frozenset[Path], bytes] = {}

    def only(self, paths: Collection[Path]) -> dict[str, Any]:
        """Return the variables, less all that is on none of these paths."""
        variables: dict[str, Any] = _selection(frozenset(paths)).of(self.facts)
        return variables or {}

    def labels(self, paths: frozenset[Path]) -> bytes:
        """Return the same as JSON, which can key a cache."""
        if paths not in self._labels:
            self._labels[paths] = to_json(self.only(paths))
        return self._labels[paths]

    def flaw(self, paths: Iterable[Path]) -> str | None:
        """Say what, at one of these paths, is not as the agent had it or cannot go into CEL."""
        for path in paths:
            if path not in self._flaws:
                name = str(path[0])
                self._flaws[path] = self._first_flaw(self.facts.get(name), path[1:], (name,))
            if found := self._flaws[path]:
                return found
        return None

    def size(self, path: Path) -> Size:
        """Measure the values at a path: the most items that one has, and their mean bulk."""
        if path not in self._sizes:
            values = [self.facts]
            for step in path:
                values = [each for value in values for _, each in _at(value, step)]
            most = max((len(each) for each in values if isinstance(each, _HOLDERS)), default=0)
            parts, characters, count = 0, 0, len(values) or 1
            while values:
                characters += sum(len(each) for each in values if isinstance(each, str))
                values = [each for value in values for _, each in _at(value, Step.ANY)]
                parts += len(values)
            self._sizes[path] = Size(most, parts / count, characters / count)
        return self._sizes[path]

    def _first_flaw(self, value: Any, path: Path, place: _Place) -> str | None:
        if path == _PRESENCE:
            return None
        if not isinstance(value, _HOLDERS):
            return (flaw := self._flaw(value, place)) and f"{_written(place)} {flaw}"
        step = path[0] if path and not _names_field_of_list(value, path) else None
        if isinstance(value, dict):
            # The SDK notes under "..." that it left keys out.
            if "..." in value:
                return f"{_written(place)} is trimmed"
            for key in () if step in value else value:
                if flaw := self._flaw(key, place):
                    return f"{_written(place)} has a key that {flaw}"
            if step is Step.EACH:
                return None
        elif step is Step.SHAPE:
            for index, each in enumerate(value):
                is_cut = isinstance(each, str) and each.startswith("[trimmed: ")
                if is_cut and (flaw := self._first_flaw(each, (), (*place, index))):
                    return flaw
        for name, each in _at(value, step or Step.ANY):
            if flaw := self._first_flaw(each, path[1:] if step else (), (*place, name)):
                return flaw
        return None

    def _flaw(self, value: object, place: _Place) -> str | None:
        match value:
            case float() if not math.isfinite(value):
                return "is not a finite number"
            case int() if not -(2**63) <= value < 2**63:
                return "is too large for 64 bits"
            # The engine ends text at a NUL, and takes only what UTF-8 can spell.
            case str() if "\0" in value or not is_text(value):
                return "holds a NUL character, or half of a surrogate pair"
            case str() if place[0] not in LABELS:
                return why_unreadable(self.facts, place, value)
        return None


def _names_field_of_list(value: Any, path: Path) -> bool:
    """Say whether a field is asked of a list. `"a" in x` then goes through all of it."""
    return isinstance(value, list) and isinstance(path[0], str)


def _at(value: Any, step: str | Step) -> Iterable[tuple[str | int, Any]]:
    if isinstance(value, dict):
        if step is Step.ANY:
            return value.items()
        if step is Step.EACH:
            return zip(value, value, strict=True)
        return [(step, value[step])] if isinstance(step, str) and step in value else ()
    return enumerate(value) if isinstance(value, list) and step in (Step.ANY, Step.EACH) else ()


class _Selection:
    """Copies the parts of a value on some paths. What only has to exist, or be counted, is null."""

    def __init__(self, paths: frozenset[Path]) -> None:
        paths -= {_PRESENCE}
        self._is_empty, self._is_whole = not paths, () in paths
        steps = set() if self._is_whole else {path[0] for path in paths}

        def after(step: str | Step) -> _Selection:
            return _selection(frozenset(each[1:] for each in paths if each[0] in (step, Step.ANY)))

        # In a fixed order, since a copy may key a cache.
        self._fields = {name: after(name) for name in sorted(s for s in steps if type(s) is str)}
        is_listed = any(isinstance(step, Step) for step in steps)
        self._other_fields = after(Step.ANY) if is_listed else None
        self._items = after(Step.EACH) if is_listed and not self._fields else None

    def of(self, value: Any) -> Any:
        if self._is_empty:
            return None
        if self._is_whole or not isinstance(value, _HOLDERS):
            return value
        fields, others = self._fields, self._other_fields
        if isinstance(value, list):
            return [self._items.of(each) for each in value] if self._items else value
        if others:
            return {name: fields.get(name, others).of(each) for name, each in value.items()}
        return {name: inside.of(value[name]) for name, inside in fields.items() if name in value}


_selection = lru_cache(_MOST_PATH_SETS)(_Selection)


def _written(place: _Place) -> str:
    steps = (f"[{each}]" if isinstance(each, int) else f".{each:.60}" for each in place)
    return "".join(steps)[1:].encode(errors="replace").decode()


def cost(node: Node, reading: Reading, turns: float = 1) -> float:
    """Estimate what it costs to evaluate a node `turns` times.

    The engine counts the turns of loops, but not what a turn costs, and cannot be stopped. Timing
    it would let two replicas come to two verdicts.
    """
    if node.op == "loop":
        over, step = node.args
        items = _size(over, reading).items
        inner = min(turns * items, _MOST_TURNS)
        # `map` and `filter` copy their result so far on each turn.
        copies = inner * items / 2 * _COPIED_ITEM if node.value else 0
        return cost(over, reading, turns) + cost(step, reading, inner) + copies
    own = turns * _each_turn(node, reading) if turns > 1 else 0
    return own + sum(cost(each, reading, turns) for each in node.args)


def _each_turn(node: Node, reading: Reading) -> float:
    if node.op in _TOUCHES_NO_DATA or any(each.op == "accumulator" for each in node.args):
        return 0
    sizes = [_size(each, reading) for each in node.args]
    if node.op == "@in" and node.args[1].place and sizes[1].parts <= sizes[1].items:
        # A flat list in the facts is made into a set, once.
        sizes.pop()
    is_compiled = node.op == "matches" and node.args[1].origins
    bulk = sum(each.parts + each.characters * _CHARACTER for each in sizes)
    return bulk + (_COMPILED_PATTERN if is_compiled else 0)


def _size(node: Node, reading: Reading) -> Size:
    """Estimate a node's size. A function's result counts as large as its arguments."""
    if node.op == "bound":
        return _size(node.value, reading)
    if node.op in _GIVES_NO_DATA or (node.op == "loop" and not node.value):
        return Size()
    if node.op in ("name", "field", "item", "_[_]") and {d for _, d in node.origins} == {0}:
        return _sum([reading.size(path) for path, _ in node.origins])
    if node.op == "item":
        whole = _size(node.value, reading)
        share = 1 / (whole.items or 1)
        return Size(whole.parts * share, whole.parts * share, whole.characters * share)
    if node.op == "loop":
        over, step = (_size(each, reading) for each in node.args)
        return Size(over.items, over.items * step.parts, over.items * step.characters)
    total = _sum([_size(each, reading) for each in node.args[: 1 if node.op == "_[_]" else None]])
    if node.op in ("list", "map"):
        return Size(len(node.args), len(node.args) + total.parts, total.characters)
    if node.op in _PARSERS:
        return Size(total.characters / _CHARACTERS_IN_PART, 0, total.characters)
    if node.op == "field" and parser_of(node.args[0]):
        return total
    if node.op in ("_+_", "_?_:_", "dyn", "bind"):
        return total
    return Size(max(total.items, total.parts, total.characters), total.parts, total.characters)


def _sum(sizes: list[Size]) -> Size:
    return Size(
        sum(each.items for each in sizes),
        sum(each.parts for each in sizes),
        sum(each.characters for each in sizes),
    )
