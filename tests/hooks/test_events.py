"""The installed hook and a real gateway, with the payloads that the hosts publish."""

import asyncio
import json

import pytest

from hgateway_hook.hosts import HOSTS
from tests.support.agents import click, fill_in, shows
from tests.support.callers import allow, deny
from tests.support.hooks import patch

LISTING = allow('key == "shell" && values.command == "ls"')
every_host = pytest.mark.parametrize("host", HOSTS)


@every_host
async def test_a_rule_refuses_or_leaves_it_to_the_hosts_own_prompts(laptop, start, host):
    call = await start(LISTING, deny('key == "shell" && values.command == "reboot"'))
    await laptop.install(host, call.gateway.url)
    allowed = await laptop.shell("ls")
    assert (allowed.status, allowed.answer) == (0, {})
    assert "(never) does not allow" in (await laptop.shell("reboot")).refusal


@every_host
async def test_an_edit_is_applied_and_told_and_the_card_gets_the_result(laptop, start, slack, host):
    await laptop.install(host, (await start()).gateway.url)
    waiting = asyncio.create_task(laptop.shell("git push -f", tool_use_id="t1"))
    card = await fill_in(slack, "shell", "Edit…", {"command": "git push"})
    before = await waiting
    assert (before.refusal, before.new_input) == (None, {"command": "git push"})
    after = await laptop.printed("git push", "3 commits", tool_use_id="t1")
    assert "changed the arguments" in (before if host in ("claude", "codex") else after).out
    await shows(slack, card, "3 commits")


async def test_claudes_prompt_is_skipped_for_a_person_or_by_choice(laptop, start, slack):
    url = (await start(LISTING)).gateway.url
    await laptop.install("claude", url)
    approved, _ = await asyncio.gather(laptop.shell("make"), click(slack, "make", "Approve"))
    await laptop.install("claude", url, "--skip-prompts")
    for ended in (approved, await laptop.shell("ls")):
        assert ended.answer["hookSpecificOutput"]["permissionDecision"] == "allow"


async def test_an_observed_agent_is_left_to_its_host(laptop, start):
    await laptop.install("claude", (await start(mode="observe")).gateway.url, "--skip-prompts")

    for ended in (await laptop.shell("make"), await laptop.use("Read", {})):
        assert (ended.status, ended.answer) == (0, {})


async def test_a_repeat_joins_the_open_cards_and_keeps_the_approvals_so_far(laptop, start, slack):
    gateway = (await start()).gateway
    await laptop.install("codex", gateway.url, "--wait", "0")
    both = patch("*** Delete File: first.txt", "*** Delete File: second.txt")
    for name in ("first.txt", "second.txt"):
        assert "same call again" in (await laptop.use("apply_patch", both)).refusal
        await click(slack, name, "Approve")
    assert (await laptop.use("apply_patch", both)).refusal is None
    assert len(slack.messages("#ops")) == 2
    assert (await laptop.use("apply_patch", both)).refusal


async def test_one_refused_file_stops_a_patch_and_closes_its_other_cards(laptop, start):
    call = await start(deny('values.path.endsWith(".env")'))
    await laptop.install("codex", call.gateway.url)
    moved = patch("*** Update File: a", "*** Move to: .env", "@@", "+x")
    assert "(never)" in (await laptop.use("apply_patch", moved)).refusal
    assert "withdrawn" in [event["event"] for event in await call.audit()]


async def test_it_waits_through_a_restart(laptop, start, slack):
    gateway = (await start()).gateway
    await laptop.install("gemini", gateway.url)
    waiting = asyncio.create_task(laptop.shell("make"))
    await slack.wait_for_message("#ops", "make")
    await gateway.stop()
    await gateway.start()
    await click(slack, "make", "Approve")
    assert (await waiting).refusal is None


async def test_a_credential_that_a_result_repeats_stays_out_of_the_audit(laptop, start):
    call = await start(unmatched="allow")
    await laptop.install("claude", call.gateway.url)
    await laptop.shell("mysql -phunter2", tool_use_id="t1")
    await laptop.printed("mysql -phunter2", "in with hunter2", tool_use_id="t1")
    audit = json.dumps(await call.audit(), default=str)
    assert "in with [masked]" in audit and "hunter2" not in audit


async def test_a_call_is_asked_about_once(laptop, start):
    call = await start(unmatched="deny")
    await laptop.install("claude", call.gateway.url, "--skip-server", "relayed")
    assert (await laptop.use("mcp__relayed__pay", {})).refusal is None
    claudes = laptop.hook("PreToolUse")["command"]
    laptop.host = HOSTS["cursor"]
    event = laptop.payload("preToolUse", tool_name="Shell", tool_input={"command": "ls"})
    assert (await laptop.start("sh", "-c", claudes, given=event)).answer["permission"] == "deny"
    await laptop.install("cursor", call.gateway.url)
    assert (await laptop.start("sh", "-c", claudes, given=event)).answer == {}


async def test_the_doctor_runs_each_hook_and_names_what_is_wrong(laptop, start):
    gateway = (await start()).gateway
    for host in HOSTS:
        await laptop.install(host, gateway.url)
    well = await laptop.command("doctor")
    assert (well.status, well.out.count("ok  ")) == (0, 6), well.out
    assert await gateway.in_stage("pending") == []
    for host, old, new in [("claude", "{", '{"disableAllHooks": true,'), ("gemini", "3630", "60")]:
        file = laptop.home / HOSTS[host].file
        file.write_text(file.read_text().replace(old, new, 1))
    ill = await laptop.command("doctor")
    assert ill.status == 1 and "disableAllHooks" in ill.out and "would time out" in ill.out
    await laptop.command("install", "claude", HGATEWAY_AGENT_API_KEY="wrong")
    assert "refused the key" in (await laptop.command("doctor")).out
