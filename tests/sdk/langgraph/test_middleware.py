"""`create_agent` with LangChain's middleware: in this process, under a worker, and on a server."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver

import hgateway_sdk as hg
from tests.graphs.watched import agent
from tests.support.agents import click, fill_in, script, shows, tool_results
from tests.support.harness import eventually
from tests.support.threads import Thread

SECRET = "sk-live-4f9A8b7C6d5E"


@pytest.fixture(params=["batched", "per_call"])
def mode(request):
    return request.param


@pytest.fixture
async def in_process(gateway, background, mode):
    async def start(input):
        return background(
            hg.arun(agent(mode, checkpointer=InMemorySaver()), input, channels="#ops")
        )

    return start


@pytest.fixture
async def under_a_worker(gateway, background, mode):
    graph = agent(mode, checkpointer=InMemorySaver())
    worker = hg.Worker(graph, "agent", channels="#ops")
    background(worker.aserve())

    async def ended():
        state = await graph.aget_state({"configurable": {"thread_id": "thread-1"}})
        return not state.tasks and state.values

    async def start(input):
        await worker.astart(input, "thread-1")
        return background(eventually(ended, within=60))

    return start


@pytest.fixture
async def on_a_server(watch, client, background, mode):
    await watch()

    async def start(input):
        return background((await Thread.start(client, f"watched_{mode}", input)).result())

    return start


@pytest.fixture(params=["in_process", "under_a_worker", "on_a_server"])
def start(request, mode):
    """Starts the agent, and returns a task that gives its final state."""
    return request.getfixturevalue(request.param)


async def test_a_rejected_call_never_runs_and_an_edited_one_runs_with_the_edit(slack, start):
    payment = {"to": "acme", "amount": 900, "api_key": SECRET}
    ended = await start(script(("pay", payment), ("wipe", {"table": "orders"})))
    reason = {"Decision": "Reject", "Reason": "We need those"}
    wipe = await fill_in(slack, "Run wipe?", "Answer with a reason…", reason)
    await shows(slack, wipe, "We need those")
    pay = await fill_in(slack, "Run pay?", "Edit…", {"amount": "90"})

    paid, wiped = tool_results(await ended)
    assert f"RAN pay acme 90 {SECRET}" in paid
    assert "RAN" not in wiped
    assert "We need those" in wiped
    for card in (wipe, pay):
        await shows(slack, card, "The agent has resumed")
    await shows(slack, pay, "RAN pay acme 90")
    assert "Ran" not in wipe.text and "Executed instead" not in pay.text
    assert len(slack.messages("#ops")) == 2
    assert SECRET not in repr([vars(call) for call in slack.calls])


async def test_respond_asks_for_the_text_that_stands_in_for_the_tool(slack, start):
    ended = await start(script(("pay", {"to": "acme", "amount": 900})))
    await click(slack, "Run pay?", "Respond")
    await fill_in(slack, "Respond in place of pay", "Answer…", {"Response": "Paid by cheque"})

    assert tool_results(await ended) == ["Paid by cheque"]


async def test_two_calls_that_look_the_same_each_get_their_own_answer(slack, start):
    ended = await start(script(*[("wipe", {"table": "orders"})] * 2))
    await slack.until(lambda: len(slack.messages("#ops")) == 2, 30, what="two cards")
    for card, button in zip(slack.messages("#ops"), ("Approve", "Reject"), strict=True):
        await slack.person("ana").click(card, button)

    assert sorted("RAN" in each for each in tool_results(await ended)) == [False, True]
    approved, rejected = slack.messages("#ops")
    await shows(slack, approved, "RAN wipe orders")
    await shows(slack, rejected, "The agent has resumed")
    assert "Ran" not in rejected.text


@pytest.mark.parametrize("mode", ["batched"])
async def test_the_calls_of_a_batch_say_that_they_wait_for_each_other(slack, start):
    ended = await start(script(("wipe", {"table": "orders"}), ("wipe", {"table": "users"})))
    first = await slack.wait_for_message("#ops", "Call 1 of 2 in batch", within=30)
    second = await slack.wait_for_message("#ops", "Call 2 of 2 in batch")
    assert len({each.text.partition("in batch ")[2][:4] for each in (first, second)}) == 1

    await slack.person("ana").click(first, "Approve")

    await shows(slack, first, "needs all 2 of its batch answered")
    await slack.person("ana").click(second, "Approve")
    await ended


async def test_each_card_shows_the_result_of_its_own_call(slack, start):
    ended = await start(script(("wipe", {"table": "orders"}), ("wipe", {"table": ["users"]})))
    orders = await click(slack, "orders", "Approve")
    users = await click(slack, "users", "Approve")
    await ended

    await shows(slack, orders, "RAN wipe orders")
    await shows(slack, users, "Input should be a valid string")
    assert "Ran" in orders.text and "Failed" in users.text
