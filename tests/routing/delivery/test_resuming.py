"""From a node on a real LangGraph server to a card, and from a click back to that node."""

import asyncio
import json
import sys

import httpx
import pytest

from hgateway_routing.requests.events import DeliveryRetried
from tests.support.servers import ROOT
from tests.support.threads import LABELS, Thread, answer, delivery_ends, request_of


@pytest.mark.parametrize("mode", ["socket", "http"])
@pytest.mark.parametrize("decision", ["approve", "reject"])
async def test_a_click_resumes_sync_and_async_nodes(
    idle_gateway, langgraph, client, slack, mode, decision
):
    await idle_gateway.start(
        mode, port=langgraph.gateway_port, hgateway_langgraph_url=langgraph.url
    )
    release = await Thread.start(client, "release", {"build": 412})
    asynchronous = await Thread.start(client, "asynchronous")

    card = await slack.wait_for_message("#ops", containing="Ship build 412?", within=30)
    await slack.person("ana").click(card, LABELS[decision])
    await answer(slack, "async", decision)

    assert await release.result() == {"build": 412, "shipped": decision == "approve"}
    assert (await asynchronous.result())["log"] == [f"async={decision}"]
    assert await release.resumes() == [request_of(card)]
    await slack.until(lambda: "Ana" in card.text and "Approve" not in card.buttons)


async def test_the_example_project_runs(served, langgraph, slack):
    script = ROOT / "examples/langgraph_server/start.py"
    process = await asyncio.create_subprocess_exec(
        sys.executable, script, langgraph.url, stdout=asyncio.subprocess.PIPE
    )
    card = await slack.wait_for_message("#ops", containing="Ship build 412?", within=60)
    await slack.person("ana").click(card, "Approve")

    assert b"'shipped': True" in (await process.communicate())[0]


@pytest.mark.parametrize(
    ("graph", "answers"),
    [
        ("two", ["first=approve", "second=reject"]),
        ("loop", ["lap0=reject", "lap1=approve", "lap2=reject"]),
        ("branches", ["right=approve", "left=reject"]),
        ("nested", ["right=reject", "left=approve"]),
        ("fanout", ["z=approve", "x=reject", "y=approve"]),
        ("existing_two", ["first=reject", "second=approve"]),
        ("existing_branches", ["right=approve", "left=reject"]),
    ],
)
@pytest.mark.parametrize("in_turn", [True, False], ids=["in_turn", "at_once"])
async def test_each_question_gets_one_card_and_its_own_answer(
    served, client, slack, graph, answers, in_turn
):
    thread = await Thread.start(client, graph)
    cards = []
    for each in answers:
        cards.append(await answer(slack, *each.split("=")))
        if in_turn:
            await delivery_ends(served, cards[-1], "delivered")

    assert sorted((await thread.result())["log"]) == sorted(answers)
    assert len(slack.messages("#ops")) == len(answers)
    assert sorted(await thread.resumes()) == sorted(map(request_of, cards))
    for card in cards:
        await delivery_ends(served, card, "delivered")
    assert slack.messages("#alerts") == []


@pytest.mark.parametrize(("approved", "rejected"), [("pay1", "pay2"), ("pay2", "pay1")])
async def test_the_tools_of_one_task_are_resumed_together(
    served, client, slack, approved, rejected
):
    thread = await Thread.start(client, "tools")
    cards = [await answer(slack, approved), await answer(slack, rejected, "reject")]

    assert set((await thread.result())["log"]) == {f"{approved}=approve", f"{rejected}=reject"}
    for card in cards:
        await delivery_ends(served, card, "delivered")
    assert len(await thread.resumes()) == 1
    assert len(slack.messages("#ops")) == 2
    assert slack.messages("#alerts") == []


@pytest.mark.parametrize("graph", ["two", "existing_two"])
async def test_a_resume_that_arrives_twice_leaves_the_next_question_open(
    served, langgraph, relay, client, slack, graph
):
    thread = await Thread.start(client, graph)
    await delivery_ends(served, await answer(slack, "first"), "delivered")

    ((path, resume),) = relay.posts
    async with httpx.AsyncClient() as http:
        (await http.post(langgraph.url + path, json=json.loads(resume))).raise_for_status()
    assert (await thread.at_rest())["tasks"]

    await answer(slack, "second", "reject")
    assert (await thread.result())["log"] == ["first=approve", "second=reject"]


async def test_a_click_before_the_checkpoint_is_written_waits_for_it(
    served, relay, client, slack, tmp_path
):
    gate = tmp_path / "gate"
    thread = await Thread.start(client, "early", {"gate": str(gate)})
    try:
        card = await answer(slack, "early")
        await slack.until(lambda: "Ana" in card.text)
        assert relay.posts == []
    finally:
        gate.touch()

    assert (await thread.result())["log"] == ["early=approve"]
    assert await thread.resumes() == [request_of(card)]


async def test_twenty_clicks_at_once_give_one_outcome_and_one_resume(served, client, slack):
    names = [f"person{number}" for number in range(20)]
    slack.channel("#ops").members.update(slack.add_user(name).id for name in names)
    thread = await Thread.start(client, "one")
    card = await slack.wait_for_message("#ops", containing="Allow one?", within=30)
    shown, labels = card.snapshot(), ["Approve", "Reject"] * 10

    await asyncio.gather(
        *(slack.person(name).click(shown, label) for name, label in zip(names, labels, strict=True))
    )

    outcome = await served.outcome(request_of(card))
    (winner,) = (n for n in names if [slack.user(n).id] == outcome["resolution"]["responders"])
    assert (await thread.result())["log"] == [f"one={labels[names.index(winner)].lower()}"]
    assert await thread.resumes() == [request_of(card)]
    await slack.until(lambda: all(slack.person(name).notices for name in names if name != winner))


@pytest.mark.parametrize("graph", ["two", "existing_two"])
async def test_lost_calls_and_lost_replies_resume_once(served, relay, client, slack, graph):
    relay.plan += ["lose_request", "503", "lose_reply", "429", "lose_reply"]
    thread = await Thread.start(client, graph)
    cards = [await answer(slack, "first"), await answer(slack, "second", "reject")]

    assert (await thread.result())["log"] == ["first=approve", "second=reject"]
    assert await thread.resumes() == [request_of(card) for card in cards]
    assert relay.plan == []


async def test_the_assistant_and_context_survive_every_resume(served, client, slack):
    assistant = await client.assistants.create("tenant", context={"region": "eu"})
    thread = await Thread.start(
        client,
        assistant["assistant_id"],
        context={"tenant": "acme"},
        config={"recursion_limit": 77},
    )
    await answer(slack, "first")
    await answer(slack, "second")

    assert (await thread.result())["log"][-1] == "acme/eu/77"
    assert {run["assistant_id"] for run in await thread.runs()} == {assistant["assistant_id"]}


async def test_an_existing_client_keeps_a_context_that_forbids_extra_keys(served, client, slack):
    thread = await Thread.start(client, "existing_tenant", context={"tenant": "acme"})
    await answer(slack, "first")
    await answer(slack, "second")

    assert (await thread.result())["log"][-1] == "acme"


async def test_the_card_says_that_the_thread_is_gone(served, client, slack):
    thread = await Thread.start(client, "one")
    await thread.at_rest()
    await client.threads.delete(thread.id)

    card = await answer(slack, "one")

    await slack.until(lambda: "thread not found or not permitted" in card.text)
    await slack.wait_for_message("#alerts", containing=request_of(card))


@pytest.mark.parametrize("graph", ["two", "existing_two"])
@pytest.mark.parametrize("move", ["new_input", "update_state", "answered_by_the_agent"])
async def test_the_card_says_that_the_thread_has_moved_on(served, client, slack, graph, move):
    thread = await Thread.start(client, graph)
    await thread.at_rest()
    card = await slack.wait_for_message("#ops", containing="Allow first?")
    if move == "new_input":
        await client.runs.wait(thread.id, graph, input={"log": ["again"]})
    elif move == "update_state":
        await client.threads.update_state(thread.id, {"log": ["edited"]})
    else:
        await client.runs.wait(thread.id, graph, command={"resume": {"decision": "approve"}})

    # The SDK tells the gateway of a local answer, which closes the card with no click.
    if (graph, move) != ("two", "answered_by_the_agent"):
        await slack.person("ana").click(card, "Approve")

    words = "state was updated" if move == "update_state" else "moved on"
    await slack.until(lambda: words in card.text)
    assert await thread.resumes() == []


async def test_an_answer_finds_its_question_after_the_marker_was_lost(served, client, slack):
    thread = await Thread.start(client, "one")
    await thread.at_rest()
    await served.stop()
    await client.runs.wait(thread.id, "one", input=None)
    assert [each["value"] for each in (await thread.at_rest())["interrupts"]] == [{"ask": "one"}]
    await served.start()

    await answer(slack, "one")

    assert (await thread.result())["log"] == ["one=approve"]


async def test_a_failed_run_is_shown_and_its_retry_does_not_answer_the_next_question(
    served, client, slack, tmp_path
):
    gate = tmp_path / "gate"
    thread = await Thread.start(client, "flaky", {"gate": str(gate)})
    card = await answer(slack, "first")
    await slack.until(lambda: "resumed, then failed: its run failed" in card.text, within=30)
    await slack.wait_for_message("#alerts", containing=request_of(card))

    gate.touch()
    await served.core.store.apply(request_of(card), DeliveryRetried())

    await delivery_ends(served, card, "delivered")
    await answer(slack, "second", "reject")
    assert (await thread.result())["log"] == ["first=approve", "second=reject"]
