"""Keeping a condition cheap, since it runs on the event loop and its data is the agent's.

The engine counts the turns of loops, but not what a turn costs, and cannot be stopped. So the cost
is estimated beforehand, from the source. Timing it would let two replicas come to two verdicts.
"""

import re
from collections.abc import Iterator, Mapping
from statistics import fmean
from typing import Any

# The unit is one value in a list or map that `==` compares. That goes through Python.
MOST_COST = 75_000
_SEARCHED_VALUE, _CHARACTER = 1 / 30, 1 / 500
_MOST_TURNS = 10_000

_PATH = r"\b(?P<name>[a-zA-Z_]\w*)\b(?!\s*\()(?P<steps>(?:\.\w+\b(?!\s*\()|\[[^][]*])*)"
_MACRO = r"\.\s*(?:all|exists|exists_one|map|filter)\s*\("
_LOOP = re.compile(rf"(?:{_PATH}\s*)?{_MACRO}\s*(?P<variable>\w+)\s*,")
_OPERAND = re.compile(
    rf"(?P<before>[=!]=|\bsize\(|\bhas\()?[\s(]*{_PATH}(?=[\s)]*(?P<after>[=!]=|\.size\()?)"
)
_BRACKET = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[()]""")

_Values = Mapping[str, list[Any]]
"""For each name, all that it may stand for."""


def cost(source: str, data: Mapping[str, Any]) -> float:
    return _cost(source, {name: [value] for name, value in data.items()}, 1)


def _cost(source: str, known: _Values, turns: int) -> float:
    total = 0.0
    while loop := _LOOP.search(source):
        body = _up_to_its_bracket(source[loop.end() :])
        # What a loop over a computed list goes through is not known, so it may be any.
        ranges = _at(known, loop) if loop["name"] else list(_parts(list(known.values())))[1:]
        items = [item for each in ranges for item in _children(each)]
        longest = max((len(_children(each)) for each in ranges), default=0)
        total += _cost(body, {**known, loop["variable"]: items}, min(turns * longest, _MOST_TURNS))
        source = f"{source[: loop.start()]}(){source[loop.end() + len(body) + 1 :]}"
    for found in _OPERAND.finditer(source) if turns > 1 else ():
        around = found["before"] or "", found["after"] or ""
        if (values := _at(known, found)) and not any(each.endswith("(") for each in around):
            total += turns * fmean(_size(each, is_compared=any(around)) for each in values)
    return total


def _up_to_its_bracket(source: str) -> str:
    depth = 1
    for mark in _BRACKET.finditer(source):
        if not (depth := depth + {"(": 1, ")": -1}.get(mark[0], 0)):
            return source[: mark.start()]
    return source


def _at(known: _Values, path: re.Match[str]) -> list[Any]:
    """An index may be computed, so it stands for every item."""
    values = known.get(path["name"], [])
    for field in re.findall(r"\.(\w+)|\[[^][]*]", path["steps"]):
        if field:
            values = [each[field] for each in values if isinstance(each, dict) and field in each]
        else:
            values = [item for each in values for item in _children(each)]
    return values


def _size(value: Any, is_compared: bool) -> float:
    parts = list(_parts(value))
    characters = sum(len(each) for each in parts if isinstance(each, str))
    is_nested = len(parts) > 1
    per_character = _CHARACTER * (10 if is_compared and is_nested else 1)
    return (len(parts) - 1) * (1 if is_compared else _SEARCHED_VALUE) + characters * per_character


def _parts(value: Any) -> Iterator[Any]:
    yield value
    for each in _children(value):
        yield from _parts(each)


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
