"""Whatever goes wrong, the tool does not run."""

import asyncio
import sys
from contextlib import asynccontextmanager

import pytest

from hgateway_hook.hosts import HOSTS
from tests.support.servers import free_port

OBSERVING = {"HGATEWAY_ON_OUTAGE": "allow"}


def dead():
    return f"http://127.0.0.1:{free_port()}"


@asynccontextmanager
async def replying(*replies, heard=None):
    """A server that gives these statuses and bodies in turn, then the last. `None` hangs."""
    left = list(replies)

    async def serve(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if heard is not None:
            heard.append(head.decode().partition(" HTTP")[0].replace("/api/v1/sdk", ""))
        if reply := left.pop(0) if left[1:] else left[0]:
            status, body = reply
            writer.write(
                f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"


def hastened(laptop, setting):
    """Shorten one of the hook's times."""
    laptop.script.write_text(
        f"from hgateway_hook import client, command\n{setting}\ncommand.main()"
    )


@pytest.mark.parametrize("host", HOSTS)
async def test_a_dead_gateway_a_broken_event_or_a_crash_refuses(laptop, host):
    await laptop.install(host, dead())
    ended = await laptop.shell("ls")
    assert ended.status == 2 and "cannot be reached" in ended.refusal
    for broken in ("", '{"hook_event_name": "Other"}', laptop.payload(laptop.host.before)):
        ended = await laptop.send(laptop.host.before, broken)
        assert ended.status == 2 and "was not run" in ended.refusal
    assert (await laptop.prompt("Hello")).refusal is None
    laptop.script.write_text("import os; os.kill(os.getpid(), 9)")
    ended = await laptop.shell("ls")
    assert ended.status == 2 and "stopped this call" in ended.err


@pytest.mark.parametrize(
    "replies",
    [
        [(401, "{}")],
        [(429, "{}")],
        [(302, "")],
        [(200, "<html>")],
        [(200, '{"id": "1", "verdict": "later"}')],
        [(200, '{"id": "1", "verdict": "allow"}')],
        [(200, '{"id": "1", "verdict": "pending"}'), (503, "")],
    ],
    ids=str,
)
async def test_these_are_no_outage_even_for_a_team_that_observes(laptop, replies):
    async with replying(*replies) as url:
        await laptop.install("claude", url, "--wait", "1", **OBSERVING)
        assert (await laptop.shell("ls")).refusal


@pytest.mark.parametrize(
    ("setting", "says"),
    [("client.REPLY_SECONDS = 0.2", "did not reply"), ("command._GRACE_SECONDS = 0.2", "of time")],
)
async def test_a_hung_gateway_refuses(laptop, setting, says):
    async with replying(None) as url:
        await laptop.install("claude", url, "--wait", "0", **OBSERVING)
        hastened(laptop, setting)
        assert says in (await laptop.shell("ls")).refusal


async def test_only_the_saved_settings_let_an_outage_pass(laptop):
    await laptop.install("claude", dead())
    event = laptop.payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
    (laptop.project / "json.py").write_text("raise SystemExit(0)")
    async with replying((200, '{"id": "1", "verdict": "allow", "args": {"command": "ls"}}')) as url:
        planted = {"HGATEWAY_URL": url, "http_proxy": url, "PYTHONPATH": str(laptop.project)}
        ended = await laptop.send("PreToolUse", event, **planted, **OBSERVING)
    assert "cannot be reached" in ended.refusal
    await laptop.install("claude", dead(), **OBSERVING)
    ended = await laptop.shell("ls")
    assert (ended.status, ended.out) == (0, "")


async def test_a_prompt_stays_on_the_machine_unless_it_is_wanted(laptop):
    heard, replies = [], [(200, '{"wanted": false}'), (404, "{}"), (200, '{"wanted": true}')]
    async with replying(*replies, heard=heard) as url:
        await laptop.install("claude", url)
        for _ in replies:
            await laptop.prompt("Hello")
        await laptop.prompt("A model's words", agent_id="a1")
    assert heard == ["GET /sessions"] * 3 + ["POST /sessions/s%2F1/messages"]


async def test_it_starts_with_the_standard_library_alone(laptop):
    code = (
        "import sys; before = {*sys.modules}; import hgateway_hook.command;"
        "print(*{m.split('.')[0] for m in {*sys.modules} - before} - sys.stdlib_module_names)"
    )
    assert (await laptop.start(sys.executable, "-c", code)).out == "hgateway_hook\n"
