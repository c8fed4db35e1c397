"""A card shows what a tap would approve, and its outcome says what happened."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import hgateway_sdk as hg
from hgateway_routing.requests.records import Card, Delivery, Outcome, Vote
from hgateway_routing.requests.revisions import Revision
from hgateway_routing.requests.terms import Terms
from tests.bot.samples import ANA, BEN, NOON, REFUND, card_of, details_of, record
from tests.support.repeats import examples

APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
APPROVED = Outcome(source="human", at=NOON, response=APPROVE, responders=(ANA,))
HIDES = "Not everything is shown here"
WAIVER = "Approve, even if it changes"
AMOUNT = hg.ToolArg("amount", "Amount", 9000, "number")


def above_buttons(card):
    row = next(n for n, block in enumerate(card.blocks) if block["type"] == "actions")
    return card.read(card.blocks[row - 1])


def refund(amount, prompt="Refund?"):
    return hg.ModifyApprovalContent(
        prompt, modifiable=[hg.ModifiableField("amount", "Amount", amount, "number")]
    )


def revised(earlier, content, **how):
    revision = Revision(of="hitl_0", response=APPROVE, **how)
    return record(content, earlier_content=earlier, revision=revision)


@pytest.mark.parametrize(
    "label", ["delete *old* files", "R&amp;D", "`a` _b_ ~c~", "a :x: <b>", "x" * 298 + " 2"]
)
@pytest.mark.parametrize("kind", [hg.BinaryApprovalContent, hg.SingleDecisionContent])
def test_a_label_is_literal_and_whole_wherever_it_is_the_answer(label, kind):
    content = kind("Which?", [hg.Choice("a", "Other"), hg.Choice("b", label)])
    response = {"decision" if kind is hg.BinaryApprovalContent else "selected": "b"}
    closed = record(content, outcome=APPROVED.but(response=response))
    voting = record(
        content, terms=Terms(required=2), votes=(Vote(responder=ANA, response=response),)
    )
    event = {"event": "resolved", "at": NOON, "source": "policy", "response": response}

    assert label in card_of(closed).text
    assert label in card_of(voting).text.partition("1 of 2")[2]
    outcome, _, history = details_of(closed, [event]).text.partition("Outcome")[2].partition("Hist")
    assert label in outcome and label in history
    assert label[:70] in card_of(voting).buttons[1]


def test_choices_with_one_label_are_told_apart_in_the_outcome():
    content = hg.BinaryApprovalContent("Which?", [hg.Choice("a", "Go"), hg.Choice("approve", "Go")])

    assert "2. Go · @Ana" in card_of(record(content, outcome=APPROVED)).text


@pytest.mark.parametrize(
    ("kind", "key"),
    [(hg.BinaryApprovalContent, "decision"), (hg.SingleDecisionContent, "selected")],
)
def test_an_agents_own_choice_gets_no_tick(kind, key):
    content = kind("Ship?", [hg.Choice("yes", "Do"), hg.Choice("no", "Don't")])

    assert "🔹 Don't" in card_of(record(content, outcome=APPROVED.but(response={key: "no"}))).text


def test_sixteen_short_arguments_are_all_shown():
    args = [hg.ToolArg(f"k{n}", f"Field {n}", f"some short value {n}", "string") for n in range(15)]

    card = card_of(record(hg.ToolArgsEditContent("Pay?", "pay", [*args, AMOUNT])))

    assert all(f"{each.label}: {each.value}" in card.text for each in [*args, AMOUNT])
    assert HIDES not in card.text


@examples(60)
@given(sizes=st.lists(st.sampled_from([5, 30, 110, 500, 2000]), max_size=49))
def test_a_number_is_always_shown_and_a_hidden_value_is_announced_at_the_buttons(sizes):
    args = [hg.ToolArg(f"k{n}", f"F{n}", f"{'x' * k}-{n}.", "string") for n, k in enumerate(sizes)]

    card = card_of(record(hg.ToolArgsEditContent("Pay?", "pay", [*args, AMOUNT])))

    assert "Amount: 9000" in card.text
    assert (HIDES in above_buttons(card)) == any(each.value not in card.text for each in args)


@pytest.mark.parametrize(
    "content",
    [
        hg.BinaryApprovalContent("word " * 2000),
        hg.ConfirmContextContent("So?", "word " * 2000),
        hg.ContentEditContent("Check", "word " * 2000),
    ],
    ids=["prompt", "statement", "draft"],
)
def test_a_cut_text_is_announced_at_the_buttons(content):
    assert HIDES in above_buttons(card_of(record(content)))


@pytest.mark.parametrize(("edit", "amount"), [({"amount": 9000}, "120 → 9000"), ({}, "120")])
def test_a_long_edit_does_not_push_the_amount_off(edit, amount):
    body = hg.ModifiableField("body", "Body", "old " * 500, "string")
    content = hg.ModifyApprovalContent("Send?", modifiable=[body, *REFUND.modifiable])
    response = {**APPROVE, "values": {"body": "new " * 900, **edit}}
    vote = Vote(responder=BEN, response=response)

    closed = card_of(record(content, outcome=APPROVED.but(response=response)))
    proposal = card_of(record(content, terms=Terms(required=2), votes=(vote,))).text

    assert f"Amount: {amount}" in closed.text
    assert f"Amount: {amount}" in proposal.partition("Agree\n⚠️ Not all of this edit is shown")[2]


def test_a_dropdown_with_nothing_picked_is_announced_at_the_buttons():
    region = hg.ModifiableField("region", "Region", ["us", "eu"], "dropdown")

    card = card_of(record(hg.ModifyApprovalContent("Ship?", modifiable=[region])))

    assert "Region: not picked (one of us, eu)" in card.text
    assert "Nothing is picked for Region" in above_buttons(card)


@pytest.mark.parametrize(
    ("counts", "expected"), [(True, "only 1 of 2 agreed in time"), (False, "no approver agreed")]
)
def test_a_timeout_after_a_vote_does_not_say_that_nobody_answered(counts, expected):
    votes = (Vote(responder=ANA, response=APPROVE, counts=counts),)
    outcome = Outcome(source="timeout", at=NOON, response=REJECT)

    assert expected in card_of(record(terms=Terms(required=2), votes=votes, outcome=outcome)).text


def test_a_card_does_not_claim_to_have_gone_where_its_post_failed():
    lost = Card(to=f"@{BEN.id.lower()}", role="forward", state="failed")
    others = (Card(to="#a", role="secondary", state="failed"), Card(to="#b", role="secondary"))
    request = record(
        terms=Terms(secondary=("#a", "#b")), escalated=True, cards=(lost, *others, Card(to="#ops"))
    )

    text = card_of(request).text
    again = card_of(request.but(cards=(lost.but(state="posted"), *request.cards))).text

    assert "Escalated to #b\n⚠️ Could not be escalated to #a\n" in text
    assert "Could not be forwarded to @Ben" in text and "Forwarded to" not in text
    assert "Forwarded to @Ben" in again and "Could not be forwarded" not in again


def test_a_vote_does_not_move_the_proposals():
    first, second = ({**APPROVE, "values": {"amount": n}} for n in (80, 90))
    votes = [(ANA, first), (BEN, second), (BEN.but(id="U00000099"), second)]
    votes = tuple(Vote(responder=who, response=response) for who, response in votes)

    text = card_of(record(REFUND, terms=Terms(required=3), votes=votes)).text

    assert text.index("→ 80") < text.index("→ 90")


@pytest.mark.parametrize("content", [REFUND, hg.ContentEditContent("Check", "Hello")])
@pytest.mark.parametrize("brief", [False, True])
def test_what_can_only_be_refused_offers_nothing_else(content, brief):
    edit = {**APPROVE, "values": {"amount": 1}} if content is REFUND else {"content": "Hi"}
    terms = Terms(only_refusable="nobody knows who asked")
    votes = (Vote(responder=ANA, response=edit, counts=False),)

    card = card_of(record(content, terms=terms, votes=votes), brief=brief)

    assert card.buttons == ["Reject", "Details"]
    assert card.menu == ["Reject with a reason…", "Forward…"]
    assert "only be refused, as nobody knows who asked" in above_buttons(card)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (revised(refund(40), refund(4000)), "Amount: 40 → 4000"),
        (revised(refund(1), refund("1")), 'Amount: 1 → "1"'),
        (revised(refund(1, "Pay 40?"), refund(1, "Pay 4,000?")), "Pay 40 → 4,000?"),
        (revised(refund(40, "a " * 5000), refund(4000, "b " * 5000)), "Amount: 40 → 4000"),
        (revised(REFUND, REFUND, state={"sum": ("40", "4000")}), "sum (in the state): 40 → 4000"),
    ],
)
def test_a_revision_shows_what_changed(asked, expected):
    assert expected in card_of(asked).text
    assert expected in details_of(asked).text
    assert WAIVER not in card_of(asked).buttons


def test_a_change_to_the_prompt_alone_can_be_waived():
    asked = revised(refund(1, "At 9:01?"), refund(1, "At 9:02?"), is_of_prompt_alone=True)

    assert WAIVER in card_of(asked).buttons
    assert "At 9:01 → 9:02?" in card_of(asked).text
    assert WAIVER not in card_of(asked.but(terms=Terms(only_refusable="so"))).text


@pytest.mark.parametrize("reading", ["revised", "changed", "unread", "unconfirmed"])
def test_an_answer_that_was_not_simply_read_is_a_warning(reading):
    delivery = Delivery(state="delivered", since=NOON, reading=reading)
    request = record(outcome=APPROVED, delivery=delivery)

    assert "\n⚠️ The a" in card_of(request).text
    assert "\n⚠️ The a" in details_of(request).text


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (APPROVE, "The earlier answer was Approve.\n"),
        (APPROVE | {"values": {"amount": 35}}, "(Amount: 40 → 35). The values below are without"),
    ],
)
def test_a_revision_says_what_was_approved_before(response, expected):
    asked = revised(refund(40), refund(4000))
    asked = asked.but(revision=asked.revision.but(response=response))

    assert expected in card_of(asked).text


def test_a_proposal_leads_its_card_and_has_the_only_green_button():
    vote = Vote(responder=ANA, response=APPROVE | {"values": {"amount": 9000}}, counts=False)
    card = card_of(record(refund(900), terms=Terms(required=2), votes=(vote,)))

    assert card.text.index("900 → 9000") < card.text.index("The original")
    assert "Amount: 900" in card.text.partition("The original")[2]
    buttons = [
        b for each in card.blocks for b in (each.get("accessory"), *each.get("elements", ()))
    ]
    assert [b["text"]["text"] for b in buttons if b and b.get("style") == "primary"] == ["Agree"]
