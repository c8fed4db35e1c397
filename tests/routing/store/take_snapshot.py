"""Snapshots what this release stores: `python -m tests.routing.store.take_snapshot FOLDER`.

The folder is a new one in `tests/data`, with a copy of the last snapshot's `hgateway.yml`.
"""

import asyncio
import json
import sqlite3
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from redis.asyncio import Redis

from hgateway_sandbox import Sandbox
from hgateway_server.manifest import manifest
from tests.routing.people.support import go_away
from tests.routing.store import snapshots, stored_agents
from tests.routing.store.stored_agents import refund, refund_call
from tests.sdk.frameworks.frameworks import OpenAIAgents, PydanticAI
from tests.server.console.support import Browser
from tests.support.admin import Admin, bearer
from tests.support.agents import click, fill_in, shows
from tests.support.callers import Caller
from tests.support.digests import burst
from tests.support.harness import ADMIN_TOKEN, Harness
from tests.support.pacing import SLACK_SPEED
from tests.support.servers import redis_server


async def make_calls(gateway, slack):
    """Leave a call in each state, and return what was posted and its id, by name."""
    call, made = Caller(gateway), {}

    async def post(name, tool="refund", args=None, **more):
        args = args or {"order": name, "amount": 900}
        body = {"tool": tool, "args": args, "attempt": "first"} | more
        made[name] = {"body": body, "id": (await call(**body))["id"]}
        return made[name]["id"]

    await call.report(await post("allowed", "read", call_id="allowed"), summary="3 rows")
    await post("unreported", "read")
    await call.report(await post("kept", "read", call_id="kept", keep=True), summary="4 rows")
    await post("denied", "drop")
    for name in ("pending", "approved", "collected"):
        await post(f"{name}-named", call_id=name, session="s1", server="shop")
        await post(f"{name}-unnamed")
    for name in ("approved-named", "approved-unnamed", "collected-named", "collected-unnamed"):
        await shows(slack, await click(slack, name, "Approve"), "· @Ana")
        if name.startswith("collected"):
            assert (await call(**made[name]["body"]))["verdict"] == "allow"
    await call.report(made["collected-named"]["id"], summary="receipt 7")
    await post("rejected", call_id="rejected")
    await click(slack, "rejected", "Reject")
    await post("edited", call_id="edited")
    await fill_in(slack, "edited", "Edit…", {"amount": "60"})
    await post("masked", "login", {"user": "masked", "password": "[masked]"}, args_digest="d1")
    await post("unmasked", "shell", {"command": "mysql unmasked -phunter2secret"}, call_id="u")

    await post("voted", "wire", call_id="voted", state={"user": "cho@example.com"})
    await slack.person("ana").click(await slack.wait_for_message("#finance"), "Approve")
    await post("granting", "restart", {"host": "web-7", "order": "granting"}, call_id="granting")
    card = await fill_in(slack, "granting", "Allow for…", {"Allow any value of": ["host"]})
    await post("granted", "restart", {"host": "web-8", "order": "granting"}, call_id="granted")
    await shows(slack, card, "used 1 of 3")
    for number in range(2):
        await call("email", {"number": number})
    await call("credit", {"customer": "acme", "amount": 70.5})
    return made


async def pause_threads(slack, path):
    last_cards = {
        "unanswered": "Unanswered?",
        "answered": "Answered?",
        "half-answered": "Second half?",
        "guarded": "guarded-2",
        "plain": "Plain?",
        "gated": "gated-2",
        "reviewed": "reviewed-1",
    }
    first_cards = {"half-answered": "First half?", "guarded": "guarded-1"}
    async with AsyncSqliteSaver.from_conn_string(path) as saver:
        for name, (graph, given) in stored_agents.threads(saver).items():
            running = asyncio.create_task(stored_agents.run(graph, given, name))
            if name in first_cards:
                await click(slack, first_cards[name], "Approve")
            await slack.wait_for_message("#ops", last_cards[name], within=60)
            await asyncio.sleep(2)  # For the pause to be saved, and the last answer confirmed.
            running.cancel()
            with suppress(asyncio.CancelledError):
                await running
    await shows(slack, await click(slack, "Answered?", "Approve"), "· @Ana")
    with closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


async def pause_runs(slack):
    messages, paused = await PydanticAI([refund], [refund_call("pydantic-1")], pause=True).run()
    state = await OpenAIAgents([refund], [refund_call("openai-1")], pause=True).run()
    for order in ("pydantic-1", "openai-1"):
        await slack.wait_for_message("#ops", order)
    return {
        "pydantic_ai": {"messages": messages.decode(), "calls": list(paused.metadata)},
        "openai_agents": state,
    }


async def take(folder, scratch, url, monkeypatch):
    async with Sandbox(manifest()) as slack:
        slack._limits.speed = SLACK_SPEED
        harness = Harness(slack, url, monkeypatch, "hgateway")
        gateway = await snapshots.start(harness, folder, monkeypatch)
        agents = {"threads": await pause_threads(slack, str(scratch / "threads.db"))}
        agents |= await pause_runs(slack)
        found = {"calls": await make_calls(gateway, slack)}
        found["digest"], _ = await burst(gateway, 11, to="#general")
        await go_away(slack, "ben", "cho")
        pause = "/api/v1/admin/agents/billing/pause"
        await gateway.http.post(pause, json={"reason": "it loops"}, headers=bearer(ADMIN_TOKEN))
        await (browser := Browser(gateway)).sign_in("lead")
        found["cookies"] = dict(browser.http.cookies)
        await asyncio.sleep(12)  # For the cards to be redrawn, and the digest to close.
        found["audit"] = await Admin(gateway).audit()
        await harness.close()
        async with Redis.from_url(url, decode_responses=True, protocol=2) as redis:
            found["redis"] = await snapshots.dump(redis)
        found["slack"] = snapshots.dump_messages(slack)
    return {"agents": agents | {"taken_at": time.time()}, "gateway": found}


def _lines(value, depth):
    """JSON with a line for each key, message or event."""
    if not depth or not isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    if isinstance(value, list):
        return "[\n" + ",\n".join(_lines(each, depth - 1) for each in value) + "\n]"
    pairs = (f"{json.dumps(key)}:{_lines(each, depth - 1)}" for key, each in value.items())
    return "{\n" + ",\n".join(pairs) + "\n}"


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with (
        tempfile.TemporaryDirectory() as scratch,
        redis_server(Path(scratch)) as url,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        files = asyncio.run(take(folder, Path(scratch), url, monkeypatch))
    for name, content in files.items():
        with (folder / f"{name}.json").open("x") as new_file:
            new_file.write(_lines(content, 2) + "\n")
