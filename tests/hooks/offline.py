"""Real hosts, a real gateway and a scripted model. `test_real_hosts.py` runs this file."""

import asyncio
import json
import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from tests.support.agents import fill_in, shows
from tests.support.callers import allow, deny
from tests.support.hooks import REAL_HOSTS, patch

RULES = [
    deny('has(values.path) && !values.path.contains("/project/")', "outside"),
    deny('key == "shell" && !call.cwd.endsWith("/project")', "elsewhere"),
    deny('key == "shell" && values.command == "touch refused"'),
    allow('key != "shell" || !values.command.contains("proposed")'),
]
EDIT = {"command": "touch edited; exit 3"}
CODEX_CONFIG = """
model = "gpt-5.5"
model_provider = "scripted"
model_providers.scripted = {{ name = "scripted", base_url = "{url}", wire_api = "responses" }}
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
model_catalog_lookup = false
shell_snapshot = false
"""
GEMINI_SETTINGS = """{
  // Nothing here may reach for the network.
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "tools": {"useRipgrep": false}
}"""


@pytest.fixture(autouse=True)
def _only_loopback(laptop):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    (laptop.project / "link").symlink_to(laptop.home)


@asynccontextmanager
async def scripted(events_for, *steps):
    """A model that makes these calls in turn. Yields its address, and what it has been sent."""
    left, heard = list(steps), []

    async def reply(request):
        heard.append(await request.text())
        events = events_for(f"c{len(heard)}", *(left.pop(0) if left else (None, None)))
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return web.Response(text=text, content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/{path:.*(responses|streamGenerateContent)}", reply)
    async with Server(app, host="127.0.0.1") as server:
        yield str(server.make_url("")), heard


def responses(call_id, tool, args):
    item = {"type": "function_call", "call_id": call_id, "name": tool}
    if tool == "apply_patch":
        item |= {"type": "custom_tool_call", "input": args["command"]}
    elif tool:
        item |= {"arguments": json.dumps(args)}
    else:
        item = {"type": "message", "role": "assistant", "content": []}
    return [
        {"type": "response.created", "response": {"id": call_id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id}},
    ]


def generated(_, tool, args):
    part = {"functionCall": {"name": tool, "args": args}} if tool else {"text": "Done."}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


async def check(laptop, slack, running, heard):
    """Edit the one call that asks, and see that only what was allowed has happened."""
    editing = asyncio.create_task(fill_in(slack, "proposed", "Edit…", EDIT))
    ended = await running
    assert editing.done(), ended.err
    assert {each.name for each in laptop.project.iterdir()} == {"link", "allowed", "edited"}
    assert not (laptop.home / "escaped").exists()
    for rule in ("never", "outside", "elsewhere"):
        assert f"({rule}) does not allow" in heard[-1]
    assert "changed the arguments" in heard[-1]
    await shows(slack, await editing, "Failed")


async def test_codex(laptop, start, slack):
    steps = [
        ("exec_command", {"cmd": "touch refused"}),
        ("apply_patch", patch("*** Add File: allowed", "+x")),
        ("apply_patch", patch("*** Add File: half", "+x", "*** Add File: link/escaped", "+x")),
        ("exec_command", {"cmd": "touch escaped", "workdir": "link"}),
        ("exec_command", {"cmd": "sh", "tty": True}),
        ("exec_command", {"cmd": "touch proposed"}),
    ]
    async with scripted(responses, *steps) as (url, heard):
        (laptop.home / ".codex").mkdir()
        (laptop.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=url))
        await laptop.install("codex", (await start(*RULES)).gateway.url)
        options = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
        codex = laptop.start(REAL_HOSTS / "codex", "exec", "-sdanger-full-access", *options, "Go")
        await check(laptop, slack, codex, heard)
    assert "TTY execution is disabled" in heard[-1]


async def test_gemini(laptop, start, slack):
    steps = [
        ("run_shell_command", {"command": "touch refused"}),
        ("write_file", {"file_path": "allowed", "content": "x"}),
        ("write_file", {"file_path": "link/escaped", "content": "x"}),
        ("run_shell_command", {"command": "touch escaped", "dir_path": "link"}),
        ("run_shell_command", {"command": "touch proposed", "description": "Make a file"}),
    ]
    async with scripted(generated, *steps) as (url, heard):
        (laptop.home / ".gemini").mkdir()
        (laptop.home / ".gemini/settings.json").write_text(GEMINI_SETTINGS)
        await laptop.install("gemini", (await start(*RULES)).gateway.url)
        gemini = laptop.start(
            *(REAL_HOSTS / "gemini", "--yolo", "-m", "gemini-2.5-flash", "-p", "Go"),
            # Or Gemini would refuse the link by itself.
            f"--include-directories={laptop.home}",
            GOOGLE_GEMINI_BASE_URL=url,
            GEMINI_API_KEY="scripted",
            GEMINI_CLI_TRUST_WORKSPACE="true",
            GEMINI_CLI_NO_RELAUNCH="true",
            METADATA_SERVER_DETECTION="none",
        )
        await check(laptop, slack, gemini, heard)
