"""Alerts that belong to no request, and the notice of a forward that failed."""

import asyncio

from structlog.testing import capture_logs

from hgateway_routing.jobs.alerts import Alerts
from hgateway_routing.jobs.queues import Queues
from hgateway_routing.request import events
from hgateway_routing.request.records import Responder
from hgateway_routing.store.keyspace import Keyspace
from hgateway_server.config.settings import load_settings
from hgateway_server.redis.connect import connected
from tests.support.harness import eventually


async def test_replicas_that_alert_and_die_leave_one_alert_for_the_next(idle_gateway, slack):
    settings = load_settings(**idle_gateway.settings)
    async with connected(settings) as redis:
        keyspace = Keyspace(redis, settings.hgateway_redis_prefix)
        replicas = [Alerts(keyspace, Queues(keyspace, 10)) for _ in range(3)]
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
