"""Prompts made from values that were never written for a card."""

import json
from collections.abc import Mapping
from typing import Any

from .._protocol.limits import MAX_TEXT

# Leaves room for the notices, and keeps text of four bytes a character within a content's limit.
_MOST_CHARACTERS = MAX_TEXT - 2000
_TITLE_KEYS = ("question", "prompt", "message", "description")


def prompt(*paragraphs: str) -> str:
    """Join paragraphs into a prompt. A cut is announced first, where no card can hide it."""
    text = "\n\n".join(each for each in paragraphs if each.strip())
    if len(text) <= _MOST_CHARACTERS:
        return text
    return (
        f"**Only the first {_MOST_CHARACTERS:,} of {len(text):,} characters are shown. "
        f"Your answer applies to all of it.**\n\n{text[:_MOST_CHARACTERS]}"
    )


def code(name: str) -> str:
    return f"`{' '.join(name.replace('`', ' ').split())}`"


def fenced_json(shown: Any) -> str:
    """Fence a value as JSON. No line of it starts with a backtick, so none can close the fence."""
    return f"```\n{json.dumps(shown, indent=2, ensure_ascii=False)}\n```"


def about(shown: Any, node: str) -> str:
    """Build a prompt that shows all of a masked value, led by its own question if it has one."""
    title = f"{code(node)} is waiting for an answer."
    if isinstance(shown, str):
        return prompt(shown) or title
    if isinstance(shown, Mapping):
        key = next((key for key in _TITLE_KEYS if _is_title(shown.get(key))), None)
        title = shown[key] if key else title
        shown = {name: value for name, value in shown.items() if name != key} or None
    return prompt(title, "" if shown is None else fenced_json(shown))


def _is_title(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip()) and "\n" not in value
