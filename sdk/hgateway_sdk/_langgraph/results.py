"""Keeping what a call has returned, so that a replay of its task does not run it again.

A result is saved in the checkpoint, on the envelope of its approval: one more resume value would
change the id of the task's next interrupt. A call that a rule allowed has no envelope, so the
process keeps its latest results too.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from .task import Task

_RESULT = "__hgateway_result__"


@dataclass(frozen=True)
class SavedResult:
    """A call's return value, and the keys of the questions that it asked, in order."""

    value: Any
    asked: list[str] = field(default_factory=list)


@dataclass
class LastRun:
    """What this process knows of a call. `attempt` lets a body that has paused start again."""

    fingerprint: str = ""
    returned: SavedResult | None = None
    attempt: str | None = None


@lru_cache(maxsize=256)
def last_run(thread_id: str, checkpoint_ns: str, call_id: str) -> LastRun:
    """Return a call's record, which is empty at first."""
    return LastRun()


class ResultStore:
    """Saves and loads the result of one call of a task. `fingerprint` stands for its arguments."""

    def __init__(self, task: Task, call_id: str, fingerprint: str) -> None:
        self._task, self._fingerprint, self._name = task, fingerprint, f"{call_id}/{fingerprint}"
        self._serde = getattr(task.checkpointer, "serde", None)
        self.last_run = last_run(task.thread_id, task.checkpoint_ns, call_id)

    def load(self) -> SavedResult | None:
        for held in self._task.held():
            for each in held if isinstance(held, list) else [held]:
                note = each.get(_RESULT) if isinstance(each, Mapping) else None
                if self._serde and note and note["call"] == self._name:
                    value = self._serde.loads_typed(tuple(note["value"]))
                    is_tuple = note["is_tuple"] and isinstance(value, list)
                    return SavedResult(tuple(value) if is_tuple else value, note["asked"])
        return self.last_run.returned if self.last_run.fingerprint == self._fingerprint else None

    def save(self, returned: SavedResult, approvals: Collection[str | None]) -> None:
        """Keep a result in this process, and on the envelopes of the requests in `approvals`."""
        self.last_run.fingerprint, self.last_run.returned = self._fingerprint, returned
        if not (approvals and self._serde):
            return
        try:
            saved = self._serde.dumps_typed(returned.value)
        except Exception:
            # This is what the model is given of such an object.
            saved = self._serde.dumps_typed(str(returned.value))
        note: dict[str, Any] = {"call": self._name, "asked": returned.asked, "value": list(saved)}
        note["is_tuple"] = isinstance(returned.value, tuple)

        def noted(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(noted, value))
            is_its = isinstance(value, Mapping) and value.get("hitl_instance_id") in approvals
            return {**value, _RESULT: note} if is_its else value

        self._task.change_held(noted)
