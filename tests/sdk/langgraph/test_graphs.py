"""Gated calls in LangGraph, under each way to run a graph."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import hgateway_sdk as hg
from hgateway_sdk._langgraph import results
from hgateway_sdk.langchain import GateMiddleware
from tests.graphs import gated
from tests.graphs.effects import in_turn
from tests.graphs.watched import ScriptedModel
from tests.support.agents import THREAD, click, fill_in, script, shows
from tests.support.callers import allow, deny
from tests.support.runners import in_thread

SMALL = allow("values.amount < 10")


async def cards(slack, count):
    await slack.until(lambda: len(slack.messages("#ops")) >= count, 60, what=f"{count} cards")
    return slack.messages("#ops")


@pytest.mark.parametrize(
    ("button", "rest"),
    [("Approve", ["paid 900", "receipt 1, receipt 900"]), ("Reject", ["receipt 1, rejected"])],
)
async def test_a_call_that_has_returned_is_not_run_by_the_replay(
    runner, world, slack, button, rest
):
    runner.rules = [SMALL]
    await runner.start("twice", among=gated)
    await click(slack, "900", button)
    await runner.ends()
    assert world.effects == ["paid 1", *rest]
    assert slack.messages("#alerts") == []


async def test_nor_by_another_process(start, world, slack):
    await start(SMALL)
    graph = gated.twice.copy({"checkpointer": InMemorySaver()})
    running = in_thread(hg.run, graph, {"world": str(world.folder)}, THREAD)
    await cards(slack, 1)
    results.last_run.cache_clear()
    await click(slack, "900", "Approve")
    with pytest.raises(hg.CallDenied, match=r"has run already.*receipt 1"):
        await running
    assert world.effects == ["paid 1"]


@pytest.mark.parametrize("name", ["twice", "then_asks"])
@pytest.mark.parametrize("loss", ["result", "record"])
async def test_nor_if_the_gateway_has_lost_it(start, world, slack, monkeypatch, name, loss):
    gateway = (await start(SMALL)).gateway
    if loss == "result":
        monkeypatch.setattr(hg.Verdict, "report", lambda *_: None)
    graph = getattr(gated, name).copy({"checkpointer": InMemorySaver()})
    running = in_thread(hg.run, graph, {"world": str(world.folder)}, THREAD)
    await cards(slack, 1)
    results.last_run.cache_clear()
    if loss == "record":
        (paid,) = await gateway.in_stage("finished")
        await gateway.core.keyspace.redis.delete(gateway.core.keyspace.key("request", paid))
    await click(slack, "900", "Approve")
    with pytest.raises(hg.CallDenied, match="has run already"):
        await running
    assert world.effects == ["paid 1"]


async def test_what_people_approved_is_given_back_by_any_process(start, world, slack):
    await start()
    graph = gated.two_large.copy({"checkpointer": InMemorySaver()})
    running = in_thread(hg.run, graph, {"world": str(world.folder)}, THREAD)
    await click(slack, "amount: 800", "Approve")
    await cards(slack, 2)
    results.last_run.cache_clear()
    await click(slack, "amount: 900", "Approve")
    await running
    assert world.effects == ["paid 800", "paid 900", "receipt 800, receipt 900"]


async def test_nor_with_other_arguments(runner, world, slack):
    runner.rules = [SMALL]
    await runner.start("fresh", among=gated)
    await click(slack, "900", "Approve")
    await runner.ends(hg.ContentChanged)
    assert world.effects == ["paid 1"]


async def test_arguments_that_change_on_the_replay_get_a_new_card(runner, world, slack):
    world["price"], world["next_price"] = 40, 4000
    await runner.start("priced", among=gated)
    await click(slack, "amount: 40", "Approve")
    await click(slack, "amount: 4000", "Reject")
    await runner.ends(hg.CallDenied)
    assert world.effects == []


@pytest.mark.parametrize("second", ["Approve", "Reject"])
@pytest.mark.parametrize("name", ["retried", "retried_agent"])
async def test_a_retry_asks_again(runner, world, slack, name, second):
    world["price"], world["failures"] = 900, 1
    await runner.start(name, *[("refund", {})] * (name != "retried"), among=gated)
    await shows(slack, await click(slack, "900", "Approve"), "the bank is down")
    await slack.person("ana").click((await cards(slack, 2))[1], second)
    await runner.ends(hg.CallDenied if (name, second) == ("retried", "Reject") else None)
    assert (len(world.effects), len(slack.messages("#ops"))) == (second == "Approve", 2)


async def test_guarded_neighbours_get_their_cards_together_and_run_once(runner, world, slack):
    runner.rules = [SMALL]
    await runner.start("tools", *[("pay", {"amount": n}) for n in (1, 20, 30)], among=gated)
    for card in await cards(slack, 2):
        await slack.person("ana").click(card, "Approve")
    await runner.ends()
    assert sorted(world.effects) == ["paid 1", "paid 20", "paid 30"]


async def test_the_middleware_gates_each_call_and_tells_the_model(runner, world, slack):
    runner.rules = [SMALL]
    calls = [("refund", {"amount": 1}), ("refund", {}), ("refund", {"amount": 77})]
    await runner.start("agent", *calls, among=gated)
    await cards(slack, 2)
    edited = await fill_in(slack, "amount: 900", "Edit…", {"amount": "800"})
    await shows(slack, edited, "receipt 800")
    await fill_in(
        slack, "amount: 77", "Answer with a reason…", {"Decision": "Reject", "Reason": "No"}
    )
    await runner.ends()
    assert world.effects == ["refunded 1", "refunded 800"]
    assert world["told"].splitlines() == [
        "receipt 1",
        "Ana changed the arguments before this call ran: amount from 900 to 800.",
        "",
        "receipt 800",
        "Ana rejected this call, so it was not run. Their reason: No",
    ]
    assert slack.messages("#alerts") == []


async def test_a_gated_tool_may_pause_for_a_question_of_its_own(runner, world, slack):
    await runner.start("agent", ("careful", {}), among=gated)
    await click(slack, "Run careful", "Approve")
    await click(slack, "Quite sure?", "Approve")
    await runner.ends()
    assert (world["told"], len(slack.messages("#ops"))) == ("approve", 2)


def asking_for(world, amount):
    call = {"id": "c", "name": "refund", "args": {"world": str(world.folder), "amount": amount}}
    return {"messages": [{"type": "ai", "content": "", "tool_calls": [call]}]}


async def test_an_allowed_call_does_not_pause_and_no_local_value_approves_one(start, world):
    await start(SMALL)
    graph = gated.agent.copy({"checkpointer": InMemorySaver()})
    other = {"configurable": {"thread_id": "other"}}
    assert "__interrupt__" not in await graph.ainvoke(asking_for(world, 1), other)
    await graph.ainvoke(asking_for(world, 900), THREAD)
    assert "__interrupt__" in await graph.ainvoke(Command(resume={"decision": "approve"}), THREAD)
    assert world.effects == ["refunded 1"]


@pytest.mark.slow
async def test_with_no_checkpointer_it_waits_and_with_no_gateway_it_runs_nothing(
    start, world, slack
):
    call = await start()
    running = in_thread(gated.agent.invoke, asking_for(world, 900))
    await click(slack, "900", "Approve")
    await running
    await call.gateway.stop()
    await gated.agent.copy({"checkpointer": InMemorySaver()}).ainvoke(asking_for(world, 1), THREAD)
    assert world.effects == ["refunded 900"]
    assert "could not be checked" in world["told"]


async def test_a_graph_can_go_on_from_a_withdrawn_call(start, world, slack):
    gateway = (await start()).gateway
    graph = gated.agent.copy({"checkpointer": InMemorySaver()})
    running = in_thread(hg.run, graph, asking_for(world, 900), THREAD)
    await cards(slack, 1)
    await gateway.http.delete(f"/api/v1/sdk/hitl/{(await gateway.in_stage('pending'))[0]}")
    with pytest.raises(hg.RequestWithdrawn):
        await running
    await in_thread(hg.run, graph, None, THREAD)
    assert (world.effects, "was withdrawn" in world["told"]) == ([], True)


async def test_a_rule_that_is_added_while_a_graph_is_paused_stops_its_call(start, world, slack):
    call = await start()
    graph = gated.agent.copy({"checkpointer": InMemorySaver()})
    running = in_thread(hg.run, graph, asking_for(world, 900), THREAD)
    await cards(slack, 1)
    await call.gateway.stop()
    await start(deny("true"))
    await shows(slack, await click(slack, "900", "Approve"), "Not run: rule never")
    await running
    assert (world.effects, "company rule" in world["told"]) == ([], True)


async def test_two_runs_that_wait_in_place_do_not_share_a_card(start, world, slack):
    await start()
    running = [in_thread(gated.agent.invoke, asking_for(world, 900)) for _ in range(2)]
    for card in await cards(slack, 2):
        await slack.person("ana").click(card, "Approve")
    for each in running:
        await each
    assert world.effects == ["refunded 900"] * 2


async def test_a_providers_own_tool_does_not_slip_by():
    def agent(**options):
        tools, gate = [{"type": "web_search"}], GateMiddleware(**options)
        return create_agent(ScriptedModel(), tools, middleware=[gate])

    with pytest.raises(ValueError, match=r"ungated=\['web_search'\]"):
        await agent().ainvoke(script())
    assert agent(ungated="web_search").invoke(script())["messages"]


async def test_a_guarded_call_sends_none_of_its_nodes_state(start, world):
    await start(deny("size(state) > 0"), SMALL)
    graph = gated.then_asks.copy({"checkpointer": InMemorySaver()})
    await graph.ainvoke({"world": str(world.folder)}, THREAD)
    assert world.effects == ["paid 1"]


async def test_but_it_sends_the_fields_that_it_names(start, world):
    @hg.guard(state="world")
    def note():
        world.work("noted")

    await start(deny("!has(state.world)"), allow("true"))
    await in_turn(hg.hitl_node(lambda state: note())).ainvoke({"world": str(world.folder)})
    assert world.effects == ["noted"]


async def test_a_node_that_failed_does_not_repeat_an_allowed_call_elsewhere(start, world):
    def pay_and_fail(state):
        gated.pay(state["world"], 1)
        raise OSError

    await start(SMALL)
    graph = in_turn(pay_and_fail).copy({"checkpointer": InMemorySaver()})
    with pytest.raises(OSError):
        await graph.ainvoke({"world": str(world.folder)}, THREAD)
    results.last_run.cache_clear()
    with pytest.raises(hg.CallDenied, match="has run already"):
        await graph.ainvoke(None, THREAD)
    assert world.effects == ["paid 1"]


@pytest.mark.parametrize("front", ["middleware", "guard"])
async def test_calls_that_go_one_by_one_keep_their_order(start, world, slack, front):
    await start(SMALL)
    tool, gate = (gated.refund, [GateMiddleware()]) if front == "middleware" else (gated.pay, [])
    agent = create_agent(ScriptedModel(), [tool], middleware=gate, checkpointer=InMemorySaver())
    calls = [(tool.__name__, {"world": str(world.folder), "amount": n}) for n in (70, 1, 80, 2)]
    running = in_thread(hg.run, agent.with_config(max_concurrency=1), script(*calls), THREAD)
    await click(slack, "amount: 70", "Approve")
    await click(slack, "amount: 80", "Approve")
    await running
    assert [each.split()[1] for each in world.effects] == ["70", "1", "80", "2"]
