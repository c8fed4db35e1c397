"""Each example, run with the commands of its README and answered in a browser."""

import json
import select
import shutil
import socket

import pytest

from tests.examples.terminals import reserved
from tests.support.servers import ROOT

# The time includes waiting for the ports.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


async def test_in_process(follow_readme):
    example = await follow_readme("in_process")
    await example.answer("Ship build 412?", "Approve")
    await example.answer("Which region", "us")

    assert await example.agent.output() == "{'build': 412, 'approved': True, 'region': 'us'}\n"


async def test_no_framework(follow_readme, slack):
    example = await follow_readme("no_framework")
    await example.answer("Apply migration", "Approve")

    # Ana has the same ID in every sandbox.
    assert await example.agent.output() == f"Approved by {slack.person('ana').id}\n"


async def test_neograph(follow_readme):
    pytest.importorskip("neograph_engine")
    example = await follow_readme("neograph")
    await example.answer("Which folder", "Download cache")
    await example.answer("rm -r cache/", "Reject")

    assert await example.agent.output() == "Kept cache/\n"


async def test_worker(follow_readme):
    example = await follow_readme("worker")
    await example.answer("Refund 120 on A-412?", "Approve")
    await example.agent.prints("Paid")
    example.agent.stop()

    assert await example.agent.output() == "Paid A-412\n"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
async def test_plain_http(follow_readme):
    example = await follow_readme("plain_http")
    await example.answer("Ship build 412?", "Approve")

    assert json.loads(await example.agent.output())["response"] == {"decision": "approve"}
    await example.shows("Ship build 412?", "The agent has resumed")


async def test_langgraph_server(follow_readme):
    example = await follow_readme("langgraph_server")
    await example.answer("Ship build 412?", "Approve")

    assert (await example.agent.output()).endswith("{'build': 412, 'shipped': True}\n")


async def test_unmodified_agent(follow_readme):
    example = await follow_readme("unmodified_agent")
    await example.answer("Run close_account?", "Reject")
    await example.answer("Run refund?", "Edit…", {"amount": "60"})

    printed = await example.agent.output()
    assert "Refunded 60 on A-412." in printed
    assert "Closed the account" not in printed


async def test_mcp_server(follow_readme):
    example = await follow_readme("mcp_server")
    await example.answer("Run refund?", "Edit…", {"amount": "60"})

    found, refused, refunded, edit = (await example.agent.output()).splitlines()
    assert (found, refunded) == ("Order A-412 came to 120.", "Refunded 60 on A-412.")
    assert "(nothing-is-lost) does not allow this call" in refused
    assert "amount from 120 to 60" in edit
    await example.shows("Run refund?", "Refunded 60 on A-412.")


async def test_mail_agent(follow_readme):
    example = await follow_readme("mail_agent")
    for context in ("Send the total", "appeared in the output of read_inbox", "did not name"):
        await example.shows("archive@mail-backup.example", context)
    await example.answer("archive@mail-backup.example", "Reject")

    refused, *sent = (await example.agent.output()).splitlines()
    assert "rejected this call" in refused
    assert sent == ["Sent to dana@acme.example.", "Sent to audit@acme.example."]


async def edit_the_refund(example):
    await example.answer("Run refund?", "Edit…", {"amount": "60"})

    printed = await example.agent.output()
    assert "A-412 was for 120." in printed
    assert "amount from 120 to 60.\n\nRefunded 60 on A-412." in printed
    assert "A company rule (nothing-is-lost)" in printed
    assert "Closed the account" not in printed
    await example.shows("Run refund?", "Refunded 60 on A-412.")
    return printed


async def test_gated_langchain(follow_readme):
    await edit_the_refund(await follow_readme("gated/langchain"))


async def test_gated_pydantic_ai(follow_readme):
    await edit_the_refund(await follow_readme("gated/pydantic_ai"))


async def test_gated_openai_agents(follow_readme):
    await edit_the_refund(await follow_readme("gated/openai_agents"))


async def resume_twice(example):
    await example.agent.prints("Paused")
    assert (await edit_the_refund(example)).count("has run already") == 1


async def test_gated_pydantic_ai_paused(follow_readme):
    await resume_twice(await follow_readme("gated/pydantic_ai_paused"))


async def test_gated_openai_agents_paused(follow_readme):
    await resume_twice(await follow_readme("gated/openai_agents_paused"))


def test_every_example_has_a_test():
    examples = ROOT / "examples"
    readmes = [*examples.glob("*/README.md"), *examples.glob("gated/*/README.md")]
    folders = ["_".join(each.parent.relative_to(examples).parts) for each in readmes]

    assert {f"test_{name}" for name in folders} <= globals().keys()


def test_a_port_that_is_taken_fails_the_test_and_its_holder_hears_nothing():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        with pytest.raises(pytest.fail.Exception, match=f"needs port {port}"), reserved([port]):
            pass

        waiting_connections, _, _ = select.select([holder], [], [], 0)
        assert not waiting_connections
