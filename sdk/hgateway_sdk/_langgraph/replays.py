"""Giving a plain `interrupt()` its answer only if the replay asks what was answered.

LangGraph hands out a task's answers by position, and has no hook there. So the run reads its
checkpoints through a view that holds each task's answers in a list that checks its reader. This
rests on the local names of `interrupt`, which the tests of changed interrupts pin.
"""

import sys
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any

from .._drivers.dialogue import DialogueState, interrupt_identity
from .interrupts.shapes import actions_in
from .markers import interrupt_id_of

_RESUME, _INTERRUPT = "__resume__", "__interrupt__"
_MOST_EARLIER = 100


@dataclass(frozen=True)
class _Answered:
    identity: str
    requests: list[str]
    task_id: str
    tools: list[Any] | None = None
    """Set if the answer holds for any value, as long as it names these tools."""

    def covers(self, interrupt_id: str, value: Any, schema: Any) -> bool:
        if self.tools is not None:
            return self.tools == _tools_in(value)
        return self.identity == interrupt_identity(interrupt_id, value, schema)


@dataclass
class ReplayCheck:
    """Tracks what each answer of a thread was given for, by interrupt id."""

    answered: dict[str, _Answered] = field(default_factory=dict)
    outdated: dict[str, list[str]] = field(default_factory=dict)
    """The requests whose interrupt has asked something else since."""
    withheld: set[str] = field(default_factory=set)
    """The answers that the latest run was not given: an outdated one, and its task's later ones."""

    def expect(self, identity: str, value: Any, task_id: str, dialogue: DialogueState) -> None:
        """Hold later replays to this interrupt's value, if its answer lets the node go ahead."""
        if dialogue.is_ready and dialogue.go_aheads:
            tools = _tools_in(value) if dialogue.holds_if_changed else None
            self.answered[_id_in(identity)] = _Answered(identity, dialogue.last_ids, task_id, tools)

    def recall(self, task_id: str, dialogue: DialogueState) -> None:
        """Learn what the task's earlier answers were for, which another process may have given."""
        for plain in (each.plain for each in dialogue.requests if each.plain):
            for identity, requests in plain.earlier.items():
                self.answered.setdefault(_id_in(identity), _Answered(identity, requests, task_id))

    def earlier(self, task_id: str) -> dict[str, list[str]]:
        """List the task's earlier answers, to register with its next question for `recall`."""
        bound = [e for e in self.answered.values() if e.task_id == task_id and e.tools is None]
        return {each.identity: each.requests for each in bound[-_MOST_EARLIER:]}

    def applied_to(self, graph: Any) -> Any:
        """Return the graph, set up for one run in which a changed interrupt pauses again."""
        self.withheld = set()
        if not self.answered:
            return graph
        saver, view = graph.checkpointer, copy(graph.checkpointer)

        def covers(ids: Sequence[str], value: Any, schema: Any) -> bool:
            if (answered := self.answered.get(ids[0])) is None:
                return True
            # People were asked about the value as it came out of a checkpoint.
            value = saver.serde.loads_typed(saver.serde.dumps_typed(value))
            if answered.covers(ids[0], value, schema):
                return True
            self.outdated[ids[0]] = self.answered.pop(ids[0]).requests
            self.withheld.update(ids)
            return False

        async def aget_tuple(config: Any) -> Any:
            return _with_checks(await saver.aget_tuple(config), covers)

        view.get_tuple = lambda config: _with_checks(saver.get_tuple(config), covers)
        view.aget_tuple = aget_tuple
        return graph.copy({"checkpointer": view})


_Covers = Callable[[Sequence[str], Any, Any], bool]
"""Says whether an answer covers what is asked. It gets the ids of that answer and later ones."""


class _Answers(list[Any]):
    """A task's resume values. `interrupt` tests their truth before it takes one."""

    def __init__(self, saved: list[Any], covers: _Covers) -> None:
        super().__init__(saved)
        self._saved, self._covers = len(saved), covers

    def append(self, answer: Any) -> None:
        # LangGraph adds the run's answer each time that it prepares the task.
        if not any(each is answer for each in self[self._saved :]):
            super().append(answer)

    def __bool__(self) -> bool:
        from langgraph.types import interrupt

        caller = sys._getframe(1)
        if caller.f_code is interrupt.__code__ and caller.f_locals["idx"] < len(self):
            self._check(caller.f_locals)
        return len(self) > 0

    def _check(self, call: dict[str, Any]) -> None:
        namespace, position, adapter = call["conf"]["checkpoint_ns"], call["idx"], call["adapter"]
        ids = [interrupt_id_of(namespace, held) for held in range(position, len(self))]
        schema = adapter.json_schema() if adapter else call["response_schema"]
        if not self._covers(ids, call["value"], schema):
            del self[position:]
            call["conf"]["__pregel_send"]([(_RESUME, list(self))])


def _with_checks(checkpoint: Any, covers: _Covers) -> Any:
    if not (checkpoint and (writes := checkpoint.pending_writes)):
        return checkpoint
    paused: dict[str, list[Any]] = {task: [] for task, kind, _ in writes if kind == _INTERRUPT}
    others = []
    for task, kind, value in writes:
        if kind == _RESUME and task in paused:
            paused[task] = value
        else:
            others.append((task, kind, value))
    checked = [(task, _RESUME, _Answers(saved, covers)) for task, saved in paused.items()]
    return checkpoint._replace(pending_writes=[*others, *checked])


def _tools_in(value: Any) -> list[Any]:
    return [name for name, _ in actions_in(value)]


def _id_in(identity: str) -> str:
    return identity.partition(":")[0]
