"""Whether a rule can read a value that masking or trimming may have changed.

A call lists the places of its masks. Other values, such as a graph's state, come with no list, so
any text that has the exact form of a mask counts as one.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hgateway_sdk._shared import MASKED, hides_only_credentials, pointer

Path = Sequence[str | int]

# What masking leaves of an email, a phone or card number, an IBAN and a short account number.
_PERSONAL = re.compile(r"\*\*\*@|(?:\*[ ().-]{0,2}){4}\d(?:\D{0,2}\d){3}|\*{9}\w|^\*{1,3}\d{4}$")
_TRIMMED = re.compile(r"\[trimmed: |^\[circular]$|^<(\w+|[\d,]+ bytes)>$")
_IS_MASKED = "is masked (see HGATEWAY_MASKING_ALLOW_KEYS)"
_HIDES_CODE = "has a mask where a program, a path, a flag or an address could stand"


def why_unreadable(facts: Mapping[str, Any], path: Path, text: str) -> str | None:
    """Say why a rule cannot read the text at `path`, such as `("values", "sql")`, if it cannot."""
    if path[0] == "content" and not {"modifiable", "args"} & {*path[1:2]}:
        return None
    places = facts.get("masked") if path[0] == "values" else None
    if places is not None:
        if not any(pointer(path[1:end]) in places for end in range(1, len(path) + 1) if places):
            return None
        if MASKED not in text or pointer(path[1:]) not in places:
            return _IS_MASKED
    elif _TRIMMED.search(text):
        return "is trimmed"
    if text == MASKED or _PERSONAL.search(text):
        return _IS_MASKED
    return None if hides_only_credentials(text) else _HIDES_CODE


def is_masked(value: object) -> bool:
    """Whether any part of a value looks masked. Two such values may be alike, and yet differ."""
    return next(apparent_places(value), None) is not None


def apparent_places(value: Any, *, personal: bool = True, path: Path = ()) -> Iterator[str]:
    """List the JSON Pointers of what looks masked, in a value that came with no such list."""

    def is_mask(text: str) -> bool:
        return MASKED in text or bool(personal and _PERSONAL.search(text))

    if isinstance(value, dict | list):
        if isinstance(value, dict) and any(map(is_mask, value)):
            yield pointer(path)
        for step, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from apparent_places(each, personal=personal, path=(*path, step))
    elif isinstance(value, str) and is_mask(value):
        yield pointer(path)
