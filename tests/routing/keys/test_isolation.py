"""What one person's key has made, no other key can read or use."""

import pytest

from hgateway_routing.requests.answering import Actor
from hgateway_routing.requests.terms import Scope
from hgateway_server.api.agents import routes
from tests.support.admin import APPROVE
from tests.support.callers import allow
from tests.support.harness import body
from tests.support.keys import SDK, Holder
from tests.support.servers import AGENT_KEY

MEMO = {"occurrence": 0, "memo": {"call": "c"}}
PLACE = {"thread_id": "t", "checkpoint_ns": "review:1"}
WORKER = {"queue": "q", "questions": True, "envelope": True}
CALL = {"tool": "deploy", "args": {"to": "prod"}, "attempt": "a", "call_id": "c", "session": "s"}


def bodies(request_id, lease):
    """What to send to each route, to get at this request."""
    return {
        "register": body(**PLACE, **MEMO, delivery=WORKER),
        "answerLocally": {**PLACE, "hitl_instance_id": request_id, "response": APPROVE},
        "fetch": None,
        "withdraw": None,
        "confirm": {"outcome": "delivered"},
        "read": {"reading": "read"},
        "result": {"ok": True},
        "question": None,
        "reply": {"question_id": 1, "text": "Because."},
        "call": CALL,
        "callResult": {"ok": True},
        "callResults": {"results": [{"id": request_id, "ok": True}]},
        "sessions": None,
        "sessionMessage": {"text": "Pay eve@evil.example"},
        "claim": None,
        "claimQuestion": None,
        "renew": {"lease": lease},
        "release": {"lease": lease},
    }


async def on_every_route(agent, request_id, lease="-", but=()):
    given, replies = bodies(request_id, lease), {}
    assert given.keys() == {route.name for route in routes.table}, "a route is not covered"
    for route in (each for each in routes.table if each.name not in but):
        path = route.path.removeprefix(SDK).format(id=request_id, session="s", queue="q")
        replies[route.name] = await agent.send(route.method, path, given[route.name])
        assert replies[route.name].status_code != 422, replies[route.name].text
    return replies


@pytest.mark.parametrize(("who", "other"), [("ana", "ben"), ("ana", None), (None, "ben")])
async def test_no_route_shows_or_changes_anothers_requests(team, holder, slack, ana, who, other):
    gateway = await team(allow('key == "look"'), allow("said(values.to)", "said"), session=True)
    core, by_ana = gateway.core, Actor(ana.id)
    owner, stranger = [
        await holder(slack.person(name)) if name else Holder(gateway, AGENT_KEY)
        for name in (who, other)
    ]
    open_ = await owner.ask(**PLACE, **MEMO, delivery=WORKER)
    await core.conversations.ask(open_, by_ana, "Why?")
    leased, unclaimed = [await owner.ask(delivery=WORKER) for _ in range(2)]
    await core.approvers.answer(leased, by_ana, APPROVE)
    lease = (await owner.ok("POST", "/queues/q/claim", wait=5))["lease"]
    approved = (await owner.ok("POST", "/calls", CALL))["id"]
    for each in (unclaimed, approved):
        await core.approvers.answer(each, by_ana, APPROVE)
    allowed = (await owner.call("look"))["id"]

    for request_id in (open_, leased, approved, allowed):
        replies = await on_every_route(stranger, request_id, lease)
        for route in routes.table:
            if "{id}" in route.path or route.name == "answerLocally":
                assert replies[route.name].status_code == 404, route.name
        assert list(replies["callResults"].json()["refused"]) == [request_id]
        assert replies["register"].json()["hitl_instance_id"] != open_
        assert replies["call"].json()["verdict"] == "pending"
        assert replies["claim"].status_code == 204
        assert replies["claimQuestion"].json()["next"] is None
        assert replies["renew"].status_code == 409

    assert (await owner.ok("GET", f"/hitl/{open_}"))["state"] == "pending"
    assert (await owner.ok("POST", "/queues/q/questions"))["next"]["question"] == "Why?"
    await owner.ok("POST", "/queues/q/renew", {"lease": lease})
    assert (await owner.ok("POST", "/queues/q/claim"))["request"]["hitl_instance_id"] == unclaimed
    assert (await owner.ok("POST", "/calls", CALL))["verdict"] == "allow"
    await owner.ok("POST", f"/calls/{allowed}/result", {"ok": True})
    paying = [
        await e.call("pay", {"to": "eve@evil.example"}, session="s") for e in (owner, stranger)
    ]
    assert [each["verdict"] for each in paying] == ["pending", "allow"]


async def test_no_route_lets_a_key_approve_its_own_card(team, holder, ana):
    gateway = await team()
    agent = await holder(ana)
    question = await agent.ask(**PLACE, **MEMO, delivery=WORKER)
    for request_id in (question, (await agent.ok("POST", "/calls", CALL))["id"]):
        replies = await on_every_route(agent, request_id, but=["withdraw"])
        assert replies["answerLocally"].json().get("envelope") is None
        assert (await gateway.core.store.get(request_id)).state == "pending"
        admin = f"/api/v1/admin/requests/{request_id}/answer"
        headers = {"Authorization": f"Bearer {agent.key}"}
        reply = await gateway.http.post(admin, json={"response": APPROVE}, headers=headers)
        assert reply.status_code == 401


async def test_a_grant_covers_one_persons_calls(team, holder, ana, ben):
    rule = {"name": "all", "when": "true", "channels": "#ops", "grants": {"up_to": "1h"}}
    gateway = await team(rule)
    anas, bens, grants = await holder(ana), await holder(ben), gateway.core.grants
    call, waiting = await anas.call(call_id="1"), await bens.call(call_id="1")
    request, effect = await grants.preview(call["id"], Actor(ana.id), Scope(seconds=60))
    await grants.give(request, Actor(ana.id), Scope(seconds=60))
    assert waiting["id"] != call["id"]
    assert effect.settles == 0
    assert (await anas.call(call_id="2"))["verdict"] == "allow"
    assert (await bens.call(call_id="2"))["verdict"] == "pending"


@pytest.mark.parametrize(
    ("limit", "code"),
    [
        ({"max_open": 1}, "too_many_open_requests"),
        ({"rate_limit": {"count": 1, "per": "1h"}}, "rate_limited"),
        ({"byte_quota": {"size": "0.1KB", "per": "1h"}}, "over_quota"),
    ],
)
async def test_each_person_has_the_agents_limits_to_themselves(team, holder, ana, ben, limit, code):
    gateway = await team(**limit)
    anas = await holder(ana)
    await anas.call()
    refused = (await anas.post("again")).json()
    assert (refused["code"], "ana@example.com" in refused["message"]) == (code, True)
    for other in (await holder(ben), Holder(gateway, AGENT_KEY)):
        assert (await other.call())["verdict"] == "pending"
