"""Plain interrupts from tools that share one task, which LangGraph tells apart only by timing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._drivers.dialogue import Ask, Dialogue
from ..._drivers.prompts import code, prompt
from ..._masking import Masking
from ..._state import outgoing_state

Call = tuple[str, Any]

_MOST_ARGUMENT_CHARACTERS = 300


def calls_sharing(task_path: Sequence[Any] | None, state: Any) -> list[Call]:
    """The unanswered tool calls that a task may be running side by side, as a `ToolNode` does."""
    # A task that was sent, as `create_agent` sends each call, has one call to itself.
    if task_path and task_path[0] == "__pregel_push":
        return []
    messages = state.get("messages") if isinstance(state, Mapping) else state
    last = messages[-1] if isinstance(messages, list) and messages else None
    calls = last.get("tool_calls") if isinstance(last, dict) else getattr(last, "tool_calls", None)
    if not isinstance(calls, list) or len(calls) < 2:
        return []
    return [(str(each.get("name")), each.get("args")) for each in calls if isinstance(each, dict)]


def naming(calls: list[Call], dialogue: Dialogue, masking: Masking) -> Dialogue:
    """The same cards, each of which says first that its answer could reach any of the calls."""
    if not calls:
        return dialogue
    notice = f"**This answer may reach any of these {len(calls)} tool calls,** which run together:"
    listed = "\n".join(f"- {code(name)} {code(_brief(args, masking))}" for name, args in calls)

    def noticed(ask: Ask) -> Ask:
        text = prompt(notice, listed, ask.content.prompt)
        return replace(ask, content=replace(ask.content, prompt=text))

    return replace(dialogue, asks=list(map(noticed, dialogue.asks)))


def _brief(args: Any, masking: Masking) -> str:
    text = json.dumps(outgoing_state(args, masking.for_arguments), ensure_ascii=False)
    return (
        text if len(text) <= _MOST_ARGUMENT_CHARACTERS else f"{text[:_MOST_ARGUMENT_CHARACTERS]}…"
    )
