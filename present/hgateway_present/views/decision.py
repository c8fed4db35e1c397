"""Decisions: one, several or all of the options, in order."""

from collections.abc import Sequence
from typing import Any, TypeVar

from hgateway_routing.requests.base import Response
from hgateway_sdk import (
    Choice,
    DecisionContent,
    MultiDecisionContent,
    RankDecisionContent,
    SingleDecisionContent,
)

from ..inputs import MOST_LISTED, Input, PickOne, PickSeveral, Rank
from ..lines import Line, italic, line
from . import choices
from .base import ContentView, Path, Tap

D = TypeVar("D", bound=DecisionContent[Any])

_MOST_BUTTONS = 5


class DecisionView(ContentView[D]):
    def body(self) -> list[Line]:
        return self._first_few(numbered=False)

    def reference(self) -> list[Line]:
        return choices.listing(self.choices(), numbered=True)

    def choices(self) -> Sequence[Choice]:
        return self.content.options

    def icon(self, response: Response) -> str:
        return choices.CHOSEN

    def _first_few(self, *, numbered: bool) -> list[Line]:
        options = self.choices()
        if len(options) <= MOST_LISTED:
            return choices.listing(options, numbered=numbered)
        more = line(italic(f"… and {len(options) - _MOST_BUTTONS} more"))
        return [*choices.listing(options[:_MOST_BUTTONS], numbered=numbered), more]


class SingleDecision(DecisionView[SingleDecisionContent]):
    def body(self) -> list[Line]:
        return choices.beside_buttons(self.choices()) if self.taps() else super().body()

    def taps(self) -> list[Tap]:
        options = self.choices()
        if len(options) > _MOST_BUTTONS:
            return []
        labelled = zip(choices.button_labels(options), options, strict=True)
        return [Tap(label, {"selected": option.key}) for label, option in labelled]

    def inputs(self) -> dict[Path, Input]:
        return {("selected",): PickOne("Pick one", choices.options(self.choices()))}

    def verdict(self, response: Response) -> str:
        return choices.name(self.choices(), self.chosen(response)[0])

    def chosen(self, response: Response) -> Sequence[Choice]:
        return choices.with_keys(self.choices(), [response["selected"]])


class MultiDecision(DecisionView[MultiDecisionContent]):
    opener = "Choose…"

    def inputs(self) -> dict[Path, Input]:
        least, most = self.content.min_select, self.content._most
        if least == most:
            label = f"Pick {least}"
        elif most == len(self.choices()):
            label = f"Pick at least {least}" if least else "Pick any"
        else:
            label = f"Pick {least} to {most}" if least else f"Pick up to {most}"
        return {("selected",): PickSeveral(label, choices.options(self.choices()), least > 0, most)}

    def verdict(self, response: Response) -> str:
        return f"Picked {len(response['selected'])} of {len(self.choices())}"

    def answer(self, response: Response) -> list[Line]:
        return choices.listing(self.chosen(response))

    def chosen(self, response: Response) -> Sequence[Choice]:
        return choices.with_keys(self.choices(), response["selected"])


class RankDecision(DecisionView[RankDecisionContent]):
    opener = "Reorder…"

    def body(self) -> list[Line]:
        return self._first_few(numbered=True)

    def taps(self) -> list[Tap]:
        return [Tap("Keep this order", {"ranking": [each.key for each in self.choices()]})]

    def inputs(self) -> dict[Path, Input]:
        return {("ranking",): Rank(choices.options(self.choices()))}

    def verdict(self, response: Response) -> str:
        return f"{self.chosen(response)[0].label} first"

    def answer(self, response: Response) -> list[Line]:
        return choices.listing(self.chosen(response), numbered=True)

    def chosen(self, response: Response) -> Sequence[Choice]:
        return choices.with_keys(self.choices(), response["ranking"])
