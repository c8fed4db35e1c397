"""The LangGraph task that is running. Every use of LangGraph's private names is in this module.

LangGraph is imported late: the gateway imports this package for its models alone.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._answer import Answer
from .._content_base import HitlContent
from .._drivers.invocation import Invocation
from .._wire import Question
from .ledger import Ledger


@dataclass(frozen=True)
class Unanswered:
    """The exception with which LangGraph pauses, caught on its way out."""

    signal: Exception

    def show(self, value: object) -> None:
        """Set what the paused graph shows. It is read when the signal leaves the task."""
        (interrupt,) = self.signal.args[0]
        interrupt.value = value


@dataclass(frozen=True)
class Task:
    """One execution of a node, as seen from the node or from one of its tool calls."""

    ledger: Ledger
    thread_id: str
    run_id: str
    checkpoint_ns: str
    node: str | None
    tool_call_id: str | None
    has_checkpointer: bool
    invocation: Invocation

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
        return cls(
            ledger=_ledger_of(scratchpad),
            thread_id=_text(configurable, "thread_id"),
            run_id=_text(configurable, "run_id"),
            checkpoint_ns=_text(configurable, "checkpoint_ns"),
            node=metadata.get("langgraph_node"),
            tool_call_id=metadata.get("lc_tool_call_id"),
            has_checkpointer=configurable.get("__pregel_checkpointer") not in (None, False),
            invocation=Invocation.of(configurable),
        )

    def next_question(self, hitl_key: str) -> Question:
        return self.ledger.next_question(self.checkpoint_ns, hitl_key, self.tool_call_id)

    def answer(self, question: Question, content: HitlContent[Any]) -> Answer | Unanswered:
        """Look among the task's resume values. This needs no network."""
        from langgraph.errors import GraphInterrupt
        from langgraph.types import interrupt

        try:
            return self.ledger.answer(question, content, lambda: interrupt(None))
        except GraphInterrupt as signal:
            return Unanswered(signal)


def _ledger_of(scratchpad: Any) -> Ledger:
    # The ledger must live exactly as long as the scratchpad, which takes neither attributes nor
    # weak references, so it rides on one of the scratchpad's closures. A retry keeps that closure
    # but gets a new interrupt counter, and with it a new ledger.
    ledgers: dict[object, Ledger] = vars(scratchpad.get_null_resume).setdefault("hgateway", {})
    return ledgers.setdefault(scratchpad.interrupt_counter, Ledger())


def _text(configurable: Mapping[str, Any], key: str) -> str:
    value = configurable.get(key)
    return "" if value is None else str(value)
