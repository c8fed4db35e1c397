"""A replica that has lost one of its background tasks says so, and ends."""

import asyncio
import sys

import pytest

from hgateway_server.errors import TaskDied
from tests.support.harness import eventually
from tests.support.replicas import Replica

SERVE_WITH_A_BUG = """
from hgateway_routing.jobs.queues import Queues
from hgateway_server.cli import app

claim = Queues.claim

async def claim_or_crash(*arguments):
    leases, wait = await claim(*arguments)
    assert not leases, "a bug"
    return leases, wait

Queues.claim = claim_or_crash
app(["serve"])
"""


@pytest.mark.parametrize(
    "name", ["signals", "reloads", "clock jobs", "slack jobs", "sweeps", "Socket Mode"]
)
async def test_a_replica_without_one_of_its_tasks_is_not_ready(gateway, name):
    (task,) = [each for each in asyncio.all_tasks() if each.get_name() == name]

    async def has_ended():
        return not task.cancel()

    await eventually(has_ended)

    for probe in ("/readyz", "/healthz"):
        reply = await gateway.http.get(probe)
        assert (reply.status_code, name in reply.text) == (503, True)
    with pytest.raises(TaskDied, match=name):
        await gateway.stop()


@pytest.mark.slow
async def test_a_bug_in_a_worker_ends_the_process_and_the_next_posts(idle_gateway, slack, tmp_path):
    settings = idle_gateway.settings | {"hgateway_lease_seconds": 0.5}
    async with Replica(settings, tmp_path, [sys.executable, "-c", SERVE_WITH_A_BUG]) as replica:
        idle_gateway.http.base_url = replica.url
        await idle_gateway.ask()

        assert await replica.process.wait() == 1

    for words in ("background_task_died", "a bug", "the task for slack jobs died"):
        assert words in replica.log.read_text()
    await idle_gateway.start()
    await slack.wait_for_message("#ops")
