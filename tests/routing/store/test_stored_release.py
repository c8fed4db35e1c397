"""What an earlier release left in Redis, in Slack and in paused runs still opens and finishes.

A snapshot is never regenerated or edited: it stands for what people have stored. If a test here
fails, fix the code, or add a migration. `take_snapshot.py` tells how each thing came to be.
"""

import asyncio
import json
import sqlite3
import time
from contextlib import closing

import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from pydantic_ai import DeferredToolResults
from pydantic_ai.messages import ModelMessagesTypeAdapter
from redis.asyncio import Redis

from tests.routing.store import snapshots, stored_agents
from tests.routing.store.stored_agents import RAN, refund, refund_call
from tests.sdk.frameworks.frameworks import OpenAIAgents, PydanticAI
from tests.server.console.support import Browser
from tests.support.admin import APPROVE, Admin, bearer
from tests.support.agents import click, shows
from tests.support.callers import CALLS, Caller
from tests.support.digests import answer_page, review

pytestmark = pytest.mark.slow


@pytest.fixture(params=sorted(snapshots.DATA.glob("stored-*/")), ids=lambda each: each.name)
async def stored(request, idle_gateway, slack, redis_url, redis_prefix, monkeypatch):
    """The snapshot, restored as if it had just been taken, with today's gateway running on it."""
    agents = json.loads((request.param / "agents.json").read_text())
    text = (request.param / "gateway.json").read_text().replace("{hgateway}", f"{{{redis_prefix}}}")
    found = snapshots.moved_in_time(text, agents["taken_at"], now := time.time())
    async with Redis.from_url(redis_url, decode_responses=True) as redis:
        await snapshots.restore(redis, found["redis"])
    snapshots.restore_messages(slack, found["slack"])
    await snapshots.start(idle_gateway, request.param, monkeypatch)
    RAN.clear()
    return agents | found | {"restored_at": now}


@pytest.fixture
def call(stored, idle_gateway):
    return Caller(idle_gateway)


@pytest.fixture
def again(stored, call):
    """Post one of the snapshot's calls again."""

    async def again(name, **changes):
        return await call(**stored["calls"][name]["body"] | changes)

    return again


async def verdicts(call, tool, *arguments):
    return [(await call(tool, each))["verdict"] for each in arguments]


@pytest.mark.parametrize(
    ("name", "card"),
    [
        ("pending-named", "pending-named"),
        ("pending-unnamed", "pending-unnamed"),
        ("masked", "Run login"),
        ("unmasked", "Run shell"),
    ],
)
async def test_an_open_call_is_approved_on_its_old_card_and_spent_once(
    stored, again, slack, name, card
):
    was = stored["calls"][name]
    assert snapshots.holds(await again(name), {"id": was["id"], "verdict": "pending"})
    await shows(slack, await click(slack, card, "Approve"), "· @Ana")
    allowed = {"id": was["id"], "verdict": "allow", "args": was["body"]["args"]}
    assert snapshots.holds(await again(name), allowed)
    assert (await again(name, attempt="second"))["verdict"] != "allow"


async def test_an_old_vote_counts_with_a_new_one(again, slack):
    assert (await again("voted"))["verdict"] == "pending"
    await slack.person("ben").click(slack.messages("#finance")[0], "Approve")
    voters = (await again("voted", wait=20))["resolution"]["responders"]
    assert voters == [slack.user("ana").id, slack.user("ben").id]


async def test_closed_calls_keep_their_verdicts(stored, call, again):
    for name in ("approved-named", "approved-unnamed"):
        allowed = {"id": stored["calls"][name]["id"], "verdict": "allow"}
        assert snapshots.holds(await again(name, attempt="second"), allowed), name
    assert (await again("edited"))["args"] == {"order": "edited", "amount": 60}
    assert (await again("rejected"))["code"] == "rejected"
    assert (await again("denied"))["code"] == "rule"
    for name, summary in (("collected-named", "receipt 7"), ("kept", "4 rows")):
        spent = {"code": "spent", "result": {"ok": True, "summary": summary}}
        assert snapshots.holds(await again(name, attempt="second"), spent), name
    assert (await again("collected-unnamed"))["verdict"] == "allow"
    assert (await again("collected-unnamed", attempt="second"))["verdict"] == "pending"
    for name in ("unreported", "collected-unnamed"):
        assert (await call.report(stored["calls"][name]["id"])).is_success, name


async def test_budgets_and_grants_go_on_from_what_was_used(call):
    assert await verdicts(call, "email", {"number": 2}, {"number": 3}) == ["allow", "pending"]
    credits = [("acme", 30), ("acme", 29.5), ("acme", 1), ("other", 100)]
    found = await verdicts(call, "credit", *({"customer": c, "amount": n} for c, n in credits))
    assert found == ["pending", "allow", "pending", "allow"]
    restarts = [{"host": f"web-{number}", "order": "granting"} for number in range(3)]
    found = await verdicts(call, "restart", {"host": "web-1", "order": "other"}, *restarts)
    assert found == ["pending", "allow", "allow", "pending"]


async def test_a_grant_is_revoked_on_its_old_card(call, slack):
    card = await click(slack, "used 1 of 3", "Revoke")
    await slack.until(lambda: "Revoke" not in card.buttons)
    assert await verdicts(call, "restart", {"host": "web-1", "order": "granting"}) == ["pending"]


async def test_a_digest_is_answered_from_its_old_message(stored, call, slack):
    ana, (digest,) = slack.person("ana"), slack.messages("#general")
    await review(ana, digest)
    assert "11 of 11" in (await answer_page(slack, ana, "Approve")).text
    for each in stored["digest"]:
        assert snapshots.holds((await call.gateway.status(each))["response"], APPROVE)


async def test_an_absence_a_pause_and_a_sign_in_last(stored, call, slack):
    gateway = call.gateway
    await call("holiday", {"days": 3})
    await slack.wait_for_message("@cho", "cover for @Ben")

    read = {"tool": "read", "args": {}, "attempt": "a"}
    for key, verdict in (("billing-key", "pending"), ("support-key", "allow")):
        reply = await gateway.http.post(CALLS, json=read, headers=bearer(key))
        assert reply.json()["verdict"] == verdict

    browser = Browser(gateway)
    async with browser.http:
        browser.http.cookies.update(stored["cookies"])
        assert "pending-named" in (await browser.get()).text
        for name, each in stored["calls"].items():
            is_recorded = name not in ("allowed", "unreported", "denied")
            assert not is_recorded or (await browser.request(each["id"])).status == 200, name


@pytest.mark.parametrize("is_sealed", [False, True])
async def test_the_audit_is_whole(stored, call, is_sealed):
    if is_sealed:
        await call.gateway.stop()
        await (await call.gateway.start(hgateway_archive="audit")).core.sealer.seal_all()
    admin = Admin(call.gateway)
    for now, then in zip(
        (await admin.audit())[: len(stored["audit"])], stored["audit"], strict=True
    ):
        assert snapshots.holds(now, then), (now, then)
    *rows, _ = map(json.loads, (await admin.get("decisions")).content.splitlines())
    assert all(each["file"] and (each["content"] or each["rules"]) for each in rows)
    decided = {each["request"]: (each["verdict"], each["source"]) for each in rows}
    expected = {
        "allowed": ("approved", "policy"),
        "denied": ("rejected", "policy"),
        "granted": ("approved", "policy"),
        "collected-named": ("approved", "human"),
        "rejected": ("rejected", "human"),
    }
    assert {name: decided[stored["calls"][name]["id"]] for name in expected} == expected


@pytest.mark.parametrize(
    ("thread", "card", "effect"),
    [
        ("unanswered", "Unanswered?", "approve"),
        ("answered", None, "approve"),
        ("half-answered", "Second half?", "approve approve"),
        ("guarded", "guarded-2", "guarded-2 900 EUR sk-stored"),
        ("plain", "Plain?", "interrupt True"),
        ("gated", "gated-2", "gated-2 900 EUR sk-stored"),
        ("reviewed", "reviewed-1", "reviewed-1 900 EUR sk-stored"),
    ],
)
async def test_a_paused_thread_resumes_and_runs_once(stored, slack, thread, card, effect):
    with closing(sqlite3.connect("threads.db")) as database:
        database.executescript("\n".join(stored["threads"]))
    cards = len(slack.messages("#ops"))
    if card:
        await click(slack, card, "Approve")
    async with AsyncSqliteSaver.from_conn_string("threads.db") as saver:
        graph, _ = stored_agents.threads(saver)[thread]
        for _ in range(2):
            await asyncio.wait_for(stored_agents.run(graph, None, thread), 60)
    assert (RAN, len(slack.messages("#ops"))) == ([effect], cards)


async def test_a_paused_pydantic_ai_run_resumes_and_runs_once(stored, slack):
    saved = stored["pydantic_ai"]
    await click(slack, "pydantic-1", "Approve")
    for _ in range(2):
        result = await PydanticAI([refund], [refund_call("pydantic-1")], pause=True).agent.run(
            message_history=ModelMessagesTypeAdapter.validate_json(saved["messages"]),
            deferred_tool_results=DeferredToolResults(
                approvals=dict.fromkeys(saved["calls"], True)
            ),
        )
        assert (result.output, RAN) == ("Done", ["pydantic-1 900 EUR sk-stored"])


async def test_a_paused_openai_agents_run_resumes_and_runs_once(stored, slack):
    await click(slack, "openai-1", "Approve")
    for _ in range(2):
        agent = OpenAIAgents([refund], [refund_call("openai-1")], pause=True)
        assert await agent.run(stored["openai_agents"]) is None
        assert RAN == ["openai-1 900 EUR sk-stored"]


async def test_an_old_total_counts_for_a_whole_period_and_a_restart_adds_nothing(stored, call):
    allowances = call.gateway.core.allowances
    uses = await allowances.budgets(call.gateway.core.policy().rules)
    assert [(each.rule, each.used) for each in uses] == [("emails", 2), ("credits", 70.5)]
    assert uses[0].eases_at > stored["restored_at"] + 3600

    await call.gateway.stop()
    assert (
        await (await call.gateway.start()).core.allowances.budgets(call.gateway.core.policy().rules)
        == uses
    )
