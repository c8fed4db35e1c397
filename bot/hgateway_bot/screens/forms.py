"""The modals that take input: an answer, a refusal and a forward."""

from collections.abc import Sequence
from typing import Any

from hgateway_present import changes, revision
from hgateway_present import status as story
from hgateway_present.inputs import MOST_TYPED, Slot, Submission, Unreadable
from hgateway_present.lines import excerpt, italic, line
from hgateway_present.markdown import prompt_excerpt
from hgateway_present.text import one_line
from hgateway_present.views import Path, view_of
from hgateway_present.views.choices import impact
from hgateway_routing.errors import EditRefused
from hgateway_routing.requests.base import Response
from hgateway_routing.requests.records import Request
from hgateway_sdk import Choice, InvalidResponse

from ..blockkit.blocks import Block, actions, context, field, modal, option, plain, section, size
from . import controls

ANSWER = "answer"
REFUSE = "refuse"
FORWARD = "forward"

# Slack takes 100 blocks and 250 kB. The rest is left for what surrounds the inputs.
_MOST_INPUT_BLOCKS = 92
_MOST_INPUT_BYTES = 200_000
_PROMPT_BYTES = 3000
_CONSENT = "consent"
_REASON = "reason"
_RECIPIENT = "recipient"
_NOTE = "note"
_LOCKED = line(italic("🔒 Locked by a rule"))


class Mistakes(Exception):
    """What to show beside a form's inputs, by `block_id`."""

    def __init__(self, by_block: dict[str, str]) -> None:
        super().__init__(by_block)
        self.by_block = {block_id: one_line(text, 1200) for block_id, text in by_block.items()}


class AnswerForm:
    """Its layout follows from the content alone, so any replica can read what another showed.

    A value that the rules lock keeps its `block_id`, and is shown without an input.
    """

    def __init__(self, request: Request, *, presuming: bool = False) -> None:
        self._request = request
        self._view = view_of(request.content, request.terms.editable)
        self._inputs = self._view.inputs() | (self._view.presumed() if presuming else {})
        self._lay_out(tight=False)
        blocks = [block for each in self._blocks.values() for block in each]
        if len(blocks) > _MOST_INPUT_BLOCKS or size(blocks) > _MOST_INPUT_BYTES:
            self._lay_out(tight=True)

    def modal(self, metadata: str) -> Block:
        locked = self._view.locked()
        read_only = changes.proposed(locked.values())
        blocks = [
            *prompt_excerpt(self._request.content.prompt, _PROMPT_BYTES),
            *excerpt(revision.changed(self._request), _PROMPT_BYTES),
            *self._view.preface(),
            *excerpt([_LOCKED, *read_only] if locked else [], _PROMPT_BYTES),
            *(block for path in self._slots if path not in locked for block in self._shown(path)),
            *_consent(self._view.choices()),
            _reason(),
            actions([controls.details(self._request)]),
        ]
        return modal(
            "Answer", blocks, close="Cancel", submit="Send", callback_id=ANSWER, metadata=metadata
        )

    def read(self, submission: Submission) -> tuple[Response, str | None]:
        """The valid response, and the reason given for it. Raises `Mistakes`."""
        content, given, mistakes = self._request.content, self._view.blank(), {}
        for path, slot in self._slots.items():
            # Not by what is locked now: the terms may have tightened since the form was opened.
            if path in self._view.fields() and slot.block_id() not in submission.block_ids:
                continue
            try:
                value = self._inputs[path].read(slot, submission)
            except Unreadable as problem:
                mistakes[slot.block_id(problem.part)] = str(problem)
            else:
                parent: dict[str, Any] = given.setdefault(path[0], {}) if path[1:] else given
                parent[path[-1]] = value
        # A refusal uses no values, so none can stand in its way.
        refusal = content._refusal if content._is_refusal(given) else None
        try:
            response: Response = content.validate_response(given)
        except InvalidResponse as invalid:
            if refusal is None:
                raise Mistakes(self.beside_inputs(invalid, mistakes, submission)) from None
            response = dict(refusal)
        if mistakes and refusal is None:
            raise Mistakes(mistakes)
        _check_consent(self._view.chosen(response), submission)
        return response, submission.text(_REASON) or None

    def _lay_out(self, *, tight: bool) -> None:
        self._slots = {path: Slot(f"input{n}", tight) for n, path in enumerate(self._inputs)}
        self._blocks = {path: self._inputs[path].blocks(slot) for path, slot in self._slots.items()}

    def _shown(self, path: Path) -> list[Block]:
        """Slack would not send a refusal while a required box is empty, so `read` requires it."""
        if self._request.content._refusal and path in self._view.fields():
            return [_needed_to_go_ahead(block) for block in self._blocks[path]]
        return self._blocks[path]

    def beside_inputs(
        self, invalid: InvalidResponse | EditRefused, known: dict[str, str], submission: Submission
    ) -> dict[str, str]:
        """An input that could not be read is missing from the response; its own words are best."""
        slots = {
            ".".join(path): slot
            for path, slot in self._slots.items()
            if slot.block_id() in submission.block_ids
        }
        unread = {block_id.partition(".")[0] for block_id in known}
        mistakes = dict(known)
        for place, problem in invalid.problems.items():
            if place in slots and slots[place].name not in unread:
                mistakes[slots[place].block_id()] = problem
        return mistakes or {_REASON: str(invalid)}


def _needed_to_go_ahead(block: Block) -> Block:
    """Slack adds "(optional)" to the label, which is true only of a refusal."""
    if block.get("optional", True):
        return block
    hint = f"Needed, unless you reject. {block.get('hint', {}).get('text', '')}"
    return block | {"optional": True, "hint": plain(hint, 2000)}


def refusal_modal(request: Request, metadata: str) -> Block:
    blocks = [
        *prompt_excerpt(request.content.prompt, _PROMPT_BYTES),
        *map(section, filter(None, [story.only_refusable(request)])),
        *_consent(_refusing(request)),
        _reason(),
    ]
    return modal(
        "Reject", blocks, close="Cancel", submit="Reject", callback_id=REFUSE, metadata=metadata
    )


def read_refusal(request: Request, submission: Submission) -> str | None:
    """The reason. Raises `Mistakes`."""
    _check_consent(_refusing(request), submission)
    return submission.text(_REASON) or None


def _refusing(request: Request) -> Sequence[Choice]:
    refusal = request.content._refusal
    return view_of(request.content).chosen(dict(refusal)) if refusal else ()


def _reason() -> Block:
    box = {"type": "plain_text_input", "max_length": MOST_TYPED}
    return field(_REASON, "Reason", box, optional=True)


def _consent(choices: Sequence[Choice]) -> list[Block]:
    """Slack cannot put a confirmation on a modal's submit button, so there is a box to tick."""
    irreversible = [choice for choice in choices if choice.irreversible]
    if not irreversible:
        return []
    box = {"type": "checkboxes", "options": [option("I understand", 0)]}
    label = "If your answer cannot be undone"
    optional = len(irreversible) < len(choices)
    return [field(_CONSENT, label, box, optional=optional, hint=_impacts(irreversible))]


def _check_consent(chosen: Sequence[Choice], submission: Submission) -> None:
    irreversible = [choice for choice in chosen if choice.irreversible]
    if irreversible and not submission.picked(_CONSENT):
        raise Mistakes({_CONSENT: f"Tick this to go ahead. {_impacts(irreversible)}"})


def _impacts(choices: list[Choice]) -> str:
    return " · ".join(f"{one_line(each.label, 40)}: {impact(each)}" for each in choices)


def forward_modal(request: Request, metadata: str, warning: Sequence[Block] = ()) -> Block:
    places = {
        "type": "conversations_select",
        "filter": {"include": ["im", "public", "private"], "exclude_bot_users": True},
    }
    box = {"type": "plain_text_input", "multiline": True, "max_length": 500}
    blocks = [
        *prompt_excerpt(request.content.prompt, 600),
        field(_RECIPIENT, "Person or channel", places),
        *warning,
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


def widening_warning(submission: Submission, to: str, *, is_public: bool) -> list[Block]:
    """The box is named after the channel, so a tick is for no other. Raises `Mistakes` if shown."""
    if _CONSENT + to in submission.block_ids:
        raise Mistakes({_CONSENT + to: "Tick this to go ahead, or choose someone else."})
    who = f"anyone in the workspace can read <{to}>" if is_public else f"all of <{to}> will see it"
    box = {"type": "checkboxes", "options": [option("I understand", 0)]}
    return [
        section(f"⚠️ *This request has been private so far*, and {who}. Nothing is sent yet."),
        field(_CONSENT + to, "To show them the request and its details", box, optional=True),
    ]


def agrees_to_widen(submission: Submission, to: str) -> bool:
    return bool(submission.picked(_CONSENT + to))


def wrong_recipient(problem: str) -> Mistakes:
    return Mistakes({_RECIPIENT: problem})
