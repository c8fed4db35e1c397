"""Workers in this process."""

import asyncio
import threading
from dataclasses import dataclass

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.runtime import Runtime
from langgraph.types import interrupt

import hgateway_sdk as hg
from hgateway_routing.jobs.queues import Next
from hgateway_routing.jobs.schedule import worker_queue
from hgateway_routing.requests import events
from tests.graphs.watched import agent
from tests.support.agents import THREAD, asks, click, in_turn, script, shows, side_by_side
from tests.support.harness import eventually

RESUMED = "The agent has resumed"


def worker(graph, **options):
    return hg.Worker(graph, "ship", **{"channels": "#ops", **options})


async def log_of(graph):
    return (await graph.aget_state(THREAD)).values["log"]


async def test_an_async_graph_is_resumed_by_another_worker_with_its_config_and_context(
    gateway, slack, background
):
    @dataclass
    class Context:
        tenant: str = "nobody"

    async def after(state, config, runtime: Runtime[Context]):
        return {"log": [config["configurable"]["model"], runtime.context.tenant]}

    options = {"config": {"configurable": {"model": "small"}}, "context": Context}
    async with AsyncSqliteSaver.from_conn_string("threads.sqlite") as saver:
        graph = in_turn(asks("Ship?"), after, checkpointer=saver)
        assert "__interrupt__" in await worker(graph, **options).astart({}, "thread-1")
        card = await click(slack, "Ship?", "Approve")
        other = worker(graph, **options)
        serving = background(other.aserve())
        await shows(slack, card, RESUMED)
        other.stop()
        await serving

        assert await log_of(graph) == ["Ship? approve", "small", "thread-1"]


async def test_answers_that_come_at_once_resume_each_thread_once(
    idle_gateway, configure, background
):
    configure(rules=[{"name": "all", "when": 'key == "ship"', "decide": {"decision": "approve"}}])
    gateway, ran = await idle_gateway.start(), []

    def note(state, config):
        ran.append(config["configurable"]["thread_id"])

    async def all_delivered():
        return await gateway.core.queries.count("finished") == 20

    both = side_by_side(asks("Left?"), asks("Right?")).copy({"checkpointer": None})
    shared = worker(in_turn(both, note))
    for _ in range(3):
        background(shared.aserve())
    await asyncio.gather(*(shared.astart({}, f"thread-{n}") for n in range(10)))
    await eventually(all_delivered)

    assert sorted(ran) == [f"thread-{n}" for n in range(10)]


async def test_new_input_withdraws_the_cards_that_it_makes_pointless(gateway, slack):
    ours = worker(in_turn(asks("Ship?")))
    await ours.astart({}, "thread-1")
    old = await slack.wait_for_message("#ops", "Ship?")
    await ours.astart({}, "thread-1")

    await shows(slack, old, "the thread has moved on")
    assert await gateway.core.queries.count("pending") == 1


async def test_an_answer_for_a_thread_that_moved_on_leaves_it_alone(gateway, slack, background):
    graph = in_turn(asks("Ship?"), lambda state: {"log": ["ran"]})
    await worker(graph).astart({}, "thread-1")
    await graph.aupdate_state(THREAD, {"log": ["by hand"]}, as_node="step0")
    background(worker(graph).aserve())

    await shows(slack, await click(slack, "Ship?", "Approve"), "could not be used")
    assert await log_of(graph) == ["by hand"]


async def test_a_worker_on_the_wrong_checkpointer_keeps_the_answer(gateway, slack, background):
    await worker(in_turn(asks("Ship?"))).astart({}, "thread-1")
    background(worker(in_turn(asks("Ship?"))).aserve())

    await shows(slack, await click(slack, "Ship?", "Approve"), "has no such thread")


async def test_retrying_a_failed_node_does_not_answer_its_next_question(gateway, slack, background):
    faults = [RuntimeError("flaky")]

    def node(state):
        first = interrupt("First?")
        if faults:
            raise faults.pop()
        return {"log": [first, interrupt("Second?")]}

    graph = in_turn(node)
    ours = worker(graph, resume_with={"approve": True, "reject": False})
    background(ours.aserve())
    await ours.astart({}, "thread-1")
    first = await click(slack, "First?", "Approve")
    await shows(slack, first, "raised RuntimeError")
    (failed,) = await gateway.in_stage("failed")
    await gateway.core.store.apply(failed, events.DeliveryRetried())

    await shows(slack, first, RESUMED)
    await shows(slack, await click(slack, "Second?", "Reject"), RESUMED)
    assert await log_of(graph) == [True, False]


async def test_a_start_that_found_no_gateway_is_made_good_with_no_input(gateway, slack):
    ours = worker(in_turn(asks("Ship?")))
    await gateway.stop()
    with pytest.raises(hg.GatewayUnreachable, match="None as input"):
        await ours.astart({}, "thread-1")
    await gateway.start()

    assert "__interrupt__" in await ours.astart(None, "thread-1")
    await slack.wait_for_message("#ops", "Ship?")


async def test_looking_up_half_a_batch_does_not_have_it_offered_again_at_once(gateway, slack):
    ours = worker(agent("batched", checkpointer=InMemorySaver()))
    await ours.astart(
        script(("wipe", {"table": "logs"}), ("wipe", {"table": "orders"})), "thread-1"
    )
    await shows(slack, await click(slack, "logs", "Approve"), "Waiting for the agent")
    queues, queue = gateway.core.queues, worker_queue("default", "ship")
    (lease,), _ = await queues.claim(queue, 1)
    await ours.astart(None, "thread-1")
    await queues.finish(lease, Next(retry=600))

    assert (await queues.claim(queue, 1))[0] == []


async def test_a_worker_that_lost_its_lease_runs_no_further_step(
    idle_gateway, slack, caplog, background
):
    gateway = await idle_gateway.start(hgateway_lease_seconds=1)
    began, may_end, ran = threading.Event(), threading.Event(), []

    def slow(state):
        began.set()
        may_end.wait(30)

    async def lost():
        return "lease_lost" in caplog.text

    graph = in_turn(asks("Ship?"), slow, lambda state: ran.append("last"))
    first = worker(graph)
    serving = background(asyncio.to_thread(first.serve))
    await first.astart({}, "thread-1")
    card = await click(slack, "Ship?", "Approve")
    await asyncio.to_thread(began.wait, 30)
    first.stop()
    await gateway.stop()
    await eventually(lost)
    may_end.set()
    await serving
    assert ran == []

    await gateway.start()
    background(worker(graph).aserve())
    await shows(slack, card, RESUMED)
    assert ran == ["last"]


@pytest.mark.parametrize(
    ("queue", "options", "remedy"),
    [
        ("no spaces", {}, "1 to 64 letters"),
        ("ship", {"checkpointer": None}, "checkpointer"),
        ("ship", {"interrupt_before": ["step0"]}, "breakpoint"),
    ],
)
def test_a_worker_that_could_not_work_is_refused(queue, options, remedy):
    with pytest.raises(ValueError, match=remedy):
        hg.Worker(in_turn(asks("Ship?"), **options), queue)
