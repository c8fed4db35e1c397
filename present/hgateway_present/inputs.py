"""What a form is made of, and the inputs that take text."""

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from hgateway_bot.blockkit.blocks import Block, compact, field, plain

from .text import DECEPTIVE, as_json, head, length, one_line, unix_lines

MOST_TYPED = 3000

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
# Slack's number box runs in JavaScript, which rounds anything longer.
_FITS_NUMBER_BOX = re.compile(r"(?=.{1,15}$)-?\d+(\.\d+)?")


class Unreadable(Exception):
    """What was entered makes no value. The message is shown beside the input's `part`."""

    def __init__(self, problem: str, part: int = 0) -> None:
        super().__init__(problem)
        self.part = part


class Submission:
    """What a person left in a modal's inputs. Slack may leave out those that are empty."""

    def __init__(self, view: Block) -> None:
        self._values = view.get("state", {}).get("values", {})
        self.block_ids = {*self._values, *(each.get("block_id") for each in view["blocks"])}

    def text(self, block_id: str, key: str = "value") -> str:
        return unix_lines(self._state(block_id).get(key) or "").strip()

    def picked(self, block_id: str) -> list[int]:
        return list(map(int, self.values(block_id)))

    def values(self, block_id: str) -> list[str]:
        state = self._state(block_id)
        options = state.get("selected_options") or [state.get("selected_option")]
        return [option["value"] for option in options if option]

    def _state(self, block_id: str) -> Block:
        """A block has one input, whatever its `action_id`."""
        state: Block = next(iter(self._values.get(block_id, {}).values()), {})
        return state


@dataclass(frozen=True)
class Slot:
    """An input's place in a form. In a `tight` one it gives up comfort so that the form fits."""

    name: str
    tight: bool = False

    def block_id(self, part: int = 0) -> str:
        return f"{self.name}.{part}"


class Input(ABC):
    """Asks for one value, in one block or several."""

    @abstractmethod
    def blocks(self, slot: Slot) -> list[Block]: ...

    @abstractmethod
    def read(self, slot: Slot, submission: Submission) -> Any:
        """The value, for the content to validate. Raises `Unreadable`."""


@dataclass(frozen=True)
class Text(Input):
    """Text of any length. If it is left as it was, `value` itself comes back, whatever it is."""

    label: str
    value: Any = None
    required: bool = False
    placeholder: str | None = None
    multiline: bool = False

    def blocks(self, slot: Slot) -> list[Block]:
        _, pieces = self._pieces(slot)
        blocks = []
        for part, (text, _) in enumerate(pieces):
            label = one_line(self.label, 60) if part else self.label
            if pieces[1:]:
                label += f" (part {part + 1} of {len(pieces)})"
            element, hint = self._element(text), self.hint(text)
            optional = not self.required or len(pieces) > 1
            blocks.append(field(slot.block_id(part), label, element, optional=optional, hint=hint))
        return blocks

    def read(self, slot: Slot, submission: Submission) -> Any:
        margin, pieces = self._pieces(slot)
        kept, is_touched = [], False
        for part, (text, gap) in enumerate(pieces):
            typed = submission.text(slot.block_id(part))
            if typed == unix_lines(text):
                kept.append(text + gap)
            else:
                kept.append(typed and typed + gap)
                is_touched = True
        if self.required and not any(kept):
            raise Unreadable("This field is required.")
        if not is_touched:
            return self.value
        return self.parse(margin + "".join(kept) if any(kept) else "")

    def parse(self, text: str) -> Any:
        return text

    def written(self, *, tight: bool = False) -> str:
        if self.value is None or isinstance(self.value, str):
            return self.value or ""
        return as_json(self.value, indented=not tight)

    def _pieces(self, slot: Slot) -> tuple[str, list[tuple[str, str]]]:
        """The leading whitespace, then each box's text with the whitespace that follows it.

        Slack may trim a box, so whitespace at its edges never goes to Slack.
        """
        written = self.written(tight=slot.tight)
        # A box is not filled to the brim, so that there is room to write in it.
        least, most = (MOST_TYPED - 50, MOST_TYPED) if slot.tight else (1500, 2400)
        rest, pieces = written.lstrip(), []
        margin = written.removesuffix(rest)
        while rest:
            text = head(rest, most)
            if text != rest:
                breaks = (text.rfind(mark, least) for mark in ("\n\n", "\n", " "))
                text = text[: next((at for at in breaks if at > 0), None)]
            text = text.rstrip()
            following = rest[len(text) :]
            rest = following.lstrip()
            pieces.append((text, following.removesuffix(rest)))
        return margin, pieces or [("", "")]

    def _element(self, text: str) -> Block:
        return compact(
            type="plain_text_input",
            # A single-line box would drop the line breaks.
            multiline=self.multiline or len(text) > 60 or "\n" in unix_lines(text),
            initial_value=text or None,
            placeholder=plain(self.placeholder, 150) if self.placeholder else None,
        )

    def hint(self, text: str) -> str | None:
        if DECEPTIVE.search(text):
            return "Take care: this text has invisible characters that can change how it reads."
        return self.placeholder if length(self.placeholder or "") > 150 else None


class Number(Text):
    def parse(self, text: str) -> Any:
        text = text.strip()
        if not _NUMBER.fullmatch(text) or not math.isfinite(number := float(text)):
            return text or None
        if isinstance(self.value, float):
            return number
        whole, _, fraction = text.partition(".")
        is_whole = whole.lstrip("+-").isdigit() and not fraction.strip("0")
        return int(whole) if is_whole else number

    def _element(self, text: str) -> Block:
        element = super()._element(text)
        if self.value is None or (text == str(self.value) and _FITS_NUMBER_BOX.fullmatch(text)):
            del element["multiline"]
            element |= {"type": "number_input", "is_decimal_allowed": True}
        return element


class Json(Text):
    def parse(self, text: str) -> Any:
        try:
            return from_json(text, allow_inf_nan=False)
        except ValueError as error:
            # Phones turn straight quotes into curly ones as they are typed.
            advice = ' Use straight quotes: ".' if {"“", "”"} & set(text) else ""
            raise Unreadable(f"This is not valid JSON: {error}.{advice}") from None

    def hint(self, text: str) -> str | None:
        return super().hint(text) or "JSON"


@dataclass(frozen=True)
class Date(Input):
    label: str
    value: str | None = None
    required: bool = False
    placeholder: str | None = None

    def blocks(self, slot: Slot) -> list[Block]:
        element = compact(type="datepicker", initial_date=self.value)
        optional = not self.required
        return [
            field(slot.block_id(), self.label, element, optional=optional, hint=self.placeholder)
        ]

    def read(self, slot: Slot, submission: Submission) -> str | None:
        return submission.text(slot.block_id(), "selected_date") or None
