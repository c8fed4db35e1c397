"""Where a value was masked, what the masks may hide, and restoring them after an edit."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ..._fields import same
from .patterns import COMMAND_PASSWORD, MASKED, SQL_PASSWORD, SYNTAX, Holds, Masking
from .scanning import Scanner

_BETWEEN_WORDS = Scanner(f"{SYNTAX}|[=:@]")
_JOINED_FLAG = re.compile(rf"-\w(?={re.escape(MASKED)})")
# Shorter ones turn up in any text by chance.
_SHORTEST_SECRET = 4
# These two bound the time that one text can take.
_LOOK_BACK, _MOST_MASKS = 700, 50

# Each pattern below ends where a mask begins. In all of them a shell takes the mask for part of a
# longer word, or a line has begun in a way that no command does.
_KEY = r"(?<![\w/-])(?P<key>[\w-]{1,80})"
_QUOTE = r"""\\?["']"""
_NEW_LINE = r"\A|(?<!\\)\n"
_SQL = "select|insert|update|delete|create|alter|from|where|and|or|set(?! *-)|having|on|join|values"

_MASK = re.compile(r"\[masked\]|\*{3}@|(?:\*[-. ()]{0,2}){3}\d")
_WORD = re.compile(r"""([^\s,;"'<>()]+)""")
_SQL += "|with|explain|grant"
_ASSIGNED_TO_KEY = tuple(
    re.compile(f"{pattern}\\Z", re.IGNORECASE)
    for pattern in (
        rf"{_KEY}=(?:{_QUOTE})?",
        rf"[{{,] ?{_QUOTE}{_KEY}{_QUOTE}: ?{_QUOTE}(?:bearer |basic )?",
        rf"(?:-H|--header)[ =]?{_QUOTE}{_KEY}: ?(?:bearer |basic |token )?",
        rf"(?:{_NEW_LINE})[ \t]*(?:- )?[\"']?{_KEY}[\"']?(?::| +=) *[\"']?(?:bearer |basic )?",
    )
)
_IN_SQL_VALUE = re.compile(
    rf"""(?:{_NEW_LINE}|[;"])[ \t]*(?:{_SQL})\s[^\n;|&`$]*(?:[(,] *'|= *['"]?|{SQL_PASSWORD})\Z""",
    re.IGNORECASE,
)
# As often as not, `--secret` names a secret to read or destroy.
_AFTER_NAMING_FLAG = re.compile(r"""--secrets?[= ]["']?\Z""")
_IN_ADDRESS = re.compile(r"://(?:[^\s:/@]*:)?\Z")
_AFTER_FLAG = re.compile(rf"(?:{COMMAND_PASSWORD})\Z", re.VERBOSE)


def pointer(path: Iterable[str | int]) -> str:
    """Write a path as a JSON Pointer, such as `/files/0/name`."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)


def has_place(value: Any, place: str) -> bool:
    """Whether a JSON Pointer names a part of this value."""
    root, *steps = (step.replace("~1", "/").replace("~0", "~") for step in place.split("/"))
    try:
        for step in steps:
            is_index = isinstance(value, list) and re.fullmatch("0|[1-9][0-9]{0,9}", step)
            value = value[int(step) if is_index else step]
    except (LookupError, TypeError):
        return False
    return not root


def masked_places(shown: Any, exact: Any) -> list[str]:
    """List the JSON Pointers at which a masked copy differs from the original."""
    return [pointer(path) for path, _, _ in _differences(shown, exact, ())]


def hidden_texts(shown: Any, exact: Any) -> tuple[str, ...]:
    """List the values and words that a masked copy hides."""
    found = set()
    for _, seen, original in _differences(shown, exact, ()):
        visible = {word for text in _texts(seen) for word in _BETWEEN_WORDS.split(text)}
        found |= {*_texts(original)} - {*_texts(seen)} if MASKED in _texts(seen) else set()
        words = {w for text in _texts(original) for w in _BETWEEN_WORDS.split(text)} - visible
        # In `-phunter2` the password is only a part of the word.
        flags = {flag for text in _texts(seen) for flag in _JOINED_FLAG.findall(text)}
        found |= words | {word[2:] for word in words if word[:2] in flags}
    return tuple(sorted(each for each in found if len(each) >= _SHORTEST_SECRET))


def hides_only_credentials(text: str) -> bool:
    """Whether each mask in a text stands where only a credential can.

    `login password=[masked]` does. In `rm -rf token= [masked]` the mask may be a path.
    """
    masks = re.finditer(re.escape(MASKED), text)
    return text.count(MASKED) <= _MOST_MASKS and all(_is_credential(text, each) for each in masks)


def may_hide_code(text: str) -> bool:
    """Whether a text of several words has a mask that may be a program, path, flag or address."""
    return text != MASKED and not hides_only_credentials(text)


def _is_credential(text: str, mask: re.Match[str]) -> bool:
    start = max(0, mask.start() - _LOOK_BACK)
    # Where the text is cut, no line begins.
    before = ("\0" if start else "") + text[start : mask.start()]
    if _IN_ADDRESS.search(before):
        return text.startswith("@", mask.end())
    if _AFTER_NAMING_FLAG.search(before) or text.startswith("(", mask.end()):
        return False
    if _AFTER_FLAG.search(before):
        # After a bare `--`, what looks like a flag is a file.
        return " -- " not in before.rpartition("\n")[2]
    keys = (found["key"] for each in _ASSIGNED_TO_KEY if (found := each.search(before)))
    is_assigned = any(Masking().holds(key) is Holds.SECRET for key in keys)
    return is_assigned or bool(_IN_SQL_VALUE.search(before))


def _differences(
    shown: Any, exact: Any, path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], Any, Any]]:
    if isinstance(shown, dict) and isinstance(exact, dict) and shown.keys() == exact.keys():
        for key in shown:
            yield from _differences(shown[key], exact[key], (*path, key))
    elif isinstance(shown, list) and isinstance(exact, list):
        for index, pair in enumerate(zip(shown, exact, strict=True)):
            yield from _differences(*pair, (*path, index))
    elif not same(shown, exact):
        yield path, shown, exact


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


class MaskDisturbed(Exception):
    """An edit holds a mask, and what it stands for cannot be told for sure."""


def unmasked(edited: Any, shown: Any, original: Any) -> Any:
    """Restore each masked part that an edit has kept. Raises `MaskDisturbed`."""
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
    """Restore a text word by word. Each mask must stand for one word, and be unlike the rest."""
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
