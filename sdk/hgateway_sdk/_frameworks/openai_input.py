"""Giving each run of the OpenAI Agents SDK its session, from the input that it starts with."""

from collections.abc import Mapping
from typing import Any

from agents import Agent, RunState
from agents.run import AgentRunner
from agents.run_internal.run_grouping import resolve_run_grouping

from .._gate.sessions import (
    AgentSession,
    InputItem,
    current_session,
    held_session,
    holding,
    session_of_run,
)
from .adapting import wrapping
from .openai_pauses import recall_session


@wrapping(AgentRunner, "run")
async def _run(
    run: Any, runner: AgentRunner, starting_agent: Agent[Any], input: Any, **options: Any
) -> Any:
    with holding(held_session, _session(input, options)):
        return await run(runner, starting_agent, input, **options)


@wrapping(AgentRunner, "run_streamed")
def _run_streamed(
    run: Any, runner: AgentRunner, starting_agent: Agent[Any], input: Any, **options: Any
) -> Any:
    with holding(held_session, _session(input, options)):
        return run(runner, starting_agent, input, **options)


def _session(given: Any, options: Mapping[str, Any]) -> AgentSession:
    """Choose a run's session. Nothing is sent unless the run comes to a gated agent."""
    if isinstance(given, RunState):
        saved = recall_session(given._context) if given._context else AgentSession()
        outer = current_session()
        return outer if outer and saved.id in ("", outer.id) and not outer.takes_input else saved
    config = options.get("run_config")
    kind, name = resolve_run_grouping(
        conversation_id=options.get("conversation_id"),
        session=options.get("session"),
        group_id=config.get("group_id") if isinstance(config, dict) else config and config.group_id,
    )
    items = map(_item, given) if isinstance(given, list) else [_item({"content": given})]
    has_history = bool(options.get("previous_response_id"))
    return session_of_run(
        None if kind == "run" else name, [*filter(None, items)], has_history=has_history
    )


def _item(item: Any) -> InputItem | None:
    """Read one item of a run's input. Instructions and reasoning are left out."""
    fields = item if isinstance(item, Mapping) else getattr(item, "__dict__", {})
    kind, role = fields.get("type", "message"), fields.get("role", "user")
    if kind == "reasoning" or role in ("system", "developer"):
        return None
    if kind != "message":
        return InputItem("tool")
    content = fields.get("content")
    parts = content if isinstance(content, list) else [{"text": content}]
    texts = (each.get("text") for each in parts if isinstance(each, Mapping))
    text = "\n".join(each for each in texts if isinstance(each, str))
    return InputItem("user", text) if role == "user" else InputItem("other")
