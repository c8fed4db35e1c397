"""Which requests a digest takes, and how it gets into Slack when posting goes wrong."""

import asyncio
import signal
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from hgateway_bot.posting import digests
from hgateway_bot.posting.sending import Sender
from hgateway_routing.digests import gathering
from hgateway_routing.requests import events
from tests.support.digests import (
    all_posted,
    answer_page,
    burst,
    responses,
    restart,
    review,
    shows,
)
from tests.support.harness import body, eventually
from tests.support.pacing import reopen, shut
from tests.support.repeats import for_release
from tests.support.replicas import DOOMED, Replica

APPROVE = {"decision": "approve"}


@pytest.fixture
def ana(slack):
    return slack.person("ana")


@pytest.fixture
def clock(monkeypatch):
    """The time by which a replica ages what it knows of digests. It stands still until moved."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(gathering, "time", clock)
    return clock


async def starts_in_digest(gateway, number):
    return (await gateway.core.store.get(await gateway.ask(restart(number)))).cards[0].in_digest


async def test_after_a_lull_a_request_gets_its_own_card(gateway, slack, clock, monkeypatch):
    await burst(gateway)
    monkeypatch.setattr(digests, "LULL_SECONDS", 0)
    clock.now += gathering.MOST_SECONDS

    await gateway.ask(restart(13))

    assert "Approve" in (await slack.wait_for_message("#ops", "web-13")).buttons


async def test_one_request_a_second_goes_to_check_on_the_digest(gateway, clock):
    await burst(gateway)
    await shut(gateway, "#ops")

    clock.now += gathering.FRESH_SECONDS
    assert [bool(await starts_in_digest(gateway, n)) for n in (13, 14, 15)] == [False, True, True]

    clock.now += gathering.MOST_SECONDS
    assert not await starts_in_digest(gateway, 16)


async def test_during_a_burst_a_request_starts_in_the_digest(gateway, slack, ana, clock):
    ids, digest = await burst(gateway)
    await shut(gateway, "#ops")

    late = await gateway.core.store.load(await gateway.ask(restart(13)))

    assert late.version == 1 and await gateway.events(late.request.id) == ["registered", "posted"]
    assert late.request.cards == (await gateway.core.store.get(ids[0])).cards
    await shows(slack, digest, "13 like requests")
    await review(ana, digest)
    await answer_page(slack, ana, "Approve")
    assert await responses(gateway, [late.request.id]) == [APPROVE]


async def test_no_request_starts_in_a_digest_that_has_nothing_open(gateway, slack, clock):
    ids, _ = await burst(gateway)
    for each in ids:
        await gateway.core.store.apply(each, events.Withdrawn("agent"))

    await gateway.ask(restart(13))

    assert "Approve" in (await slack.wait_for_message("#ops", "web-13")).buttons


async def test_a_deleted_digest_fails_its_cards(gateway, slack):
    ids, _ = await burst(gateway)
    slack.faults.add("chat.update", times=None, error="message_not_found")

    await gateway.core.store.apply(ids[0], events.Withdrawn("agent"))

    async def is_told():
        return "card_failed" in await gateway.events(ids[-1])

    await eventually(is_told)


@pytest.mark.slow
async def test_a_digest_that_lands_after_its_retry_still_works(gateway, slack, ana, monkeypatch):
    slack.faults.add("chat.postMessage", drop_reply=True)
    slack.faults.add("chat.postMessage", retry_after=0.01)
    monkeypatch.setattr(Sender, "find", AsyncMock(return_value=[]))
    ids, _ = await burst(gateway)
    unrecorded, recorded = slack.messages("#ops")
    assert (await gateway.core.store.get(ids[0])).cards[0].ts == recorded.ts

    await review(ana, unrecorded)
    await answer_page(slack, ana, "Approve")

    assert await responses(gateway, ids) == [APPROVE] * 12


async def test_a_digest_whose_reply_was_lost_is_found(gateway, slack):
    slack.faults.add("chat.postMessage", drop_reply=True)

    await burst(gateway)

    assert len(slack.messages("#ops")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("step", ["after:card", *for_release("before:card", "after:posted")])
async def test_a_kill_leaves_one_digest_with_them_all(gateway, slack, ana, tmp_path, step):
    await shut(gateway, "#ops")
    replies = await asyncio.gather(*(gateway.register(body(restart(n))) for n in range(12)))
    ids = [each.json()["hitl_instance_id"] for each in replies]
    await gateway.stop()
    gateway.settings["hgateway_lease_seconds"] = 1
    await reopen(gateway, "#ops")
    doomed = Replica(gateway.settings, tmp_path, DOOMED)
    starting = asyncio.create_task(doomed.start(DIE_AT=step))
    try:
        await asyncio.wait([starting])
        starting.exception()
        assert await doomed.process.wait() == -signal.SIGKILL
    finally:
        await doomed.kill()

    await gateway.start()

    await all_posted(gateway, ids)
    (digest,) = slack.messages("#ops")
    await review(ana, digest)
    await answer_page(slack, ana, "Approve")
    assert await responses(gateway, ids) == [APPROVE] * 12
