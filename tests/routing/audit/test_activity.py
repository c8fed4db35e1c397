"""What operators can see of refused registrations, silent agents and failed deliveries."""

import json

from hgateway_routing.audit.activity import MOST_REFUSALS
from hgateway_routing.rules.agents import key_hash
from tests.support.admin import APPROVE, hgateway, limit
from tests.support.harness import eventually
from tests.support.servers import AGENT_KEY


async def test_a_flood_of_refusals_is_bounded_and_hides_no_other_agents(idle_gateway, admin):
    limit("max_open: 1")
    core = (await idle_gateway.start()).core
    await core.activity.note_refusal("other", "refund\x1b[2J", None, "no such channel")
    for number in range(MOST_REFUSALS + 5):
        await core.activity.note_refusal("default", "ship", f"t{number}", "x" * 9000)

    found = (await admin.get("refusals", limit=500)).json()["refusals"]

    assert (len(found), found[-1]["agent"]) == (MOST_REFUSALS + 1, "other")
    assert (found[0]["thread_id"], len(found[0]["cause"])) == (f"t{MOST_REFUSALS + 4}", 500)
    count = core.metrics.registry.get_sample_value
    assert count("hgateway_refused_registrations_total", {"agent": "other"}) == 1
    printed = (await hgateway("requests", "refused", "--agent", "other")).out
    assert printed.splitlines()[1].endswith("other  refund\\u001b[2J  -       no such channel")


async def test_each_agent_and_key_has_a_last_seen_time_and_no_key_is_shown(idle_gateway, admin):
    limit("max_open: 1")
    core = (await idle_gateway.start()).core
    core.activity.note_seen("default", key_hash(AGENT_KEY))
    await eventually(lambda: core.activity.last_seen("default"))

    seen, silent = json.loads((await hgateway("agents", "--json")).out)

    assert seen["last_seen"] is not None
    fingerprint = key_hash(AGENT_KEY)[:8]
    assert seen["keys"] == [{"fingerprint": fingerprint, "last_seen": seen["last_seen"]}]
    assert (silent["name"], silent["last_seen"]) == ("other", None)
    _, first, second = (await hgateway("agents")).out.splitlines()
    assert (first.endswith(" ago"), second.split()) == (True, ["other", "never", "a" * 8, "never"])


async def test_a_dismissed_delivery_is_finished_and_only_a_retry_sends_it(gateway, admin):
    options = {"thread_id": "t", "delivery": {"queue": "q", "envelope": True}}
    request_id, claim = await gateway.ask(**options), "/api/v1/sdk/queues/q/claim"
    await admin.post(request_id, "answer", response=APPROVE)
    assert (await admin.post(request_id, "dismiss")).status_code == 409
    receipt = {"outcome": "failed", "reason": "it raised KeyError"}
    await gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered", json=receipt)

    ran = await hgateway("requests", "dismiss", request_id, "--comment", "By hand", "--as", "cho")

    assert "dismissed" in ran.out
    assert [await admin.ids(stage=each) for each in ("failed", "finished")] == [[], [request_id]]
    (entry,) = [e for e in await admin.audit() if e["event"] == "delivery_dismissed"]
    assert [entry[name] for name in ("user", "reason", "comment")] == [
        "cho",
        "it raised KeyError",
        "By hand",
    ]
    await gateway.ask(**options)
    assert (await gateway.http.post(claim)).status_code == 204
    assert (await admin.post(request_id, "retry")).json()["stage"] == "undelivered"
    assert (await gateway.http.post(claim)).json()["request"]["response"] == APPROVE
