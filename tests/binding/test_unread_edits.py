"""An edit says no to what was proposed, so it must be read, as a refusal must."""

import pytest

import hgateway_sdk as hg
from tests.binding.test_replays import nth_card
from tests.support.agents import shows

only_arun = pytest.mark.parametrize("runner", ["arun"], indirect=True)


async def lower(slack, card, content="values"):
    """Make it 800."""
    ana = slack.person("ana")
    await ana.click(card, "In part" if content == "choice" else "Edit…")
    if content != "choice":
        await ana.wait_for_modal()
        await ana.submit({"Draft" if content == "draft" else "Amount": "800"})


async def alerts(runner):
    store, ids = runner.gateway.core.store, []
    for stage in ("failed", "finished"):
        ids += await runner.gateway.in_stage(stage)
    assert ids
    return [alert for request in await store.get_all(ids) for alert in request.alerts]


async def test_a_node_that_skips_its_edited_question_is_stopped(runner, world, slack, content=""):
    world["content"] = content
    await runner.start("skipping_edit")
    card = await nth_card(slack, 1)
    world["is_safe"] = True
    await lower(slack, card, content)

    await runner.ends(hg.AnswerUnused)
    await shows(slack, card, "skipped the question")
    (alert,) = await alerts(runner)
    assert (world.effects, "not approved as proposed" in alert) == ([], True)


@only_arun
@pytest.mark.parametrize("content", ["args", "draft", "choice"])
async def test_so_it_is_for_any_content_that_proposes(runner, world, slack, content):
    await test_a_node_that_skips_its_edited_question_is_stopped(runner, world, slack, content)


@only_arun
@pytest.mark.parametrize("content", ["values", "args", "draft", "choice"])
async def test_an_edit_that_is_read_raises_no_alert(runner, world, slack, content):
    world["content"] = content
    await runner.start("skipping_edit")
    await lower(slack, await nth_card(slack, 1), content)

    await runner.ends()
    assert (world.effects, await alerts(runner)) == (["paid 800"], [])


@only_arun
@pytest.mark.parametrize(
    ("content", "button"), [("values", "Approve"), ("args", "Accept"), ("draft", "Accept")]
)
async def test_a_plain_yes_may_go_unread(runner, world, slack, content, button):
    world["content"] = content
    await runner.start("skipping_edit")
    card = await nth_card(slack, 1)
    world["is_safe"] = True
    await slack.person("ana").click(card, button)

    await runner.ends()
    assert (world.effects, await alerts(runner)) == (["paid 900"], [])


async def test_an_edit_that_no_decorated_node_saw_raises_an_alert(runner, world, slack):
    await runner.start("skipping_edit_parent")
    card = await nth_card(slack, 1)
    world["is_safe"] = True
    await lower(slack, card)

    await runner.ends()
    await shows(slack, card, "has not confirmed that it read this answer")
    await slack.wait_for_message("#alerts", "Check what thread")


@pytest.mark.parametrize(
    ("graph", "effects"), [("retried_edit", ["paid 800"]), ("retried_edit_in_two_steps", [])]
)
async def test_a_retry_never_pays_what_its_second_card_lowered(
    runner, world, slack, graph, effects
):
    world["failures"] = 1
    await runner.start(graph)
    await slack.person("ana").click(await nth_card(slack, 1), "Approve")
    await lower(slack, await nth_card(slack, 2))

    await runner.ends(None if effects else hg.AnswerUnused)
    assert world.effects == effects
