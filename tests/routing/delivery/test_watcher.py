"""The watcher, on a real LangGraph server."""

import asyncio

from structlog.testing import capture_logs

from hgateway_routing.delivery import dispatch
from hgateway_routing.delivery.langgraph import sweep
from hgateway_routing.requests import events
from tests.support.agents import click, script, shows, tool_results
from tests.support.harness import eventually
from tests.support.threads import Thread

YES_OR_NO = {"approve": True, "reject": False}
TWO_WIPES = script(("wipe", {"table": "logs"}), ("wipe", {"table": "orders"}))


def asking(client, *branches):
    """A thread with one parallel branch for each list of prompts."""
    interrupts = [[{"value": prompt} for prompt in prompts] for prompts in branches]
    return Thread.start(client, "watched_plain", {"branches": interrupts})


async def swept(slack, client):
    """Returns once the watcher has got as far as a thread that is newer than all the others."""
    interrupts = [
        [{"value": f"Marker {len(slack.calls)}?", "response_schema": {"type": "boolean"}}]
    ]
    await Thread.start(client, "watched_plain", {"branches": interrupts})
    await slack.wait_for_message("#ops", interrupts[0][0]["value"], within=30)


async def test_stated_values_answer_each_interrupt_of_each_branch_once(watch, slack, client):
    thread = await asking(client, ["First?", "Second?"], ["Other?"])
    await thread.at_rest()
    await watch(YES_OR_NO)
    for prompt, button in (("First?", "Approve"), ("Second?", "Reject"), ("Other?", "Approve")):
        await click(slack, prompt, button)

    assert (await thread.result())["log"] == [[True, False], [True]]
    assert len(await thread.resumes()) == len(slack.messages("#ops")) == 3


async def test_an_unknown_shape_alerts_once_and_is_asked_when_values_are_stated(
    watch, slack, client, configure, langgraph
):
    await watch()
    with capture_logs() as logs:
        thread = await asking(client, ["Ship?"])
        await thread.at_rest()
        await swept(slack, client)
        await client.runs.wait(thread.id, "watched_plain")
        await swept(slack, client)
    assert [each["thread_id"] for each in logs if each["event"] == "interrupt_unknown"] == [
        thread.id
    ]
    await slack.wait_for_message("#alerts", f"Thread {thread.id} waits in branch")
    assert len(slack.messages("#alerts")) == 1
    assert not any("Ship?" in card.text for card in slack.messages("#ops"))

    configure(langgraph.url, watch={"every": "100ms", **YES_OR_NO})
    await click(slack, "Ship?", "Reject")
    assert (await thread.result())["log"] == [[False]]


async def test_a_batch_is_one_resume_however_long_its_first_answer_waits(
    watch, slack, client, monkeypatch
):
    gateway = await watch()
    thread = await Thread.start(client, "watched_batched", TWO_WIPES)
    await slack.wait_for_message("#ops", "logs", within=30)
    with monkeypatch.context() as patched:
        patched.setattr(dispatch, "PATIENCE_SECONDS", 0)
        first = await click(slack, "orders", "Reject")
        await swept(slack, client)
        assert "Waiting for the agent" in first.text
    await gateway.stop()
    await gateway.start()
    await click(slack, "logs", "Approve")

    assert ["RAN" in each for each in tool_results(await thread.result())] == [True, False]
    await shows(slack, first, "The agent has resumed")
    assert len(await thread.resumes()) == 1


async def test_the_rest_of_a_batch_cannot_be_used_once_one_action_is_withdrawn(
    watch, slack, client
):
    gateway = await watch()
    thread = await Thread.start(client, "watched_batched", TWO_WIPES)
    await slack.wait_for_message("#ops", "orders", within=30)
    card = await click(slack, "logs", "Approve")
    await shows(slack, card, "Waiting for the agent")
    (other,) = await gateway.core.queries.open_on_thread("default", thread.id)
    await gateway.core.store.apply(other, events.Withdrawn("admin", "no"))

    await shows(slack, card, "another action of the same batch was withdrawn")
    assert not await thread.resumes()


async def test_rules_apply_by_the_tools_name(watch, slack, client):
    await watch(
        rules=[{"name": "never", "when": 'key == "wipe"', "decide": {"decision": "reject"}}]
    )
    thread = await Thread.start(client, "watched_batched", TWO_WIPES)

    assert ["rejected" in each for each in tool_results(await thread.result())] == [True, True]
    assert not slack.messages("#ops")


async def test_a_question_over_the_agents_limit_is_asked_when_there_is_room(watch, slack, client):
    await watch(YES_OR_NO, max_open=1)
    await asking(client, ["First?"])
    await slack.wait_for_message("#ops", "First?", within=30)
    with capture_logs() as logs:
        await asking(client, ["Second?"])

        async def turned_down():
            return any(each["event"] == "interrupt_not_asked" for each in logs)

        await eventually(turned_down)
    await slack.wait_for_message("#alerts", "reached its limit of 1 open requests")
    await click(slack, "First?", "Approve")

    await slack.wait_for_message("#ops", "Second?", within=30)


async def test_a_question_answered_elsewhere_is_withdrawn_and_its_sibling_is_not(
    watch, slack, client
):
    gateway = await watch(YES_OR_NO)
    thread = await asking(client, ["Left?"], ["Right?"])
    left, right = [
        await slack.wait_for_message("#ops", each, within=30) for each in ("Left", "Right")
    ]
    interrupts = {each["value"]: each["id"] for each in (await thread.at_rest())["interrupts"]}
    await client.runs.wait(thread.id, "watched_plain", command={"resume": {interrupts["Left?"]: 1}})

    await shows(slack, left, "the thread has moved on")
    await swept(slack, client)
    assert len(await gateway.core.queries.open_on_thread("default", thread.id)) == 1
    await slack.person("ana").click(right, "Reject")
    assert (await thread.result())["log"] == [[1], [False]]


async def test_without_watch_the_sdks_cards_stay_true_and_no_others_are_touched(
    idle_gateway, slack, client, langgraph, monkeypatch
):
    monkeypatch.setattr(sweep, "SLOW_SECONDS", 0.1)
    gateway = await idle_gateway.start(
        port=langgraph.gateway_port, hgateway_langgraph_url=langgraph.url
    )
    elsewhere = [await gateway.ask(), await gateway.ask(run_id="1", delivery={"fetch": True})]
    threads = [await Thread.start(client, graph) for graph in ("one", "one", "one", "tools")]
    await asking(client, ["Not watched?"])
    await asyncio.gather(*(each.at_rest() for each in threads))
    answered, restarted, deleted, waiting = [
        await gateway.core.queries.open_on_thread("default", each.id) for each in threads
    ]
    await client.runs.wait(threads[0].id, "one", command={"resume": {"decision": "approve"}})
    await client.runs.wait(threads[1].id, "one", input={"log": []})
    await client.threads.delete(threads[2].id)

    reasons = [(await gateway.outcome(each))["reason"] for each in answered + restarted + deleted]
    assert reasons == [*["the thread has moved on"] * 2, "thread not found or not permitted"]
    assert len(waiting) == 2
    assert {(await gateway.status(each))["state"] for each in elsewhere + waiting} == {"pending"}
    assert await gateway.core.queries.count("pending") == 5
