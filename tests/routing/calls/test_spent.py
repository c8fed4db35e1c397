"""A `call_id` that has been allowed is spent, with or without a request."""

import asyncio
import time
from collections import Counter

import pytest
import yaml

from hgateway_routing.calls.markers import Marker
from hgateway_routing.rules.agents import Agent
from tests.support.callers import allow, deny

OUTRIGHT = allow("true")
BUDGETED = OUTRIGHT | {"budget": {"count": 100, "per": "1h"}}
ASKING = {"name": "ask", "when": "true", "approvers": {"users": ["ana@example.com"]}}
IN_A_GRAPH = {"runtime": {"thread_id": "t"}, "step": "check"}

either_rule = pytest.mark.parametrize("rule", [OUTRIGHT, BUDGETED], ids=["outright", "budgeted"])


def said(status):
    return status["code"] or status["verdict"], status["result"] and status["result"]["ok"]


async def purge(call):
    return await call.gateway.core.operators._space.purge(time.time() + 60, None)


async def change_rules(call, tmp_path, *rules):
    await call.gateway.stop()
    (tmp_path / "hgateway.yml").write_text(yaml.safe_dump({"rules": list(rules)}))
    await call.gateway.start()


@either_rule
async def test_only_the_first_attempt_may_repeat_and_only_until_it_reports(start, rule):
    call = await start(rule)

    first, again = await call(call_id="c"), await call(call_id="c")

    assert said(first) == said(again) == ("allow", None)
    assert (again["id"], again["args"]) == (first["id"], {"amount": 900})
    assert said(await call(call_id="c", attempt="b")) == ("spent", None)
    await call.report(first["id"])
    await call.report(first["id"], ok=False)
    for attempt in "ab":
        assert said(await call(call_id="c", attempt=attempt)) == ("spent", True)
    assert said(await call(call_id="c", session="other")) == ("allow", None)


@either_rule
async def test_of_attempts_at_once_on_two_replicas_one_is_allowed(start, replica, rule):
    callers = await start(rule), await replica()

    found = await asyncio.gather(*(callers[n % 2](call_id="c", attempt=str(n)) for n in range(10)))

    assert Counter(map(said, found)) == {("allow", None): 1, ("spent", None): 9}


@either_rule
async def test_a_failed_call_is_tried_again_once_for_each_failure(start, rule):
    call = await start(rule)
    first = await call(call_id="c")
    await call.report(first["id"], ok=False)

    second = await call(call_id="c", attempt="b")
    await call.report(first["id"], ok=False)

    assert said(second) == ("allow", None)
    assert said(await call(call_id="c", attempt="c")) == ("spent", None)
    await call.report(second["id"])
    await purge(call)
    assert said(await call(call_id="c", attempt="d")) == ("spent", True)


@either_rule
async def test_a_graph_that_replays_a_failed_call_is_told_that_it_failed(start, rule):
    call = await start(rule)
    await call.report((await call(call_id="c", **IN_A_GRAPH))["id"], ok=False)

    assert said(await call(call_id="c", attempt="b", **IN_A_GRAPH)) == ("spent", False)


@either_rule
@pytest.mark.parametrize("change", [{"args": {"amount": 1}}, {"tool": "pay"}])
async def test_another_call_cannot_take_a_spent_id(start, rule, change):
    call = await start(rule)
    first = await call(call_id="c")

    before = await call.post(call_id="c", **change)
    await call.report(first["id"])
    after = await call.post(call_id="c", attempt="b", **change)

    assert (before.status_code, before.json()["code"]) == (409, "content_changed")
    assert (after.status_code, after.json()["code"]) == (409, "already_run")


@pytest.mark.parametrize(
    ("rule", "repeat"), [(BUDGETED, "allow"), (ASKING, "spent"), (deny("true"), "rule")]
)
async def test_new_rules_do_not_bring_a_spent_call_back(start, tmp_path, rule, repeat):
    call = await start(OUTRIGHT)
    await call(call_id="c")

    await change_rules(call, tmp_path, rule)

    for more in ({}, {"keep": True}, IN_A_GRAPH):
        assert said(await call(call_id="c", attempt="b", **more)) == ("spent", None)
    assert said(await call(call_id="c")) == (repeat, None)
    assert await call.gateway.in_stage("pending") == []


async def test_a_refused_call_and_one_with_no_id_spend_nothing(start):
    call = await start(deny("values.amount > 100"), OUTRIGHT)

    assert said(await call(call_id="c")) == ("rule", None)
    assert said(await call(args={"amount": 1}, call_id="c")) == ("allow", None)
    for attempt in "ab":
        assert said(await call(args={"amount": 1}, attempt=attempt)) == ("allow", None)


@pytest.mark.parametrize("ok", [True, False])
async def test_an_approval_stays_spent_once_its_request_has_gone(start, slack, ok):
    call = await start()
    request_id = (await call(call_id="c"))["id"]
    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Approve")
    assert said(await call(call_id="c", wait=20)) == ("allow", None)
    await call.report(request_id, ok)

    assert await purge(call) == 1

    for attempt in "ab":
        assert said(await call(call_id="c", attempt=attempt)) == ("spent", ok)


@pytest.mark.parametrize(("hours", "verdict"), [(23.9, "spent"), (24.1, "allow")])
async def test_a_marker_lasts_a_day(start, hours, verdict):
    call = await start(OUTRIGHT)
    entry = (await call(call_id="c"))["id"].removeprefix("call_")
    keys, then = call.gateway.core.keyspace, int((time.time() - hours * 3600) * 1000)
    [key] = await keys.redis.keys(keys.key("markers", "*"))
    [(name, marker)] = (await keys.redis.hgetall(key)).items()
    expiry = await keys.redis.zscore(keys.key("expiries"), key.removeprefix(keys.prefix))
    assert 24 * 3600 - 60 < expiry / 1000 - time.time() <= 48 * 3600

    await keys.redis.delete(key)
    day = keys.key("markers", str(then // 86_400_000), "")
    await keys.redis.hset(day, name, marker.replace(entry, f"{then}-0"))
    await keys.redis.expire(day, 60)

    assert said(await call(call_id="c", attempt="b")) == (verdict, None)


async def test_markers_take_under_100_bytes_each_and_all_are_found(gateway):
    keys, store, calls = gateway.core.keyspace, gateway.core.calls._calls, range(700)
    event = {
        "agent": "a",
        "key": "k",
        "event": "decided",
        "response": {"decision": "approve"},
        "rules": [],
    }

    async def used():
        names = await keys.redis.keys(keys.key("markers", "*"))
        sizes = [keys.redis.memory_usage(each, samples=0) for each in (*names, keys.key("audit"))]
        return sum(await asyncio.gather(*sizes))

    async def decide(marker):
        decided = (
            store.decide(Agent("a"), event, f"id{n}", marker and (f"id{n}", marker)) for n in calls
        )
        return await asyncio.gather(*decided)

    await decide(None)
    without = await used()
    assert all(await decide(Marker.of("a", "tool", "digest")))

    assert (await used() - 2 * without) / len(calls) < 100
    assert not any(await decide(Marker.of("b", "tool", "digest")))


async def test_a_call_that_comes_to_name_its_server_closes_its_earlier_card(start):
    call = await start(ASKING)
    earlier, other = await call(call_id="c"), await call(call_id="d")

    named = await call(call_id="c", server="bank")

    requests = await call.gateway.core.store.get_all([earlier["id"], other["id"], named["id"]])
    assert [each.state for each in requests] == ["withdrawn", "pending", "pending"]
