"""`hgateway_server.testing`, as docs/testing.md describes it."""

import asyncio
import inspect
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import hgateway_sdk as hg
from hgateway_server import testing
from hgateway_server.testing import Refused, StartupError, sandboxed
from tests.support.callers import allow, deny
from tests.support.servers import ROOT

PAGE = (ROOT / "docs/testing.md").read_text(encoding="utf-8").partition("## Scripted answers")[0]
EXAMPLE = ROOT / "examples/hgateway.yml"
REFUND = hg.BinaryApprovalContent("Refund order 1042?")
APPROVE = {"decision": "approve"}


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def saved(text, name="hgateway.yml", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return name


@pytest.fixture
async def bystander():
    """The address of a server that nothing should call, and the calls that it has had."""
    calls = []

    def note(_reader, writer):
        calls.append(writer.get_extra_info("peername"))
        writer.close()

    async with await asyncio.start_server(note, "127.0.0.1", 0) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", calls


@pytest.mark.slow
def test_the_example_passes_as_written():
    saved(block("yaml"))
    saved(block("python"), "test_rules.py")

    ran = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout
    assert "2 passed" in ran.stdout


async def test_a_production_file_and_environment_reach_nothing_real(bystander, monkeypatch):
    address, calls = bystander
    url = f"http://{address}"
    config = saved(f"""
        agents:
          default: {{watch: {{every: 10ms}}}}
          served: {{keys: [{{env: SERVED_KEY}}], langgraph: {{url: "{url}"}}}}
          watched: {{langgraph: {{url: "{url}"}}, watch: {{every: 10ms}}}}
          hooked:
            keys: [{{env: HOOKED_KEY}}]
            webhook: {{url: "{url}", secret: {{env: HOOK_SECRET}}}}
    """)
    variables = {
        **dict.fromkeys(("SLACK_API_URL", "HGATEWAY_LANGGRAPH_URL", "HGATEWAY_URL"), url),
        **dict.fromkeys(("HTTPS_PROXY", "http_proxy", "ALL_PROXY"), url),
        **dict.fromkeys(("SLACK_BOT_TOKEN", "SLACK_CLIENT_ID", "SLACK_CLIENT_SECRET"), "real"),
        "NO_PROXY": "",
        "no_proxy": "",
        "REDIS_URL": f"redis://{address}",
        "HGATEWAY_AGENT_API_KEY": "the-real-key",
        "HGATEWAY_DEFAULT_CHANNEL": "#general",
        "PORT": "not a port",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    saved("".join(f"{name}={value}\n" for name, value in variables.items()), ".env")

    async with sandboxed(config) as gateway:
        for agent in ("default", "served", "watched", "hooked"):
            request = await gateway.ask(agent, "refund", hg.BinaryApprovalContent(f"For {agent}?"))
            card = await gateway.slack.wait_for_message("#ops", f"For {agent}?")
            await gateway.slack.person("gus").click(card, "Approve")
            await gateway.slack.person("gus").wait_for_notice("not recorded")
            await gateway.slack.person("ana").click(card, "Approve")
            assert (await request.outcome()).response == APPROVE
            await gateway.slack.until(lambda card=card: "Waiting for the agent" in card.text)

    assert calls == []
    assert variables.items() <= os.environ.items()


async def test_a_dotenv_that_would_stop_a_gateway_is_not_read():
    saved("HGATEWAY_DEFAULT_CHANNEL= #ops\n", ".env", "utf-16")

    async with sandboxed(EXAMPLE) as gateway:
        request = await gateway.ask("billing", "refund", REFUND, state={"amount": 5})
        assert (await request.outcome()).resolution.source == "policy"


async def test_a_real_agent_can_be_pointed_at_it(monkeypatch):
    async with sandboxed(EXAMPLE) as gateway:
        monkeypatch.setenv("HGATEWAY_URL", gateway.url)
        monkeypatch.setenv("HGATEWAY_AGENT_API_KEY", gateway.key("billing"))
        hg.init()
        await hg.agate("wipe", {"disk": "sda"}, channels="#ops", timeout=0)

        assert "billing" in (await gateway.slack.wait_for_message("#ops", "sda")).text


async def test_rules_can_name_people_channels_and_groups_as_the_real_slack_does():
    config = saved("""
        rules:
          - name: ids
            when: true
            channels: [C0LEGAL123]
            approvers: {users: [dana@acme.example, U0KIM12345], groups: [S0BOARD123], required: 3}
    """)
    async with sandboxed(config) as gateway:
        slack, names = gateway.slack, ["dana", "kim", "cho"]
        slack.add_user("dana", email="dana@acme.example")
        slack.add_user("kim", slack_id="U0KIM12345")
        slack.add_channel("#finance", members=names, private=True, slack_id="C0LEGAL123")
        slack.add_group("@finance-leads", members=["cho"], slack_id="S0BOARD123")
        with pytest.raises(ValueError, match="U0KIM12345 is taken"):
            slack.add_user("max", slack_id="U0KIM12345")

        request = await gateway.ask("default", "refund", REFUND)
        card = await slack.wait_for_message("#finance")
        for name in ("ana", *names):
            assert await request.is_open()
            await slack.person(name).click(card, "Approve")

        responders = (await request.outcome()).resolution.responders
        assert responders == [slack.person(name).id for name in names]


async def test_a_person_can_edit_in_a_form():
    amount = hg.ModifiableField("amount", "Amount", 120, hg.FieldType.NUMBER)
    async with sandboxed(EXAMPLE) as gateway:
        content = hg.ModifyApprovalContent("Pay?", modifiable=[amount])
        request = await gateway.ask("billing", "pay", content)
        ana, card = gateway.slack.person("ana"), await gateway.slack.wait_for_message("#ops")
        with pytest.raises(Refused):
            await ana.click(card, "Pay twice")
        with pytest.raises(TimeoutError, match="'pay' has no answer"):
            await request.outcome(within=0)

        await ana.click(card, "Edit…")
        await ana.wait_for_modal()
        await ana.submit({"Amount": "80", "Decision": "Approve"})

        assert (await request.outcome()).response == {**APPROVE, "values": {"amount": 80}}


async def test_rules_see_the_state_masked_as_the_sdk_sends_it():
    config = saved("""
        rules:
          - {name: staff, when: 'state.email == "ana@example.com"', decide: {decision: approve}}
    """)
    state = {"email": "ana@example.com"}
    async with sandboxed(config) as gateway:
        masked = await gateway.ask("default", "refund", REFUND, state=state)
        allowed = await gateway.ask("default", "refund", REFUND, state=state, allow_keys=["email"])

        assert [await masked.is_open(), await allowed.is_open()] == [True, False]


async def test_an_agent_keeps_its_limits():
    general = hg.RunFeatures(hg.Routing(hg.Recipients(channels=["#general"])))
    async with sandboxed(EXAMPLE) as gateway:
        with pytest.raises(hg.NotAsked, match="billing may not use #general"):
            await gateway.ask("billing", "ship", REFUND, features=general)
        with pytest.raises(ValueError, match=r"no agent 'biling'.*default, billing, support"):
            await gateway.ask("biling", "ship", REFUND)
        with pytest.raises(KeyError, match=r"no Ana\. It has .*ana"):
            gateway.slack.person("Ana")
        with pytest.raises(TypeError, match="str cannot be asked"):
            await gateway.ask("billing", "ship", "Ship?")


@pytest.mark.parametrize(
    ("config", "cause"), [("hgateway.yml", r"hgateway\.yml:2"), ("absent.yml", r"absent\.yml")]
)
async def test_a_bad_file_is_named(config, cause):
    saved("rules:\n  - name: no-condition\n")

    with pytest.raises(StartupError, match=cause):
        async with sandboxed(config):
            pass


async def test_the_supported_names_exist_with_their_arguments():
    cells = "".join(re.findall(r"^\| (`.*?`) \|", PAGE, re.MULTILINE))
    listed = re.findall(r"`(?:(\w+)\.)?(\w+)(?:\((.*?)\))?`", cells)
    async with sandboxed(EXAMPLE) as gateway:
        request = await gateway.ask("billing", "refund", REFUND, state={"amount": 5})
        await gateway.ask("billing", "ship", REFUND)
        owners = {
            "": testing,
            "gateway": gateway,
            "request": request,
            "outcome": await request.outcome(),
            "slack": gateway.slack,
            "card": await gateway.slack.wait_for_message("#ops"),
            "person": gateway.slack.person("ana"),
        }

    for owner, name, arguments in listed:
        member = getattr(owners[owner], name)
        if arguments:
            signature = inspect.signature(member)
            for each in inspect.signature(eval(f"lambda {arguments}: None")).parameters.values():
                real = signature.parameters[each.name]
                assert (real.kind, real.default) == (each.kind, each.default), name
    assert {name for owner, name, _ in listed if not owner} == set(testing.__all__)
    for ours in ("gateway", "request", "outcome", "slack"):
        public = {name for name in dir(owners[ours]) if not name.startswith("_")}
        assert public == {name for owner, name, _ in listed if owner == ours}


async def test_a_tool_call_can_be_tried(tmp_path):
    rules = [allow("values.n < 5"), deny("values.n > 100")]
    (path := tmp_path / "calls.yml").write_text(json.dumps({"rules": rules}))
    async with sandboxed(path) as gateway:
        small, huge, asked = [await gateway.call("default", "pay", {"n": n}) for n in (1, 999, 50)]
        assert [await each.is_open() for each in (small, huge, asked)] == [False, False, True]
        assert (await small.outcome()).response == {"decision": "approve"}
        assert (await huge.outcome()).response == {"decision": "reject"}
