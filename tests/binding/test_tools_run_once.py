"""A `ToolNode` is replayed whole, yet one approval runs its tool once."""

import threading

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

import hgateway_sdk as hg
from tests.graphs.effects import approves, in_turn
from tests.support.agents import THREAD, click
from tests.support.runners import in_thread


@pytest.mark.parametrize("sender", ["mail", "receipt"])
async def test_a_neighbour_s_second_question_does_not_repeat_it(runner, world, slack, sender):
    await runner.start("tools", (sender, {"to": "alma"}), ("wipe", {}))
    for prompt in ("Mail alma?", "Wipe it?", "Are you sure?"):
        await click(slack, prompt, "Approve")

    await runner.ends()
    assert sorted(world.effects) == ["mailed alma", "wiped"]


def started(run, *tools, **options):
    graph = in_turn(ToolNode(tools), state=MessagesState, **options)
    calls = [{"id": each.name, "name": each.name, "args": {}} for each in tools]
    given = {"messages": [{"type": "ai", "content": "", "tool_calls": calls}]}
    return run(graph.copy({"checkpointer": InMemorySaver()}), given, THREAD)


def run_in_thread(*arguments):
    return in_thread(hg.run, *arguments)


@pytest.mark.parametrize(
    ("result", "told"), [({"id": 7}, '{"id": 7}'), (threading.Lock(), "_thread.lock")]
)
async def test_nor_does_a_neighbour_s_failure(ruled, slack, result, told):
    await ruled()
    sent, failures = [], [ConnectionError()]

    @tool
    @hg.hitl_node
    def send():
        """Send it."""
        sent.append(approves("Send it?"))
        return result

    @tool
    @hg.hitl_node
    def flaky():
        """Fail once."""
        if approves("Try it?") and failures:
            raise failures.pop()

    run = started(run_in_thread, send, flaky, retry_policy=RetryPolicy(initial_interval=0.01))
    for prompt in ("Send it?", "Try it?"):
        await click(slack, prompt, "Approve")

    assert told in (await run)["messages"][1].content
    assert sent == [True]


async def test_an_async_tool_runs_once_too(ruled, slack, background):
    await ruled()
    sent = []

    @hg.hitl_node
    @tool
    async def send():
        """Send it."""
        sent.append(approves("Send it?"))

    @tool
    @hg.hitl_node
    async def twice():
        """Ask twice."""
        return approves("First?") and approves("Second?")

    run = background(started(hg.arun, send, twice))
    for prompt in ("Send it?", "First?", "Second?"):
        await click(slack, prompt, "Approve")

    await run
    assert sent == [True]


async def test_a_helper_is_run_again_so_that_its_content_is_checked(ruled, slack):
    await ruled()
    prices, paid = [40, 40], []

    @tool
    def buy():
        """Pay the price of the moment."""
        price = prices.pop() if prices else 4000
        if hg.hitl_node(lambda: approves(f"Pay {price}?"))() and hg.hitl_node(approves)("Sure?"):
            paid.append(price)

    run = started(run_in_thread, buy)
    await click(slack, "Pay 40?", "Approve")
    await click(slack, "Sure?", "Approve")
    await click(slack, "Pay 4000?", "Reject")

    await run
    assert paid == []
