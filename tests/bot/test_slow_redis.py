"""However long Redis takes, what a person is told is true."""

import asyncio

import pytest

import hgateway_sdk as hg
from hgateway_bot.listeners import answering, interaction
from tests.bot.samples import open_modal
from tests.support.harness import eventually


@pytest.fixture
def settled(gateway):
    async def settled(request_id):
        async def is_posted():
            return "posted" in await gateway.events(request_id)

        await eventually(is_posted)

    return settled


@pytest.fixture
def hold_commits(gateway, monkeypatch):
    """From now on a commit is made, but its reply waits until the returned event is set."""

    def hold():
        commit, release = gateway.core.store._commit, asyncio.Event()

        async def held(*arguments):
            reply = await commit(*arguments)
            await release.wait()
            return reply

        monkeypatch.setattr(gateway.core.store, "_commit", held)
        return release

    return hold


async def test_a_click_reads_its_request_once(ask, settled, gateway, monkeypatch, ana):
    request_id, card = await ask()
    await settled(request_id)
    store, steps = gateway.core.store, []
    for name in ("_load", "_commit"):

        def noted(*arguments, name=name, script=getattr(store, name)):  # noqa: B008
            steps.append(name)
            return script(*arguments)

        monkeypatch.setattr(store, name, noted)

    await ana.click(card, "Approve")

    assert steps[:2] == ["_load", "_commit"]


@pytest.mark.slow
async def test_a_click_that_is_stored_late_is_told_so(ask, settled, hold_commits, slack, ana):
    request_id, card = await ask()
    await settled(request_id)
    release, slack.ack_seconds = hold_commits(), 3.5  # Past when Bolt gives up on a listener.

    assert not (await ana.click(card, "Approve")).ok
    release.set()

    await ana.wait_for_notice("Approve · @Ana")
    assert len(ana.notices) == 1


async def test_a_form_that_is_stored_late_is_followed_by_a_message(
    ask, settled, hold_commits, monkeypatch, slack, ana
):
    request_id, card = await ask(hg.FreetextContextContent("Whose?"))
    await settled(request_id)
    await open_modal(ana, card, "Answer…")
    monkeypatch.setattr(interaction, "ACK_SECONDS", 0.1)
    release = hold_commits()

    await ana.submit({"Answer": "Globex"})
    assert "taking longer" in ana.modal.text
    release.set()

    assert "@Ana" in (await slack.wait_for_message("@ana", "Whose?")).text


@pytest.mark.slow
async def test_a_commit_that_never_replies_is_not_called_a_failure(
    ask, settled, hold_commits, monkeypatch, response, ana
):
    request_id, card = await ask()
    await settled(request_id)
    monkeypatch.setattr(answering, "MOST_SECONDS", 0.5)
    release = hold_commits()

    await ana.click(card, "Approve")
    release.set()

    assert "may not have been recorded" in await ana.wait_for_notice()
    assert await response(request_id) == {"decision": "approve"}
