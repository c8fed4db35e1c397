"""`ask` and `aask`, with no graph."""

import asyncio
import signal

import pytest

import hgateway_sdk as hg
from hgateway_sdk.testing import scripted_answers
from tests.support.agents import click, python, shows

SHIP = hg.BinaryApprovalContent("Ship it?")


async def test_ask_returns_the_response_and_says_who_gave_it(gateway, slack, background):
    def ask():
        return hg.ask("ship", SHIP, channels="#ops"), hg.last_resolution().responders

    asking = background(asyncio.to_thread(ask))
    card = await click(slack, "Ship it?", "Approve")

    assert await asking == ({"decision": "approve"}, [slack.person("ana").id])
    await shows(slack, card, "The agent has resumed")


async def test_aask_waits_through_a_restart_of_the_gateway(gateway, slack, background):
    async def restart_and_answer():
        await slack.wait_for_message("#ops", "Ship it?")
        await gateway.stop()
        await gateway.start()
        await click(slack, "Ship it?", "Reject")

    background(restart_and_answer())

    assert await hg.aask("ship", SHIP, channels="#ops") == {"decision": "reject"}
    assert hg.last_resolution().source == "human"


async def test_an_idempotency_key_keeps_the_card_and_then_the_answer(gateway, slack):
    options = {"channels": "#ops", "idempotency_key": "build-412"}
    with pytest.raises(hg.AnswerTimeout, match="same key"):
        await hg.aask("ship", SHIP, timeout=0, **options)
    await shows(slack, await click(slack, "Ship it?", "Approve"), "Waiting for the agent")

    for _ in range(6):
        assert await hg.aask("ship", SHIP, timeout=0, **options) == {"decision": "approve"}
    assert len(slack.messages("#ops")) == 1
    assert not slack.messages("#alerts")
    with pytest.raises(hg.ContentChanged, match="new key"):
        await hg.aask("ship", hg.BinaryApprovalContent("Ship another?"), **options)


async def test_with_no_key_a_timeout_withdraws_the_request(gateway):
    with pytest.raises(TimeoutError, match="nobody answered 'ship'"):
        await hg.aask("ship", SHIP, channels="#ops", timeout=0.01)

    (request_id,) = await gateway.in_stage("finished")
    assert (await gateway.status(request_id))["reason"] == "the agent stopped waiting"


async def test_with_no_key_a_cancelled_wait_withdraws_the_request(gateway, slack, background):
    asking = background(hg.aask("ship", SHIP, channels="#ops"))
    card = await slack.wait_for_message("#ops", "Ship it?")
    asking.cancel()

    await shows(slack, card, "the agent stopped waiting")


async def test_ctrl_c_ends_a_sync_wait_and_withdraws_the_request(gateway, slack):
    code = (
        "import signal, hgateway_sdk as hg\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "hg.ask('ship', hg.BinaryApprovalContent('Ship it?'), channels='#ops')"
    )
    async with python("-c", code) as process:
        card = await slack.wait_for_message("#ops", "Ship it?", within=60)
        process.send_signal(signal.SIGINT)
        assert await process.wait() == -signal.SIGINT
    await shows(slack, card, "the agent stopped waiting")


def test_scripted_answers_stand_in_for_the_gateway():
    with scripted_answers({"ship": {"decision": "approve"}}):
        assert hg.ask("ship", SHIP) == {"decision": "approve"}
