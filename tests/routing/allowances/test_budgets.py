"""A budget caps what a rule approves by itself, and a pause stops all of it."""

import asyncio
import json

import pytest

from hgateway_server.errors import StartupError
from tests.support.admin import hgateway, write
from tests.support.agents import click
from tests.support.callers import Caller, allow
from tests.support.harness import eventually

SUM = {"per": "1h", "sum": "values.amount", "at_most": 100}
APPROVES_SOON = {
    "seconds": 0.2,
    "on_expiry": "default-response",
    "default_response": {"decision": "approve"},
}


def small(**budget):
    return allow('key == "refund" && values.amount < 50', "small") | {"budget": budget}


async def verdicts(call, *amounts, **more):
    return [
        (await call(args={"amount": each, **more}, attempt=f"{more}{n}"))["verdict"]
        for n, each in enumerate(amounts)
    ]


@pytest.mark.parametrize("are_alike", [True, False])
async def test_of_six_racing_across_replicas_two_go_through(start, replica, slack, are_alike):
    callers = [await start(small(**SUM), allow("true")), await replica()]
    named = [{"attempt": str(n)} | ({} if are_alike else {"call_id": str(n)}) for n in range(6)]
    racing = (callers[n % 2](args={"amount": 49}, **each) for n, each in enumerate(named))
    found = await asyncio.gather(*racing)
    assert sorted(each["verdict"] for each in found) == ["allow"] * 2 + ["pending"] * 4
    await slack.wait_for_message("#ops", "the budget of rule small is spent")
    (use,) = await callers[0].gateway.core.allowances.budgets(
        callers[0].gateway.core.policy().rules
    )
    assert (use.rule, use.used, use.most) == ("small", 98, 100)


@pytest.mark.parametrize("named", [{"call_id": "c"}, {}])
async def test_a_repeat_spends_nothing(start, named):
    call = await start(small(**SUM))
    for _ in range(3):
        assert (await call(args={"amount": 49}, **named))["verdict"] == "allow"
    assert await verdicts(call, 48, 4, 3) == ["allow", "pending", "allow"]


async def test_equal_calls_within_a_budget_are_one_event_each_and_no_request(start):
    call = await start(small(per="1h", count=20))
    found = await asyncio.gather(*(call(args={"amount": 1}, attempt=str(n)) for n in range(20)))
    events = [each for each in await call.audit() if each["request"]]
    assert [each["event"] for each in events] == ["decided"] * 20
    assert {each["request"] for each in events} == {each["id"] for each in found}
    await call.report(found[0]["id"])
    assert (await call(args={"amount": 1}, attempt="0"))["code"] == "spent"
    assert (await call(args={"amount": 1}, attempt="1"))["id"] == found[1]["id"]
    assert (await call(args={"amount": 1}, attempt="new"))["verdict"] == "pending"


async def test_a_call_over_its_budget_counts_once_against_the_rate_limit(ruled):
    limit = {"rate_limit": {"count": 3, "per": "1h"}}
    call = Caller(await ruled(small(per="1h", count=1), agent=limit))
    assert await verdicts(call, 1, 2, 3) == ["allow", "pending", "pending"]
    assert (await call.post(args={"amount": 4})).status_code == 429


async def test_a_negative_or_unreadable_amount_is_asked_about_and_refills_nothing(start):
    rule = allow("true") | {"budget": SUM}
    call = await start(rule, unmatched="allow")
    assert await verdicts(call, 100, -100, "5", None, True, [1], 1) == ["allow"] + ["pending"] * 6


async def test_tenths_add_up(start):
    call = await start(small(**SUM | {"at_most": 0.3}))
    assert await verdicts(call, 0.1, 0.2, 0.001) == ["allow", "allow", "pending"]


async def test_by_keeps_counts_apart_and_a_period_ends(start):
    call = await start(small(per="1s", count=1, by="values.to"))
    assert await verdicts(call, 1, 2, to="a") == ["allow", "pending"]
    assert await verdicts(call, 1, to="b") + await verdicts(call, 1) == ["allow", "pending"]

    async def is_over():
        return not await call.gateway.core.allowances.budgets(call.gateway.core.policy().rules)

    await eventually(is_over)
    assert await verdicts(call, 3, to="a") == ["allow"]


async def test_one_spent_budget_takes_nothing_from_another(start):
    call = await start(small(**SUM), allow("true") | {"budget": {"per": "1h", "count": 1}})
    assert await verdicts(call, 10, 20) == ["allow", "pending"]
    assert sorted(
        each.used
        for each in await call.gateway.core.allowances.budgets(call.gateway.core.policy().rules)
    ) == [1, 10]


async def test_any_question_has_its_budget_and_no_default_gets_round_it(start):
    gateway = (await start(allow("true") | {"budget": SUM | {"sum": "state.amount"}})).gateway
    first, second = [await gateway.ask(state={"amount": 60}, ttl=APPROVES_SOON) for _ in range(2)]
    assert (await gateway.status(first))["resolution"]["source"] == "policy"
    assert (await gateway.core.store.get(second)).deadline is None
    assert (await gateway.status(second))["state"] == "pending"


async def test_a_replay_cannot_stretch_what_was_counted(start):
    gateway = (await start(allow("true") | {"budget": SUM | {"sum": "state.amount"}})).gateway
    request = await gateway.ask(state={"amount": 1}, memo={"call": "a"})
    assert "amount" in (await gateway.status(request))["envelope"]["covers"]["state_fields"]


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (small(per="1h"), "either count, or both sum and at_most"),
        (small(**SUM, count=1), "either count, or both sum and at_most"),
        (small(**SUM | {"sum": "key"}), "must come out as a number"),
        (small(**SUM | {"at_most": -1}), "greater than 0"),
        (small(**SUM) | {"decide": {"decision": "reject"}}, "is for a rule that approves"),
        (allow("true") | {"grants": {"up_to": "1h"}}, "no effect beside decide"),
        ({"name": "a", "when": "true", "grants": {"up_to": "8d"}}, "from 1s to 7d"),
    ],
)
async def test_a_limit_that_cannot_hold_stops_the_start(start, rule, problem):
    with pytest.raises(StartupError, match=problem):
        await start(rule)


async def test_while_paused_only_people_approve(start, slack, admin):
    never = {"name": "no", "when": 'key == "drop"', "decide": {"decision": "reject"}}
    call = await start(allow('key in ["read", "ship"]'), never, unmatched="allow")
    gateway = call.gateway
    timed = await gateway.ask("Timed?", key="other", ttl=APPROVES_SOON | {"seconds": 1})
    await hgateway("pause", "default", "--reason", "it loops")

    assert [(await call(tool))["verdict"] for tool in ("read", "other", "drop")] == [
        "pending",
        "pending",
        "deny",
    ]
    assert (await gateway.status(await gateway.ask()))["state"] == "pending"

    async def is_dropped():
        return "default_withheld" in await gateway.events(timed)

    await eventually(is_dropped)
    assert (await gateway.status(timed))["state"] == "pending"
    assert "the agent is paused" in (await slack.wait_for_message("#ops", "Run read")).text
    await click(slack, "Run read", "Approve")
    assert (await call("read"))["verdict"] == "allow"
    assert json.loads((await hgateway("agents", "--json")).out)[0]["paused"]

    await hgateway("unpause", "default")
    assert (await call("read", {}))["verdict"] == "allow"
    events = [(e["event"], e.get("comment")) for e in await call.audit() if "pause" in e["event"]]
    assert events == [("paused", "it loops"), ("unpaused", None)]
    assert "no such agent" in (await hgateway("pause", "defualt")).err


async def test_rules_match_takes_a_call_and_shows_its_draw():
    write(json.dumps({"rules": [small(**SUM)]}))
    write('{"tool": "refund", "args": {"amount": 49}}', "call.json")
    assert "small: 49 of 100" in (await hgateway("rules", "match", "call.json")).out
