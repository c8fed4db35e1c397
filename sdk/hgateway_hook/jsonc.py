"""Editing a JSON file in place, so that its comments and its layout stay as they are."""

import json
import re
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\r\n]*|/\*.*?\*/|\A\ufeff', re.S)
_BETWEEN = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode

Route = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


class _Member(NamedTuple):
    start: int
    value_start: int
    end: int


def without_comments(text: str) -> str:
    """Put spaces in place of comments, so that all else keeps its position."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def appended(text: str, route: Route, value: Any, key: str | None = None) -> str:
    """Add a value to the end of an array or, with a `key`, of an object."""
    start, members, close = _container(without_comments(text), route)
    newline = "\r\n" if "\r\n" in text else "\n"
    indent = re.search(r'^([ \t]+)"', text, re.M)
    step = indent[1] if indent else "  "
    outer = newline + step * len(route)
    member = ("" if key is None else f"{json.dumps(key)}: ") + json.dumps(value, indent=step)
    added = f"\n{member}".replace("\n", outer + step)
    if not members:
        return text[: start + 1] + added + outer + text[start + 1 : close].lstrip() + text[close:]
    # A comment after the last member stays on that member's line.
    end = members[next(reversed(members))].end
    tail = end + len(text[end:close].rstrip())
    return f"{text[:end]},{text[end:tail]}{added}{text[tail:]}"


def removed(text: str, route: Route) -> str:
    """Take out a value, with its key and one comma."""
    plain = without_comments(text)
    opening, members, close = _container(plain, route[:-1])
    start, _, end = members[route[-1]]
    before, after = plain[:start].rstrip(), plain[end:].lstrip()
    if len(members) == 1 and not (text[opening + 1 : start] + text[end:close]).strip():
        return text[: opening + 1] + text[close:]
    head, tail = text[:start], text[end:]
    if after.startswith(","):
        comma = len(plain) - len(after)
        tail = text[end:comma] + text[comma + 1 :]
    elif before.endswith(","):
        head = text[: len(before) - 1] + text[len(before) : start]
    # The line break before it goes too, unless it is needed to end a comment.
    ends_comment = text[len(before) : start].strip() and tail[0] not in "\r\n"
    return (head if ends_comment else head.rstrip()) + tail


def _container(plain: str, route: Route) -> tuple[int, dict[str | int, _Member], int]:
    """Find an object or an array: its opening bracket, its members, and its closing bracket."""
    start = _skip(plain, 0)
    for step in route:
        start = _members(plain, start)[0][step].value_start
    return start, *_members(plain, start)


def _members(plain: str, opening: int) -> tuple[dict[str | int, _Member], int]:
    members: dict[str | int, _Member] = {}
    at = _skip(plain, opening + 1)
    while plain[at] not in "]}":
        name, end = _decode(plain, at) if plain[opening] == "{" else (len(members), at)
        value_start = _skip(plain, end)
        end = _decode(plain, value_start)[1]
        # Of a key that is given twice, the last counts.
        members.pop(name, None)
        members[name] = _Member(at, value_start, end)
        at = _skip(plain, end)
    return members, at


def _skip(plain: str, at: int) -> int:
    return found.end() if (found := _BETWEEN.match(plain, at)) else at
