"""The operator's rules hold, whatever the agent asks for and whatever a responder types."""

import pytest

import hgateway_sdk as hg
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.requests.answering import Actor
from tests.support.agents import shows
from tests.support.harness import body

LEADS = {"groups": ["@finance-leads"], "required": 2}
AMOUNT, NOTE = (
    hg.ModifiableField("amount", "Amount", 900, "number"),
    hg.ModifiableField("note", "Note", "late", "string"),
)
REFUND = hg.ModifyApprovalContent("Refund it?", modifiable=[AMOUNT, NOTE])
APPROVE = {"decision": "approve"}


def rule(when="true", name="guard", **effects):
    return {"name": name, "when": when, **effects}


def large(field="values.amount", **effects):
    return rule(
        f"{field} > 1000.0", "large", **{"channels": "#finance", "approvers": LEADS} | effects
    )


async def edit(slack, name, values, channel="#ops"):
    card, person = await slack.wait_for_message(channel, "Refund it?"), slack.person(name)
    await person.click(card, "Edit…")
    await person.wait_for_modal("Refund it?")
    await person.submit({"Decision": "Approve", **values})
    return card


async def press(slack, names, button, channel="#ops"):
    card = await slack.wait_for_message(channel)
    for name in names.split():
        await slack.person(name).click(card, button)
    return card


async def is_open(gateway, request):
    return (await gateway.status(request))["state"] == "pending"


def approvers_of(slack, status):
    return [slack.user(each).name for each in status["resolution"]["responders"]]


def expiring(seconds, default):
    return {"seconds": seconds, "on_expiry": "default-response", "default_response": default}


@pytest.mark.parametrize(
    ("field", "state"),
    [
        ("values.amount", {}),
        ("state.amount", {"amount": 900}),
        ("state.order.total", {"order": {"total": 900}}),
        ("double(state.total)", {"total": "900.00"}),
        ("content.modifiable[0].value", {}),
    ],
)
async def test_an_edit_meets_the_rules_for_its_new_value(ruled, slack, field, state):
    gateway = await ruled(large(field))
    request = await gateway.ask(REFUND, state=state)

    await shows(slack, await edit(slack, "cho", {"Amount": "9000"}), "proposed by")
    await press(slack, "cho lead ana", "Agree", "#finance")
    assert await is_open(gateway, request)
    await press(slack, "ben", "Agree", "#finance")

    status = await gateway.outcome(request)
    assert (status["response"]["values"], approvers_of(slack, status)) == (
        {"amount": 9000},
        ["ana", "ben"],
    )


@pytest.mark.parametrize("name", ["cho", "ana"])
async def test_the_receipt_of_a_proposal_or_a_vote_has_the_edited_value(ruled, slack, name):
    await (await ruled(large())).ask(REFUND)
    await edit(slack, name, {"Amount": "9000"})

    assert "Amount: 900 → 9000" in (await slack.person(name).wait_for_modal("recorded")).text


@pytest.mark.parametrize(
    ("effects", "agreeing"),
    [
        ({"channels": "#finance"}, "ana"),
        ({"channels": "#finance", "approvers": {"required": 2}}, "ana lead"),
        ({"users": "lead@example.com"}, "lead"),
    ],
)
async def test_an_edit_reaches_the_only_people_who_would_have_been_asked(
    ruled, slack, effects, agreeing
):
    gateway = await ruled(rule("values.amount > 1000", **effects))
    request = await gateway.ask(REFUND)
    await shows(slack, await edit(slack, "cho", {"Amount": "9000"}), "proposed by")
    await press(slack, "cho", "Agree")
    assert await is_open(gateway, request)

    await press(slack, agreeing, "Agree", effects.get("channels", "@lead"))
    assert approvers_of(slack, await gateway.outcome(request)) == agreeing.split()


@pytest.mark.parametrize(("name", "amount"), [("ana", "9000"), ("cho", "800")])
async def test_recipients_alone_hold_up_no_other_edit(ruled, slack, name, amount):
    everything = rule(name="all", channels="#ops")
    gateway = await ruled(rule("values.amount > 1000", channels="#finance"), everything)
    request = await gateway.ask(REFUND)
    await edit(slack, name, {"Amount": amount})

    assert approvers_of(slack, await gateway.outcome(request)) == [name]


@pytest.mark.parametrize(
    ("proposed", "edited"),
    [("900", "9000"), ({"lines": [{"sum": 900}]}, {"lines": [{"sum": 9000}]})],
)
async def test_the_state_follows_an_edit_of_text_or_of_a_nested_value(
    ruled, slack, proposed, edited
):
    gateway = await ruled(large("state.total"))
    field = hg.ModifiableField("order", "Order", proposed, "string")
    content = hg.ModifyApprovalContent("Refund it?", modifiable=[field])
    request, cho = await gateway.ask(content, state={"total": 900}), Actor(slack.user("cho").id)
    await gateway.core.approvers.answer(request, cho, APPROVE | {"values": {"order": edited}})

    assert await is_open(gateway, request)


async def test_an_edit_within_the_rules_settles_at_once(ruled, slack):
    gateway = await ruled(large())
    request = await gateway.ask(REFUND)
    await edit(slack, "cho", {"Amount": "800"})

    assert (await gateway.outcome(request))["response"]["values"] == {"amount": 800}
    assert slack.messages("#finance") == []


async def test_an_edit_downwards_loosens_nothing(ruled, slack):
    gateway = await ruled(large("state.total"))
    request = await gateway.ask(REFUND, state={"total": 5000})
    await edit(slack, "ana", {"Amount": "1"}, "#finance")

    assert await is_open(gateway, request)


@pytest.mark.parametrize(
    ("guard", "values", "problem"),
    [
        (rule(editable=["note"]), {"Amount": "901"}, "does not let this be changed"),
        (rule("values.amount > 1000", editable=[]), {"Amount": "9000"}, "does not let this be"),
        (
            rule("values.amount > 1000", decide={"decision": "reject"}),
            {"Amount": "9000"},
            "Rule guard does not allow this value",
        ),
    ],
)
async def test_an_edit_that_a_rule_forbids_is_refused(ruled, slack, guard, values, problem):
    gateway = await ruled(guard)
    request = await gateway.ask(REFUND)
    response = APPROVE | {"values": {key.lower(): int(each) for key, each in values.items()}}

    with pytest.raises(EditRefused, match=problem):
        await gateway.core.approvers.answer(request, Actor(slack.user("cho").id), response)
    assert await is_open(gateway, request)


async def test_a_rule_that_locks_everything_locks_a_draft(ruled, slack):
    gateway = await ruled(rule(editable=[]))
    request = await gateway.ask(hg.ContentEditContent("Send it?", draft="Sorry."))

    assert "Edit…" not in (await slack.wait_for_message("#ops")).buttons
    with pytest.raises(EditRefused, match="does not let this be changed"):
        await gateway.core.approvers.answer(request, Actor(slack.user("ana").id), {"content": "No"})


@pytest.mark.parametrize("author", ["agent", "rule"])
async def test_a_default_response_cannot_edit_its_way_past_a_rule(ruled, slack, author):
    default = APPROVE | {"values": {"amount": 9000}}
    own = [rule(name="hurry", ttl="100ms", default_response=default)] if author == "rule" else []
    gateway = await ruled(large(), *own)
    ttl = {"ttl": expiring(0.1, default)} if author == "agent" else {}
    request = await gateway.ask(REFUND, **ttl)

    assert (await gateway.core.store.get(request)).deadline is None


async def test_nor_can_a_rule_that_decides(ruled):
    gateway = await ruled(large(), rule(decide=APPROVE | {"values": {"amount": 9000}}))

    assert await is_open(gateway, await gateway.ask(REFUND))


async def test_a_proposal_ends_a_default_that_approves(ruled, slack):
    gateway = await ruled(large())
    request = await gateway.ask(REFUND, ttl=expiring(600, APPROVE))
    await edit(slack, "cho", {"Amount": "9000"})

    assert (await gateway.core.store.get(request)).deadline is None


ASKED_BY = rule(approvers={"required": 2, "requester": "state.by"})


@pytest.mark.parametrize("by", ["Ana@example.com", ["cho@example.com", "ana@example.com"], "id"])
async def test_whoever_asked_cannot_approve(ruled, slack, by):
    gateway = await ruled(ASKED_BY)
    request = await gateway.ask(state={"by": slack.user("ana").id if by == "id" else by})

    card = await press(slack, "ana ben", "Approve")
    assert ("Requested by" in card.text, "Rule guard" in card.text) == (True, True)
    assert await is_open(gateway, request)
    await press(slack, "lead", "Approve")
    assert approvers_of(slack, await gateway.outcome(request)) == ["ben", "lead"]


@pytest.mark.parametrize(
    "state",
    [{}, {"by": None}, {"by": ""}, {"by": []}, {"by": "a***@example.com"}, {"by": "x@y.zz"}],
)
async def test_with_no_known_requester_it_can_only_be_refused(ruled, slack, state):
    gateway = await ruled(ASKED_BY)
    request = await gateway.ask(state=state)
    for name in ("ana", "ben"):
        with pytest.raises(Denied, match="can only be refused"):
            await gateway.core.approvers.answer(request, Actor(slack.user(name).id), APPROVE)

    await slack.wait_for_message("#alerts", "requested it")
    await press(slack, "ana", "Reject")
    assert (await gateway.outcome(request))["response"] == {"decision": "reject"}


async def test_a_rule_can_allow_for_a_requester_from_outside(ruled, slack):
    gateway = await ruled(rule(approvers={"requester": "state.by", "outside_requesters": True}))
    request = await gateway.ask(state={"by": "customer@shop.example"})
    await press(slack, "ana", "Approve")

    assert (await gateway.outcome(request))["response"] == APPROVE


async def test_a_forward_does_not_widen_the_members_of_a_channel(ruled, slack):
    gateway = await ruled(rule(channels="#finance", approvers={"channels": "#finance"}))
    request, ana = await gateway.ask(), slack.person("ana")
    await press(slack, "ana", "Forward…", "#finance")
    await ana.wait_for_modal("Forward")
    await ana.submit({"Person or channel": "#general"})
    await ana.submit({"To show them the request and its details": ["I understand"]})

    await press(slack, "cho", "Approve", "#general")
    assert await is_open(gateway, request)
    await press(slack, "lead", "Approve", "#general")
    assert approvers_of(slack, await gateway.outcome(request)) == ["lead"]


@pytest.mark.parametrize("agent_names_them_as", ["approvers", "users"])
@pytest.mark.parametrize("rule_names_them", [False, True])
async def test_only_the_rule_admits_guests(ruled, slack, agent_names_them_as, rule_names_them):
    named = {"users": [slack.user("gus").id, slack.user("eve").id]}
    gateway = await ruled(rule(approvers={"required": 2, **(named if rule_names_them else {})}))
    request = await gateway.ask(**named if agent_names_them_as == "users" else {"approvers": named})
    await press(slack, "gus eve", "Approve")

    assert await is_open(gateway, request) != rule_names_them


@pytest.mark.parametrize("lists", [{"users": []}, {"groups": []}, {"users": [], "groups": ()}])
async def test_the_sdk_refuses_approvers_that_name_nobody(gateway, lists):
    with pytest.raises(hg.FeatureValidationError, match="empty"):
        await hg.aask(
            "ship", hg.BinaryApprovalContent("Ship?"), approvers=hg.Approvers(**lists), users="U1"
        )
    assert await gateway.in_stage("pending") == []


async def test_empty_lists_on_the_wire_stay_valid(gateway, slack):
    request = await gateway.ask(approvers={"users": [], "groups": [], "required": 2})
    await press(slack, "ana cho", "Approve")

    assert approvers_of(slack, await gateway.outcome(request)) == ["ana", "cho"]


@pytest.mark.parametrize("place", ["body", "runtime", "content", "delivery"])
async def test_misplaced_approvers_are_refused(gateway, place):
    wire = body()
    wire.get(place, wire)["approvers"] = {"required": 2}
    reply = await gateway.register(wire)

    assert (reply.status_code, "approvers" in reply.json()["message"]) == (422, True)


async def test_a_respond_by_default_carries_no_terms_over(ruled):
    gateway = await ruled(rule('content.type == "context"', decide={"value": "by the rule"}))
    respond = hg.BinaryApprovalContent("Run pay?", choices=[hg.Choice("respond", "Respond")])
    ttl, same = expiring(0.1, {"decision": "respond"}), {"thread_id": "1"}
    await gateway.outcome(await gateway.ask(respond, ttl=ttl, tool_args={}, **same))

    text = await gateway.ask(hg.FreetextContextContent("Say"), occurrence=1, tool_args={}, **same)
    assert (await gateway.status(text))["response"] == {"value": "by the rule"}


async def test_a_second_tap_keeps_the_voter_s_reason(gateway, slack):
    request, ana = await gateway.ask(approvers={"required": 2}), Actor(slack.user("ana").id)
    await gateway.core.approvers.answer(request, ana, APPROVE, "Checked the invoice")
    await press(slack, "ana ben", "Approve")

    assert (await gateway.outcome(request))["resolution"]["comment"] == "Checked the invoice"
