"""What `hitl_node` can decorate, and where asking is refused."""

import asyncio
import inspect
from dataclasses import dataclass

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, StreamWriter
from pydantic import BaseModel

import hgateway_sdk as hg
from tests.sdk.questions.support import (
    APPROVE,
    THREAD,
    Log,
    decide,
    graph_of,
    review,
    tool_calls,
    tool_graph,
)


def test_a_decorated_function_keeps_its_name_signature_and_result():
    def add(one: int, other: int = 2) -> int:
        """Add."""
        return one + other

    node = hg.hitl_node(channels="#ops")(add)
    assert (node.__name__, node.__doc__, node(1)) == ("add", "Add.", 3)
    assert inspect.signature(node) == inspect.signature(add)


def test_a_node_s_own_error_passes_through():
    with pytest.raises(ZeroDivisionError):
        hg.hitl_node(lambda: 1 / 0)()


def test_langgraph_still_injects_its_arguments(gateway):
    @hg.hitl_node
    def node(
        state, config: RunnableConfig, runtime: Runtime, store: BaseStore, writer: StreamWriter
    ):
        decide("Ship?")
        return {"log": [config["configurable"]["thread_id"], runtime.store is store, bool(writer)]}

    builder = StateGraph(Log).add_node(node).add_edge(START, "node")
    graph = builder.compile(InMemorySaver(), store=InMemoryStore())
    graph.invoke({}, THREAD)

    assert graph.invoke(Command(resume=APPROVE), THREAD)["log"] == ["thread-1", True, True]


@dataclass
class DataclassState:
    build: int
    password: str


class PydanticState(BaseModel):
    build: int
    password: str


@pytest.mark.parametrize("schema", [DataclassState, PydanticState])
def test_dataclass_and_pydantic_states_are_sent_as_objects(gateway, schema):
    graph_of(review, state=schema).invoke({"build": 412, "password": "hunter2"}, THREAD)

    assert gateway.calls[0]["runtime"]["state"] == {"build": 412, "password": "[masked]"}


class Reviewer:
    @hg.hitl_node
    def method(self, state):
        return {"log": [decide("Ship?")]}

    async def __call__(self, state):
        return {"log": [decide("Ship?")]}


@pytest.mark.parametrize("node", [Reviewer().method, hg.hitl_node(Reviewer())])
async def test_methods_and_callable_objects_can_ask(gateway, node):
    graph = (
        StateGraph(Log).add_node("check", node).add_edge(START, "check").compile(InMemorySaver())
    )
    paused = await graph.ainvoke({"data": 1}, THREAD)
    done = await graph.ainvoke(gateway.answer(paused, "Ship?", APPROVE), THREAD)

    runtime = gateway.calls[0]["runtime"]
    assert (runtime["node"], runtime["state"]) == ("check", {"log": [], "data": 1})
    assert done["log"] == ["approve"]


def pay(to: str, api_key: str) -> str:
    """Pay someone."""
    return decide("Pay?")


@pytest.mark.parametrize("payer", [tool(hg.hitl_node(pay)), hg.hitl_node(tool(pay))])
def test_a_tool_is_decorated_either_side_of_tool_and_sends_its_arguments(gateway, payer):
    graph = tool_graph(payer)
    paused = graph.invoke(tool_calls("pay", {"to": "ann", "api_key": "k"}), THREAD)
    done = graph.invoke(gateway.answer(paused, "Pay?", APPROVE), THREAD)

    runtime = gateway.calls[0]["runtime"]
    assert (runtime["node"], runtime["tool_call_id"]) == ("pay", "call-0")
    assert runtime["state"] == {"to": "ann", "api_key": "[masked]"}
    assert done["messages"][-1].content == "approve"


def test_a_tool_that_takes_the_runtime_sends_the_graph_s_state(gateway):
    @tool
    @hg.hitl_node
    def refund(runtime: ToolRuntime) -> str:
        """Refund the order."""
        return decide("Refund?")

    tool_graph(refund).invoke(tool_calls("refund", {}), THREAD)
    assert gateway.calls[0]["runtime"]["state"]["messages"][0]["type"] == "ai"


async def test_asking_from_a_thread_still_sets_the_last_resolution(gateway):
    @hg.hitl_node
    async def node(state):
        decide("First?")
        await asyncio.to_thread(decide, "Second?")
        return {"data": hg.last_resolution().comment}

    graph = graph_of(node)
    result = await graph.ainvoke({}, THREAD)
    for prompt in ("First?", "Second?"):
        result = await graph.ainvoke(
            gateway.answer(result, prompt, APPROVE, comment=prompt), THREAD
        )
    assert result["data"] == "Second?"


def test_asking_needs_the_decorator(gateway):
    with pytest.raises(hg.HitlNodeRequired, match="put @hitl_node"):
        graph_of(review.__wrapped__).invoke({}, THREAD)


def test_a_subgraph_s_node_needs_its_own_decorator(gateway):
    subgraph = graph_of(review.__wrapped__, checkpointer=None)

    @hg.hitl_node
    def outer(state):
        return subgraph.invoke({})

    with pytest.raises(hg.HitlNodeRequired, match="put @hitl_node"):
        graph_of(outer).invoke({}, THREAD)


def test_asking_needs_a_graph_and_the_call_is_unbound_afterwards(gateway):
    with pytest.raises(hg.HitlNodeRequired, match="outside a running graph"):
        review({})
    with pytest.raises(hg.HitlNodeRequired, match="outside a hitl_node"):
        decide("Ship?")


def test_features_given_by_position_are_explained():
    with pytest.raises(TypeError, match="features by keyword"):
        hg.hitl_node(hg.RunFeatures())
