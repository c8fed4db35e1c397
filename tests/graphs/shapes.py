"""Graphs of every shape that asks, served by the tests' LangGraph server.

Each appends `name=decision` to `log`, so a test sees which answer reached which question.
"""

import operator
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, TypedDict

import httpx
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Send, interrupt
from pydantic import BaseModel, ConfigDict

import hgateway_sdk as hg
from hgateway_sdk.config import load_settings


class State(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    gate: str
    name: str


def decide(name):
    content = hg.BinaryApprovalContent(f"Allow {name}?")
    answer = hg.raise_interrupt("allow", content, channels="#ops", fallback={"ask": name})
    return f"{name}={answer['decision']}"


def asking(*names):
    return hg.hitl_node(lambda state: {"log": [decide(name) for name in names]})


def parallel(context_schema=None, **nodes):
    builder = StateGraph(State, context_schema=context_schema)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile()


@hg.hitl_node
async def ask_async(state):
    return {"log": [decide("async")]}


one = parallel(review=asking("one"))
asynchronous = parallel(review=ask_async)
two = parallel(review=asking("first", "second"))
branches = parallel(left=asking("left"), right=asking("right"))
nested = parallel(outer=parallel(inner=branches))

loop = (
    StateGraph(State)
    .add_node("review", hg.hitl_node(lambda state: {"log": [decide(f"lap{len(state['log'])}")]}))
    .add_edge(START, "review")
    .add_conditional_edges("review", lambda state: "review" if len(state["log"]) < 3 else END)
    .compile()
)

fanout = (
    StateGraph(State)
    .add_node("review", hg.hitl_node(lambda state: {"log": [decide(state["name"])]}))
    .add_conditional_edges(START, lambda _: [Send("review", {"name": n}) for n in ("x", "y", "z")])
    .compile()
)


@tool
@hg.hitl_node
def pay(payee: str) -> str:
    """Pay someone."""
    return decide(payee)


class ToolState(MessagesState):
    log: Annotated[list[str], operator.add]


def call_tools(state):
    calls = [{"name": "pay", "args": {"payee": n}, "id": f"call-{n}"} for n in ("pay1", "pay2")]
    return {"messages": [AIMessage("", tool_calls=calls)]}


tools = (
    StateGraph(ToolState)
    .add_sequence(
        [
            ("model", call_tools),
            ("tools", ToolNode([pay])),
            ("report", lambda state: {"log": [each.content for each in state["messages"][1:]]}),
        ]
    )
    .add_edge(START, "model")
    .compile()
)


def hold_the_pause(state):
    """Registers, then keeps the checkpoint from being written until a file appears."""
    try:
        return asking("early")(state)
    except GraphInterrupt:
        while not Path(state["gate"]).exists():
            time.sleep(0.02)
        raise


early = parallel(review=hold_the_pause)


@hg.hitl_node
def fail_between(state):
    first = decide("first")
    if not Path(state["gate"]).exists():
        raise RuntimeError("the payment service is down")
    return {"log": [first, decide("second")]}


flaky = parallel(review=fail_between)


@dataclass
class Tenant:
    tenant: str = "DEFAULT"
    region: str = "DEFAULT"


@hg.hitl_node
def ask_for_tenant(state, runtime: Runtime[Tenant]):
    answers = [decide("first"), decide("second")]
    seen = f"{runtime.context.tenant}/{runtime.context.region}/{get_config()['recursion_limit']}"
    return {"log": [*answers, seen]}


tenant = parallel(Tenant, review=ask_for_tenant)


@hg.hitl_node
def report_the_run(state, config, runtime: Runtime[Tenant]):
    decide("first"), decide("second")
    user = runtime.server_info.user
    seen = {name: config["configurable"].get(name) for name in ("user_id", "__token")}
    seen |= {"tenant": runtime.context.tenant, "ticket": config["metadata"].get("ticket")}
    return {"log": [seen | {"user": user and user.identity}]}


introspective = parallel(Tenant, review=report_the_run)


def decide_as_an_existing_client(name):
    """Registers on every replay, sends no optional key, and returns the resume value as it is."""
    settings, where = load_settings(), get_config()["configurable"]
    body = {
        "spec_version": "1.1",
        "hitl_key": name,
        "content": {"type": "approval", "sub_type": "binary", "prompt": f"Allow {name}?"},
        "runtime": {
            "thread_id": where["thread_id"],
            "run_id": "",
            "checkpoint_ns": where["checkpoint_ns"],
            "occurrence": 0,
            "state": {},
        },
        "features": {"routing": {"primary": {"channels": ["#ops"], "users": []}}},
    }
    headers = {"Authorization": f"Bearer {settings.agent_api_key}"}
    ack = httpx.post(settings.url + settings.register_endpoint, json=body, headers=headers).json()
    assert ack["status"] == "raised"
    answer = interrupt({"__hgateway_owned__": True, "hitl_instance_id": ack["hitl_instance_id"]})
    assert list(answer) == ["decision"]
    return f"{name}={answer['decision']}"


def existing(*names):
    return lambda state: {"log": [decide_as_an_existing_client(name) for name in names]}


class ClosedContext(BaseModel):
    model_config = ConfigDict(extra="forbid")
    tenant: str = "DEFAULT"


def existing_with_context(state, runtime: Runtime[ClosedContext]):
    return {"log": [*existing("first", "second")(state)["log"], runtime.context.tenant]}


existing_two = parallel(review=existing("first", "second"))
existing_branches = parallel(left=existing("left"), right=existing("right"))
existing_tenant = parallel(ClosedContext, review=existing_with_context)
