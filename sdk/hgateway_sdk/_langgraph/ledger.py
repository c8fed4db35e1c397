"""The answers that one execution of a LangGraph task holds, each filed under its question.

LangGraph hands out resume values by position. On its own that gives a repeated resume to the
node's next question, and one parallel tool's approval to another.
"""

import logging
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from .._answer import Answer
from .._content_base import HitlContent
from .._errors import InvalidResponse
from .._wire import Envelope, Question, Resolution

if TYPE_CHECKING:
    from .task import Task

log = logging.getLogger("hgateway_sdk")


class Ledger:
    """Matches a task's resume values to its questions. Its parallel tools share it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._asked: Counter[tuple[str, str | None]] = Counter()
        self._answers: dict[Question, Answer] = {}
        self._bare: deque[object] = deque()
        self._read: set[Question] = set()

    def next_question(
        self, checkpoint_ns: str, hitl_key: str, tool_call_id: str | None
    ) -> Question:
        """Number a question. Each tool call counts its own, as parallel ones start in any order."""
        with self.lock:
            occurrence = self._asked[hitl_key, tool_call_id]
            self._asked[hitl_key, tool_call_id] += 1
        return Question(checkpoint_ns, hitl_key, occurrence, tool_call_id)

    def rewind(self, questions: Iterable[Question]) -> None:
        """Have these asked again as the same questions."""
        with self.lock:
            self._asked.subtract((each.hitl_key, each.tool_call_id) for each in questions)

    def answers(
        self, question: Question, content: HitlContent[Any], task: "Task", fallback: object
    ) -> list[Answer]:
        """Return the question's own answer, followed by those that replace it."""
        with self.lock:
            while question not in self._answers:
                if not self._bare:
                    self._file(task.take())
                elif task.may_answer(bare := self._bare.popleft(), question, fallback):
                    self._file_bare(bare, question, content)
            first = self._answers[question]
            for envelope in _replacing(first, task.execution.arrivals.replacing):
                if envelope not in envelopes_in(task.held()):
                    task.adopt(envelope.model_dump(mode="json"))
            later = [each.question for each in _replacing(first, task.held())]
            # Taken now, because a task that fails keeps only the values that it has taken.
            while not self._answers.keys() >= set(later):
                self._file(task.take())
            self._read |= {question, *later}
            return [self._answers[each] for each in (question, *later)]

    def unread(self, task: "Task") -> list[Envelope]:
        """List the answers that must be read, and have not been."""
        held = envelopes_in(task.held())
        return [each for each in held if each.must_be_read and each.question not in self._read]

    def keep(self, envelope: Envelope, task: "Task") -> None:
        with self.lock:
            while envelope.question not in self._answers:
                self._file(task.take())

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
    """Yield the envelopes in resume values, each of which may be one or a list of them."""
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
