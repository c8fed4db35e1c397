"""What the gateway says of itself: OpenAPI, metrics, and the manifest's scopes."""

import json
import re

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from hgateway_server.api import admin, agents
from tests.support.servers import ROOT


def check(document, name, value):
    jsonschema.validate(value, {**document, "$ref": f"#/components/schemas/{name}"})


async def test_openapi_describes_every_route_and_real_bodies_fit_it(gateway, slack):
    document = (await gateway.http.get("/openapi.json")).json()
    described = [(verb, path) for path, verbs in document["paths"].items() for verb in verbs]

    assert len(described) == len(agents.routes.table + admin.routes.table)
    for verb, path in described:
        nobody = {"Authorization": "Bearer wrong"}
        reply = await gateway.http.request(
            verb, path.format(id="x", queue="q", agent="a", session="s"), headers=nobody
        )
        assert reply.status_code == 401, path
    for reference in re.findall(r'"\$ref": "([^"]+)"', json.dumps(document)):
        assert reference.removeprefix("#/components/schemas/") in document["components"]["schemas"]
    for line in (ROOT / "tests/data/wire-samples.jsonl").read_text().splitlines():
        check(document, "Registration", wire := json.loads(line)["request"])
    with pytest.raises(jsonschema.ValidationError):
        check(
            document, "Registration", {**wire, "content": {**wire["content"], "sub_type": "rank"}}
        )
    request_id = await gateway.ask()
    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Approve")
    check(document, "Status", await gateway.outcome(request_id))


@pytest.mark.slow
async def test_metrics_count_what_happened(gateway, slack):
    slack.faults.add("chat.postMessage", status=503)
    await gateway.ask("First?")
    card = await slack.wait_for_message("#ops")
    await slack.person("ana").click(card, "Approve")
    await gateway.ask("Second?")

    families = text_string_to_metric_families((await gateway.http.get("/metrics")).text)
    samples = {
        (each.name, *sorted(each.labels.values())): each.value
        for family in families
        for each in family.samples
    }

    assert samples["hgateway_requests", "pending"] == 1
    assert samples["hgateway_requests", "undelivered"] == 1
    assert samples["hgateway_time_to_answer_seconds_count", "default", "human"] == 1
    assert samples["hgateway_slack_errors_total", "chat.postMessage", "http_503"] == 1
    assert samples["hgateway_events_total", "default", "registered"] == 2
    assert ("hgateway_queue_lag_seconds", "slack") in samples
