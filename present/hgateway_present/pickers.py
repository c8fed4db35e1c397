"""The inputs that choose among options. Slack is given each option's index, never its value."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hgateway_bot.blockkit.blocks import MOST_LABEL, Block, compact, field, option

from .inputs import Input, Slot, Submission, Text, Unreadable
from .text import length, literal, one_line

# Slack's limits for radio buttons and checkboxes, and for a menu or one group in it.
MOST_LISTED = 10
_MOST_IN_MENU = 100
_ORDINALS = ("1st", "2nd", "3rd", *(f"{place}th" for place in range(4, MOST_LISTED + 1)))


@dataclass(frozen=True)
class Option:
    value: Any
    label: str
    description: str | None = None


def need_numbers(labels: Sequence[str], most: int = MOST_LABEL) -> bool:
    """Whether, cut to `most`, the labels would not say which is which."""
    shown = {one_line(literal(label), most + 1) for label in labels}
    return len(shown) < len(labels) or any(length(label) > most for label in shown)


@dataclass(frozen=True)
class PickOne(Input):
    label: str
    options: Sequence[Option]
    required: bool = True
    initial: int | None = None
    unpicked: Any = None
    """What comes back if nothing is picked."""
    hint: str | None = None

    def blocks(self, slot: Slot) -> list[Block]:
        options = _options(self.options, slot)
        is_few = len(options) <= MOST_LISTED
        element = compact(
            type="radio_buttons" if is_few else "static_select",
            initial_option=None if self.initial is None else options[self.initial],
            **_grouped(options),
        )
        optional = not self.required
        return [field(slot.block_id(), self.label, element, optional=optional, hint=self.hint)]

    def read(self, slot: Slot, submission: Submission) -> Any:
        picked = submission.picked(slot.block_id())
        return self.options[picked[0]].value if picked else self.unpicked


class Dropdown(PickOne):
    """One of a field's options. Where a form has more than Slack can hold, it is typed."""

    def blocks(self, slot: Slot) -> list[Block]:
        if not self._is_typed(slot):
            return super().blocks(slot)
        advice = "Type an option, or # and its number in Details"
        return Text(self.label, required=self.required, placeholder=advice).blocks(slot)

    def read(self, slot: Slot, submission: Submission) -> Any:
        if not self._is_typed(slot):
            return super().read(slot, submission)
        if not (typed := submission.text(slot.block_id())):
            return self.unpicked
        numbered = [each for n, each in enumerate(self.options, 1) if typed == f"#{n}"]
        matches = numbered or [each for each in self.options if typed == each.label.strip()]
        if not matches:
            raise Unreadable("That is not one of the options. Details lists them.")
        return matches[0].value

    def _is_typed(self, slot: Slot) -> bool:
        return slot.tight and len(self.options) > MOST_LISTED


@dataclass(frozen=True)
class PickSeveral(Input):
    label: str
    options: Sequence[Option]
    required: bool
    most: int

    def blocks(self, slot: Slot) -> list[Block]:
        element: Block = {"type": "checkboxes", **_grouped(_options(self.options, slot))}
        if len(self.options) > MOST_LISTED:
            element |= {"type": "multi_static_select", "max_selected_items": self.most}
        return [field(slot.block_id(), self.label, element, optional=not self.required)]

    def read(self, slot: Slot, submission: Submission) -> list[Any]:
        return [self.options[index].value for index in submission.picked(slot.block_id())]


@dataclass(frozen=True)
class RankByMenus(Input):
    """A menu for each place. The options that are not picked fill the empty places in order."""

    options: Sequence[Option]

    def blocks(self, slot: Slot) -> list[Block]:
        menu = {"type": "static_select", "options": _options(self.options, slot)}
        hints = {0: "Places that you leave empty are filled in the order listed."}
        return [
            field(slot.block_id(place), name, menu, optional=place > 0, hint=hints.get(place))
            for place, name in enumerate(_ORDINALS[: len(self.options)])
        ]

    def read(self, slot: Slot, submission: Submission) -> list[Any]:
        placed: dict[int, int] = {}
        for place in range(len(self.options)):
            for index in submission.picked(slot.block_id(place)):
                if index in placed:
                    raise Unreadable(f"You already put this {_ORDINALS[placed[index]]}.", place)
                placed[index] = place
        ranking = [each.value for index, each in enumerate(self.options) if index not in placed]
        for index, place in placed.items():
            ranking.insert(place, self.options[index].value)
        return ranking


@dataclass(frozen=True)
class RankByNumbers(Input):
    """For a list too long for menus: the numbers of the options that go first."""

    options: Sequence[Option]

    def blocks(self, slot: Slot) -> list[Block]:
        hint = "For example: 7, 2, 11. Those that you leave out follow in the order listed."
        box = {"type": "plain_text_input"}
        return [field(slot.block_id(), "The numbers of the options, best first", box, hint=hint)]

    def read(self, slot: Slot, submission: Submission) -> list[Any]:
        rest = {str(number): each.value for number, each in enumerate(self.options, 1)}
        typed = re.findall(r"[^\s,;]+", submission.text(slot.block_id()))
        first = []
        for place, number in enumerate(typed):
            if number in typed[:place]:
                raise Unreadable(f"{number} is there twice.")
            if number not in rest:
                raise Unreadable(f"Use numbers from 1 to {len(self.options)}, and commas.")
            first.append(rest.pop(number))
        return [*first, *rest.values()]


def _options(options: Sequence[Option], slot: Slot) -> list[Block]:
    is_numbered = need_numbers([each.label for each in options])
    return [
        option(
            f"{index + 1}. {each.label}" if is_numbered else each.label,
            index,
            None if slot.tight else each.description,
        )
        for index, each in enumerate(options)
    ]


def _grouped(options: list[Block]) -> Block:
    if len(options) <= _MOST_IN_MENU:
        return {"options": options}
    groups = []
    for start in range(0, len(options), _MOST_IN_MENU):
        group = options[start : start + _MOST_IN_MENU]
        label = {"type": "plain_text", "text": f"{start + 1} to {start + len(group)}"}
        groups.append({"label": label, "options": group})
    return {"option_groups": groups}
