"""The gateway's rules, on the tool calls of graphs that know nothing of it."""

import asyncio

import pytest
import yaml
from langgraph.types import interrupt

import hgateway_sdk as hg
from tests.support.agents import THREAD, click, fill_in, in_turn, shows

IBAN = "DE89370400440532013000"
EVERYTHING = ["approve", "edit", "reject", "respond"]
LARGE = {"name": "large", "when": "values.amount > 1000", "approvers": {"required": 2}}


@pytest.fixture
def paying(idle_gateway, tmp_path):
    async def start(args, allowed, *rules):
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump({"rules": list(rules)}))
        await idle_gateway.start()
        value = {
            "action_requests": [{"name": "pay", "args": args}],
            "review_configs": [{"action_name": "pay", "allowed_decisions": allowed}],
        }
        graph = in_turn(lambda state: {"log": interrupt(value)["decisions"]})
        return asyncio.create_task(hg.arun(graph, {}, THREAD, channels="#ops"))

    return start


async def test_a_masked_argument_does_not_slip_past_a_rule_that_refuses(paying, monkeypatch):
    monkeypatch.setenv("HGATEWAY_MASKING_ARGUMENTS", "personal")
    blocked = {
        "name": "blocked",
        "when": f"values.iban == '{IBAN}'",
        "decide": {"decision": "reject"},
    }
    small = {"name": "small", "when": "values.amount < 100", "decide": {"decision": "approve"}}

    run = await paying({"iban": IBAN, "amount": 50}, EVERYTHING, blocked, small)

    (decision,) = (await run)["log"]
    assert (decision["type"], "rule does not allow" in decision["message"]) == ("reject", True)


@pytest.mark.parametrize(("amount", "needs_two"), [(5, False), (50_000, True)])
async def test_rules_see_arguments_that_cannot_be_edited(paying, slack, amount, needs_two):
    run = await paying({"amount": amount}, ["approve", "reject"], LARGE)

    card = await click(slack, "Run pay?", "Approve")
    if needs_two:
        await shows(slack, card, "1 of 2")
        await slack.person("ben").click(card, "Approve")

    assert (await run)["log"] == [{"type": "approve"}]


async def test_once_two_agree_to_respond_one_writes_the_response(paying, slack):
    run = await paying({"amount": 5000}, EVERYTHING, LARGE)

    await slack.person("ben").click(await click(slack, "Run pay?", "Respond"), "Respond")
    await fill_in(slack, "Respond in place of", "Answer…", {"Response": "Paid by hand."})

    assert (await run)["log"] == [{"type": "respond", "message": "Paid by hand."}]
