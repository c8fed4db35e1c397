"""Reading the user's words from a graph's input, before any node or middleware can add to it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command

from .._gate.sessions import CONFIG_KEY, InputItem, session_of_run
from .adapting import wrapping


@wrapping(PregelLoop, "_first")
def _begin(first: Any, loop: PregelLoop, *args: Any, **named: Any) -> Any:
    """Put a run's session in its config. Nothing is sent unless the run comes to a gate."""
    configurable = loop.config.get("configurable", {})
    # A subgraph's config has its parent's, even in a thread that inherits no context.
    if not (loop.is_nested and CONFIG_KEY in configurable):
        thread_id = configurable.get("thread_id")
        given = [] if loop.is_nested else _items(loop.input)
        session = session_of_run(None if thread_id is None else str(thread_id), given)
        loop.config = {**loop.config, "configurable": {**configurable, CONFIG_KEY: session}}
    return first(loop, *args, **named)


def _items(given: object) -> list[InputItem]:
    state = given.update if isinstance(given, Command) else given
    found: Any = (
        state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", [])
    )
    try:
        messages = convert_to_messages(found if isinstance(found, list) else [found])
    except Exception:  # A graph may keep anything under that name.
        return []
    return [_item(each) for each in messages if each.type != "system"]


def _item(message: BaseMessage) -> InputItem:
    if isinstance(message, ToolMessage) or getattr(message, "tool_calls", None):
        return InputItem("tool")
    if not isinstance(message, HumanMessage):
        return InputItem("other")
    # LangChain marks the human messages that its middleware writes, such as summaries.
    is_written = "lc_source" in message.additional_kwargs
    return InputItem("summary") if is_written else InputItem("user", str(message.text))
