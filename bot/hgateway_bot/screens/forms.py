"""The modals that take input: an answer, and a forward."""

from typing import Any

from hgateway_routing.errors import EditRefused
from hgateway_routing.request.records import Request, Response
from hgateway_sdk import Choice, InvalidResponse

from ..blockkit.blocks import Block, actions, context, field, modal, option, size
from ..blockkit.inputs import MOST_TYPED, Slot, Submission, Unreadable
from ..blockkit.markdown import prompt_excerpt
from ..blockkit.text import one_line
from ..views import view_of
from ..views.choices import impact
from . import controls

ANSWER = "answer"
FORWARD = "forward"

# Slack takes 100 blocks and 250 kB. The rest is left for what surrounds the inputs.
_MOST_INPUT_BLOCKS = 92
_MOST_INPUT_BYTES = 200_000
_PROMPT_BYTES = 3000
_CONSENT = "consent"
_REASON = "reason"
_RECIPIENT = "recipient"
_NOTE = "note"


class Mistakes(Exception):
    """What to show beside a form's inputs, by `block_id`."""

    def __init__(self, by_block: dict[str, str]) -> None:
        super().__init__(by_block)
        self.by_block = {block_id: one_line(text, 1200) for block_id, text in by_block.items()}


class AnswerForm:
    """Its layout follows from the content alone, so any replica can read what another showed."""

    def __init__(self, request: Request, *, presuming: bool = False) -> None:
        self._request = request
        self._view = view_of(request.content)
        self._inputs = self._view.inputs() | (self._view.presumed() if presuming else {})
        self._lay_out(tight=False)
        if len(self._blocks) > _MOST_INPUT_BLOCKS or size(self._blocks) > _MOST_INPUT_BYTES:
            self._lay_out(tight=True)

    def modal(self, metadata: str) -> Block:
        box = {"type": "plain_text_input", "max_length": MOST_TYPED}
        blocks = [
            *prompt_excerpt(self._request.content.prompt, _PROMPT_BYTES),
            *self._view.preface(),
            *self._blocks,
            *self._consent(),
            field(_REASON, "Reason", box, optional=True),
            actions([controls.details(self._request)]),
        ]
        return modal(
            "Answer", blocks, close="Cancel", submit="Send", callback_id=ANSWER, metadata=metadata
        )

    def read(self, submission: Submission) -> tuple[Response, str | None]:
        """The valid response, and the reason given for it. Raises `Mistakes`."""
        given, mistakes = self._view.blank(), {}
        for path, slot in self._slots.items():
            try:
                value = self._inputs[path].read(slot, submission)
            except Unreadable as problem:
                mistakes[slot.block_id(problem.part)] = str(problem)
            else:
                parent: dict[str, Any] = given.setdefault(path[0], {}) if path[1:] else given
                parent[path[-1]] = value
        try:
            response: Response = self._request.content.validate_response(given)
        except InvalidResponse as invalid:
            raise Mistakes(self.beside_inputs(invalid, mistakes)) from None
        if mistakes := mistakes or self._unconfirmed(response, submission):
            raise Mistakes(mistakes)
        return response, submission.text(_REASON) or None

    def _lay_out(self, *, tight: bool) -> None:
        self._slots = {path: Slot(f"input{n}", tight) for n, path in enumerate(self._inputs)}
        self._blocks = [
            block for path, slot in self._slots.items() for block in self._inputs[path].blocks(slot)
        ]

    def _consent(self) -> list[Block]:
        """Slack cannot put a confirmation on a modal's submit button, so there is a box to tick."""
        choices = self._view.choices()
        irreversible = [choice for choice in choices if choice.irreversible]
        if not irreversible:
            return []
        box = {"type": "checkboxes", "options": [option("I understand", 0)]}
        label = "If your answer cannot be undone"
        optional = len(irreversible) < len(choices)
        return [field(_CONSENT, label, box, optional=optional, hint=_impacts(irreversible))]

    def _unconfirmed(self, response: Response, submission: Submission) -> dict[str, str]:
        irreversible = [choice for choice in self._view.chosen(response) if choice.irreversible]
        if not irreversible or submission.picked(_CONSENT):
            return {}
        return {_CONSENT: f"Tick this to go ahead. {_impacts(irreversible)}"}

    def beside_inputs(
        self, invalid: InvalidResponse | EditRefused, known: dict[str, str]
    ) -> dict[str, str]:
        """An input that could not be read is missing from the response; its own words are best."""
        slots = {".".join(path): slot for path, slot in self._slots.items()}
        unread = {block_id.partition(".")[0] for block_id in known}
        mistakes = dict(known)
        for place, problem in invalid.problems.items():
            if place in slots and slots[place].name not in unread:
                mistakes[slots[place].block_id()] = problem
        return mistakes or {_REASON: str(invalid)}


def _impacts(choices: list[Choice]) -> str:
    return " · ".join(f"{one_line(each.label, 40)}: {impact(each)}" for each in choices)


def forward_modal(request: Request, metadata: str) -> Block:
    places = {
        "type": "conversations_select",
        "filter": {"include": ["im", "public", "private"], "exclude_bot_users": True},
    }
    box = {"type": "plain_text_input", "multiline": True, "max_length": 500}
    blocks = [
        *prompt_excerpt(request.content.prompt, 600),
        field(_RECIPIENT, "Person or channel", places),
        field(_NOTE, "Note", box, optional=True),
        context("They get a card of their own. Yours can still be answered."),
    ]
    return modal(
        "Forward", blocks, close="Cancel", submit="Forward", callback_id=FORWARD, metadata=metadata
    )


def read_forward(submission: Submission) -> tuple[str, str | None]:
    """The recipient as `@ID` or `#ID`, and the note. Raises `Mistakes`."""
    picked = submission.text(_RECIPIENT, "selected_conversation")
    if not picked:
        raise wrong_recipient("Choose a person or a channel.")
    # For a direct message, the menu gives the ID of the person.
    sigil = "@" if picked.startswith(("U", "W")) else "#"
    return sigil + picked, submission.text(_NOTE) or None


def wrong_recipient(problem: str) -> Mistakes:
    return Mistakes({_RECIPIENT: problem})
