"""Where approvals come too fast to have been read. It speaks of keys, never of people."""

from collections import Counter

from pydantic import BaseModel
from pydantic_core import to_json

from ...audit.decisions import Decision

# A glance, and then skimming at 420 words a minute, of six characters each.
_GLANCE_SECONDS, _CHARACTERS_A_SECOND = 1.0, 42
_LEAST_APPROVALS, _LEAST_SHARE = 10, 0.25


class HastyKey(BaseModel):
    agent: str
    key: str
    approvals: int
    too_fast: int


class Haste:
    """Finds approvers who answer too fast to have read. Give it decisions, oldest first."""

    def __init__(self) -> None:
        self._approvals, self._too_fast = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        self._last_answers: dict[str, float] = {}

    def add(self, decision: Decision) -> None:
        """Note a decision. A card may wait for hours, so time counts from the last answer too."""
        at, person = decision.decided_at.timestamp(), decision.approvers[-1].id
        had = min(decision.seconds, at - self._last_answers.get(person, 0))
        self._last_answers[person] = at
        if decision.verdict == "approved":
            self._approvals[decision.agent, decision.key] += 1
            self._too_fast[decision.agent, decision.key] += had < _reading_time(decision)

    def keys(self) -> list[HastyKey]:
        return [
            HastyKey(agent=agent, key=key, approvals=approvals, too_fast=too_fast)
            for (agent, key), too_fast in self._too_fast.most_common()
            if (approvals := self._approvals[agent, key]) >= _LEAST_APPROVALS
            and too_fast >= _LEAST_SHARE * approvals
        ]


def _reading_time(decision: Decision) -> float:
    content = decision.content or {}
    fields = content.get("modifiable") or content.get("args") or ()
    length = len(content.get("prompt", "")) + len(content.get("statement", ""))
    length += sum(len(each["key"]) + len(to_json(each.get("value"))) for each in fields)
    return _GLANCE_SECONDS + length / _CHARACTERS_A_SECOND
