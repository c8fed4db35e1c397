"""An observed agent or rule changes no verdict, and the audit says what would have happened."""

import asyncio

import pytest
import yaml

import hgateway_sdk as hg
from hgateway_routing.audit.search import Search
from hgateway_routing.requests.base import Responder
from hgateway_sdk._gate.client import ToolCall
from tests.support.callers import allow, deny

RULES = allow('key == "read"'), deny('key == "drop" && values.rows > 10')
ONCE = allow("true") | {"budget": {"count": 1, "per": "1h"}}
OBSERVED = {"observe": True}


async def rows(call, where=None):
    return (await call.gateway.core.decisions.page(Search(where), 100)).decisions


async def woulds(call):
    return [each.would for each in await rows(call)]


async def pause(call, is_paused=True):
    by = Responder(id="ana", name="Ana")
    await call.gateway.core.allowances.set_paused("default", by, None, is_paused=is_paused)


async def test_every_call_is_allowed_and_its_row_says_what_would_have_happened(start, slack):
    call = await start(*RULES, mode="observe")
    cases = [
        ("read", {}, "allow"),
        ("drop", {"rows": 11}, "deny"),
        ("drop", {"rows": "many"}, "deny"),
        ("refund", {"amount": 900, "password": "hunter2-hunter2"}, "ask"),
        ("refund", {" ": 1}, "deny"),
        ("refund", {str(each): each for each in range(2000)}, "deny"),
    ]

    for tool, args, _ in cases:
        status = await call(tool, args)
        assert (status["verdict"], status["args"]) == ("allow", args)

    assert await woulds(call) == [would for *_, would in cases]
    denied = await rows(call, 'decision.would == "deny" && key == "drop"')
    assert [each.would_rules for each in denied] == [["never"]] * 2
    assert "hunter2" not in str(await call.audit())
    figures = (await call.gateway.core.statistics.latest(2, "day")).total
    assert figures.would == {"allow": 1, "deny": 4, "ask": 1}
    assert await call.gateway.in_stage("pending") == []


async def test_a_spent_call_id_is_allowed_and_a_repeat_is_one_call(start):
    call = await start(allow("true"), mode="observe")

    first, repeat = await call(call_id="c"), await call(call_id="c")
    others = await call(call_id="c", attempt="b"), await call(args={"amount": 1}, call_id="c")

    assert repeat["id"] == first["id"]
    assert [each["verdict"] for each in (first, repeat, *others)] == ["allow"] * 4
    assert await woulds(call) == ["allow", "deny", "deny"]


async def test_an_observed_agent_spends_only_a_copy_of_a_budget(start):
    call = await start(ONCE, mode="observe")

    assert [(await call())["verdict"] for _ in range(2)] == ["allow"] * 2

    assert await woulds(call) == ["allow", "ask"]
    budgets = await call.gateway.core.allowances.budgets(call.gateway.core.policy().rules)
    assert [each.rule for each in budgets] == ["fine (observed)"]


async def test_an_observed_agent_over_its_quota_is_allowed(ruled):
    agent = {"calls": {"mode": "observe"}, "rate_limit": {"count": 1, "per": "1h"}}
    await ruled(agent=agent)

    assert all([await hg.agate("refund", {"amount": each}) for each in (1, 2)])


async def test_a_pause_enforces_and_its_cards_close_after_it(start):
    call = await start(*RULES, mode="observe")
    await pause(call)

    asked = await call("read", {})
    assert asked["verdict"] == "pending"
    assert (await call("drop", {"rows": 11}))["verdict"] == "deny"
    assert (await call.post("read", {" ": 1})).status_code == 422

    await pause(call, False)
    assert (await call("read", {}))["verdict"] == "allow"
    assert (await call.gateway.status(asked["id"]))["state"] == "withdrawn"


async def test_a_persons_refusal_outlasts_a_change_of_mode(start, slack, tmp_path):
    call = await start()
    asked = await call(call_id="c")
    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Reject")
    await call.gateway.outcome(asked["id"])
    await call.gateway.stop()
    agents = {"default": {"calls": {"mode": "observe"}}}
    (tmp_path / "hgateway.yml").write_text(yaml.safe_dump({"agents": agents}))
    await call.gateway.start()

    assert (await call(call_id="c"))["code"] == "rejected"


async def test_a_graph_that_is_pausing_gets_an_answer_to_resume_with(start):
    call = await start(deny("true"), mode="observe")
    graph = {"call_id": "c", "runtime": {"thread_id": "t"}}

    asked = await call(step="ask", **graph)

    assert (await call.gateway.status(asked["id"]))["state"] == "resolved"
    assert (await call(**graph))["verdict"] == "allow"
    assert await woulds(call) == ["deny"]


@pytest.mark.parametrize("mode", ["observe", "enforce"])
async def test_what_the_sdk_cannot_send_runs_only_if_observed(start, mode):
    call, ran = await start(allow("true"), mode=mode), []
    values = [object(), "x" * 11_000_000]

    @hg.guard
    async def save(value):
        ran.append(value)

    ends = await asyncio.gather(*map(save, values), return_exceptions=True)

    if mode == "observe":
        assert (set(ran), await woulds(call)) == (set(values), ["deny", "deny"])
    else:
        assert (ran, [each.code for each in ends]) == ([], ["invalid", "invalid"])


async def test_only_the_tools_own_validator_stops_an_observed_call(start):
    await start(mode="observe")
    schema = {"type": "object", "properties": {"rows": {"type": "integer"}}}

    def validator(given):
        return {"rows": int(given["rows"])}

    described = await ToolCall("drop", {"rows": "many"}, schema=schema).verdict()
    validated = await ToolCall("drop", {"rows": "many"}, validator=validator).verdict()

    assert (described.verdict, described.args) == ("allow", {"rows": "many"})
    assert validated.code == "invalid"


async def test_questions_of_an_observed_agent_are_asked(start):
    call = await start(mode="observe")

    assert (await call.gateway.status(await call.gateway.ask()))["state"] == "pending"


@pytest.mark.parametrize(
    ("rules", "unmatched", "verdicts", "would"),
    [
        ([deny("true") | OBSERVED], "allow", ["allow"], ["deny"]),
        ([deny("values.nothing > 1") | OBSERVED], "allow", ["allow"], ["deny"]),
        ([deny("false") | OBSERVED], "allow", ["allow"], [None]),
        ([allow("true") | OBSERVED], "deny", ["deny"], ["allow"]),
        ([ONCE | OBSERVED, allow("true", "all")], "ask", ["allow"] * 2, ["allow", "ask"]),
    ],
)
async def test_an_observed_rule_counts_as_absent(start, rules, unmatched, verdicts, would):
    call = await start(*rules, unmatched=unmatched)

    assert [(await call())["verdict"] for _ in verdicts] == verdicts
    assert await woulds(call) == would


async def test_an_observed_rule_is_noted_beside_a_persons_answer(start, slack):
    grants = {"name": "grants", "when": "true", "grants": {"up_to": "1h"}}
    call = await start(deny("true") | OBSERVED, grants | OBSERVED)
    asked = await call()
    card = await slack.wait_for_message("#ops")
    assert "Allow for" not in card.text

    await slack.person("ana").click(card, "Approve")

    assert (await call(wait=5))["verdict"] == "allow"
    (row,) = await rows(call)
    assert (row.request, row.rules, row.would) == (asked["id"], [], "deny")
