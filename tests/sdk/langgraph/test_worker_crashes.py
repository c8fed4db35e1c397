"""Real worker processes on one SQLite file, killed at the worst moments."""

import asyncio
import signal
from collections import Counter

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from tests.sdk.langgraph import doomed_worker
from tests.support.agents import THREAD, click, python, shows
from tests.support.repeats import for_release

ANSWERS = {"Ship?": "Approve", "Tell staff?": "Approve", "Tell customers?": "Reject"}
STEPS = ("review", "ship", "finish")


@pytest.mark.parametrize(
    "point",
    ["ship", "confirming", *for_release("review", "saving", "registering", "bubbling", "finish")],
)
async def test_a_killed_worker_loses_nothing_and_only_its_unfinished_step_runs_again(
    idle_gateway, slack, background, tmp_path, point
):
    await idle_gateway.start(hgateway_lease_seconds=3)

    async def answer_all():
        return [await click(slack, prompt, button) for prompt, button in ANSWERS.items()]

    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        await asyncio.to_thread(doomed_worker.worker(saver).start, {}, "thread-1")
        answering = background(answer_all())
        async with python(doomed_worker.__file__, point) as doomed:
            assert await doomed.wait() == -signal.SIGKILL
        async with python(doomed_worker.__file__), python(doomed_worker.__file__):
            for card in await answering:
                await shows(slack, card, "The agent has resumed")
        state = doomed_worker.build(saver).get_state(THREAD)

    assert (state.values, state.next) == ({"shipped": "approve", "told": ["yes", "no"]}, ())
    ran = Counter((tmp_path / "trace").read_text().split())
    assert [ran[step] for step in STEPS] == [2 if step == point else 1 for step in STEPS]
    assert len(slack.messages("#ops")) == 3
    assert not slack.messages("#alerts")
