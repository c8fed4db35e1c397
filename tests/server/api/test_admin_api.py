import pytest

from hgateway_routing.requests import queries
from hgateway_server.api.admin import routes
from tests.support.admin import APPROVE, REJECT, bearer
from tests.support.harness import ADMIN_TOKEN
from tests.support.servers import AGENT_KEY


async def statuses_on_every_route(gateway, token):
    request_id = await gateway.ask()
    statuses = set()
    for route in routes.table:
        path = route.path.format(id=request_id, agent="default")
        headers = bearer(token) if token else {"Authorization": "Bearer"}
        reply = await gateway.http.request(
            route.method, path, json={"response": APPROVE}, headers=headers
        )
        statuses.add(reply.status_code)
    assert (await gateway.status(request_id))["state"] == "pending"
    return statuses


@pytest.mark.parametrize("token", [AGENT_KEY, "", ADMIN_TOKEN[:-1], ADMIN_TOKEN + "x"])
async def test_only_the_admin_token_opens_an_admin_route(gateway, token):
    assert await statuses_on_every_route(gateway, token) == {401}


@pytest.mark.parametrize("token", [ADMIN_TOKEN, ""])
async def test_with_no_token_set_there_are_no_admin_routes(idle_gateway, token):
    gateway = await idle_gateway.start(hgateway_admin_token=None)
    assert await statuses_on_every_route(gateway, token) == {404}


async def test_the_admin_token_is_no_agents_key(gateway):
    path = f"/api/v1/sdk/hitl/{await gateway.ask()}"
    assert (await gateway.http.get(path, headers=bearer(ADMIN_TOKEN))).status_code == 401


async def test_requests_are_listed_by_stage_agent_and_key(gateway, admin):
    ship, refund, answered, gone = [await gateway.ask(key=key) for key in ("ship", *["refund"] * 3)]
    await admin.post(answered, "answer", response=APPROVE)
    await admin.post(gone, "withdraw")
    assert await admin.ids() == [refund, ship]
    assert await admin.ids(agent="default", key="ship") == [ship]
    assert await admin.ids(agent="other") == []
    assert await admin.ids(stage="undelivered") == [answered]
    assert await admin.ids(stage="finished") == [gone]


async def test_paging_skips_nothing_while_requests_close(gateway, admin, monkeypatch):
    monkeypatch.setattr(queries, "_PAGE", 2)
    asked = [await gateway.ask() for _ in range(7)]
    seen, query = [], {}
    while query.get("cursor", True):
        page = (await admin.get("requests", limit=3, **query)).json()
        seen += [each["id"] for each in page["requests"]]
        await admin.post(seen[-1], "withdraw")
        query = {"cursor": page["next_cursor"]}
    assert seen == asked[::-1]


@pytest.mark.parametrize(
    ("path", "query"),
    [
        ("requests", {"agnet": "billing"}),
        ("requests", {"cursor": "nonsense"}),
        ("requests", {"limit": 0}),
        ("audit", {"since": "2026-01-01T00:00:00"}),
        ("stats", {"since": "2026-02-01T00:00:00Z", "until": "2026-01-01T00:00:00Z"}),
    ],
)
async def test_a_query_that_makes_no_sense_is_refused(gateway, admin, path, query):
    assert (await admin.get(path, **query)).status_code == 422


async def test_a_request_is_shown_whole(gateway, admin):
    request_id = await gateway.ask("Ship it?", state={"build": 412})
    shown = (await admin.get(f"requests/{request_id}")).json()
    assert (shown["content"]["prompt"], shown["graph_state"]) == ("Ship it?", {"build": 412})
    assert (shown["terms"]["primary"], shown["outcome"]) == (["#ops"], None)
    assert (await admin.get("requests/hitl_unknown")).status_code == 404


async def test_an_admins_answer_is_recorded_as_such(gateway, admin, slack):
    request_id = await gateway.ask(approvers={"groups": ["finance-leads"], "required": 2})
    card = await slack.wait_for_message("#ops", "Ship it?")
    await admin.post(request_id, "answer", response=APPROVE, comment="By phone", admin="cho")
    resolution = (await gateway.status(request_id))["resolution"]
    assert (resolution["source"], resolution["comment"]) == ("admin", "By phone")
    (resolved,) = [e for e in await admin.audit(request=request_id) if e["event"] == "resolved"]
    assert (resolved["source"], resolved["responders"][0]["name"]) == ("admin", "cho")
    await slack.until(lambda: "by an admin" in card.text)


async def test_an_admin_gives_only_a_valid_response_and_only_once(gateway, admin):
    request_id = await gateway.ask()
    assert (await admin.post(request_id, "answer", response={"decision": "?"})).status_code == 422
    assert (await admin.post(request_id, "answer", response=REJECT)).status_code == 200
    assert (await admin.post(request_id, "answer", response=APPROVE)).status_code == 409
    assert (await admin.post(request_id, "withdraw")).status_code == 409
    assert (await gateway.status(request_id))["response"] == REJECT


async def test_a_failed_delivery_is_retried_with_the_same_answer(gateway, admin):
    request_id, claim = await gateway.ask(delivery={"queue": "q"}), "/api/v1/sdk/queues/q/claim"
    assert (await admin.post(request_id, "retry")).status_code == 409
    await admin.post(request_id, "answer", response=APPROVE)
    await gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered", json={"outcome": "failed"})
    assert await admin.ids(stage="failed") == [request_id]
    assert (await gateway.http.post(claim)).status_code == 204
    assert (await admin.post(request_id, "retry")).json()["delivery"]["state"] == "waiting"
    assert (await gateway.http.post(claim)).json()["request"]["response"] == APPROVE


async def test_statistics_keep_peoples_answers_apart_from_the_rest(gateway, admin, slack):
    for number, label in enumerate(["Approve", "Approve", "Approve", "Reject"]):
        await gateway.ask(f"Refund {number}?", key="refund")
        card = await slack.wait_for_message("#ops", f"Refund {number}?")
        await slack.person("ana").click(card, label)
    await admin.post(await gateway.ask(key="refund"), "answer", response=REJECT)
    await admin.post(await gateway.ask(key="refund"), "withdraw")
    ttl = {"seconds": 0.01, "on_expiry": "default-response", "default_response": REJECT}
    await gateway.outcome(await gateway.ask(key="ship", ttl=ttl))

    refund, ship = (await admin.get("stats")).json()["keys"]
    counts = [refund[name] for name in ("asked", "answered", "by_admin", "withdrawn")]
    assert (counts, refund["approval_rate"]) == ([6, 4, 1, 1], 0.75)
    times = sorted(e["seconds"] for e in await admin.audit() if e.get("source") == "human")
    percentiles = refund["median_seconds"], refund["p90_seconds"]
    assert percentiles == pytest.approx((times[1], times[3]), rel=0.05)
    assert (ship["timed_out"], ship["approval_rate"], ship["median_seconds"]) == (1, None, None)
