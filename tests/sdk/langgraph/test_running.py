"""`run` and `arun` with the SDK's own questions."""

import asyncio
import threading
from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.types import Command

import hgateway_sdk as hg
from hgateway_sdk.testing import scripted_answers
from tests.support.agents import THREAD, asks, click, in_turn, shows, side_by_side
from tests.support.harness import eventually


async def paused_request(graph):
    async def marked():
        return (await graph.aget_state(THREAD)).interrupts

    return (await eventually(marked))[0].value["hitl_instance_id"]


async def test_a_graph_runs_through_its_questions_and_each_answer_is_confirmed(
    gateway, slack, drive
):
    graph = in_turn(asks("First?", "Second?"), asks("Third?"))
    run = drive(graph, {}, THREAD)
    first = await paused_request(graph)
    for prompt, button in (("First?", "Approve"), ("Second?", "Reject"), ("Third?", "Approve")):
        await click(slack, prompt, button)

    assert await run == {"log": ["First? approve", "Second? reject", "Third? approve"]}
    assert len(slack.messages("#ops")) == 3
    assert (await gateway.core.store.get(first)).delivery.state == "delivered"


async def test_a_branch_goes_on_while_its_sibling_is_unanswered(slack, drive):
    run = drive(side_by_side(asks("Left?"), asks("Right?", "Right again?")), {})
    await click(slack, "Right?", "Reject")
    await click(slack, "Right again?", "Approve")
    await click(slack, "Left?", "Approve")

    assert (await run)["log"] == ["Left? approve", "Right? reject", "Right again? approve"]


async def test_the_tools_of_a_plain_tool_node_each_get_their_own_answer(slack, drive):
    both_started = threading.Barrier(2)

    @tool
    @hg.hitl_node
    def pay(who: str) -> str:
        """Pay someone."""
        both_started.wait(20)
        return f"{who} {hg.raise_approval('pay', f'Pay {who}?')['decision']}"

    builder = StateGraph(MessagesState).add_node("tools", ToolNode([pay])).add_edge(START, "tools")
    calls = [{"name": "pay", "args": {"who": who}, "id": who} for who in ("ann", "bob")]
    run = drive(builder.compile(InMemorySaver()), {"messages": [AIMessage("", tool_calls=calls)]})
    await click(slack, "Pay bob?", "Reject")
    await click(slack, "Pay ann?", "Approve")

    assert [each.content for each in (await run)["messages"][1:]] == ["ann approve", "bob reject"]


async def test_config_and_context_survive_the_resume(slack, drive):
    @dataclass
    class Context:
        tenant: str = "nobody"

    def after(state, config, runtime: Runtime[Context]):
        return {"log": [config["configurable"]["model"], runtime.context.tenant]}

    config = {"configurable": {"model": "small"}}
    run = drive(in_turn(asks("Ship?"), after), {}, config, context=Context("acme"))
    await click(slack, "Ship?", "Approve")

    assert (await run)["log"] == ["Ship? approve", "small", "acme"]


async def test_a_question_asked_while_the_gateway_restarts_is_asked_when_it_is_back(
    gateway, slack, drive, caplog
):
    resumed, gateway_is_down = threading.Event(), threading.Event()

    def wait_for_outage(state):
        resumed.set()
        gateway_is_down.wait(20)

    async def fell_back():
        return "not_registered" in caplog.text

    run = drive(in_turn(asks("First?"), wait_for_outage, asks("Second?", fallback="no")), {})
    await slack.wait_for_message("#ops", "First?")
    await gateway.stop()
    await gateway.start()
    await click(slack, "First?", "Approve")
    await asyncio.to_thread(resumed.wait, 20)
    await gateway.stop()
    gateway_is_down.set()
    await eventually(fell_back)
    await gateway.start()
    await click(slack, "Second?", "Reject")

    assert (await run)["log"] == ["First? approve", "Second? reject"]


async def test_a_later_run_picks_up_the_answer_that_an_earlier_one_left(gateway, slack, background):
    graph = in_turn(asks("Ship?", channels="#ops"))
    first = background(hg.arun(graph, {}, THREAD))
    await paused_request(graph)
    first.cancel()
    await click(slack, "Ship?", "Approve")

    assert await hg.arun(graph, None, THREAD) == {"log": ["Ship? approve"]}
    assert len(slack.messages("#ops")) == 1


async def test_an_answer_to_a_thread_that_was_finished_elsewhere_is_not_applied(
    gateway, slack, drive, monkeypatch
):
    graph, is_waiting, fetch = in_turn(asks("Ship?")), asyncio.Event(), gateway.core.pickups.fetch

    def noting(agent, request_id, wait=0):
        if wait:
            is_waiting.set()
        return fetch(agent, request_id, wait)

    monkeypatch.setattr(gateway.core.pickups, "fetch", noting)
    run = drive(graph, {}, THREAD)
    request_id = await paused_request(graph)
    # Any sooner, the run would see that the thread has ended, and withdraw its question.
    await is_waiting.wait()
    await graph.ainvoke(Command(resume={"decision": "approve"}), THREAD)
    await click(slack, "Ship?", "Reject")

    assert await run == {"log": ["Ship? approve"]}
    assert (await gateway.core.store.get(request_id)).delivery.state == "superseded"


async def test_a_withdrawal_raises_with_its_reason(gateway, drive):
    graph = in_turn(asks("Ship?"))
    run = drive(graph, {}, THREAD)
    request_id = await paused_request(graph)
    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}", params={"reason": "too late"})

    with pytest.raises(hg.RequestWithdrawn, match=r"'ship'.*too late"):
        await run


async def test_a_declined_question_raises_and_the_graph_shows_its_fallback(drive):
    graph = in_turn(asks("Ship?", fallback="ask by phone"))

    with pytest.raises(hg.NotAsked, match=r"nowhere.*stays paused"):
        await drive(graph, {}, THREAD, channels="#nowhere")
    assert graph.get_state(THREAD).interrupts[0].value == "ask by phone"


@pytest.mark.parametrize("variable", ["HGATEWAY_AGENT_API_KEY", "HGATEWAY_URL"])
async def test_a_wrong_key_or_address_is_named(gateway, slack, monkeypatch, variable):
    monkeypatch.setenv(variable, "wrong" if "KEY" in variable else slack.page_url)
    hg.init()

    with pytest.raises(hg.NotAsked, match=f"check {variable}"):
        await hg.aask("ship", hg.BinaryApprovalContent("Ship?"))


async def test_a_gateway_that_was_never_there_is_not_waited_out(gateway, drive):
    await gateway.stop()

    with pytest.raises(hg.GatewayUnreachable, match="HGATEWAY_URL"):
        await drive(in_turn(asks("Ship?")), {})


async def test_an_error_after_the_resume_is_raised_and_fails_the_delivery(gateway, slack, drive):
    def broken(state):
        raise KeyError("no orders at postgres://shop:hunter2@db/shop" + " and so on" * 100)

    graph = in_turn(asks("Ship?"), broken)
    run = drive(graph, {}, THREAD)
    request_id = await paused_request(graph)
    await click(slack, "Ship?", "Approve")

    with pytest.raises(KeyError):
        await run
    delivery = (await gateway.core.store.get(request_id)).delivery
    assert delivery.state == "failed"
    assert delivery.reason.startswith("it raised KeyError: 'no orders at postgres://shop:[masked]@")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"checkpointer": None}, "no checkpointer"), ({"interrupt_before": ["step0"]}, "breakpoint")],
)
async def test_a_pause_that_no_answer_could_end_raises(drive, options, cause):
    with pytest.raises(hg.NotAsked, match=cause):
        await drive(in_turn(asks("Ship?"), **options), {})


async def test_run_keeps_the_graph_on_the_calling_thread_even_inside_an_event_loop():
    graph = in_turn(asks("Ship?"), lambda state: {"log": [threading.get_ident()]})

    with scripted_answers({"ship": {"decision": "approve"}}):
        assert hg.run(graph, {})["log"] == ["Ship? approve", threading.get_ident()]


async def test_new_input_withdraws_the_card_of_a_run_that_was_given_up(gateway, slack):
    graph = in_turn(lambda state: asks(f"Ship {state['log'][-1]}?", channels="#ops")(state))
    abandoned = asyncio.create_task(hg.arun(graph, {"log": ["old"]}, THREAD))
    old = await slack.wait_for_message("#ops", "Ship old?")

    async def is_paused():
        return (await graph.aget_state(THREAD)).interrupts

    await eventually(is_paused)
    abandoned.cancel()
    run = asyncio.create_task(hg.arun(graph, {"log": ["new"]}, THREAD))

    await shows(slack, old, "Withdrawn")
    await click(slack, "Ship new?", "Approve")
    assert (await run)["log"][-1] == "Ship new? approve"


async def test_the_card_says_that_the_agent_has_resumed_while_it_still_runs(gateway, slack):
    may_end = asyncio.Event()

    async def slow(state):
        await may_end.wait()

    run = asyncio.create_task(hg.arun(in_turn(asks("Ship?"), slow), {}, channels="#ops"))

    await shows(slack, await click(slack, "Ship?", "Approve"), "The agent has resumed")
    may_end.set()
    assert (await run)["log"] == ["Ship? approve"]
