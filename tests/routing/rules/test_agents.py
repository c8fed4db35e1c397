import asyncio

import pytest

from tests.support.admin import APPROVE, bearer, write
from tests.support.harness import REGISTER, body

TWO_AGENTS = """
    agents:
      default: {channels: ["#ops"], max_open: 2}
      other: {keys: {env: OTHER_KEY}}
    """
OTHER = bearer("other-key")


@pytest.fixture
async def shared(idle_gateway, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "other-key")
    write(TWO_AGENTS)
    return await idle_gateway.start()


@pytest.fixture
async def refunds(idle_gateway, example):
    """The example's gateway, called as its billing agent, which fetches its answers."""
    gateway = await idle_gateway.start()
    gateway.http.headers.update(bearer("billing-key"))

    async def ask(amount):
        options = {"key": "refund", "state": {"amount": amount}, "delivery": {"fetch": True}}
        return await gateway.ask(f"Refund {amount}?", **options)

    return ask


@pytest.mark.parametrize(
    ("method", "suffix"), [("GET", ""), ("DELETE", ""), ("POST", "/delivered")]
)
async def test_another_agents_request_looks_like_none_at_all(shared, method, suffix):
    mine, unknown = await shared.ask(), "hitl_" + "0" * 24
    refusals = []
    for each in (mine, unknown):
        reply = await shared.http.request(method, f"/api/v1/sdk/hitl/{each}{suffix}", headers=OTHER)
        refusals.append((reply.status_code, reply.json()["message"].replace(each, "ID")))
    assert refusals[0] == refusals[1]
    assert refusals[0][0] == 404
    assert (await shared.status(mine))["state"] == "pending"


async def test_the_same_question_from_two_agents_is_two_requests(shared):
    question = body()
    mine = await shared.register(question)
    theirs = await shared.http.post(REGISTER, json=question, headers=OTHER)
    assert mine.json()["hitl_instance_id"] != theirs.json()["hitl_instance_id"]


async def test_another_agents_workers_get_nothing_from_a_queue_of_the_same_name(shared, admin):
    queue = "/api/v1/sdk/queues/jobs"
    request_id = await shared.ask(delivery={"queue": "jobs"})
    await admin.post(request_id, "answer", response=APPROVE)
    assert (await shared.http.post(f"{queue}/claim", headers=OTHER)).status_code == 204
    lease = {"lease": (await shared.http.post(f"{queue}/claim")).json()["lease"]}
    assert (await shared.http.post(f"{queue}/renew", json=lease, headers=OTHER)).status_code == 409
    await shared.http.post(f"{queue}/release", json=lease, headers=OTHER)
    assert (await shared.http.post(f"{queue}/renew", json=lease)).status_code == 204


async def test_an_agent_is_kept_to_its_channels(shared):
    reply = await shared.register(body(channels=["#finance"]))
    assert reply.status_code == 422
    assert "may not use #finance" in reply.json()["message"]


async def test_an_agent_at_its_limit_gets_429_until_a_request_closes(shared, admin):
    questions = [body() for _ in range(5)]
    replies = await asyncio.gather(*map(shared.register, questions))
    assert sorted(reply.status_code for reply in replies) == [200, 200, 429, 429, 429]
    taken = next(index for index, reply in enumerate(replies) if reply.is_success)
    assert (await shared.register(questions[taken])).status_code == 200
    assert (await shared.http.post(REGISTER, json=body(), headers=OTHER)).status_code == 200
    await admin.post(replies[taken].json()["hitl_instance_id"], "withdraw")
    assert (await shared.register(body())).status_code == 200


async def test_a_refund_over_1000_takes_two_finance_leads(refunds, idle_gateway, slack):
    request_id = await refunds(1000.01)
    card = await slack.wait_for_message("#finance", "Refund 1000.01?")
    lead, ana, ben = map(slack.person, ("lead", "ana", "ben"))

    await lead.click(card, "Approve")
    await lead.wait_for_notice("not among the approvers")
    await ana.click(card, "Approve")
    await slack.until(lambda: "1 of 2" in card.text)
    assert (await idle_gateway.status(request_id))["state"] == "pending"

    await ben.click(card, "Approve")
    status = await idle_gateway.outcome(request_id)
    assert (status["response"], status["resolution"]["responders"]) == (APPROVE, [ana.id, ben.id])
    assert slack.messages("#ops") == []


async def test_a_small_refund_is_approved_by_the_rule(refunds, idle_gateway):
    status = await idle_gateway.status(await refunds(12))
    assert status["response"] == APPROVE
    assert (status["resolution"]["source"], status["resolution"]["comment"]) == (
        "policy",
        "small-refunds",
    )


async def test_a_refund_sent_as_text_goes_to_finance_and_is_noted(
    refunds, idle_gateway, slack, admin
):
    request_id = await refunds("12")
    await slack.wait_for_message("#finance", "Refund 12?")
    registered, *_ = await admin.audit(request=request_id)
    assert "> does not take (string, int)" in registered["terms"]["notes"][0]
    metrics = (await idle_gateway.http.get("/metrics")).text
    assert 'hgateway_rule_notes_total{agent="billing"} 2.0' in metrics
