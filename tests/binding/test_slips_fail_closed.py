"""A slip in a rule that was meant to stop something does not let it through, or pass in silence."""

import pytest

import hgateway_sdk as hg
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.requests.answering import Actor
from tests.binding.test_rules_hold import AMOUNT, APPROVE, REFUND, expiring, is_open, press, rule

CONFIRM = hg.ConfirmContextContent("Is it so?")
OWN_CHOICES = hg.ModifyApprovalContent(
    "Refund it?", [hg.Choice("approve", "Approve"), hg.Choice("block", "Block")], [AMOUNT]
)


async def answer(gateway, request, response):
    await gateway.core.approvers.answer(request, Actor(gateway.slack.user("ana").id), response)


@pytest.mark.parametrize(
    ("decide", "content", "yes"),
    [
        *(({"decision": no}, REFUND, APPROVE) for no in ("Reject", "deny", "reject_all", False)),
        *(({"confirmed": no}, CONFIRM, {"confirmed": True}) for no in ("false", 0)),
        ({"confirmed": "false"}, REFUND, APPROVE),
    ],
)
async def test_it_can_only_be_refused(ruled, slack, decide, content, yes):
    gateway = await ruled(rule(decide=decide), rule(name="easy", decide=yes))
    request = await gateway.ask(content, ttl=expiring(600, yes))

    with pytest.raises(Denied, match="rule guard means to refuse it"):
        await answer(gateway, request, yes)
    assert (await gateway.core.store.get(request)).deadline is None
    await slack.wait_for_message("#alerts", "rule guard means to refuse it")
    await press(slack, "ana", "Reject" if content is REFUND else "Deny")
    assert not await is_open(gateway, request)


@pytest.mark.parametrize(("decision", "content"), [("Reject", REFUND), ("block", OWN_CHOICES)])
async def test_no_edit_gets_past_a_rule_that_decides_against_it(ruled, decision, content):
    gateway = await ruled(rule("values.amount > 1000", decide={"decision": decision}))
    request = await gateway.ask(content)

    with pytest.raises(EditRefused, match="Rule guard does not allow"):
        await answer(gateway, request, APPROVE | {"values": {"amount": 9000}})
    await answer(gateway, request, APPROVE | {"values": {"amount": 800}})


async def test_a_real_choice_that_sounds_like_no_still_waits_for_approvers(ruled):
    gateway = await ruled(rule(decide={"decision": "block"}))
    request = await gateway.ask(OWN_CHOICES, approvers={"users": ["ana@example.com"]})
    await answer(gateway, request, APPROVE)

    assert (await gateway.status(request))["resolution"]["source"] == "human"


async def test_values_that_a_rule_refuses_end_approval_for_a_client_that_does_not_check(ruled):
    gateway = await ruled(rule("state.amount > 1000", decide={"decision": "reject"}))
    for amount in (10, 5000):
        same = {"thread_id": "1", "delivery": {"envelope": True}}
        request = await gateway.ask(state={"amount": amount}, **same)

    with pytest.raises(Denied, match="rule guard refuses its latest values"):
        await answer(gateway, request, APPROVE)


@pytest.mark.parametrize(
    ("slip", "told"),
    [
        (rule("values.ammount > 1000", channels="#ops"), "no field"),
        (rule(ttl="1h", default_response={"decision": "Reject"}), "does not fit"),
    ],
)
async def test_a_rule_that_cannot_be_applied_raises_one_alert(ruled, slack, slip, told):
    gateway = await ruled(slip, rule('key == "last" && state.gone', "other", channels="#ops"))
    for key in ("first", "second", "last"):
        await gateway.ask(REFUND, key=key)

    await slack.wait_for_message("#alerts", "Rule other")
    await slack.wait_for_message("#alerts", told)
    assert len(slack.messages("#alerts")) == 2
