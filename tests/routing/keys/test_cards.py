"""Who is asked about what comes with a personal key, and who may answer."""

import json

import pytest

from hgateway_routing.errors import Denied
from hgateway_routing.people.absences import Absence
from hgateway_routing.people.reach import Reach
from hgateway_routing.requests.answering import Actor
from tests.support.admin import APPROVE
from tests.support.callers import allow
from tests.support.harness import body

DEPLOY = 'key == "deploy"'
FORWARD = "forward-to-secondary-responder"
FOUR_EYES = {"requester": "call.user"}


async def may_answer(gateway, request_id):
    request, people = await gateway.core.store.get(request_id), ("ana", "ben", "cho")
    why_not = gateway.core.approvers.why_not
    return [name for name in people if not await why_not(request, gateway.slack.user(name).id)]


async def test_the_card_goes_to_the_owner_and_the_audit_names_them(team, holder, slack, ana, admin):
    gateway = await team(allow('key == "look" && call.user == "ana@example.com"'))
    agent = await holder(ana)
    assert (await agent.call("look"))["verdict"] == "allow"
    call = await agent.call()
    card = await slack.wait_for_message("@ana", "deploy")
    assert "ana@example.com" in card.text
    assert await may_answer(gateway, call["id"]) == ["ana"]
    await ana.click(card, "Approve")
    assert (await agent.call(wait=10))["verdict"] == "allow"
    assert not slack.messages("#ops")

    found = await admin.get("decisions", where='call.user == "ana@example.com"')
    rows = [row for row in map(json.loads, found.content.splitlines()) if "owner" in row]
    owner = {"id": ana.id, "email": "ana@example.com"}
    assert [(row["key"], row["owner"]) for row in rows] == [("look", owner), ("deploy", owner)]


async def test_rules_tell_people_and_a_shared_key_apart(team, holder, ana, ben):
    gateway = await team(allow('call.user == "ana@example.com"'), allow('call.user == ""', "bots"))
    anas = await holder(ana)
    assert (await anas.call())["verdict"] == "allow"
    assert (await (await holder(ben)).call())["verdict"] == "pending"
    assert (await gateway.outcome(await gateway.ask()))["response"] == APPROVE
    assert (await anas.ok("GET", f"/hitl/{await anas.ask()}"))["response"] == APPROVE


async def test_nothing_that_the_agent_sends_sets_the_terms(team, holder, ana):
    gateway = await team(allow('key == "look"'))
    agent = await holder(ana)
    wishes = {
        "users": ["ben@example.com"],
        "secondary": {"channels": ["#finance"]},
        "approvers": {"users": ["ben@example.com"], "requester": "ana@example.com"},
        "ttl": {"seconds": 1, "on_expiry": "default-response", "default_response": APPROVE},
        "priority": "urgent",
    }
    features, get = body(**wishes)["features"], gateway.core.store.get
    plain = (await get((await agent.call("plain"))["id"])).terms
    assert plain.primary == (f"@{ana.id.lower()}",)
    assert (await get((await agent.call(features=features))["id"])).terms == plain
    assert (await get(await agent.ask(**wishes))).terms == plain
    assert (await agent.call("look", features=features))["verdict"] == "allow"


async def test_no_forward_cover_or_escalation_admits_another(team, holder, ana, ben, monkeypatch):
    timer = {"ttl": "1h", "on_expiry": FORWARD, "secondary_channels": ["#ops"]}
    gateway = await team({"name": "all", "when": "true", "approvers": {"cover": True}, **timer})
    core, call = gateway.core, await (await holder(ana)).call()

    async def absences():
        return {ana.id: Absence(0, 2**40, ben.id)}

    for directory in (core.directory, core.directory_for_clicks):
        monkeypatch.setattr(directory, "absences", absences)
    with pytest.raises(Denied, match="may not answer"):
        await core.approvers.forward(call["id"], Actor(ana.id), f"@{ben.id}")
    ops = gateway.slack.channel("#ops").id
    request = await core.approvers.forward(call["id"], Actor(ana.id), f"#{ops}", widens=True)
    assert await may_answer(gateway, call["id"]) == ["ana"]
    assert (request.terms.secondary, request.deadline) == ((), None)
    assert await Reach(core.directory).absent(request) == ({}, False)


@pytest.mark.parametrize(
    ("rule", "who"),
    [
        ({"channels": ["#ops"]}, ["ana", "ben", "cho"]),
        ({"channels": ["#ops"], "approvers": FOUR_EYES}, ["ben", "cho"]),
        ({"approvers": FOUR_EYES}, ["ben", "cho"]),
        ({"approvers": {"users": ["ben@example.com"]}}, ["ben"]),
        ({"when": "values.absent > 1", "channels": ["#ops"]}, ["ana"]),
        ({"when": "values.absent > 1", "channels": "#ops", "approvers": FOUR_EYES}, ["ben", "cho"]),
    ],
)
async def test_a_rule_can_bring_in_others(team, holder, ana, rule, who):
    gateway = await team({"name": "review", "when": DEPLOY, **rule})
    assert await may_answer(gateway, (await (await holder(ana)).call())["id"]) == who


async def test_with_a_shared_key_nobody_is_someone_else(team):
    gateway = await team({"name": "review", "when": "true", "approvers": FOUR_EYES})
    assert (await gateway.core.store.get(await gateway.ask())).terms.only_refusable


async def test_an_edit_that_needs_someone_else_leaves_the_card_as_it_was(team, holder, ana):
    rule = {"name": "live", "when": 'values.to == "prod"', "channels": "#ops"}
    gateway = await team(rule | {"approvers": FOUR_EYES})
    call = await (await holder(ana)).call(args={"to": "staging"})
    with pytest.raises(Denied, match="needs someone else"):
        await gateway.core.approvers.answer(
            call["id"], Actor(ana.id), APPROVE | {"values": {"to": "prod"}}
        )
    assert await may_answer(gateway, call["id"]) == ["ana"]
