"""The `/calls` routes: an approval is spent once, and the card says what came of it."""

import asyncio

import pytest

from tests.support.admin import hgateway
from tests.support.agents import click, fill_in, shows
from tests.support.callers import CALLS, allow, deny
from tests.support.harness import eventually

either_identity = pytest.mark.parametrize("named", [{"call_id": "c1"}, {}], ids=["id", "no_id"])


async def test_a_rule_allows_or_denies_with_an_audit_event_and_no_record(start, slack):
    call = await start(allow('key == "read"'), deny('key == "drop"'))
    allowed, denied = await call("read", {"path": "a"}, server="fs"), await call("drop")
    assert (allowed["verdict"], allowed["args"]) == ("allow", {"path": "a"})
    assert (denied["verdict"], denied["code"], denied["args"]) == ("deny", "rule", None)
    assert "never" in denied["reason"]
    assert (await call.report(allowed["id"], summary="3 lines")).status_code == 200
    assert (await call.report(denied["id"])).status_code == 409
    assert (await call.report("call_1-1")).status_code == 404

    first, _, result = await call.audit()
    assert (first["request"], first["values"], first["server"]) == (
        allowed["id"],
        {"path": "a"},
        "fs",
    )
    assert (result["request"], result["key"], result["summary"]) == (
        allowed["id"],
        "read",
        "3 lines",
    )
    keyspace = call.gateway.core.keyspace
    assert not await keyspace.redis.keys(keyspace.key("request", "*"))
    figures = await call.gateway.core.statistics.between(None, None)
    assert [(each.key, each.asked, each.by_rule) for each in figures] == [
        ("drop", 1, 1),
        ("read", 1, 1),
    ]


@pytest.mark.parametrize(
    ("unmatched", "verdict"), [("ask", "pending"), ("allow",) * 2, ("deny",) * 2]
)
async def test_unmatched_applies_only_where_no_rule_may(start, unmatched, verdict):
    call = await start(allow('key == "pay" && values.amount < 10'), unmatched=unmatched)
    assert (await call("other"))["verdict"] == verdict
    in_doubt = "deny" if unmatched == "deny" else "pending"
    assert (await call("pay", {"amount": "5"}))["verdict"] == in_doubt


async def test_no_rule_allows_what_the_agent_wants_people_to_approve(start):
    call = await start(allow("true"))
    assert (await call(features={"approvers": {"users": ["ana@example.com"]}}))[
        "verdict"
    ] == "pending"


async def test_rules_see_the_server_and_take_an_unknown_tool_for_destructive(start):
    call = await start(allow('call.server == "git" && !call.annotations.destructiveHint'))
    assert (await call(server="git", annotations={"readOnlyHint": True}))["verdict"] == "allow"
    assert (await call(server="git"))["verdict"] == "pending"
    assert (await call(server="fs", annotations={"readOnlyHint": True}))["verdict"] == "pending"
    ordinary = await call.gateway.ask()
    assert (await call.gateway.status(ordinary))["state"] == "pending"


@either_identity
async def test_of_twenty_attempts_across_replicas_one_is_allowed(start, replica, slack, named):
    callers = [await start(), await replica()]
    attempts = [(callers[n % 2], {"attempt": f"try {n}", **named}) for n in range(20)]
    first = await asyncio.gather(*(call(**each) for call, each in attempts))
    assert len({each["id"] for each in first}) == 1
    racing = asyncio.gather(*(call(wait=20, **each) for call, each in attempts))
    await click(slack, "refund", "Approve")
    verdicts = await racing
    assert sorted(str(each["code"]) for each in verdicts) == ["None", *["spent"] * 19]
    assert len(slack.messages("#ops")) == 1

    _, winner = attempts[[each["verdict"] for each in verdicts].index("allow")]
    assert (await callers[0](attempt="late", **named))["verdict"] != "allow"
    assert (await callers[1](**winner))["verdict"] == "allow"
    await callers[0].report(first[0]["id"], summary="paid")
    again = await callers[0](**winner)
    assert (again["code"], again["result"]) == ("spent", {"ok": True, "summary": "paid"})


async def test_a_repeat_gets_an_unspent_answer_and_the_next_gets_a_card(start, slack):
    call, ids = await start(), []
    for button, verdict in (("Approve", "allow"), ("Reject", "deny"), ("Approve", "allow")):
        ids.append((await call(attempt=f"first {len(ids)}"))["id"])
        await slack.until(lambda: len(slack.messages("#ops")) == len(ids), 10, what="a new card")
        await click(slack, "refund", button)
        repeat = await call(attempt=f"repeat {len(ids)}")
        assert (repeat["id"], repeat["verdict"]) == (ids[-1], verdict)
    assert len(set(ids)) == 3
    assert (await call(attempt="first 1"))["code"] == "rejected"


@either_identity
async def test_a_new_allowing_rule_does_not_undo_a_rejection(start, slack, named):
    call = await start()
    await call(**named)
    await click(slack, "refund", "Reject")
    await call.gateway.stop()
    call = await start(allow("true"))
    assert (await call(**named))["code"] == "rejected"


@either_identity
@pytest.mark.parametrize(
    ("when", "answer", "says"),
    [
        ("values.amount == 900", None, "decided by a rule"),
        ("values.amount == 900", {}, "Not run: rule never"),
        ("values.amount == 800", {"amount": "800"}, "Not run: rule never"),
        ("values.unknown > 1", {}, "Not run: rule never"),
    ],
)
async def test_a_new_refusing_rule_stops_a_call_and_its_card_says_so(
    start, slack, named, when, answer, says
):
    call = await start()
    await call(**named)
    card = await slack.wait_for_message("#ops")
    if answer is not None:
        await fill_in(slack, "refund", "Edit…", answer)
    await call.gateway.stop()
    call = await start(deny(when))
    for _ in range(2):
        verdict = await call(**named)
        assert (verdict["code"], "(never)" in verdict["reason"]) == ("rule", True)
    await shows(slack, card, says)
    assert await call.gateway.in_stage("undelivered") == []


async def test_a_new_refusing_rule_does_not_deny_that_a_call_has_run(start, slack):
    call = await start()
    await call(call_id="c1")
    await click(slack, "refund", "Approve")
    request = (await call(call_id="c1"))["id"]
    await call.gateway.stop()
    call = await start(deny("true"))
    assert (await call(call_id="c1"))["code"] == "rule"
    await call.report(request, summary="paid")
    assert "has run already" in (await call(call_id="c1", attempt="b"))["reason"]


async def test_an_admin_answers_a_call_and_sees_what_came_of_it(start, admin):
    call = await start(allow('key == "read"'), deny("has(values.amount) && values.amount == 5"))
    request = (await call())["id"]
    await hgateway("requests", "answer", request, '{"decision":"approve","values":{"amount":5}}')
    assert (await call())["args"] == {"amount": 5}
    await call.report(request, False, "the bank is down")
    shown = (await hgateway("requests", "show", request)).out
    assert "the bank is down" in shown and '"state": "collected"' in shown

    allowed = (await call("read"))["id"]
    assert f"hgateway audit {allowed}" in (await hgateway("requests", "show", allowed)).err
    assert '"decided"' in (await hgateway("audit", allowed)).out


async def test_the_model_is_not_told_that_nobody_answered_if_one_did(start, slack):
    call = await start({"name": "two", "when": "true", "approvers": {"required": 2}})
    ttl = {"seconds": 1.5, "on_expiry": "default-response"}
    await call(features={"ttl": ttl | {"default_response": {"decision": "reject"}}})
    await click(slack, "refund", "Approve")
    assert "Not enough people approved" in (await call(wait=20))["reason"]


@pytest.mark.parametrize(
    "other",
    [
        {"tool": "drop"},
        {"args": {"amount": 901}},
        {"args_digest": "another secret"},
        {"state": {"risk": 9}},
        {"features": {"approvers": {"required": 2}}},
    ],
)
@either_identity
async def test_an_approval_is_for_its_own_call_alone(start, slack, other, named):
    call = await start({"name": "risky", "when": "state.risk > 5", "approvers": {"required": 2}})
    own = {"state": {"risk": 1}, **named}
    await call(**own)
    await click(slack, "refund", "Approve")
    reply = await call.post(**own | other)
    assert reply.status_code == 409 if named else reply.json()["verdict"] == "pending"
    assert not named or (await call(**own | {"state": {"risk": 2}}))["verdict"] == "allow"


async def test_an_edit_meets_the_rules_and_the_model_is_told(start, slack):
    call = await start(
        {"name": "ask", "when": "values.amount > 500", "channels": "#ops"}, unmatched="deny"
    )
    await call()
    await fill_in(slack, "refund", "Edit…", {"amount": "100"})
    ana = slack.person("ana")
    assert "unmatched: deny" in ana.modal.errors["amount"]
    await ana.submit({"amount": "800"})
    verdict = await call()
    assert verdict["args"] == {"amount": 800}
    assert "changed the arguments" in verdict["reason"] and "900 to 800" in verdict["reason"]


async def test_an_approval_that_comes_after_the_caller_has_gone_expires(start, slack):
    call = await start(use_within="300ms")
    request = (await call(call_id="c1"))["id"]
    waiting = asyncio.create_task(call(call_id="c1", wait=20))
    signals = call.gateway.core.signals
    await eventually(lambda: asyncio.sleep(0, request in signals._waiters))
    waiting.cancel()
    await shows(slack, await click(slack, "refund", "Approve"), "Never collected")
    assert (await call(call_id="c1"))["code"] == "expired"
    assert await call.gateway.in_stage("undelivered") == []


async def test_the_card_says_when_no_result_came_and_takes_a_late_one(start, slack):
    call = await start(use_within="1s")
    request, waiting = (await call())["id"], asyncio.create_task(call(wait=20))
    assert (await call.report(request)).status_code == 409
    card = await click(slack, "refund", "Approve")
    assert (await waiting)["verdict"] == "allow"
    await shows(slack, card, "No result reported")
    assert (await call())["code"] == "spent"
    await call.report(request, False, "<!channel> *exit 1* password=hunter2 " + "x" * 9000)
    await shows(slack, card, "Failed")
    assert "<!channel> *exit 1* password=[masked]" in card.text
    assert card.pings == ["@Ana"] and len(card.text) < 2000


async def test_collecting_costs_no_update_of_the_card(start, slack):
    call = await start()
    request = (await call())["id"]
    await click(slack, "refund", "Approve")
    before = await call.gateway.core.store.get(request)
    assert (await call())["verdict"] == "allow"
    assert (await call.gateway.core.store.get(request)).appearance == before.appearance


async def test_an_agents_default_response_can_only_deny(start):
    call = await start()
    ttl = {
        "seconds": 0.05,
        "on_expiry": "default-response",
        "default_response": {"decision": "approve"},
    }
    verdict = await call(features={"ttl": ttl}, wait=20)
    assert (verdict["code"], "Nobody answered" in verdict["reason"]) == ("expired", True)


async def test_a_call_escalates_and_is_answered_there(start, slack):
    timed = {"ttl": "200ms", "secondary_channels": "#finance"}
    timed["on_expiry"] = "forward-to-secondary-responder"
    call = await start({"name": "timed", "when": "true", "channels": "#ops", **timed})
    waiting = asyncio.create_task(call(wait=20))
    await slack.person("ana").click(await slack.wait_for_message("#finance", "900"), "Approve")
    await call.report((await waiting)["id"], summary="paid")
    for channel in ("#ops", "#finance"):
        await slack.wait_for_message(channel, "paid")


async def test_a_withdrawn_call_is_denied(start):
    call = await start()
    await call.gateway.http.delete(f"/api/v1/sdk/hitl/{(await call())['id']}")
    assert (await call())["code"] == "withdrawn"


async def test_the_card_shows_the_call_exactly(start, slack):
    call = await start()
    args = {"sql": "DELETE *\n  FROM t", "n": "5", "m": 5, "on": True, "none": None, "pad": " x"}
    args["path"] = "/srv/a\u200bpp"
    args["deep"] = {"to": [f"user{n}@example.com" for n in range(4)]}
    await call("run_sql", args, description="Runs SQL.", server="db", session="s1")
    text = (await slack.wait_for_message("#ops")).text
    for part in ("run_sql", "Runs SQL.", "DELETE *\n  FROM t", 'n: "5"', "m: 5", "on: true"):
        assert part in text
    for part in ("none: null", 'pad: " x"', '    "user3@example.com"', "db · run_sql · session s1"):
        assert part in text
    assert "/srv/a⟨U+200B⟩pp" in text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'"args": {"a": NaN}', "cannot be sent as JSON"),
        (b'"args": {"a": %s%s}' % (b"[" * 40, b"]" * 40), "32 levels"),
        (b'"args": {%s}' % b",".join(b'"a%d": 1' % n for n in range(51)), "51 arguments"),
        (b'"args": [1]', "args"),
        (b'"args": {}, "approvers": {}', "approvers"),
        (b'"args": {}, "server": "git\\u0000x"', "control character"),
    ],
    ids=range(6),
)
async def test_what_cannot_be_shown_never_passes(start, body, cause):
    call = await start(allow("true"))
    reply = await call.gateway.http.post(CALLS, content=b'{"tool": "t", "attempt": "a", %s}' % body)
    assert reply.status_code == 422 and cause in reply.json()["message"]


async def test_a_call_that_a_rule_allowed_has_one_result(start):
    call = await start(allow("true"))
    ids = [(await call("read"))["id"] for _ in range(2)]

    for summary in ("first", "again"):
        for call_id in ids:
            assert (await call.report(call_id, summary=summary)).status_code == 200

    results = [each for each in await call.audit() if each["event"] == "result"]
    assert [(each["request"], each["summary"]) for each in results] == [(i, "first") for i in ids]


async def test_an_allow_lists_the_texts_that_were_masked_on_arrival(start):
    call = await start(allow('key == "shell"'))
    login = {"command": "mysql -phunter2 shop", "token": "abc 123"}
    assert {"hunter2", "abc 123"} <= {*(await call("shell", login))["hidden"]}
    assert (await call("shell", {"command": "ls"}))["hidden"] is None
    assert (await call("other", login))["hidden"] is None
