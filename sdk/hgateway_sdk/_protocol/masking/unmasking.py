"""Putting back what was masked, in a value that a person has edited."""

import json
import re
from typing import Any

from ..._fields import same

_MASK = re.compile(r"\[masked\]|\*{3}@|(?:\*[-. ()]{0,2}){3}\d")
_WORD = re.compile(r"""([^\s,;"'<>()]+)""")


class MaskDisturbed(Exception):
    """An edit holds a mask, and what it stands for cannot be told for sure."""


def unmasked(edited: Any, shown: Any, original: Any) -> Any:
    """`edited` with the original of every masked part that it kept, or `MaskDisturbed`."""
    if same(edited, shown):
        return original
    if same(shown, original):
        return edited if _has_mask(original) else _plain(edited)
    match edited, shown, original:
        case dict(), dict(), dict() if shown.keys() == original.keys():
            return {
                key: unmasked(value, shown[key], original[key]) if key in shown else _plain(value)
                for key, value in edited.items()
            }
        case list(), list(), list() if len(shown) == len(original):
            return [_item(index, edited, shown, original) for index in range(len(edited))]
        case str(), str(), str():
            return _text(edited, shown, original)
    return _plain(edited)


def _item(index: int, edited: list[Any], shown: list[Any], original: list[Any]) -> Any:
    alike = [at for at, each in enumerate(shown) if same(each, edited[index])]
    if alike:
        if not all(same(original[at], original[alike[0]]) for at in alike):
            raise MaskDisturbed
        return original[alike[0]]
    # Position tells which item was edited only if no other masked one has moved or changed.
    others_stayed = len(edited) == len(shown) and all(
        same(edited[at], shown[at]) or not _has_mask(edited[at])
        for at in range(len(shown))
        if at != index
    )
    if others_stayed:
        return unmasked(edited[index], shown[index], original[index])
    return _plain(edited[index])


def _text(edited: str, shown: str, original: str) -> str:
    """Word by word. That takes masks that each stand for one word, and can be told apart."""
    shown_words, words = _WORD.split(shown), _WORD.split(original)
    if len(shown_words) != len(words) or shown_words[::2] != words[::2]:
        return str(_plain(edited))
    meanings: dict[str, set[str]] = {}
    for seen, word in zip(shown_words, words, strict=True):
        meanings.setdefault(seen, set()).add(word)

    def meant(word: re.Match[str]) -> str:
        options = meanings.get(word[0], ())
        return next(iter(options)) if len(options) == 1 else str(_plain(word[0]))

    return _WORD.sub(meant, edited)


def _plain(value: Any) -> Any:
    if _has_mask(value):
        raise MaskDisturbed
    return value


def _has_mask(value: Any) -> bool:
    return bool(_MASK.search(json.dumps(value)))
