"""Values, and edits to them shown as before and after."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from hgateway_sdk import ModifiableField, ToolArg
from hgateway_sdk._shared import is_number, same

from .lines import Line, Span, bold, code, italic, line, struck
from .text import as_json, clip, in_words, one_line, series

_WORDS = re.compile(r"\S+\s*|\s+")
# A number with its separators, a word, some space, or one mark.
_TOKENS = re.compile(r"\w+(?:[.,:]\d+)*|\s+|.")
_CONTEXT_WORDS = 8
# Values up to this length stay in the agent's order.
_TINY = 20
_MOST_BEFORE_LONG_EDITS = 4
_MOST_REMOVED = 300
# Comparing takes quadratic time at worst, so longer texts are compared line by line.
_MOST_WORDS = 3000


def values(labelled: Iterable[tuple[str, object]]) -> list[Line]:
    """Numbers come first and long values last, so that one cannot push many off the card."""
    ordered = sorted(labelled, key=lambda each: bulk(each[1]))
    return [each for label, value in ordered for each in _value(label, value)]


def bulk(value: object) -> int:
    return 0 if is_number(value) else max(len(in_words(value)), _TINY)


def proposed(fields: Iterable[ModifiableField]) -> list[Line]:
    return values((each.label, _proposal(each)) for each in fields)


def edited(fields: Sequence[ModifiableField], given: Mapping[str, Any]) -> list[Line]:
    """What was changed, then what was not. A long edit waits for the first few short values."""
    changed = sorted(changed_fields(fields, given), key=lambda each: bulk(given[each.key]))
    kept = sorted((each for each in fields if each not in changed), key=lambda f: bulk(f.value))
    first = [each for each in kept[:_MOST_BEFORE_LONG_EDITS] if bulk(each.value) <= _TINY]
    changes = [_change(each, given[each.key]) for each in changed]
    return [
        *(lines[0] for lines in changes if not lines[1:]),
        *proposed(first),
        *(each for lines in changes if lines[1:] for each in lines),
        *proposed(kept[len(first) :]),
    ]


def in_brief(fields: Sequence[ModifiableField], given: Mapping[str, Any]) -> str:
    """The edits on one line, with short values first. A long one is only named."""
    parts = []
    for field in sorted(changed_fields(fields, given), key=lambda each: bulk(given[each.key])):
        lines = _change(field, given[field.key])
        parts.append(f"{one_line(field.label, 40)} changed" if lines[1:] else lines[0].text)
    return series(parts, most=3)


def changed_fields(
    fields: Sequence[ModifiableField], given: Mapping[str, Any]
) -> list[ModifiableField]:
    return [each for each in fields if not same(given.get(each.key, each.value), each.value)]


def difference(before: str, after: str) -> Iterator[Line]:
    """Each changed passage twice: with what was removed struck out, and what was added in bold."""
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    context = _CONTEXT_WORDS
    if max(len(old), len(new)) > _MOST_WORDS:
        old, new, context = before.splitlines(True), after.splitlines(True), 0
    for passage in SequenceMatcher(None, old, new).get_grouped_opcodes(context):
        was: list[Span] = []
        now: list[Span] = []
        for tag, old_start, old_end, new_start, new_end in passage:
            removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
            was.append((Span if tag == "equal" else struck)(clip(removed, _MOST_REMOVED)))
            now.append((Span if tag == "equal" else bold)(added))
        opening = "… " if passage[0][1] else ""
        closing = "…" if passage[-1][2] < len(old) else ""
        yield line(italic("Before: "), opening, *was, closing, kind="quote")
        yield line(italic("After: "), opening, *now, closing, kind="quote")


def in_place(before: str, after: str) -> Iterator[Line]:
    """Each changed passage once, with `old → new` where the change is."""
    old, new = _TOKENS.findall(before), _TOKENS.findall(after)
    if max(len(old), len(new)) > _MOST_WORDS:
        yield from difference(before, after)
        return
    for passage in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_WORDS):
        spans: list[str | Span] = ["… " if passage[0][1] else ""]
        for tag, old_start, old_end, new_start, new_end in passage:
            removed, added = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
            if tag == "equal":
                spans.append(added)
            else:
                arrow = " → " if tag == "replace" else ""
                spans += [struck(clip(removed, _MOST_REMOVED)), arrow, bold(added)]
        yield line(*spans, "…" if passage[-1][2] < len(old) else "", kind="quote")


def _proposal(field: ModifiableField) -> object:
    if not field._options or (isinstance(field, ToolArg) and not field.editable):
        return field.value
    return f"not picked (one of {', '.join(map(in_words, field._options))})"


def _value(label: str, value: object) -> list[Line]:
    if isinstance(value, dict | list) and len(brief := as_json(value, indented=False)) <= 60:
        return [line(bold(f"{label}: "), code(brief))]
    text = in_words(value)
    if _is_short(text):
        return [line(bold(f"{label}: "), text)]
    return [line(bold(label)), line(text, kind="quote" if isinstance(value, str) else "code")]


def change(label: str, old: object, new: object) -> list[Line]:
    before, after = in_words(old), in_words(new)
    if before.split() == after.split():
        # They differ in type or in whitespace alone.
        before, after = as_json(old), as_json(new)
    if _is_short(before) and _is_short(after):
        return [line(bold(f"{label}: "), struck(before), " → ", bold(after))]
    return [line(bold(label)), *difference(before, after)]


def _change(field: ModifiableField, value: object) -> list[Line]:
    if field._options:
        return [line(bold(f"{field.label}: "), bold(in_words(value)))]
    return change(field.label, field.value, value)


def _is_short(text: str) -> bool:
    return len(text) <= 120 and "\n" not in text
