"""Plain interrupts from tools that share one task, which LangGraph tells apart only by timing."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._drivers.dialogue import Ask, Dialogue
from ..._drivers.prompts import code, prompt
from ..._protocol.masking.patterns import Masking
from ..._protocol.masking.state import outgoing_state

Call = tuple[str, Any]

_MOST_ARGUMENT_CHARACTERS = 300


def calls_sharing(task: Any, state: Any, interrupt_id: str) -> list[Call]:
    """The unanswered tool calls that a task may be running side by side, as a `ToolNode` does.

    `task` is LangGraph's, or a server's JSON of it, with the state of its subgraphs.
    """
    inner = field_of(task, "state")
    for each in field_of(inner, "tasks") or ():
        if any(field_of(one, "id") == interrupt_id for one in field_of(each, "interrupts")):
            return calls_sharing(each, field_of(inner, "values"), interrupt_id)
    # A task that was sent, as `create_agent` sends each call, has one call to itself.
    if (path := field_of(task, "path")) and path[0] == "__pregel_push":
        return []
    # A `ToolNode` can be given any key for its messages.
    lists = state.values() if isinstance(state, Mapping) else [state]
    found = [field_of(each[-1], "tool_calls") for each in lists if isinstance(each, list) and each]
    calls = [call for each in found if isinstance(each, list) and each[1:] for call in each]
    by_id = {
        str(each.get("id") or n): each for n, each in enumerate(calls) if isinstance(each, dict)
    }
    return [(str(each.get("name")), each.get("args")) for each in by_id.values()]


def field_of(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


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
