"""The gateway is killed between any two steps, and the request still ends the same way."""

import asyncio
import signal

import pytest

from tests.support.harness import eventually
from tests.support.repeats import for_release
from tests.support.replicas import DOOMED, Replica
from tests.support.threads import Thread

pytestmark = pytest.mark.slow

STEPS = [
    "after:card",
    "after:resume",
    *for_release("after:registered", "before:card", "after:posted", "before:resolved"),
    *for_release("after:resolved", "before:resume"),
    *for_release("after:delivery_sent", "after:delivery_delivered"),
]


@pytest.mark.parametrize("step", STEPS)
async def test_a_kill_leaves_one_card_one_outcome_and_one_resume(
    idle_gateway, langgraph, client, slack, tmp_path, step
):
    idle_gateway.settings |= {
        "port": langgraph.gateway_port,
        "hgateway_langgraph_url": langgraph.url,
        "hgateway_lease_seconds": 2,
    }
    doomed = Replica(idle_gateway.settings, tmp_path, DOOMED)

    async def succeed_it():
        assert await doomed.process.wait() == -signal.SIGKILL
        await idle_gateway.start()

    await doomed.start(DIE_AT=step)
    try:
        await slack.wait_for_socket()
        succession = asyncio.create_task(succeed_it())
        thread = await Thread.start(client, "two")
        card = await slack.wait_for_message("#ops", containing="Allow first?", within=60)
        shown = card.snapshot()
        # Someone whose click shows an error clicks again.
        if not (await slack.person("ana").click(shown, "Approve")).ok:
            await succession
            assert (await slack.person("ana").click(shown, "Approve")).ok
        await succession
    finally:
        await doomed.kill()

    await slack.until(lambda: "Ana" in card.text and "Approve" not in card.buttons, within=30)
    request_id = card.metadata["event_payload"]["id"]
    await eventually(thread.resumes, within=60)
    # The second question may have been asked while the gateway was down. Its agent asks again.
    await thread.at_rest()
    await client.runs.wait(thread.id, "two", input=None)
    second = await slack.wait_for_message("#ops", containing="Allow second?", within=30)
    await slack.person("ben").click(second, "Reject")

    assert (await thread.result())["log"] == ["first=approve", "second=reject"]
    assert (await thread.resumes()).count(request_id) == 1
    assert (await idle_gateway.events(request_id)).count("resolved") == 1
    assert len(slack.messages("#ops")) == 2
