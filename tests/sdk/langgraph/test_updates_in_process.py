"""`update_state` on a thread that `run` or a `Worker` is waiting on."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Send

import hgateway_sdk as hg
from hgateway_routing.requests import events
from hgateway_sdk._langgraph import running
from tests.graphs.updated import in_a_subgraph, payment, with_a_sibling
from tests.support.agents import THREAD, click, shows
from tests.support.harness import eventually
from tests.support.threads import request_of

OPTIONS = {"channels": "#ops", "resume_with": {"approve": True, "reject": False}}
UPDATED = "the thread's state was updated"

either_kind = pytest.mark.parametrize("is_plain", [False, True], ids=["sdk", "plain"])
unsafe_updates = pytest.mark.parametrize(
    ("build", "amount", "as_node", "log"),
    [
        (payment, 50, "review", []),
        (payment, 0, None, ["unasked"]),
        (with_a_sibling, 50, None, []),
        (in_a_subgraph, 50, None, []),
    ],
)


@pytest.fixture(autouse=True)
def _quick_looks(monkeypatch):
    monkeypatch.setattr(running, "LOOK_SECONDS", 0.1)


@pytest.fixture
def update(slack):
    """Updates the thread once it has paused, and returns the card that it had."""

    async def once_paused(graph, amount, as_node=None):
        async def is_paused():
            return (await graph.aget_state(THREAD)).interrupts

        card = await slack.wait_for_message("#ops", "Pay 40?")
        await eventually(is_paused)
        await graph.aupdate_state(THREAD, {"amount": amount}, as_node=as_node)
        return card

    return once_paused


@pytest.fixture
def started(gateway, background):
    async def start(graph, is_plain=False):
        worker = hg.Worker(graph, "pay", **OPTIONS)
        await worker.astart({"amount": 40, "is_plain": is_plain}, "thread-1")
        background(worker.aserve())
        return worker

    return start


async def log_of(graph):
    return (await graph.aget_state(THREAD)).values["log"]


@either_kind
async def test_run_replaces_the_card_without_a_click(slack, drive, update, is_plain):
    graph = payment(checkpointer=InMemorySaver())
    run = drive(graph, {"amount": 40, "is_plain": is_plain}, THREAD, **OPTIONS)

    await shows(slack, await update(graph, 50), UPDATED)
    await click(slack, "Pay 50?", "Approve")
    assert (await run)["log"] == ["approve", "pay 50"]


@unsafe_updates
async def test_run_starts_no_other_work(slack, drive, update, build, amount, as_node, log):
    graph = build(checkpointer=InMemorySaver())
    run = drive(graph, {"amount": 40}, THREAD)
    card = await update(graph, amount, as_node)

    with pytest.raises(hg.NotAsked, match="state was updated"):
        await run
    await shows(slack, card, UPDATED)
    assert await log_of(graph) == log


@either_kind
async def test_a_worker_asks_again_and_does_not_use_the_old_answer(
    slack, started, update, is_plain
):
    graph = payment(checkpointer=InMemorySaver())
    await started(graph, is_plain)
    await update(graph, 4000)

    await shows(slack, await click(slack, "Pay 40?", "Approve"), f"could not be used: {UPDATED}")
    await shows(slack, await click(slack, "Pay 4000?", "Reject"), "The agent has resumed")
    assert await log_of(graph) == ["reject", "pay 4000"]
    assert not slack.messages("#alerts")


@either_kind
async def test_starting_a_worker_again_replaces_the_card(slack, started, update, is_plain):
    graph = payment(checkpointer=InMemorySaver())
    worker = await started(graph, is_plain)
    card = await update(graph, 50)
    await worker.astart(None, "thread-1")

    await shows(slack, card, UPDATED)
    await shows(slack, await click(slack, "Pay 50?", "Approve"), "The agent has resumed")


@unsafe_updates
async def test_a_worker_starts_no_other_work(slack, started, update, build, amount, as_node, log):
    graph = build(checkpointer=InMemorySaver())
    await started(graph)
    await update(graph, amount, as_node)

    await shows(slack, await click(slack, "Pay 40?", "Approve"), "waits for someone to run it")
    await slack.wait_for_message("#alerts", "Thread thread-1 waits")
    assert await log_of(graph) == log


async def test_a_worker_runs_nothing_after_a_refusal(slack, started, update):
    graph = payment(checkpointer=InMemorySaver())
    await started(graph)
    await update(graph, 0)
    await click(slack, "Pay 40?", "Reject")

    await slack.wait_for_message("#alerts", "Thread thread-1 waits")
    assert await log_of(graph) == []


async def test_withdrawing_a_workers_request_alerts(gateway, slack, started):
    await started(payment(checkpointer=InMemorySaver()))
    card = await slack.wait_for_message("#ops", "Pay 40?")
    await gateway.core.store.apply(request_of(card), events.Withdrawn("admin", "no"))

    await slack.wait_for_message("#alerts", "Thread thread-1 waits")


@either_kind
@pytest.mark.parametrize("driver", ["run", "worker"])
@pytest.mark.parametrize(("goto", "order"), [("refund", 1), (Send("refund", {}), -1)])
async def test_a_question_reached_by_goto_gets_its_card(
    gateway, slack, background, is_plain, goto, driver, order
):
    graph = payment(checkpointer=InMemorySaver())
    given = {"amount": 40, "is_plain": is_plain}
    if driver == "worker":
        worker = hg.Worker(graph, "pay", **OPTIONS)
        await worker.astart(given, "thread-1")
        await worker.astart(Command(goto=goto), "thread-1")
        background(worker.aserve())
    else:
        await graph.ainvoke(given, THREAD)
        run = background(hg.arun(graph, Command(goto=goto), THREAD, **OPTIONS))
    for prompt in ["Pay 40?", "Refund it?"][::order]:
        await shows(slack, await click(slack, prompt, "Approve"), "The agent has resumed")
    if driver == "run":
        await run

    log = (await graph.aget_state(THREAD)).values["log"]
    assert (len(log), log[-1]) == (3, "pay 40")
