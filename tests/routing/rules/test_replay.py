import json
import random

import pytest

from hgateway_routing.requests.answering import Actor
from tests.routing.audit.test_decisions import decide, forget_requests, refund
from tests.support.admin import APPROVE, REJECT, hgateway, write
from tests.support.callers import Caller
from tests.support.harness import eventually

IN_FORCE = """
rules:
  - {name: reads, when: 'key == "read"', decide: {decision: approve}}
"""
SMALL = "{name: small, when: 'values.amount < 100', decide: {decision: approve}}"


@pytest.fixture
async def gateway(idle_gateway, admin):
    write(IN_FORCE)
    return await idle_gateway.start(hgateway_default_channel="#ops")


async def replay(*rules, options=()):
    write(f"rules: [{', '.join(rules)}]", "new.yml")
    ran = await hgateway("rules", "replay", "new.yml", "--json", *options)
    assert ran.status == 0, ran.err
    return json.loads(ran.out)


def behind(report, name):
    assert report[name]["count"] == len(report[name]["requests"])
    return [each["request"] for each in report[name]["requests"]]


async def test_it_says_what_would_have_changed_and_changes_nothing(gateway, admin):
    fine = await decide(gateway, refund(10))
    rejected = await decide(gateway, refund(20), REJECT)
    edited = await decide(gateway, refund(30), APPROVE | {"values": {"amount": 3}})
    await decide(gateway, refund(500))
    huge = await decide(gateway, refund(9000))
    await decide(gateway, refund(40), approvers={"users": ["ana@example.com"]})
    read = (await Caller(gateway)("read", {"amount": 700}))["id"]
    rules = (
        SMALL,
        "{name: never, when: 'values.amount > 5000', decide: {decision: reject}}",
        "{name: big, when: 'values.amount > 400', channels: '#finance', approvers: {required: 2}}",
    )

    report = await replay(*rules)
    assert behind(report, "rejections_overruled") == [rejected, edited]
    assert behind(report, "approvals_overruled") == [huge]
    assert behind(report, "asks_saved") == [fine, rejected, edited, huge]
    assert behind(report, "asks_added") == [read]
    assert report["would_ask"] == {"#finance (2 approvers)": 2, "#ops (ana@example.com)": 1}
    assert [rule.name for rule in gateway.core.policy().rules] == ["reads"]

    text = (await hgateway("rules", "replay", "new.yml")).out
    assert text.index("would have approved: 2") < text.index(rejected) < text.index("Asks saved: 4")
    assert "rejected by ana@example.com" in text


async def test_a_file_can_be_tried_beside_the_one_in_force(gateway):
    read = (await Caller(gateway)("read", {"amount": 700}))["id"]
    assert behind(await replay(SMALL), "asks_added") == [read]
    assert behind(await replay(SMALL, options=("--beside", "hgateway.yml")), "asks_added") == []


async def test_what_the_audit_no_longer_has_is_not_guessed(gateway):
    gone = await decide(gateway, "Ship?", REJECT, key="ship", state={"risky": True})
    await forget_requests(gateway, gone)
    kept = await decide(gateway, "Ship?", key="ship", state={})
    read = (await Caller(gateway)("read", annotations={"destructiveHint": False}))["id"]
    report = await replay(
        """{name: a, when: 'key == "ship" && !has(state.risky)', decide: {decision: approve}}""",
        """{name: b, when: 'key == "read" && call.annotations.destructiveHint', channels: x}""",
    )
    assert (behind(report, "not_replayed"), behind(report, "asks_saved")) == ([gone, read], [kept])
    assert "the state is no longer kept" in report["not_replayed"]["requests"][0]["note"]


async def test_a_file_that_is_wrong_is_refused_with_its_line(gateway):
    write("rules:\n  - {name: a, when: 'amount <', channels: x}", "new.yml")
    ran = await hgateway("rules", "replay", "new.yml")
    assert (ran.status, "new.yml:2:" in ran.err) == (2, True)


async def test_with_no_history_the_suggestion_says_so_and_still_loads(gateway):
    await decide(gateway, refund(10), key="it's\n#odd")
    printed = (await hgateway("rules", "suggest")).out
    assert "too little history" in printed
    write(printed, "new.yml")
    assert (await hgateway("rules", "replay", "new.yml")).status == 0


async def test_a_budget_is_spent_as_it_would_have_been_but_hides_no_rejection(gateway):
    asked = [await decide(gateway, refund(40)) for _ in range(3)]
    rejected = await decide(gateway, refund(40), REJECT)
    report = await replay(SMALL[:-1] + ", budget: {per: 1h, sum: values.amount, at_most: 100}}")
    assert (behind(report, "asks_saved"), report["over_budget"]) == (asked[:2], 2)
    assert behind(report, "rejections_overruled") == [rejected]
    report = await replay(SMALL[:-1] + ", budget: {per: 1h, count: 1, by: values.amount + 1}}")
    assert behind(report, "asks_saved") == asked[:1]


@pytest.mark.slow
async def test_a_suggestion_replays_cleanly_and_then_works_as_a_rule(gateway, slack):
    call, ana, chance = Caller(gateway), Actor(slack.user("ana").id), random.Random(0)
    amounts = [chance.randint(1, 300) for _ in range(120)]
    for n, amount in enumerate(amounts):
        args = {"amount": amount, "env": "it's #1"}
        request_id = (await call("refund", args, call_id=str(n), server="shop"))["id"]
        await gateway.core.approvers.answer(request_id, ana, APPROVE if amount <= 200 else REJECT)

    printed = (await hgateway("rules", "suggest")).out
    assert "95% confidence" in printed
    write(printed, "new.yml")
    report = json.loads((await hgateway("rules", "replay", "new.yml", "--json")).out)
    assert behind(report, "rejections_overruled") == []
    assert report["asks_saved"]["count"] >= 0.8 * sum(amount <= 200 for amount in amounts)

    async def verdict(amount, server="shop"):
        return (await call("refund", args | {"amount": amount}, server=server))["verdict"]

    async def is_reloaded():
        return gateway.core.policy().rules[0].name == "learned-refund"

    assert await verdict(99) == "pending"
    write(printed)
    await eventually(is_reloaded)
    verdicts = await verdict(100), await verdict(201), await verdict(100, "other")
    assert verdicts == ("allow", "pending", "pending")
