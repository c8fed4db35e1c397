"""Graphs that know nothing of the gateway. Their input scripts what they do."""

import json
import operator
from typing import Annotated, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class ScriptedModel(BaseChatModel):
    """Makes the tool calls that the user's message lists as JSON, then stops."""

    _llm_type = "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        script = json.loads(messages[-1].content) if messages[-1].type == "human" else []
        calls = [
            {"id": f"call{n}", "name": name, "args": args} for n, (name, args) in enumerate(script)
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("", tool_calls=calls))])


def pay(to: str, amount: int, api_key: str = "") -> str:
    """Pay someone."""
    return f"RAN pay {to} {amount} {api_key}".strip()


def wipe(table: str) -> str:
    """Empty a table."""
    return f"RAN wipe {table}"


def agent(mode, **options):
    reviews = {"pay": True, "wipe": {"allowed_decisions": ["approve", "reject"]}}
    middleware = HumanInTheLoopMiddleware(reviews, interrupt_mode=mode)
    return create_agent(ScriptedModel(), [pay, wipe], middleware=[middleware], **options)


class Script(TypedDict, total=False):
    branches: list
    """For each parallel branch, the keyword arguments of its calls to `interrupt`."""
    log: Annotated[list, operator.add]


def branch(interrupts):
    return {"log": [[interrupt(**each) for each in interrupts]]}


def scripted_interrupts(**options):
    builder = StateGraph(Script).add_node(branch)
    builder.add_conditional_edges(
        START, lambda state: [Send("branch", each) for each in state["branches"]]
    )
    return builder.compile(**options)


batched, per_call, plain = agent("batched"), agent("per_call"), scripted_interrupts()
