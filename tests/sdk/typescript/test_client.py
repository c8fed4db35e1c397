"""The TypeScript client against a real gateway, beyond the gate's table of cases."""

import json
import subprocess

import pytest

from tests.support.agents import click, fill_in, shows
from tests.support.callers import allow
from tests.support.node import PACKAGE, script

REFUND = 'return guard("refund", (args) => args)({ amount: 900 }).catch((error) => error.code)'


async def test_a_wait_outlasts_a_restart_and_takes_an_edit(start, slack, background):
    call = await start()
    running = background(script(REFUND))
    await slack.wait_for_message("#ops", "amount: 900", within=60)
    await call.gateway.stop()
    await start()
    await fill_in(slack, "amount: 900", "Edit…", {"amount": "800"})
    assert await running == {"amount": 800}


async def test_a_wrong_key_or_a_stopped_gateway_refuses(start):
    call = await start(allow("true"))
    wrong = {"HGATEWAY_AGENT_API_KEY": "wrong", "HGATEWAY_ON_OUTAGE": "allow"}
    assert await script(REFUND, **wrong) == "unchecked"
    await call.gateway.stop()
    assert await script(REFUND, HGATEWAY_TIMEOUT_SECONDS="0.2") == "unchecked"


async def test_a_failure_reaches_the_card_and_the_caller(start, slack, background):
    await start()
    failing = 'guard("refund", () => { throw new Error("no funds") })'
    running = background(script(f"return {failing}({{}}).catch((error) => error.message)"))
    card = await click(slack, "refund", "Approve")
    assert await running == "no funds"
    await shows(slack, card, "no funds")
    assert "Failed" in card.text


async def test_a_credential_in_a_result_is_masked(start, slack, background):
    await start()
    result = {"user": "ann", "password": "hunter2 secret", "more": {"api_key": ["swordfish"]}}
    running = background(script(f'return guard("login", () => ({json.dumps(result)}))({{}})'))
    card = await click(slack, "login", "Approve")
    assert await running == result
    await shows(slack, card, '"ann"')
    assert not any(word in card.text for word in ("hunter2", "secret", "swordfish"))


@pytest.mark.parametrize(("mode", "end"), [("observe", "ran"), ("enforce", "invalid")])
async def test_what_is_not_json_runs_only_if_observed(start, mode, end):
    await start(allow("true"), mode=mode)
    call = 'return guard("save", () => "ran")({ f: () => 1 }).catch((error) => error.code)'
    assert await script(call) == end


async def test_a_named_call_runs_once(start):
    await start(allow("true"))
    twice = """
        const refund = () => guard("refund", () => "ran")({}, { callId: "c1" });
        return [await refund(), await refund().catch((error) => error.code)];
    """
    assert await script(twice) == ["ran", "spent"]


@pytest.mark.slow
def test_the_package_installs_alone_with_its_types(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True)

    # Its own copy, since other tests are running the build that packing would rewrite.
    (source := tmp_path / "source").mkdir()
    run("cp", "-R", *(PACKAGE / each for each in ("src", "package.json", "tsconfig.json")), source)
    (source / "node_modules").symlink_to(PACKAGE / "node_modules")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    tarball = run("npm", "pack", "--silent", source).stdout.strip()
    run("npm", "install", "--offline", "--no-audit", f"./{tarball}")
    (tmp_path / "agent.ts").write_text("""
        import { guard } from "hgateway-agent";
        import { gated } from "hgateway-agent/ai";
        const refund = guard("refund", ({ amount }: { amount: number }) => amount);
        // @ts-expect-error
        await refund({ amount: "1" }).catch((error) => console.log(error.code, gated({})));
    """)
    run(PACKAGE / "node_modules/.bin/tsc", "--strict", "--module", "nodenext", "agent.ts")
    assert run("node", "agent.js").stdout == "unchecked {}\n"


async def test_so_is_one_that_a_result_repeats_from_the_arguments(start, slack, background):
    await start()
    login = 'guard("login", (args) => `in with ${args.password}`)({ password: "hunter2" })'
    running = background(script(f"return {login}"))
    card = await click(slack, "login", "Approve")
    assert await running == "in with hunter2"
    await shows(slack, card, "in with [masked]")
