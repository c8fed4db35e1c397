"""Choices as buttons, as options and as a list to read."""

from collections.abc import Iterable, Sequence

from hgateway_sdk import Choice

from ..inputs import Option, need_numbers
from ..lines import Line, italic, line
from ..text import one_line

# About what a button shows on a phone.
_MOST_ON_BUTTON = 30

# An agent's own choice can as well be "Don't" as "Do", so it gets no tick.
CHOSEN = "🔹"


def impact(choice: Choice) -> str:
    """Return the choice's warning, or an empty string."""
    hint = (choice.impact_hint or "").strip()
    return hint or ("This cannot be undone." if choice.irreversible else "")


def button_labels(choices: Sequence[Choice]) -> list[str]:
    if _are_numbered(choices):
        return [f"{number}. {each.label}" for number, each in enumerate(choices, 1)]
    return [each.label for each in choices]


def name(choices: Sequence[Choice], choice: Choice) -> str:
    """Name a choice by its label, with its number too if another choice has the same."""
    is_shared = [each.label for each in choices].count(choice.label) > 1
    return f"{choices.index(choice) + 1}. {choice.label}" if is_shared else choice.label


def beside_buttons(choices: Sequence[Choice]) -> list[Line]:
    """List the descriptions and warnings that the buttons have no room for."""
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


def with_keys(choices: Sequence[Choice], keys: Sequence[str]) -> list[Choice]:
    by_key = {each.key: each for each in choices}
    return [by_key[key] for key in keys]


def _description(choice: Choice) -> str:
    warning = impact(choice) and f"⚠️ {impact(choice)}"
    return " · ".join(filter(None, (warning, choice.description)))


def _are_numbered(choices: Sequence[Choice]) -> bool:
    return need_numbers([each.label for each in choices], _MOST_ON_BUTTON)


def irreversible(choices: Iterable[Choice]) -> str:
    """Say which of these cannot be undone, and why. A person has to tick a box for them."""
    return " · ".join(f"{one_line(c.label, 40)}: {impact(c)}" for c in choices if c.irreversible)


def impacts(choices: Iterable[Choice]) -> str:
    """Join the warnings of the choices that cannot be undone, without naming them."""
    return " ".join(dict.fromkeys(impact(each) for each in choices if each.irreversible))
