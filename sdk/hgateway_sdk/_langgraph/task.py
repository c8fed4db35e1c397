"""The LangGraph task that is running. Every use of LangGraph's private names is in this module.

LangGraph is imported late: the gateway imports this package for its models alone.
"""

import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._answer import Answer
from .._content_base import HitlContent
from .._drivers.invocation import Invocation
from .._errors import AnswerUnused
from .._limits import MAX_RETURNED
from .._wire import Question
from .attempts import Attempt
from .ledger import Ledger
from .neighbours import Neighbours
from .version import require_langgraph


@dataclass(frozen=True)
class Unanswered:
    """The exception with which LangGraph pauses, caught on its way out."""

    signal: Exception

    def show(self, value: object) -> None:
        """Set what the paused graph shows. It is read when the signal leaves the task."""
        (interrupt,) = self.signal.args[0]
        interrupt.value = value


@dataclass
class Execution:
    """What one execution of a task shares with its tool calls. Maps are by tool call id."""

    failed_go_aheads: defaultdict[str | None, list[str]]
    """This alone outlasts a retry under `RetryPolicy`."""
    ledger: Ledger = field(default_factory=Ledger)
    neighbours: Neighbours = field(default_factory=Neighbours)
    calls: Counter[tuple[str | None, str]] = field(default_factory=Counter)
    failed_attempts: dict[str | None, Attempt] = field(default_factory=dict)
    stopped: dict[str | None, AnswerUnused] = field(default_factory=dict)
    gated: dict[tuple[str, str | None, str], Question] = field(default_factory=dict)
    """The last use of each gated call: by tool, tool call id and arguments."""
    returned: deque[str] = field(default_factory=lambda: deque(maxlen=MAX_RETURNED))
    """The gated calls that have. A pause notes them, so its answer brings them to the replay."""


@dataclass(frozen=True)
class Task:
    """One execution of a node, as seen from the node or from one of its tool calls."""

    execution: Execution
    thread_id: str
    run_id: str
    checkpoint_ns: str
    node: str | None
    tool_call_id: str | None
    checkpointer: Any
    invocation: Invocation
    _configurable: Mapping[str, Any] = field(repr=False)

    @classmethod
    def current(cls) -> "Task | None":
        # If LangGraph has not been imported, no graph is running. It need not even be installed.
        if (langgraph_config := sys.modules.get("langgraph.config")) is None:
            return None
        try:
            config = langgraph_config.get_config()
        except RuntimeError:
            return None
        configurable, metadata = config.get("configurable", {}), config.get("metadata", {})
        if (scratchpad := configurable.get("__pregel_scratchpad")) is None:
            return None
        require_langgraph()
        checkpointer = configurable.get("__pregel_checkpointer")
        return cls(
            execution=_execution_of(scratchpad),
            thread_id=_text(configurable, "thread_id"),
            run_id=_text(configurable, "run_id"),
            checkpoint_ns=_text(configurable, "checkpoint_ns"),
            node=metadata.get("langgraph_node"),
            tool_call_id=metadata.get("lc_tool_call_id"),
            checkpointer=None if checkpointer is False else checkpointer,
            invocation=Invocation.of(configurable),
            _configurable=configurable,
        )

    @property
    def ledger(self) -> Ledger:
        return self.execution.ledger

    @property
    def failed_go_aheads(self) -> list[str]:
        """The requests whose approved work has failed, in this node or this tool call."""
        return self.execution.failed_go_aheads[self.tool_call_id]

    def next_question(self, hitl_key: str) -> Question:
        return self.ledger.next_question(self.checkpoint_ns, hitl_key, self.tool_call_id)

    def answers(self, question: Question, content: HitlContent[Any]) -> list[Answer] | Unanswered:
        """Look among the task's resume values. This needs no network."""
        from langgraph.errors import GraphInterrupt

        try:
            return self.ledger.answers(question, content, self)
        except GraphInterrupt as signal:
            return Unanswered(signal)

    def take(self) -> object:
        from langgraph.types import interrupt

        return interrupt(None)

    def held(self) -> list[object]:
        scratchpad = self._configurable["__pregel_scratchpad"]
        return [*scratchpad.resume, scratchpad.get_null_resume(False)]

    def of_other_tasks(self) -> Iterable[object]:
        return list((self._configurable.get("__pregel_resume_map") or {}).values())

    def adopt(self, value: object) -> None:
        self._configurable["__pregel_scratchpad"].resume.append(value)

    def change_held(self, change: Callable[[object], object]) -> None:
        """The changed values are what is saved when the task pauses or fails."""
        values = self._configurable["__pregel_scratchpad"].resume
        with self.ledger.lock:
            values[:] = map(change, values)
            self._configurable["__pregel_send"]([("__resume__", values)])


def is_control_flow(error: Exception) -> bool:
    """A pause, or a command for the parent graph, leaves a node as an exception."""
    from langgraph.errors import GraphBubbleUp

    return isinstance(error, GraphBubbleUp)


def is_parent_command(error: Exception) -> bool:
    """A subgraph's command ends the node that called it, and the graph goes on."""
    from langgraph.errors import ParentCommand

    return isinstance(error, ParentCommand)


def _execution_of(scratchpad: Any) -> Execution:
    # It must live exactly as long as the scratchpad, which takes neither attributes nor weak
    # references, so it rides on one of the scratchpad's closures. A retry keeps that closure but
    # gets a new interrupt counter, and with it a new execution.
    kept = vars(scratchpad.get_null_resume).setdefault("hgateway", {})
    if (counter := scratchpad.interrupt_counter) not in kept:
        kept.setdefault(counter, Execution(kept.setdefault("failed", defaultdict(list))))
    execution: Execution = kept[counter]
    return execution


def _text(configurable: Mapping[str, Any], key: str) -> str:
    value = configurable.get(key)
    return "" if value is None else str(value)
