"""Each example, run as its README says."""

import pytest

from tests.agents.support import click, fill_in, output, python
from tests.support.servers import ROOT

EXAMPLES = ROOT / "examples"


async def test_the_in_process_example(gateway, slack):
    async with python(EXAMPLES / "in_process/release.py") as process:
        await click(slack, "Ship build 412?", "Approve")
        await click(slack, "Which region", "us")
        assert await output(process) == "{'build': 412, 'approved': True, 'region': 'us'}\n"


async def test_the_example_with_no_framework(gateway, slack):
    async with python(EXAMPLES / "no_framework/migrate.py") as process:
        await click(slack, "Apply migration", "Approve")
        assert await output(process) == f"Approved by {slack.person('ana').id}\n"


async def test_the_neograph_example(gateway, slack):
    pytest.importorskip("neograph_engine")
    async with python(EXAMPLES / "neograph/cleanup.py") as process:
        await click(slack, "Which folder", "Download cache")
        await click(slack, "rm -r cache/", "Reject")
        assert await output(process) == "Kept cache/\n"


async def test_the_worker_example(gateway, slack):
    async with python(EXAMPLES / "worker/refunds.py", "start", "A-412", 120) as starter:
        assert await output(starter) == ""
    await click(slack, "Refund 120 on A-412?", "Approve")
    async with python(EXAMPLES / "worker/refunds.py", "serve") as worker:
        assert await worker.stdout.readline() == b"Paid A-412\n"
        worker.terminate()
        assert await output(worker) == ""


async def test_the_unmodified_agent_example(idle_gateway, slack, langgraph, client, tmp_path):
    config = (EXAMPLES / "unmodified_agent/hgateway.yml").read_text()
    (tmp_path / "hgateway.yml").write_text(config.replace("http://127.0.0.1:2024", langgraph.url))
    await idle_gateway.start()

    async with python(EXAMPLES / "unmodified_agent/start.py", langgraph.url) as process:
        await click(slack, "Run close_account?", "Reject")
        await fill_in(slack, "Run refund?", "Edit…", {"amount": "60"})
        printed = await output(process)
    assert "Refunded 60 on A-412." in printed
    assert "Closed the account" not in printed
