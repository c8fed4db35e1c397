"""Two texts compared line by line, with the words that differ marked inside each line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

_TOKENS = re.compile(r"\w+(?:[.,:]\d+)*|[^\S\n]+|.", re.DOTALL)
_CONTEXT_LINES = 3
# Comparing takes quadratic time at worst. Past this, what lies between equal ends counts as new.
_MOST_COMPARED = 2000

Piece = tuple[str, bool]
"""Part of a line, and whether it differs."""
_Step = tuple[str, int, int, int, int]


@dataclass(frozen=True)
class Row:
    kind: Literal["same", "removed", "added"]
    old: int | None
    new: int | None
    pieces: Sequence[Piece]


@dataclass(frozen=True)
class Passage:
    rows: list[Row]
    is_folded: bool = False
    """Far from any change. The reader can open it."""


def compare(before: str, after: str) -> list[Passage]:
    """Every line of both texts is in it."""
    old, new, passages = before.split("\n"), after.split("\n"), []
    for tag, a, a_end, b, b_end in _steps(old, new):
        if tag != "equal":
            was, now = _marked("\n".join(old[a:a_end]), "\n".join(new[b:b_end]))
            rows = [Row("removed", n + 1, None, was[n - a]) for n in range(a, a_end)]
            rows += [Row("added", None, n + 1, now[n - b]) for n in range(b, b_end)]
            passages.append(Passage(rows))
            continue
        rows = [Row("same", n + 1, n - a + b + 1, [(old[n], False)]) for n in range(a, a_end)]
        start = _CONTEXT_LINES if a or b else 0
        end = len(rows) - (_CONTEXT_LINES if a_end < len(old) or b_end < len(new) else 0)
        if end - start > _CONTEXT_LINES:
            passages += [Passage(rows[:start]), Passage(rows[start:end], True), Passage(rows[end:])]
        else:
            passages.append(Passage(rows))
    return [each for each in passages if each.rows]


def _marked(before: str, after: str) -> tuple[list[list[Piece]], list[list[Piece]]]:
    old, new = _TOKENS.findall(before), _TOKENS.findall(after)
    steps, is_whole = list(_steps(old, new)), not (old and new)
    was = [("".join(old[a:b]), tag != "equal" and not is_whole) for tag, a, b, _, _ in steps]
    now = [("".join(new[a:b]), tag != "equal" and not is_whole) for tag, _, _, a, b in steps]
    return _in_lines(was), _in_lines(now)


def _in_lines(pieces: list[Piece]) -> list[list[Piece]]:
    lines: list[list[Piece]] = [[]]
    for text, differs in pieces:
        for number, part in enumerate(text.split("\n")):
            lines += [[]] if number else []
            lines[-1] += [(part, differs)] if part else []
    return lines


def _steps(old: Sequence[str], new: Sequence[str]) -> Iterator[_Step]:
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    a_end, b_end = len(old) - end, len(new) - end
    if start:
        yield "equal", 0, start, 0, start
    if max(a_end, b_end) - start > _MOST_COMPARED:
        yield "replace", start, a_end, start, b_end
    else:
        matcher = SequenceMatcher(None, old[start:a_end], new[start:b_end])
        for tag, a, a_to, b, b_to in matcher.get_opcodes():
            yield tag, start + a, start + a_to, start + b, start + b_to
    if end:
        yield "equal", a_end, len(old), b_end, len(new)


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
