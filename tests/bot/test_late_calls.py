"""A call that the gateway gave up on can still arrive, after the call that replaced it."""

import pytest

from hgateway_routing.jobs import schedule
from tests.support.harness import eventually


@pytest.fixture(autouse=True)
def _recheck_when_told(monkeypatch):
    monkeypatch.setattr(schedule, "RECHECK_SECONDS", 3600)


async def recheck_now(gateway, request_id):
    """Bring forward the recheck that the unclear call must have scheduled."""
    keys, job = (
        gateway.core.keyspace,
        schedule.recheck_job(await gateway.core.store.get(request_id), 0),
    )
    lane = keys.key("lane", job.queue, job.lane)
    await eventually(lambda: keys.redis.zadd(lane, {job.name: 1}, xx=True, ch=True))
    await keys.redis.zadd(keys.key("queue", job.queue), {job.lane: 1})


def first_call(slack, method):
    return next((call.args for call in slack.calls if call.method == method), None)


@pytest.fixture
def land(gateway, slack):
    async def again(method):
        headers = {"Authorization": f"Bearer {slack.bot_token}"}
        arguments = first_call(slack, method)
        reply = await gateway.http.post(slack.api_url + method, json=arguments, headers=headers)
        assert reply.json()["ok"]

    return again


@pytest.mark.slow
async def test_a_card_that_a_late_update_turned_back_is_drawn_again(gateway, slack, land):
    request_id = await gateway.ask(approvers={"required": 2})
    card = await slack.wait_for_message("#ops")
    slack.faults.add("chat.update", status=504)
    await slack.person("ana").click(card, "Approve")
    await slack.until(lambda: first_call(slack, "chat.update"))
    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}")
    await slack.until(lambda: "Withdrawn" in card.text)

    await land("chat.update")
    await recheck_now(gateway, request_id)

    await slack.until(lambda: "Withdrawn" in card.text, within=30)


@pytest.mark.slow
async def test_a_second_card_from_a_late_post_shows_the_outcome_too(gateway, slack, land):
    slack.faults.add("chat.postMessage", status=504)
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")

    await land("chat.postMessage")
    await slack.person("ana").click(card, "Approve")

    cards = slack.messages("#ops")
    assert len(cards) == 2
    await recheck_now(gateway, request_id)
    await slack.until(lambda: all("Ana" in each.text for each in cards), within=30)
