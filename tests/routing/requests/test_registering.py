"""The agent routes, as any HTTP client meets them."""

import asyncio
import json

import pytest

from hgateway_sdk._protocol.limits import MAX_BODY_BYTES
from tests.support.harness import REGISTER, body
from tests.support.servers import ROOT

SAMPLES = [json.loads(line) for line in (ROOT / "tests/data/wire-samples.jsonl").open()]


def assert_error(reply, status, code, field=None):
    assert (reply.status_code, reply.json()["code"]) == (status, code), reply.text
    assert set(reply.json()) == {"code", "message", "request_id", "details"}
    if field:
        assert field in [detail["field"] for detail in reply.json()["details"]]


async def test_every_body_of_an_existing_client_gets_a_card(gateway, slack):
    for sample in SAMPLES:
        reply = await gateway.register(sample["request"])

        assert reply.json()["status"] == "raised"
        await slack.wait_for_message("#ops", containing=sample["request"]["content"]["prompt"])


async def test_the_oddities_of_existing_clients_are_accepted(idle_gateway, slack):
    gateway = await idle_gateway.start(hgateway_default_channel="General")
    wire = body(thread_id=42, run_id="", state={"score": float("nan")}, from_the_future=1)
    del wire["features"], wire["delivery"]

    reply = await gateway.http.post(REGISTER, content=json.dumps({**wire, "also_new": []}))

    assert (await gateway.status(reply.json()["hitl_instance_id"]))["thread_id"] == "42"
    await slack.wait_for_message("#general", containing="Ship it?")


async def test_one_question_is_one_request_however_often_and_however_changed(gateway, slack):
    wire = body(run_id="first", delivery={"envelope": False})
    replies = await asyncio.gather(*(gateway.register(wire) for _ in range(10)))
    (request_id,) = {reply.json()["hitl_instance_id"] for reply in replies}
    card = await slack.wait_for_message("#ops", containing="Ship it?")

    changed = {**wire, "content": {**wire["content"], "prompt": "Delete it?"}}
    changed["runtime"]["run_id"] = "second"
    changed["features"] = {"routing": {"primary": {"channels": ["#no-such-channel"]}}}
    await gateway.register(changed)
    await slack.person("ana").click(card, "Approve")

    again = await gateway.register(changed)
    assert again.json() == {
        "hitl_instance_id": request_id,
        "status": "raised",
        "content_changed": True,
        "gateway_only": False,
    }
    assert (await gateway.events(request_id)).count("content_differed") == 1
    assert slack.messages("#ops") == [card]
    assert "Delete" not in card.text


@pytest.mark.parametrize(
    "other",
    [
        {"thread_id": "u"},
        {"checkpoint_ns": "b:1"},
        {"occurrence": 1},
        {"tool_call_id": "c"},
        {"key": "k"},
    ],
)
async def test_each_part_of_the_identity_makes_another_request(gateway, other):
    assert await gateway.ask(thread_id="t") != await gateway.ask(**{"thread_id": "t", **other})


@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic test-agent-key", "test-agent-key"])
async def test_a_bad_key_is_refused_on_every_route(gateway, header):
    request = f"/api/v1/sdk/hitl/{await gateway.ask()}"
    queue = "/api/v1/sdk/queues/q"
    posts = [
        REGISTER,
        f"{request}/delivered",
        f"{queue}/claim",
        f"{queue}/renew",
        f"{queue}/release",
    ]

    for method, path in [("GET", request), ("DELETE", request), *(("POST", p) for p in posts)]:
        reply = await gateway.http.request(method, path, headers={"Authorization": header})
        assert_error(reply, 401, "unauthorized")


@pytest.mark.parametrize(
    ("wire", "field"),
    [
        (body(thread_id=""), "runtime.thread_id"),
        (body(occurrence=-1), "runtime.occurrence"),
        (body(channels=["#no-such-channel"]), "features.routing.primary"),
        (body(channels=[], users=["nobody@example.com"]), "features.routing.primary"),
        (body(channels=[]), "features.routing"),
        ({**body(), "features": {"quorum": 2}}, "features.quorum"),
        ({**body(), "spec_version": "2.0"}, "spec_version"),
        ({**body(), "content": {"type": "approval", "sub_type": "rank"}}, "content"),
        (
            {
                **body(),
                "content": {"type": "decision", "sub_type": "single", "prompt": "?", "options": []},
            },
            "content.options",
        ),
        (body(ttl={"seconds": 5, "on_expiry": "forward-to-secondary-responder"}), "features"),
        (
            body(
                ttl={
                    "seconds": 5,
                    "on_expiry": "default-response",
                    "default_response": {"decision": "x"},
                }
            ),
            "features.ttl.default_response",
        ),
    ],
)
async def test_an_invalid_body_is_refused_with_its_field(gateway, wire, field):
    assert_error(await gateway.register(wire), 422, "invalid_request", field)
    assert await gateway.core.queries.count("pending") == 0


async def test_a_body_that_is_not_json_is_refused(gateway):
    assert_error(await gateway.http.post(REGISTER, content=b"{oops"), 400, "malformed_json")


async def test_the_size_limit_is_exact(gateway):
    text = json.dumps(body()).encode()

    largest = await gateway.http.post(REGISTER, content=text.ljust(MAX_BODY_BYTES))
    too_large = await gateway.http.post(REGISTER, content=text.ljust(MAX_BODY_BYTES + 1))

    assert largest.status_code == 200
    assert_error(too_large, 413, "too_large")


async def test_a_long_poll_returns_with_the_answer(gateway, slack):
    request_id = await gateway.ask()
    poll = asyncio.create_task(gateway.status(request_id, wait=300))
    card = await slack.wait_for_message("#ops")
    assert (await gateway.status(request_id))["state"] == "pending"

    await slack.person("ben").click(card, "Reject")

    status = await poll
    assert (status["state"], status["response"]) == ("resolved", {"decision": "reject"})
    assert status["resolution"]["source"] == "human"
    assert status["resolution"]["responders"] == [slack.user("ben").id]


async def test_an_answer_is_kept_until_it_is_confirmed(gateway, slack):
    request_id = await gateway.ask()
    path, keys = f"/api/v1/sdk/hitl/{request_id}", gateway.core.keyspace
    assert_error(await gateway.http.post(f"{path}/delivered"), 409, "conflict")
    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Approve")
    assert await keys.redis.ttl(keys.key("request", request_id)) == -1

    assert (await gateway.http.post(f"{path}/delivered")).is_success

    assert await keys.redis.ttl(keys.key("request", request_id)) > 29 * 86400
    assert_error(await gateway.http.delete(path), 409, "conflict")


async def test_a_withdrawn_request_stays_withdrawn(gateway, slack):
    wire = body()
    request_id = (await gateway.register(wire)).json()["hitl_instance_id"]
    card = await slack.wait_for_message("#ops")
    shown = card.snapshot()

    for _ in range(2):
        reply = await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}?reason=order+cancelled")
        assert reply.json()["state"] == "withdrawn"
    await slack.person("ana").click(shown, "Approve")

    await slack.person("ana").wait_for_notice("ithdr")
    await slack.until(lambda: "order cancelled" in card.text and "Approve" not in card.buttons)
    assert (await gateway.register(wire)).json()["status"] == "withdrawn"


async def test_unknown_things_get_the_same_shape_of_error(gateway):
    assert_error(await gateway.http.get("/api/v1/sdk/hitl/hitl_0"), 404, "not_found")
    assert_error(await gateway.http.get("/nowhere"), 404, "not_found")
    assert_error(
        await gateway.http.get("/api/v1/sdk/hitl/x?wait=soon"), 422, "invalid_request", "wait"
    )


@pytest.mark.parametrize("delivery", [{}, {"envelope": False}], ids=["refused", "noted"])
async def test_a_loop_of_changed_repeats_does_not_fill_the_audit(gateway, delivery):
    request_id = await gateway.ask(thread_id="loop", delivery=delivery)

    for second in range(30):
        await gateway.register(body(f"Ship at {second}?", thread_id="loop", delivery=delivery))

    assert (await gateway.events(request_id)).count("content_differed") == 20
