"""The answers that one execution of a LangGraph task holds, each filed under its question.

LangGraph hands out resume values by position. On its own that gives a repeated resume to the
node's next question, and one parallel tool's approval to another.
"""

import logging
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Protocol

from pydantic import ValidationError

from .._answer import Answer
from .._content_base import HitlContent
from .._errors import InvalidResponse
from .._wire import Envelope, Question, Resolution

log = logging.getLogger("hgateway_sdk")


class ResumeValues(Protocol):
    def take(self) -> object:
        """The task's next one, which is saved with it from now on. Pauses if none is left."""

    def held(self) -> list[object]:
        """All of the task's, taken or not."""

    def of_other_tasks(self) -> Iterable[object]:
        """Those of this run that replace an answer of this task."""

    def may_answer(self, bare: object, question: Question, fallback: object) -> bool:
        """Whether a bare value may have been meant for this question."""

    def adopt(self, value: object) -> None:
        """Make another task's one of this task's too."""


class Ledger:
    """Shared by everything that runs in the task, parallel tools included."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._asked: Counter[tuple[str, str | None]] = Counter()
        self._answers: dict[Question, Answer] = {}
        self._bare: deque[object] = deque()
        self._read: set[Question] = set()

    def next_question(
        self, checkpoint_ns: str, hitl_key: str, tool_call_id: str | None
    ) -> Question:
        """Each tool call counts for itself, since parallel ones start in any order."""
        with self.lock:
            occurrence = self._asked[hitl_key, tool_call_id]
            self._asked[hitl_key, tool_call_id] += 1
        return Question(checkpoint_ns, hitl_key, occurrence, tool_call_id)

    def rewind(self, questions: Iterable[Question]) -> None:
        """Have these asked again as the same questions."""
        with self.lock:
            self._asked.subtract((each.hitl_key, each.tool_call_id) for each in questions)

    def answers(
        self, question: Question, content: HitlContent[Any], values: ResumeValues, fallback: object
    ) -> list[Answer]:
        """The question's own answer, and then those that were asked for in its place."""
        with self.lock:
            while question not in self._answers:
                if not self._bare:
                    self._file(values.take())
                elif values.may_answer(bare := self._bare.popleft(), question, fallback):
                    self._file_bare(bare, question, content)
            first = self._answers[question]
            for envelope in _replacing(first, values.of_other_tasks()):
                if envelope not in envelopes_in(values.held()):
                    values.adopt(envelope.model_dump(mode="json"))
            later = [each.question for each in _replacing(first, values.held())]
            # Taken now, because a task that fails keeps only the values that it has taken.
            while not self._answers.keys() >= set(later):
                self._file(values.take())
            self._read |= {question, *later}
            return [self._answers[each] for each in (question, *later)]

    def unread(self, values: ResumeValues) -> list[Envelope]:
        """The answers that must be read, and have not been."""
        held = envelopes_in(values.held())
        return [each for each in held if each.must_be_read and each.question not in self._read]

    def keep(self, envelope: Envelope, values: ResumeValues) -> None:
        with self.lock:
            while envelope.question not in self._answers:
                self._file(values.take())

    def _file(self, value: object) -> None:
        if not is_envelope(value):
            self._bare.append(value)
        for envelope in envelopes_in([value]):
            self._answers.setdefault(envelope.question, Answer.of(envelope))

    def _file_bare(self, value: object, question: Question, content: HitlContent[Any]) -> None:
        try:
            content.validate_response(value)
        except InvalidResponse as error:
            log.warning("resume_skipped: no valid response to %r (%s)", question.hitl_key, error)
        else:
            self._answers[question] = Answer(value, Resolution("local"))


def envelopes_in(values: Iterable[object]) -> Iterator[Envelope]:
    """A resume value is one envelope, or a list of them for questions that were open together."""
    for value in filter(is_envelope, values):
        for each in value if isinstance(value, list) else [value]:
            with suppress(ValidationError):
                yield Envelope.model_validate(each)


def is_envelope(value: object) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, Mapping) and "__hgateway_answer__" in first


def _replacing(answer: Answer, values: Iterable[object]) -> list[Envelope]:
    request_id = answer.resolution.hitl_instance_id
    return [e for e in envelopes_in(values) if e.memo and request_id in e.memo.replaces]
