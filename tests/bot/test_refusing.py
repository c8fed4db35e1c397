"""There is always a way to say no, and a locked value cannot be changed."""

import pytest
import yaml

import hgateway_sdk as hg
from hgateway_routing.requests.terms import Terms
from tests.bot.samples import CONSENT, REFUND, card_of, open_modal, record

LIMIT = hg.ToolArg("limit", "Limit", 5, "number")
QUERY = hg.ToolArgsEditContent("Run?", "search", [LIMIT])
PICK = hg.ToolArgsEditContent("Run?", "search", [hg.ToolArg("db", "DB", ["a", "b"], "dropdown")])
PAYMENT = hg.ModifyApprovalContent(
    "Pay?", modifiable=[hg.ModifiableField("to", "To", "Acme", "string"), *REFUND.modifiable]
)


@pytest.fixture
def under(gateway, tmp_path):
    async def under(**rule):
        rules = [{"name": "the-rule", "when": True, **rule}]
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump({"rules": rules}))
        await gateway.stop()
        await gateway.start()

    return under


@pytest.mark.parametrize("content", [QUERY, PICK])
async def test_rejecting_a_tools_arguments_withdraws_the_request(content, ask, gateway, slack, ana):
    request_id, card = await ask(content)

    await ana.click(card, "Reject")

    assert (await gateway.outcome(request_id))["state"] == "withdrawn"
    await slack.wait_for_message("#ops", "Refused · @Ana")
    assert "@Ana refused it" in (await open_modal(ana, card, "Details")).text


async def test_a_tools_arguments_can_be_rejected_with_a_reason(ask, gateway, slack, ana):
    request_id, card = await ask(QUERY)
    await open_modal(ana, card, "Reject with a reason…")

    await ana.submit({"Reason": "Wrong table."})

    assert (await gateway.outcome(request_id))["state"] == "withdrawn"
    await slack.wait_for_message("#ops", "Wrong table.")


async def test_a_guest_cannot_reject_a_tools_arguments(ask, gateway, slack):
    request_id, card = await ask(QUERY)

    await slack.person("gus").click(card, "Reject")

    await slack.person("gus").wait_for_notice("not recorded")
    assert (await gateway.status(request_id))["state"] == "pending"


async def test_what_can_only_be_refused_is_refused_with_its_own_choice(under, ask, response, ana):
    await under(approvers={"requester": "state.missing"})
    choices = [hg.Choice("approve", "Keep"), hg.Choice("reject", "Discard", irreversible=True)]
    request_id, card = await ask(hg.BinaryApprovalContent("Keep it?", choices))
    assert card.buttons == ["Discard", "Details"]
    await open_modal(ana, card, "Reject with a reason…")

    await ana.submit({CONSENT: True})

    assert await response(request_id) == {"decision": "reject"}


@pytest.mark.parametrize(
    ("value", "kind", "entry"),
    [(120, "number", ""), ("2031-03-02", "date", None), ([1], "string", ""), ([1], "string", "[")],
)
async def test_a_spoilt_field_blocks_approval_but_not_rejection(
    value, kind, entry, ask, response, ana
):
    field = hg.ModifiableField("k", "Value", value, kind)
    request_id, card = await ask(hg.ModifyApprovalContent("Go?", modifiable=[field]))
    await open_modal(ana, card, "Edit…")

    await ana.submit({"Value": entry})
    assert list(ana.modal.errors) == ["Value"]
    await ana.submit({"Decision": "Reject"})

    assert await response(request_id) == {"decision": "reject"}


async def test_a_locked_value_is_shown_without_an_input(under, ask, response, ana):
    await under(editable=["amount"])
    request_id, card = await ask(PAYMENT)

    form = await open_modal(ana, card, "Edit…")
    assert "Locked by a rule\nTo: Acme" in form.text
    assert "To" not in form.inputs
    await ana.submit({"Amount": "80"})

    assert await response(request_id) == {"decision": "approve", "values": {"amount": 80}}


async def test_a_value_that_is_locked_while_its_form_is_open_is_refused_at_its_field(
    under, ask, gateway, response, slack, ana, ben
):
    await under(when="values.amount > 1000", editable=["amount"], approvers={"required": 2})
    request_id, card = await ask(PAYMENT)
    await open_modal(ana, card, "Edit…")
    await open_modal(ben, card, "Edit…")
    await ben.submit({"Amount": "9000"})

    await ana.submit({"To": "Evil", "Amount": "9000"})

    assert ana.modal.errors == {"To": "A rule does not let this be changed."}
    assert (await gateway.status(request_id))["state"] == "pending"
    await ana.submit({"To": "Acme"})
    assert await response(request_id) == {"decision": "approve", "values": {"amount": 9000}}


@pytest.mark.parametrize(
    ("content", "editable"),
    [
        (PAYMENT, ()),
        (PAYMENT, ("other",)),
        (QUERY, ()),
        (hg.ToolArgsEditContent("Run?", "t", [hg.ToolArg("k", "K", 1, "number", False)]), None),
    ],
)
def test_there_is_no_edit_button_where_nothing_can_be_edited(content, editable):
    assert card_of(record(content, terms=Terms(editable=editable))).buttons[1:] == [
        "Reject",
        "Details",
    ]
