"""Approvals: a button for each choice."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hgateway_routing.request.records import Response
from hgateway_sdk import ApprovalContent, BinaryApprovalContent, Choice, ModifyApprovalContent

from ..blockkit.blocks import Block
from ..blockkit.inputs import Input
from ..blockkit.pickers import PickOne
from ..blockkit.richtext import Line
from . import changes, choices, fields
from .base import Path, Tap, View

A = TypeVar("A", bound=ApprovalContent[Any])


class Approval(View[A]):
    def body(self) -> list[Line]:
        return choices.beside_buttons(self.choices())

    def reference(self) -> list[Line]:
        return choices.listing(self.choices(), numbered=True)

    def taps(self) -> list[Tap]:
        taps = []
        for choice, label in zip(
            self.choices(), choices.button_labels(self.choices()), strict=True
        ):
            response = {"decision": choice.key}
            if self.content._is_refusal(response):
                taps.append(Tap(label, response, "danger"))
            else:
                taps.append(Tap(label, response, None if taps else "primary"))
        return taps

    def preface(self) -> list[Block]:
        return choices.legend(self.choices())

    def inputs(self) -> dict[Path, Input]:
        return {("decision",): PickOne("Decision", choices.options(self.choices()))}

    def verdict(self, response: Response) -> str:
        return self.chosen(response)[0].label

    def choices(self) -> Sequence[Choice]:
        return self.content.choices

    def chosen(self, response: Response) -> Sequence[Choice]:
        return choices.with_keys(self.choices(), [response["decision"]])


class BinaryApproval(Approval[BinaryApprovalContent]):
    pass


class ModifyApproval(Approval[ModifyApprovalContent]):
    opener = "Edit…"

    def body(self) -> list[Line]:
        return changes.proposed(self.content.modifiable) + super().body()

    def reference(self) -> list[Line]:
        proposed = self.content.modifiable
        options = fields.numbered_options((each.label, each._options) for each in proposed)
        return changes.proposed(proposed) + options + super().reference()

    def inputs(self) -> dict[Path, Input]:
        values: dict[Path, Input] = {
            ("values", each.key): fields.prefilled(each) for each in self.content.modifiable
        }
        return values | super().inputs()

    def presumed(self) -> dict[Path, Input]:
        # Whoever edits the values usually means to go ahead with them.
        initial = 0 if self.taps()[0].style == "primary" else None
        return {
            ("decision",): PickOne("Decision", choices.options(self.choices()), initial=initial)
        }

    def verdict(self, response: Response) -> str:
        return super().verdict(response) + (", with edits" if response.get("values") else "")

    def answer(self, response: Response) -> list[Line]:
        return changes.edited(self.content.modifiable, response.get("values", {}))
