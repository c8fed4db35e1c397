"""Choices as buttons, as options and as a list to read."""

from collections.abc import Sequence

from hgateway_bot.blockkit.blocks import Block
from hgateway_sdk import Choice

from ..lines import Line, excerpt, italic, line
from ..pickers import Option, need_numbers
from ..text import length

# About what a button shows on a phone.
_MOST_ON_BUTTON = 30
_LEGEND_BYTES = 8000

# An agent's own choice can as well be "Don't" as "Do", so it gets no tick.
CHOSEN = "🔹"


def impact(choice: Choice) -> str:
    """The choice's warning, or nothing."""
    hint = (choice.impact_hint or "").strip()
    return hint or ("This cannot be undone." if choice.irreversible else "")


def button_labels(choices: Sequence[Choice]) -> list[str]:
    if _are_numbered(choices):
        return [f"{number}. {each.label}" for number, each in enumerate(choices, 1)]
    return [each.label for each in choices]


def name(choices: Sequence[Choice], choice: Choice) -> str:
    """Its label, and its number too if another choice has the same."""
    is_shared = [each.label for each in choices].count(choice.label) > 1
    return f"{choices.index(choice) + 1}. {choice.label}" if is_shared else choice.label


def beside_buttons(choices: Sequence[Choice]) -> list[Line]:
    """What the buttons have no room to say."""
    if _are_numbered(choices):
        return listing(choices, numbered=True)
    described = [
        line(f"{each.label} — {each.description}", kind="bullet")
        for each in choices
        if each.description
    ]
    return described + [line(f"⚠️ {each.label}: {impact(each)}") for each in choices if impact(each)]


def listing(choices: Sequence[Choice], *, numbered: bool = False) -> list[Line]:
    return [
        line(
            each.label,
            f" — {each.description}" if each.description else "",
            italic(f" ⚠️ {impact(each)}" if impact(each) else ""),
            kind="ordered" if numbered else "bullet",
            number=number if numbered else 1,
        )
        for number, each in enumerate(choices, 1)
    ]


def options(choices: Sequence[Choice]) -> list[Option]:
    return [Option(each.key, each.label, _description(each)) for each in choices]


def legend(choices: Sequence[Choice]) -> list[Block]:
    """The choices in full, if a menu has to cut them."""
    is_cut = need_numbers([each.label for each in choices]) or any(
        length(_description(each)) > 75 for each in choices
    )
    return excerpt(listing(choices, numbered=True), _LEGEND_BYTES) if is_cut else []


def with_keys(choices: Sequence[Choice], keys: Sequence[str]) -> list[Choice]:
    by_key = {each.key: each for each in choices}
    return [by_key[key] for key in keys]


def _description(choice: Choice) -> str:
    warning = impact(choice) and f"⚠️ {impact(choice)}"
    return " · ".join(filter(None, (warning, choice.description)))


def _are_numbered(choices: Sequence[Choice]) -> bool:
    return need_numbers([each.label for each in choices], _MOST_ON_BUTTON)
