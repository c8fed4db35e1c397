"""The answers that one execution of a LangGraph task holds, each filed under its question.

LangGraph hands out resume values by position. On its own that gives a repeated resume to the
node's next question, and one parallel tool's approval to another.
"""

import logging
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from .._answer import Answer
from .._content_base import HitlContent
from .._errors import InvalidResponse
from .._wire import Envelope, Question, Resolution

log = logging.getLogger("hgateway_sdk")


class Ledger:
    """Shared by everything that runs in the task, parallel tools included."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._asked: Counter[tuple[str, str | None]] = Counter()
        self._answers: dict[Question, Answer] = {}

    def next_question(
        self, checkpoint_ns: str, hitl_key: str, tool_call_id: str | None
    ) -> Question:
        """Each tool call counts for itself, since parallel ones start in any order."""
        with self._lock:
            occurrence = self._asked[hitl_key, tool_call_id]
            self._asked[hitl_key, tool_call_id] += 1
        return Question(checkpoint_ns, hitl_key, occurrence, tool_call_id)

    def answer(
        self, question: Question, content: HitlContent[Any], next_value: Callable[[], object]
    ) -> Answer:
        """Take resume values until one answers `question`. `next_value` raises if none is left."""
        with self._lock:
            while question not in self._answers:
                value = next_value()
                if isinstance(value, Mapping) and "__hgateway_answer__" in value:
                    self._file_envelope(value)
                else:
                    self._file_bare(value, question, content)
            return self._answers[question]

    def _file_envelope(self, value: object) -> None:
        try:
            envelope = Envelope.model_validate(value)
        except ValidationError:
            log.warning("resume_skipped: unreadable envelope; run the gateway's version of the SDK")
            return
        resolution = replace(envelope.resolution, hitl_instance_id=envelope.hitl_instance_id)
        answer = Answer(envelope.response, resolution, envelope.content_digest)
        self._answers.setdefault(envelope.question, answer)

    def _file_bare(self, value: object, question: Question, content: HitlContent[Any]) -> None:
        try:
            content.validate_response(value)
        except InvalidResponse as error:
            log.warning("resume_skipped: no valid response to %r (%s)", question.hitl_key, error)
        else:
            self._answers[question] = Answer(value, Resolution("local"))
