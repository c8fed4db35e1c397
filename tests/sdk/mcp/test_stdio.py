"""`hgateway-mcp` as a process: what its child sees, and how the two end."""

import asyncio
import json
import os
import signal
import subprocess
from contextlib import ExitStack
from functools import partial

import pytest

from hgateway_sdk._mcp.child import Lines
from tests.routing.allowances.test_grants import allow_for, offering
from tests.sdk.mcp.fronts import cancel, request, said
from tests.support.agents import click, shows
from tests.support.callers import CALLS, Caller, allow, deny
from tests.support.harness import eventually
from tests.support.servers import AGENT_KEY, BIN


async def have_ended(pids):
    """A zombie has ended. Whether anything reaps it depends on the machine."""
    command = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))]
    ps = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    return all(state.startswith(b"Z") for state in (await ps.communicate())[0].split())


async def test_the_child_sees_neither_the_key_nor_any_variable_of_ours(stdio):
    client = await stdio(COPY=f"Bearer {AGENT_KEY}", hgateway_other="1", GIT_TOKEN="its own")
    seen = (await client.ask("environment"))["result"]

    assert seen["GIT_TOKEN"] == "its own"
    assert AGENT_KEY not in json.dumps(seen)
    assert not [name for name in seen if name.upper().startswith("HGATEWAY_")]


async def test_a_carriage_return_cannot_hide_a_call_in_another_message(stdio):
    client = await stdio()
    hidden = json.dumps(request(2, "tools/call", name="refund")).encode()
    await client.exchange_raw(b'{"id":1,"method":"ping","params":\r%b\r}' % hidden, 1)

    assert b"\r" not in client.received()[0]


async def test_an_id_under_way_cannot_be_used_again(stdio, slack, background):
    client = await stdio()
    background(client.exchange(request(1, "tools/call", name="refund")))
    await slack.wait_for_message("#ops", "refund")
    refusal = await client.exchange_raw(json.dumps(request(1, "ping")).encode(), None)

    assert "under way" in refusal["error"]["message"]
    assert (await client.exchange(request("1", "ping")))["result"] == {}


async def test_a_repeat_after_a_restart_attaches_but_not_for_another_server(stdio, slack):
    first = await stdio(hold="0")
    await first.call()
    await first.close()
    await click(slack, "refund", "Approve")
    other = await stdio(hold="0", gateway=first.gateway, log="another-repository")
    staging = await stdio(hold="0", gateway=first.gateway, DATABASE="staging")
    again = await stdio(hold="0", gateway=first.gateway)

    assert "waiting" in said(await other.call())
    assert "waiting" in said(await staging.call())
    assert "Ran" in said(await again.call())


async def test_a_grant_for_one_session_ends_with_its_client(stdio, slack):
    first = await stdio(offering("true"), hold="0")
    await first.call()
    await allow_for(slack, {"Narrow it": ["Only in this session"]})
    assert "Ran" in said(await first.call())
    assert "Ran" in said(await first.call())
    await first.close()
    second = await stdio(hold="0", gateway=first.gateway)

    assert "waiting" in said(await second.call())


async def test_a_grant_outlasts_a_restart_but_covers_no_other_server_of_its_name(stdio, slack):
    staging = await stdio(offering("true"), hold="0", DATABASE="staging")
    await staging.call()
    await allow_for(slack)
    assert "Ran" in said(await staging.call())
    again = await stdio(hold="0", gateway=staging.gateway, DATABASE="staging")
    production = await stdio(hold="0", gateway=staging.gateway, DATABASE="production")

    assert "Ran" in said(await again.call())
    assert "waiting" in said(await production.call())


async def test_a_result_past_the_limit_fails_only_its_own_call(stdio):
    client = await stdio(allow("true"))

    assert "ran this, but" in (await client.call("huge"))["error"]["message"]
    assert (await client.results())[0][0] is True
    assert "Ran" in said(await client.call())


async def test_annotations_are_read_again_when_the_tools_change(stdio):
    client = await stdio(allow("call.annotations.readOnlyHint"), hold="0")
    assert "Ran" in said(await client.call("read"))
    await client.tell(request(1, "change"))
    await client.notices.get()

    assert "waiting" in said(await client.call("read"))


async def test_with_no_gateway_no_tool_runs_and_the_rest_works(stdio):
    client = await stdio(allow("true"))
    await client.gateway.stop()

    assert "could not be checked" in said(await client.call())
    assert (await client.ask("ping"))["result"] == {}
    assert client.calls() == []


async def test_a_restart_of_the_gateway_fails_no_call(stdio):
    client = await stdio(allow("true"))
    await client.call()
    await client.results()
    await client.gateway.stop()
    await client.gateway.start()

    assert "Ran" in said(await client.call())


async def test_a_child_that_dies_fails_its_call_and_frees_the_held_ones(stdio, slack, background):
    client = await stdio()
    held, dying = background(client.call()), background(client.call("die"))
    await slack.wait_for_message("#ops", "refund")
    card = await click(slack, "die", "Approve")

    assert "with status 3" in (await dying)["error"]["message"]
    assert "was not run" in said(await held)
    assert await client.process.wait() == 3
    await shows(slack, card, "may have taken effect")


async def test_every_result_is_reported_before_the_relay_ends(stdio):
    client = await stdio(allow("true"))
    await asyncio.gather(*(client.call("refund", {"amount": n}) for n in range(500)))
    await client.close()

    assert len({each["summary"] for each in await client.audited("result")}) == 500


async def test_of_several_results_only_the_wrong_ones_are_refused(http):
    client = await http(allow('key == "read"'), deny('key == "drop"'))
    ids = [(await Caller(client.gateway)(tool))["id"] for tool in ("drop", "read")]
    results = [{"id": each, "ok": True, "summary": each} for each in (*ids, "hitl_none")]
    post = partial(client.gateway.http.post, f"{CALLS}/results")

    assert (await post(json={"results": results * 17})).status_code == 422
    assert (await post(json={"results": results})).json()["refused"].keys() == {ids[0], "hitl_none"}
    assert await client.results() == [(True, ids[1])]


async def test_a_call_that_hangs_can_be_cancelled(stdio, background):
    client = await stdio(allow("true"))
    background(client.exchange(request(7, "tools/call", name="slow")))
    await eventually(lambda: asyncio.to_thread(client.calls))
    await client.tell(cancel(7))
    await client.ask("ping")

    assert json.loads(client.received()[-2]) == cancel(7)
    assert "cancelled" in (await client.results())[0][1]


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGKILL])
async def test_a_child_that_hangs_does_not_outlive_the_relay(stdio, ending):
    client = await stdio()
    pids = (await client.ask("hang"))["result"]
    await client.tell(request(1, "ping", more_than_a_pipe_holds="x" * 1_000_000))
    await client.process.stdin.drain()
    assert not await have_ended(pids)
    if ending:
        client.process.send_signal(ending)
        await client.process.wait()

    assert await client.close() == (-ending if ending == signal.SIGKILL else 0)
    await eventually(lambda: have_ended(pids))


@pytest.mark.parametrize(
    ("arguments", "key", "problem"),
    [
        (["--", "cat"], "", "HGATEWAY_AGENT_API_KEY is not set"),
        (["--", "no-such-server"], "key", "no-such-server cannot be started"),
        (["--hold", "soon", "--", "cat"], "key", "must be a duration"),
        ([], "key", "name the server's command"),
    ],
)
def test_a_wrong_start_says_why(arguments, key, problem, monkeypatch):
    monkeypatch.setenv("HGATEWAY_AGENT_API_KEY", key)
    ran = subprocess.run(
        [BIN / "hgateway-mcp", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )

    assert (ran.returncode, ran.stdout) == (2, "")
    assert problem in ran.stderr
    assert "Traceback" not in ran.stderr


async def test_a_pipe_that_nobody_reads_is_let_go_before_it_is_closed():
    """Or `select` would be given a closed file, and the relay would end with a traceback."""
    source, sink = os.pipe(), os.pipe()
    with ExitStack() as stack:
        lines = await Lines.over(os.fdopen(source[0], "rb"), os.fdopen(sink[1], "wb"), stack)
        lines.write(b"x" * 1_000_000)
        lines.close()

    assert not asyncio.get_running_loop().remove_writer(sink[1])
    for each in (source[1], sink[0]):
        os.close(each)
