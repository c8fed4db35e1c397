"""Test a graph with scripted answers. It needs no gateway, API key or checkpointer."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import Enum
from typing import Any, Final, Literal

from ._answer import Answer, scripted
from ._content_base import HitlContent
from ._errors import HGatewayError, InvalidResponse
from ._features import RunFeatures
from ._gate.sessions import holding
from ._protocol.call_content import CallContent
from ._wire import Resolution

__all__ = ["ALLOW", "DENY", "TIMEOUT", "Asked", "Resolved", "ScriptError", "scripted_answers"]


class ScriptError(HGatewayError, AssertionError):
    """The script has no valid answer to a question that was asked."""


@dataclass(frozen=True)
class Asked:
    """A question that the graph asked, with the features that the cascade gave it.

    assert asked[0].content.prompt == "Ship build 412?"
    """

    hitl_key: str
    content: HitlContent[Any]
    features: RunFeatures

    @property
    def values(self) -> dict[str, Any]:
        """A gated call's arguments with their credentials masked, or other proposed values."""
        return {each.key: each.value for each in getattr(self.content, "modifiable", ())}


@dataclass(frozen=True)
class Resolved:
    """A response, with what `last_resolution()` is to say of it.

    Resolved({"decision": "reject"}, responders=["U123"], comment="Not on a Friday")
    """

    response: Mapping[str, Any]
    source: Literal["human", "timeout", "policy", "admin", "local"] = "human"
    responders: Sequence[str] = ()
    comment: str | None = None


class _Timeout(Enum):
    TIMEOUT = "TIMEOUT"


TIMEOUT: Final = _Timeout.TIMEOUT
"""Nobody answers, so the question's own `default_response` applies: `{"ship": TIMEOUT}`."""

ALLOW: Final[Mapping[str, Any]] = {"decision": "approve"}
"""Allows a gated call, by its tool's name. With edits: `{**ALLOW, "values": {"amount": 80}}`."""

DENY: Final[Mapping[str, Any]] = {"decision": "reject"}

_Outcome = Mapping[str, Any] | Resolved | _Timeout
_Entry = _Outcome | Callable[[Asked], _Outcome]


@contextmanager
def scripted_answers(answers: Mapping[str, _Entry | Sequence[_Entry]]) -> Iterator[list[Asked]]:
    """Answer questions at once, by `hitl_key`, and yield the list of those asked, in order.

    An answer is a response, a `Resolved`, `TIMEOUT`, or a function from `Asked` to one of these.
    A list gives one answer for each time the key is asked.

    with scripted_answers({"ship": {"decision": "approve"}}) as asked:
        assert graph.invoke({"build": 412})["shipped"]
    """
    script = _Script(answers)
    with holding(scripted, script):
        yield script.asked
    # A node's `except Exception` must not turn a broken script into a passing test.
    if script.errors:
        raise script.errors[0]


class _Script:
    def __init__(self, answers: Mapping[str, _Entry | Sequence[_Entry]]) -> None:
        self.asked: list[Asked] = []
        self.errors: list[ScriptError] = []
        self._answers = answers
        self._turns: Counter[str] = Counter()
        self._lock = threading.Lock()

    def __call__(self, hitl_key: str, content: HitlContent[Any], features: RunFeatures) -> Answer:
        asked = Asked(hitl_key, content, features)
        with self._lock:
            self.asked.append(asked)
            turn = self._turns[hitl_key]
            self._turns[hitl_key] += 1
        try:
            entry = self._entry(asked, turn)
            return _answer(asked, entry(asked) if callable(entry) else entry)
        except ScriptError as error:
            self.errors.append(error)
            raise

    def _entry(self, asked: Asked, turn: int) -> _Entry:
        if asked.hitl_key not in self._answers:
            raise ScriptError(
                f"{asked.hitl_key!r} was asked ({asked.content.prompt[:200]!r}), "
                f"but only {list(self._answers)} are scripted; add an answer for it"
            )
        entries = self._answers[asked.hitl_key]
        if not isinstance(entries, Sequence) or isinstance(entries, str):
            return entries
        if turn >= len(entries):
            raise ScriptError(
                f"{asked.hitl_key!r} was asked {turn + 1} times, "
                f"but its list has {len(entries)}; add another answer"
            )
        return entries[turn]


def _answer(asked: Asked, outcome: _Outcome) -> Answer:
    if outcome is TIMEOUT and isinstance(asked.content, CallContent):
        outcome = Resolved(DENY, "timeout")
    elif outcome is TIMEOUT:
        ttl = asked.features.ttl
        if ttl is None or ttl.default_response is None:
            raise ScriptError(
                f"{asked.hitl_key!r} has no default_response, so it would wait for ever; "
                "give it a TTL with one, or script a response"
            )
        outcome = Resolved(ttl.default_response, "timeout")
    elif not isinstance(outcome, Resolved):
        outcome = Resolved(outcome)
    try:
        response = asked.content.validate_response(outcome.response)
    except InvalidResponse as error:
        raise ScriptError(
            f"the answer scripted for {asked.hitl_key!r} is not a valid response ({error})"
        ) from None
    now = datetime.now(UTC)
    return Answer(
        response, Resolution(outcome.source, list(outcome.responders), outcome.comment, now)
    )
