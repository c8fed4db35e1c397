"""The answer to a plain `interrupt()` covers the value that people saw."""

import pytest

from hgateway_routing.delivery.langgraph import resume
from hgateway_routing.requests import events
from tests.binding.test_replays import nth_card
from tests.graphs import changing
from tests.support.agents import click, shows
from tests.support.harness import eventually

WAIVER = "Approve, even if it changes"
YES = {"confirmed": True}
in_process = pytest.mark.parametrize("runner", ["run", "worker"], indirect=True)
one_of_each = pytest.mark.parametrize("runner", ["arun", "worker", "server"], indirect=True)


@pytest.fixture
def start(runner, world):
    async def start(graph, prices="40", *rules):
        runner.is_watched, runner.rules, world["prices"] = True, rules, prices
        await runner.start(graph, among=changing)

    return start


@pytest.fixture
def press(slack):
    async def press(n, button="Confirm"):
        card = await nth_card(slack, n)
        assert (await slack.person("ana").click(card, button)).ok
        return card

    return press


@one_of_each
@pytest.mark.parametrize(
    ("graph", "yes"),
    [
        ("priced", "Confirm"),
        ("nested", "Confirm"),
        ("in_a_task", "Confirm"),
        ("reviewed", "Approve"),
    ],
)
async def test_a_changed_price_gets_a_new_card(start, press, runner, world, slack, graph, yes):
    await start(graph, "40 4000")
    first = await press(1, yes)

    second = await nth_card(slack, 2)
    assert "→" in second.text and "4000" in second.text
    await shows(slack, first, "not used")
    assert world.effects == []
    await press(2, yes)
    await runner.ends()
    assert (world.effects, len(slack.messages("#ops"))) == (["paid 4000"], 2)


async def test_only_a_server_has_an_extra_replay(start, press, runner, world):
    await start("priced")
    await press(1)

    await runner.ends()
    assert (world.effects, world["looks"]) == (["paid 40"], "3" if runner.how == "server" else "2")


@one_of_each
async def test_a_refusal_stands_with_no_extra_replay(start, press, runner, world, slack):
    await start("priced", "40 4")
    await press(1, "Deny")

    await runner.ends()
    assert (world.effects, world["looks"], len(slack.messages("#ops"))) == ([], "2", 1)


@one_of_each
async def test_an_answer_that_was_set_aside_never_returns(start, press, runner, world):
    await start("priced", "40 4000 40")
    for n, button in enumerate(("Confirm", "Confirm", "Deny"), 1):
        await press(n, button)

    await runner.ends()
    assert world.effects == []


@in_process
async def test_a_nodes_earlier_answer_is_checked_too(start, press, runner, world, slack):
    await start("twice", "40 40 4000")
    await press(1)
    await press(2)

    assert "Pay 40 → 4000?" in (await nth_card(slack, 3)).text
    assert world.effects == []
    await press(3)
    await runner.ends()
    assert world.effects == ["paid 4000"]


@in_process
async def test_so_is_a_retry(start, press, runner, world, slack):
    world["failures"] = 1
    await start("retried", "40 40 4000")
    await press(1)

    assert "4000" in (await press(2, "Deny")).text
    await runner.ends()
    assert world.effects == []


@one_of_each
@pytest.mark.parametrize("graph", ["nonce", "nested_nonce"])
async def test_a_value_with_a_nonce_finishes_with_one_more_card(start, press, runner, world, graph):
    await start(graph)
    await press(1)
    await press(2, WAIVER)

    await runner.ends()
    assert world.effects == ["paid 40"]


@one_of_each
async def test_a_rule_that_reads_no_value_approves_any(start, runner, world, slack):
    await start("nonce", "40", {"name": "all", "when": 'key == "step0"', "decide": YES})

    async def has_paid():
        return world.effects == ["paid 40"]

    await eventually(has_paid, within=30)
    await runner.ends()
    assert not slack.messages("#ops")


@one_of_each
async def test_a_rule_approves_only_the_value_that_it_read(start, runner, world, slack):
    cheap = {"name": "cheap", "when": 'content.prompt == "Pay 40?"', "decide": YES}
    await start("priced", "40 4000", cheap)

    card = await click(slack, "4000", "Deny")
    await runner.ends()
    assert world.effects == []
    assert WAIVER not in card.text


@one_of_each
async def test_people_end_a_rules_approvals_of_a_nonce_and_cannot_waive_it(
    start, press, runner, world, slack
):
    await start("nonce", "40", {"name": "pays", "when": '"" != content.prompt', "decide": YES})

    card = await nth_card(slack, 1)
    assert "changes on every replay" in card.text and "A rule reads this value" in card.text
    assert WAIVER not in card.text
    await press(1, "Deny")
    await runner.ends()
    assert world.effects == []


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["server"], indirect=True)
async def test_a_replay_that_fails_sends_nothing_until_a_retry(start, press, runner, world, slack):
    await start("priced", "40 down 40")
    await shows(slack, await press(1), "the replay that checks")
    assert world.effects == []

    (failed,) = await runner.gateway.in_stage("failed")
    await runner.gateway.core.store.apply(failed, events.DeliveryRetried())
    await runner.ends()
    assert world.effects == ["paid 40"]


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["server"], indirect=True)
async def test_parallel_nonces_are_not_replayed_for_ever(start, runner, world, slack, monkeypatch):
    monkeypatch.setattr(resume, "MOST_REPLAYS", 1)
    await start("two_nonces", "40", {"name": "pays", "when": '"" != content.prompt', "decide": YES})

    await slack.wait_for_message("#alerts", "of the answer failed", within=30)
    failed, *_ = await runner.gateway.in_stage("failed")
    assert "every replay" in (await runner.gateway.core.store.get(failed)).delivery.reason
    assert world.effects == []
