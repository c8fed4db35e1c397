"""Calls that carry a command, on a running gateway: where they run, and what people are told."""

import asyncio
import json
from pathlib import Path

import pytest

import hgateway_sdk as hg
from tests.support.admin import hgateway, write
from tests.support.agents import click, shows
from tests.support.callers import Caller, allow, deny

HERE = {"cwd": "/app", "workspace": "/app"}


@pytest.fixture
async def coder(idle_gateway):
    write("include: [coding]")
    return Caller(await idle_gateway.start(hgateway_default_channel="#ops"))


async def test_an_allow_lists_the_paths_that_were_judged(coder, slack):
    args = {"command": "cat l/../a *.py > b 2> /dev/null"}
    assert set((await coder("shell", args, **HERE))["paths"]) >= {
        "/app/l/../a",
        "/app/*.py",
        "/app/b",
    }

    linked = {"links": {"/app/b": ["/etc/hosts"]}, **HERE}
    assert (await coder("shell", args, **linked))["verdict"] == "pending"
    await click(slack, "/app/b leads to /etc/hosts", "Approve")
    approved = await coder("shell", args, wait=5, **linked)
    assert (approved["verdict"], "/app/b" in approved["paths"]) == ("allow", True)


async def test_the_same_command_in_another_folder_is_another_call(coder):
    args = {"command": "git clean -fd"}
    first, other = [
        await coder("shell", args, cwd=cwd, workspace="/app") for cwd in ("/app/a", "/app")
    ]
    assert first["id"] != other["id"]
    named = {"call_id": "c", "given_digest": "d", "workspace": "/app"}
    await coder("shell", args, cwd="/app/a", **named)
    assert (await coder.post("shell", args, cwd="/app", **named)).status_code == 409


async def test_ask_outranks_an_approval_and_the_card_says_why(start, slack):
    pushes = 'shell(values.command).runs("git push")'
    call = await start(
        allow("true"), {"name": "p", "when": pushes, "ask": True, "reason": "Pushes are reviewed."}
    )
    assert (await call("shell", {"command": "ls"}))["verdict"] == "allow"
    await call("shell", {"command": "rm -r build/; git push origin"}, **HERE)
    card = await slack.wait_for_message("#ops", "deletes build/; pushes to origin")
    await shows(slack, card, "Pushes are reviewed.")

    await call("shell", {"command": "frobnicate"})
    card = await slack.wait_for_message("#ops", "Rule p could not be evaluated")
    assert "Pushes are reviewed." not in card.text


async def test_a_card_says_that_no_rule_matched_and_shows_an_edit_as_a_diff(start, slack):
    call = await start(allow('key == "q" && sql(values.sql, "postgres").read_only'))
    await call("q", {"sql": "UPDATE orders SET paid = true"})
    await shows(
        slack,
        await slack.wait_for_message("#ops", "changes every row of orders"),
        "No rule matched",
    )
    edit = {"old_string": "a\nb", "new_string": "a\nc", "replace_all": True}
    await call("edit_file", {"path": "x", "edits": [edit]})
    await shows(slack, await slack.wait_for_message("#ops", "  a\n- b\n+ c"), "replace_all")


async def test_a_budget_counts_paths_and_is_named_once_it_is_spent(start, slack):
    budget = {"per": "1h", "sum": "size(shell(values.command).writes)", "at_most": 2}
    call = await start(allow("shell(values.command).only_files", "edits") | {"budget": budget})
    assert (await call("shell", {"command": "rm a b"}, **HERE))["verdict"] == "allow"
    await call("shell", {"command": "rm c"}, **HERE)
    card = await click(slack, "deletes c", "Approve")
    await shows(slack, card, "Waiting for the agent")
    assert "budget of rule edits" in card.text
    asked = [each for each in await call.audit() if each["event"] == "registered"]
    assert asked[-1]["terms"]["rules"] == ["edits"]


async def test_a_grant_of_code_covers_only_code_in_that_workspace(coder, slack):
    await coder("shell", {"command": "pytest"}, session="s", **HERE)
    await click(slack, "runs pytest", "Allow for…")
    ana = slack.person("ana")
    assert "edited later" in (await ana.wait_for_modal()).text
    await ana.submit({"Allow any value of": ["command"]})

    async def verdict(command, **where):
        return (await coder("shell", {"command": command}, session="s", **HERE | where))["verdict"]

    await slack.wait_for_message("#ops", "Allowed until")
    assert await verdict("python a.py", cwd="/app/src") == "allow"
    assert await verdict("python a.py; git push") == "pending"
    assert await verdict("python a.py", cwd="/other", workspace="/other") == "pending"


async def test_the_model_hears_a_refusing_rules_reason(start):
    call = await start(deny("true") | {"reason": "Open a ticket instead."})
    assert (await call())["reason"].endswith("not run. Open a ticket instead.")


async def test_the_sdk_says_where_a_call_runs_and_a_replay_knows_it_and_the_time(start, admin):
    when = 'inside(values.path, call.workspace) && now > timestamp("2020-01-01T00:00:00Z")'
    await start(allow(when))
    assert await asyncio.to_thread(
        hg.gate, "read", {"path": "a"}, cwd=Path("/app"), workspace="/app", timeout=0
    )

    @hg.guard(cwd="/app/src", workspace="/app")
    async def read(path):
        return path

    assert await read("../b") == "../b"
    ran = await hgateway("rules", "replay", "hgateway.yml", "--json")
    report = json.loads(ran.out)
    assert (report["replayed"], report["asks_added"]["requests"]) == (2, [])
