"""Alerts, how they are summed up and what they may tell, and the notice of a failed forward."""

import asyncio

import pytest
from structlog.testing import capture_logs

from hgateway_routing.jobs import alerts, schedule
from hgateway_routing.jobs.alerts import Alerts
from hgateway_routing.jobs.queues import Queues
from hgateway_routing.requests import events
from hgateway_routing.requests.base import Responder
from hgateway_routing.store.keyspace import Keyspace
from hgateway_server.config.settings import load_settings
from hgateway_server.redis.connect import connected
from tests.support.harness import eventually


async def test_replicas_that_alert_and_die_leave_one_alert_for_the_next(idle_gateway, slack):
    settings = load_settings(**idle_gateway.settings)
    async with connected(settings) as redis:
        keyspace = Keyspace(redis, settings.hgateway_redis_prefix)
        replicas = [Alerts(keyspace, None, Queues(keyspace, 10), None) for _ in range(3)]
        raised = [each.once("default", "<!channel> It is stuck.", ("t",)) for each in replicas]
        assert sorted(await asyncio.gather(*raised)) == [False, False, True]

    with capture_logs() as logs:
        gateway = await idle_gateway.start()

        async def logged():
            return [each["problem"] for each in logs if each["event"] == "alert"]

        assert await eventually(logged) == ["<!channel> It is stuck."]
    await slack.wait_for_message("#alerts", "<!channel> It is stuck.")
    count = gateway.core.metrics.registry.get_sample_value
    assert count("hgateway_alerts_total", {"agent": "default"}) == 1


@pytest.mark.slow
async def test_an_alert_waits_out_slacks_trouble(gateway, slack):
    slack.faults.add("chat.postMessage", status=503)
    await gateway.core.alerts.once("default", "It is stuck.", ("t",))

    await slack.wait_for_message("#alerts", "It is stuck.", within=30)


async def test_a_forwarder_is_told_that_the_card_did_not_arrive(gateway, slack):
    request_id = await gateway.ask("Ship build 412?")
    ana = Responder(id=slack.user("ana").id, name="Ana")
    await gateway.core.store.apply(request_id, events.Forwarded(ana, "#nowhere"))

    notice = await slack.wait_for_message("@ana", "Your forward to #nowhere did not arrive")
    for words in ("the channel does not exist", "Ship build 412?", request_id):
        assert words in notice.text


async def test_like_alerts_are_summed_up_and_each_is_counted(gateway, slack, monkeypatch):
    monkeypatch.setattr(alerts, "SUMMARY_SECONDS", 3600)
    core, keys = gateway.core, gateway.core.keyspace
    for name in "abcdefgh":
        await core.store.apply(
            await gateway.ask(), events.Alerted(f"Thread {name} is 1{name} off.")
        )
    await core.alerts.once("billing", "Thread z is 9 off.", ("t",))
    await core.alerts.once("default", "Something else.", ("t",))
    lane = keys.key("lane", "slack", "default|post/alerts")

    async def only_the_summary_is_left():
        jobs = await keys.redis.zrange(lane, 0, -1)
        return len(jobs) == 1 and jobs[0].split()

    await slack.wait_for_message("#alerts", "Thread z")
    await slack.wait_for_message("#alerts", "Something else.")
    _, tally_id, _ = await eventually(only_the_summary_is_left)
    await core.queues.schedule(schedule.summary_job("default", tally_id))

    await slack.wait_for_message("#alerts", "5 more alerts like this")
    assert len(slack.messages("#alerts")) == 3 + 2 + 1
    count = core.metrics.registry.get_sample_value
    assert count("hgateway_alerts_total", {"agent": "default"}) == 9
    await core.alerts.once("default", "Thread anew is 2 off.", ("u",))
    await slack.wait_for_message("#alerts", "Thread anew")


@pytest.mark.parametrize(("channel", "is_told"), [("#ops", True), ("#finance", False)])
async def test_an_agents_exception_is_quoted_only_if_it_asked_in_public(
    gateway, slack, channel, is_told
):
    request_id = await gateway.ask(channels=[channel])
    await gateway.core.store.apply(request_id, events.AdminAnswered({"decision": "approve"}))

    failure = {"outcome": "failed", "reason": "ValueError: a salary of 90,000"}
    await gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered", json=failure)

    alert = await slack.wait_for_message("#alerts", "of the answer failed")
    assert ("salary" in alert.text) == is_told


@pytest.mark.slow
async def test_exceptions_are_summed_up_whatever_they_say_and_are_not_logged(
    gateway, slack, monkeypatch
):
    monkeypatch.setattr(alerts, "SUMMARY_SECONDS", 1)
    with capture_logs() as logs:
        for name in "abcd":
            request_id = await answer_for_a_worker(gateway)
            failure = {"outcome": "failed", "reason": f"KeyError: the salary of {name}"}
            await gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered", json=failure)
        await slack.wait_for_message("#alerts", "1 more alert")

    assert {"alert", "request_delivery_failed"} <= {line["event"] for line in logs}
    assert "salary" not in str(logs)


async def answer_for_a_worker(gateway):
    request_id = await gateway.ask(delivery={"queue": "main"})
    await gateway.core.store.apply(request_id, events.AdminAnswered({"decision": "approve"}))
    return request_id


async def test_an_answer_that_no_worker_comes_for_alerts(gateway, slack, monkeypatch):
    monkeypatch.setattr(schedule, "WORKER_SECONDS", 0.1)

    request_id = await answer_for_a_worker(gateway)

    alert = await slack.wait_for_message("#alerts", "no worker of the queue main")
    assert request_id in alert.text


async def test_a_worker_that_dies_with_an_answer_alerts_and_a_live_one_does_not(
    gateway, slack, monkeypatch
):
    core, request_id = gateway.core, await answer_for_a_worker(gateway)
    queue = schedule.worker_queue("default", "main")
    (lease,), _ = await core.queues.claim(queue, 1)
    await core.store.apply(request_id, events.DeliveryMoved("sent"))
    monkeypatch.setattr(schedule, "WORKER_SECONDS", 0.1)
    keys, check = (
        core.keyspace,
        schedule.clock_job(await core.store.get(request_id), "await_worker"),
    )

    await core.queues.schedule(check)
    began = await keys.now()

    async def is_put_off():
        return (
            await keys.redis.zscore(keys.key("lane", "clock", check.lane), check.name)
            > began * 1000
        )

    await eventually(is_put_off)
    assert (await core.store.get(request_id)).alerts == ()
    await Queues(keys, lease_seconds=0.01).renew(lease)
    await slack.wait_for_message("#alerts", "no worker of the queue main")


async def answer_to_fetch(gateway, **options):
    request_id = await gateway.ask(delivery={"fetch": True}, **options)
    await gateway.core.store.apply(request_id, events.AdminAnswered({"decision": "approve"}))
    return request_id


async def test_an_answer_that_nobody_fetches_alerts(gateway, slack, monkeypatch):
    monkeypatch.setattr(schedule, "FETCH_SECONDS", 0.05)
    await gateway.ask(thread_id="batch", key="other")
    in_a_batch = await answer_to_fetch(gateway, thread_id="batch")

    alone = await answer_to_fetch(gateway)

    assert alone in (await slack.wait_for_message("#alerts", "has not come for it")).text
    assert (await gateway.core.store.get(in_a_batch)).alerts == ()
    assert alone in await gateway.in_stage("undelivered")


@pytest.mark.parametrize(("state", "end"), [("waiting", "superseded"), ("sent", "delivered")])
async def test_an_abandoned_answer_starts_to_expire(gateway, monkeypatch, state, end):
    monkeypatch.setattr(schedule, "ABANDONED_SECONDS", 0)
    core, request_id = gateway.core, await answer_to_fetch(gateway)
    request = (await core.store.apply(request_id, events.DeliveryMoved(state))).request

    await core.queues.schedule(schedule.clock_job(request, "await_fetch"))

    assert await eventually(lambda: gateway.in_stage("finished")) == [request_id]
    assert (await core.store.get(request_id)).delivery.state == end
    assert await core.keyspace.redis.ttl(core.keyspace.key("request", request_id)) > 0
    assert (await gateway.status(request_id))["envelope"]["response"] == {"decision": "approve"}
