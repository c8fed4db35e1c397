"""Each question gets one request and its own answer, whatever the shape of the graph."""

import asyncio
import threading
from itertools import product

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send

import hgateway_sdk as hg
from tests.sdk.questions.support import (
    APPROVE,
    REJECT,
    THREAD,
    Log,
    decide,
    graph_of,
    review,
    shown,
    tool_calls,
    tool_graph,
)


@hg.hitl_node
def twice(state):
    return {"log": [decide("First?"), decide("Second?")]}


def test_two_questions_in_a_node_are_each_registered_once(gateway):
    graph = graph_of(twice)
    paused = graph.invoke({}, THREAD)
    paused = graph.invoke(gateway.answer(paused, "First?", APPROVE), THREAD)
    done = graph.invoke(gateway.answer(paused, "Second?", REJECT), THREAD)

    assert done["log"] == ["approve", "reject"]
    assert [wire["runtime"]["occurrence"] for wire in gateway.calls] == [0, 1]


def test_a_repeated_resume_leaves_the_next_question_open(gateway):
    graph = graph_of(twice)
    first = gateway.answer(graph.invoke({}, THREAD), "First?", APPROVE)
    for _ in range(3):
        paused = graph.invoke(first, THREAD)
        assert shown(paused)["hitl_instance_id"] == gateway.id_of("Second?")

    done = graph.invoke(gateway.answer(paused, "Second?", REJECT), THREAD)
    assert done["log"] == ["approve", "reject"]


@pytest.mark.parametrize("first_is_local", [True, False])
def test_a_later_answer_to_an_answered_question_changes_nothing(gateway, first_is_local):
    graph = graph_of(twice)
    graph.invoke({}, THREAD)
    first = REJECT if first_is_local else gateway.envelope("First?", REJECT)
    graph.invoke(Command(resume=first), THREAD)
    paused = graph.invoke(Command(resume=gateway.envelope("First?", APPROVE)), THREAD)

    done = graph.invoke(gateway.answer(paused, "Second?", REJECT), THREAD)
    assert done["log"] == ["reject", "reject"]


def test_a_loop_asks_anew_and_ignores_the_last_round_s_answer(gateway):
    @hg.hitl_node
    def ask(state):
        return {"log": [decide(f"Round {len(state['log'])}?")]}

    builder = StateGraph(Log).add_node(ask).add_edge(START, "ask")
    builder.add_conditional_edges("ask", lambda state: END if "approve" in state["log"] else "ask")
    graph = builder.compile(InMemorySaver())

    graph.invoke(gateway.answer(graph.invoke({}, THREAD), "Round 0?", REJECT), THREAD)
    paused = graph.invoke(Command(resume=gateway.envelope("Round 0?", REJECT)), THREAD)
    done = graph.invoke(gateway.answer(paused, "Round 1?", APPROVE), THREAD)

    assert done["log"] == ["reject", "approve"]
    assert gateway.prompts == ["Round 0?", "Round 1?"]


def test_parallel_branches_may_be_answered_in_reverse(gateway):
    @hg.hitl_node
    def left(state):
        return {"log": [("left", decide("Left?"))]}

    @hg.hitl_node
    def right(state):
        return {"log": [("right", decide("Right?"))]}

    graph = graph_of(left, right)
    paused = graph.invoke(gateway.answer(graph.invoke({}, THREAD), "Right?", REJECT), THREAD)
    done = graph.invoke(gateway.answer(paused, "Left?", APPROVE), THREAD)

    assert dict(done["log"]) == {"left": "approve", "right": "reject"}
    assert len(gateway.requests) == 2


def test_each_send_has_its_own_question(gateway):
    @hg.hitl_node
    def ask(region):
        return {"log": [(region, decide(region))]}

    builder = StateGraph(Log).add_node(ask)
    builder.add_conditional_edges(START, lambda _: [Send("ask", each) for each in "abc"])
    graph = builder.compile(InMemorySaver())

    result = graph.invoke({}, THREAD)
    for region, response in (("c", APPROVE), ("a", REJECT), ("b", APPROVE)):
        result = graph.invoke(gateway.answer(result, region, response), THREAD)

    assert dict(result["log"]) == {"a": "reject", "b": "approve", "c": "approve"}
    assert len(gateway.requests) == 3
    assert gateway.requests[gateway.id_of("a")]["runtime"]["state"] == {"region": "a"}


def test_a_subgraph_run_twice_by_a_decorated_node_asks_twice(gateway):
    @hg.hitl_node
    def inner(state):
        return {"log": [decide(state["data"])]}

    subgraph = graph_of(inner, checkpointer=None)

    @hg.hitl_node
    def outer(state):
        return {"log": [subgraph.invoke({"data": each})["log"][0] for each in ("One?", "Two?")]}

    graph = graph_of(outer)
    paused = graph.invoke(gateway.answer(graph.invoke({}, THREAD), "One?", APPROVE), THREAD)
    done = graph.invoke(gateway.answer(paused, "Two?", REJECT), THREAD)

    assert done["log"] == ["approve", "reject"]
    assert [wire["runtime"]["node"] for wire in gateway.calls] == ["inner", "inner"]


@pytest.mark.parametrize("decorate", [hg.hitl_node, lambda node: node])
def test_a_decorated_helper_called_twice_asks_two_questions(gateway, decorate):
    helper = hg.hitl_node(lambda prompt: decide(prompt))

    @decorate
    def node(state):
        return {"log": [helper("First?"), helper("Second?")]}

    graph = graph_of(node)
    paused = graph.invoke(gateway.answer(graph.invoke({}, THREAD), "First?", APPROVE), THREAD)
    done = graph.invoke(gateway.answer(paused, "Second?", REJECT), THREAD)

    assert done["log"] == ["approve", "reject"]
    assert [wire["runtime"]["occurrence"] for wire in gateway.calls] == [0, 1]


def test_a_retried_node_keeps_its_answer(gateway):
    failures = [ConnectionError()]

    @hg.hitl_node
    def flaky(state):
        decision = decide("Ship?")
        if failures:
            raise failures.pop()
        return {"log": [decision]}

    builder = StateGraph(Log)
    builder.add_node(flaky, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph = builder.add_edge(START, "flaky").compile(InMemorySaver())

    done = graph.invoke(gateway.answer(graph.invoke({}, THREAD), "Ship?", APPROVE), THREAD)
    assert done["log"] == ["approve"]
    assert len(gateway.calls) == 1


def test_a_task_of_the_functional_api_can_ask(gateway):
    @task
    @hg.hitl_node
    def check(build: int):
        return decide(f"Ship {build}?")

    @entrypoint(checkpointer=InMemorySaver())
    def flow(build):
        return check(build).result()

    paused = flow.invoke(412, THREAD)
    assert flow.invoke(gateway.answer(paused, "Ship 412?", APPROVE), THREAD) == "approve"


def test_an_answer_still_fits_a_copy_of_its_thread(gateway):
    graph = graph_of(review)
    paused = graph.invoke({}, THREAD)
    saver, copy = graph.checkpointer, {"configurable": {"thread_id": "copy"}}
    saved = saver.get_tuple(THREAD)
    saver.put(
        {"configurable": {"thread_id": "copy", "checkpoint_ns": ""}},
        saved.checkpoint,
        saved.metadata,
        saved.checkpoint["channel_versions"],
    )
    graph.invoke(None, copy)

    assert graph.invoke(gateway.answer(paused, "Ship?", APPROVE), copy)["log"] == ["approve"]


async def test_of_concurrent_questions_in_one_node_only_the_one_shown_is_registered(gateway):
    @hg.hitl_node
    async def helper(key):
        return decide(f"{key}?", key)

    @hg.hitl_node
    async def node(state):
        return {"log": await asyncio.gather(helper("a"), helper("b"))}

    graph = graph_of(node)
    paused = await graph.ainvoke({}, THREAD)
    assert gateway.prompts == ["a?"]

    paused = await graph.ainvoke(gateway.answer(paused, "a?", APPROVE), THREAD)
    done = await graph.ainvoke(gateway.answer(paused, "b?", REJECT), THREAD)
    assert done["log"] == ["approve", "reject"]


class Payments:
    """Two parallel calls of one tool, which reach their questions in a chosen order."""

    def __init__(self, is_async):
        self.is_async, self.paid = is_async, []

        def sync_pay(to: str) -> str:
            # A ToolNode cancels calls that have not started when one pauses.
            self.both_started.wait(30)
            assert to == self.first or self.first_has_asked.wait(30)
            try:
                decision = decide(to, "pay")
                self.paid += [to] * (decision == "approve")
                return f"{to}: {decision}"
            finally:
                self.first_has_asked.set()

        async def async_pay(to: str) -> str:
            return await asyncio.to_thread(sync_pay, to)

        body = hg.hitl_node(async_pay if is_async else sync_pay)
        self.graph = tool_graph(tool("pay", description="Pay someone.")(body))

    async def run(self, given, first):
        # A call that has paid does not run again, so nothing can wait for it.
        running = [each for each in ("ann", "bob") if each not in self.paid]
        self.first = first if first in running else running[0]
        self.first_has_asked = threading.Event()
        self.both_started = threading.Barrier(len(running))
        if self.is_async:
            return await self.graph.ainvoke(given, THREAD)
        return self.graph.invoke(given, THREAD)


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
@pytest.mark.parametrize("answered", [("ann", "bob"), ("bob", "ann")], ids="-".join)
@pytest.mark.parametrize("arrivals", list(product(["ann", "bob"], repeat=3)), ids="-".join)
async def test_parallel_tools_get_their_own_answers_in_every_ordering(
    gateway, arrivals, answered, is_async
):
    payments, responses = Payments(is_async), {"ann": APPROVE, "bob": REJECT}

    result = await payments.run(tool_calls("pay", {"to": "ann"}, {"to": "bob"}), arrivals[0])
    await asyncio.to_thread(gateway.wait_for, 2)
    for who, first in zip(answered, arrivals[1:], strict=True):
        (interrupt,) = result["__interrupt__"]
        resume = {interrupt.id: gateway.envelope(who, responses[who])}
        result = await payments.run(Command(resume=resume), first)

    assert [each.content for each in result["messages"][1:]] == ["ann: approve", "bob: reject"]
    assert (sorted(gateway.prompts), payments.paid) == (["ann", "bob"], ["ann"])
