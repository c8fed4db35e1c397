"""Under no kind of retry is a rejection followed by the action."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langgraph.checkpoint.memory import InMemorySaver

import hgateway_sdk as hg
from tests.binding.test_replays import nth_card
from tests.graphs.effects import mail
from tests.graphs.watched import ScriptedModel
from tests.support.agents import THREAD, click, script, shows


@pytest.fixture(autouse=True)
def _the_work_fails_once(world):
    world["price"], world["failures"] = 40, 1


@pytest.mark.parametrize(
    ("graph", "calls", "effect"),
    [("retried_tools", [("mail", {"to": "alma"})], "mailed alma"), ("retried_node", [], "paid 40")],
)
async def test_a_retried_call_keeps_its_answer(runner, world, slack, graph, calls, effect):
    await runner.start(graph, *calls)
    await click(slack, "?", "Approve")

    await runner.ends()
    assert (world.effects, len(slack.messages("#ops"))) == ([effect], 1)


async def test_so_does_the_tool_of_an_agent(ruled, world, slack, background):
    await ruled()
    retry = ToolRetryMiddleware(initial_delay=0)
    agent = create_agent(ScriptedModel(), [mail], middleware=[retry], checkpointer=InMemorySaver())
    given = script(["mail", {"world": str(world.folder), "to": "alma"}])
    run = background(hg.arun(agent, given, THREAD))
    await click(slack, "Mail alma?", "Approve")

    await run
    assert (world.effects, len(slack.messages("#ops"))) == (["mailed alma"], 1)


@pytest.mark.parametrize(("button", "effects"), [("Approve", ["paid 40"]), ("Reject", [])])
async def test_a_retried_subgraph_obeys_its_second_card(runner, world, slack, button, effects):
    await runner.start("retried_subgraph")
    await slack.person("ana").click(await nth_card(slack, 1), "Approve")
    await slack.person("ana").click(await nth_card(slack, 2), button)

    await runner.ends()
    assert world.effects == effects


async def test_one_that_failed_after_its_question_is_not_resumed_once_refused(runner, world, slack):
    await runner.start("retried_two_steps")
    await slack.person("ana").click(await nth_card(slack, 1), "Approve")
    await slack.person("ana").click(card := await nth_card(slack, 2), "Reject")

    await runner.ends(hg.AnswerUnused)
    await shows(slack, card, "could not be used")
    assert world.effects == []


@pytest.mark.parametrize(("button", "effects"), [("Approve", ["paid 40"]), ("Reject", [])])
async def test_a_question_about_a_failure_is_obeyed(runner, world, slack, button, effects):
    await runner.start("retried_by_hand")
    await slack.person("ana").click(await nth_card(slack, 1), "Approve")
    await slack.person("ana").click(await nth_card(slack, 2), button)

    await runner.ends()
    assert world.effects == effects


@pytest.mark.parametrize(("button", "effects"), [("Approve", ["paid 40"]), ("Reject", [])])
async def test_so_is_the_next_turn_of_a_retry_loop(runner, world, slack, button, effects):
    await runner.start("retried_in_a_loop")
    await slack.person("ana").click(await nth_card(slack, 1), "Approve")
    await slack.person("ana").click(await nth_card(slack, 2), button)

    await runner.ends()
    assert world.effects == effects


@pytest.mark.parametrize("runner", ["arun"], indirect=True)
async def test_the_card_warns_of_a_loop_that_an_older_sdk_cannot_stop(runner, slack, monkeypatch):
    approved_before = "hgateway_sdk._langgraph.asking._TaskQuestion._approved_before"
    monkeypatch.setattr(approved_before, property(lambda _: []))
    await runner.start("retried_in_a_loop")
    await slack.person("ana").click(first := await nth_card(slack, 1), "Approve")

    assert "asked exactly this" not in first.text
    assert "asked exactly this" in (await nth_card(slack, 2)).text
