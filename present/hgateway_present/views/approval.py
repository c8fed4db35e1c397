"""Approvals: a button for each choice."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hgateway_routing.requests.base import Response
from hgateway_sdk import (
    ApprovalContent,
    BinaryApprovalContent,
    Choice,
    ModifiableField,
    ModifyApprovalContent,
)

from .. import changes
from ..inputs import Input, PickOne, numbered_options, prefilled_input
from ..lines import Line, bold, line
from ..text import one_line, series
from . import choices
from .base import ContentView, Path, Tap

A = TypeVar("A", bound=ApprovalContent[Any])


class ApprovalView(ContentView[A]):
    def body(self) -> list[Line]:
        return choices.beside_buttons(self.choices())

    def reference(self) -> list[Line]:
        return choices.listing(self.choices(), numbered=True)

    def taps(self) -> list[Tap]:
        taps, keys = [], [each.key for each in self.choices()]
        go_ahead = "approve" if "approve" in keys else keys[0]
        for choice, label in zip(
            self.choices(), choices.button_labels(self.choices()), strict=True
        ):
            response = {"decision": choice.key}
            if self.content._is_refusal(response):
                taps.append(Tap(label, response, "danger"))
            else:
                taps.append(Tap(label, response, "primary" if choice.key == go_ahead else None))
        return taps

    def inputs(self) -> dict[Path, Input]:
        return {("decision",): PickOne("Decision", choices.options(self.choices()))}

    def verdict(self, response: Response) -> str:
        return choices.name(self.choices(), self.chosen(response)[0])

    def icon(self, response: Response) -> str:
        is_plain = response["decision"] in ("approve", "reject")
        return super().icon(response) if is_plain else choices.CHOSEN

    def choices(self) -> Sequence[Choice]:
        return self.content.choices

    def chosen(self, response: Response) -> Sequence[Choice]:
        return choices.with_keys(self.choices(), [response["decision"]])


class BinaryApproval(ApprovalView[BinaryApprovalContent]):
    pass


class ModifyApproval(ApprovalView[ModifyApprovalContent]):
    opener = "Edit…"

    def body(self) -> list[Line]:
        return changes.proposed(self.content.modifiable) + super().body()

    def reference(self) -> list[Line]:
        proposed = self.content.modifiable
        options = numbered_options((each.label, each._options) for each in proposed)
        return changes.proposed(proposed) + options + super().reference()

    def cautions(self) -> list[Line]:
        unpicked = [one_line(each.label, 40) for each in self.content.modifiable if each._options]
        if not unpicked:
            return []
        warning = bold(f"⚠️ Nothing is picked for {series(unpicked, most=3)}.")
        return [line(warning, " One tap answers without a pick, and leaves it to the agent.")]

    def fields(self) -> dict[Path, ModifiableField]:
        return {("values", each.key): each for each in self.content.modifiable}

    def needs_form(self) -> bool:
        return len(self.locked()) < len(self.fields())

    def inputs(self) -> dict[Path, Input]:
        values = {path: prefilled_input(each) for path, each in self.fields().items()}
        return values | super().inputs()

    def presumed(self) -> dict[Path, Input]:
        # Whoever edits the values usually means to go ahead with them.
        initial = next((n for n, tap in enumerate(self.taps()) if tap.style == "primary"), None)
        return {
            ("decision",): PickOne("Decision", choices.options(self.choices()), initial=initial)
        }

    def verdict(self, response: Response) -> str:
        return super().verdict(response) + (", with edits" if response.get("values") else "")

    def answer(self, response: Response) -> list[Line]:
        return changes.edited(self.content.modifiable, response.get("values", {}))
