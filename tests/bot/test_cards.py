"""What a card says in each state of its request."""

import pytest

import hgateway_sdk as hg
from hgateway_bot.screens import cards, notes
from hgateway_bot.screens.forms import SlackForm
from hgateway_routing.jobs.alerts import Alert
from hgateway_routing.requests.records import Card, Delivery, Outcome, Vote
from hgateway_routing.requests.terms import ApproverList, Terms
from tests.bot.samples import ANA, BEN, DROP, KEEP, NOON, REFUND, card_of, options, record, seen

APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
APPROVED = Outcome(source="human", at=NOON, response=APPROVE, responders=(ANA,))
ESCALATING = Terms(primary=("#ops",), secondary=("@lead@example.com",), ttl=60, escalates=True)


def answered(content, response):
    return card_of(record(content, outcome=APPROVED.but(response=response)))


def test_an_open_card_is_the_prompt_its_buttons_and_one_quiet_line():
    card = card_of(record("Ship build 412?"))

    assert [block["type"] for block in card.blocks] == ["rich_text", "actions", "context"]
    assert card.text == "Ship build 412?\nApprove  Reject  Details\nbilling · review · ship"
    assert card.menu == ["Answer with a reason…", "Forward…"]
    assert card.fallback == "Ship build 412?"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "✅ Approve · @Ana · 2030-03-17 17:46 UTC"),
        ({"response": REJECT, "comment": "Too risky"}, "❌ Reject · @Ana"),
        ({"responders": (ANA, BEN)}, "@Ana and @Ben"),
        ({"source": "timeout", "responders": ()}, "by default, as nobody answered in time"),
        ({"source": "policy", "responders": (), "comment": "small-sums"}, "decided by a rule"),
        ({"source": "admin"}, "by an admin (ana)"),
        ({"source": "agent", "response": None, "comment": "Cancelled"}, "Withdrawn by the agent"),
        ({"source": "admin", "response": None}, "Withdrawn by an admin"),
    ],
)
def test_a_closed_card_keeps_the_question_and_says_how_it_ended(changes, expected):
    card = card_of(record("Ship it?", outcome=APPROVED.but(**changes)))

    assert card.text.startswith("Ship it?")
    assert expected in card.text
    assert changes.get("comment", "") in card.text
    assert (card.buttons, card.menu) == (["Details"], [])


@pytest.mark.parametrize(
    ("state", "reason", "expected"),
    [
        ("waiting", None, "Waiting for the agent"),
        ("delivered", None, "The agent has resumed"),
        ("superseded", "the thread has moved on", "could not be used: the thread has moved on."),
        ("failed", "its server is down", "could not be used: its server is down. It is kept"),
    ],
)
def test_a_card_tells_what_became_of_the_answer(state, reason, expected):
    delivery = Delivery(state=state, since=NOON, reason=reason)

    assert expected in card_of(record(outcome=APPROVED, delivery=delivery)).text


def test_records_with_the_same_look_have_the_same_card():
    sent = record(outcome=APPROVED, delivery=Delivery(state="sent", since=NOON))
    delivered = sent.but(delivery=Delivery(state="delivered", since=NOON + 1, round=1))

    assert sent.appearance == delivered.appearance
    assert cards.render(sent, sent.cards[0]) == cards.render(delivered, sent.cards[0])


def test_the_deadline_is_in_the_readers_time_zone_and_says_what_happens_then():
    defaulting = card_of(record(deadline=NOON, terms=Terms(ttl=60, default_response=REJECT)))
    escalating = card_of(record(deadline=NOON, terms=ESCALATING))

    assert f"<!date^{NOON}^" in str(defaulting.blocks)
    assert "then “Reject” applies" in defaulting.text
    assert "then goes to lead@example.com" in escalating.text


@pytest.mark.parametrize(
    ("card", "escalated", "expected"),
    [
        (Card(to="#ops"), True, "Escalated to lead@example.com"),
        (Card(to="@lead", role="secondary"), True, "Escalated here: no answer in time from #ops"),
        (Card(to="@lead", role="secondary"), False, "could not be delivered to #ops"),
        (Card(to="#alerts", role="alert"), False, "could not be delivered to #ops"),
    ],
)
def test_a_card_says_why_it_is_here_or_where_else_it_went(card, escalated, expected):
    assert expected in card_of(record(terms=ESCALATING, escalated=escalated, cards=(card,))).text


def test_a_restricted_card_says_who_may_answer():
    approver_list = ApproverList(users=("cho@example.com",), groups=("finance-leads",))
    terms = Terms(approver_lists=(approver_list,), requesters=("ben@example.com",), required=2)

    card = card_of(record(terms=terms))

    assert "Only cho@example.com or @finance-leads may answer" in card.text
    assert "Requested by ben@example.com, who may not answer" in card.text
    assert "Needs 2 people" in card.text
    assert card.pings == []


def test_votes_are_counted_apart_for_each_proposal():
    edited = {**APPROVE, "values": {"amount": 80}}
    votes = (Vote(responder=ANA, response=APPROVE), Vote(responder=BEN, response=edited))

    card = card_of(record(REFUND, terms=Terms(required=3), votes=votes))

    assert "1 of 3 for Approve · @Ana" in card.text
    assert "1 of 3 for Approve, with edits · @Ben\nAgree\nAmount: 120 → 80" in card.text
    assert card.buttons.count("Agree") == 1


def test_an_edit_deep_in_a_long_draft_is_shown_as_before_and_after():
    filler = " ".join(f"word{n}" for n in range(700))
    draft = f"{filler} It ships on Monday. {filler}"

    edit = {"content": draft.replace("Monday", "Friday")}
    card = answered(hg.ContentEditContent("Check", draft), edit)

    before, after = (line for line in card.text.splitlines() if "It ships on" in line)
    assert before.startswith("Before: …") and "Monday" in before
    assert after.startswith("After: …") and "Friday" in after


def test_a_changed_field_is_not_pushed_off_the_card_by_unchanged_ones():
    fields = [hg.ModifiableField(f"k{n}", f"Field {n}", "x" * 100, "string") for n in range(50)]

    card = answered(
        hg.ModifyApprovalContent("Go?", modifiable=fields), {**APPROVE, "values": {"k49": "y"}}
    )

    assert "x → y" in card.text


def test_a_long_argument_does_not_hide_a_short_one():
    args = [
        hg.ToolArg("sql", "SQL", "x " * 5000, "string"),
        hg.ToolArg("db", "DB", "prod", "string"),
    ]

    card = card_of(record(hg.ToolArgsEditContent("Run?", "run_sql", args)))

    assert "DB: prod" in card.text
    assert "the rest is in Details" in card.text


def test_labels_that_a_phone_would_cut_are_numbered_and_listed_in_full():
    choices = options(2, "Restore the production database from the backup of day {}")

    card = card_of(record(hg.SingleDecisionContent("Which?", choices)))

    assert [label[:10] for label in card.buttons[:2]] == ["1. Restore", "2. Restore"]
    assert card.blocks[1]["elements"][0]["style"] == "ordered"
    assert all(choice.label in card.text.splitlines() for choice in choices)


def test_only_an_irreversible_button_asks_first():
    card = card_of(record(hg.BinaryApprovalContent("Drop it?", [DROP, KEEP])))

    drop, keep, *_ = card.blocks[-2]["elements"]
    assert drop["confirm"]["text"]["text"] == DROP.impact_hint
    assert "confirm" not in keep


def test_agreeing_to_an_irreversible_proposal_asks_first():
    content = hg.ModifyApprovalContent("Drop it?", [DROP, KEEP], REFUND.modifiable)
    vote = Vote(responder=BEN, response={**APPROVE, "values": {"amount": 80}})

    card = card_of(record(content, terms=Terms(required=2), votes=(vote,)))

    (agree,) = (block["accessory"] for block in card.blocks if "accessory" in block)
    assert agree["confirm"]["text"]["text"] == DROP.impact_hint


def test_a_brief_card_offers_no_tap_on_values_that_it_does_not_show():
    assert card_of(record(), brief=True).buttons == ["Approve", "Reject", "Details"]
    assert card_of(record(REFUND), brief=True).buttons == ["Edit…", "Details", "Forward…"]


def test_a_reminder_says_what_is_missing_and_when_it_is_due():
    terms = Terms(required=2, ttl=60, default_response=REJECT)
    request = record(terms=terms, deadline=NOON, votes=(Vote(responder=ANA, response=APPROVE),))

    reminder = seen(notes.reminder(request))

    assert "needs 2 people" in reminder.text
    assert "then “Reject” applies" in reminder.text
    assert reminder.pings == []


def test_an_alert_names_the_request_and_shows_none_of_its_content():
    request = record("Pay Maya 900?")

    alert = seen(
        notes.alert(Alert(agent="a", problem="The card for <!here> failed", request=request))
    )

    assert f"{request.id} · billing · review · ship" in alert.text
    assert "Maya" not in alert.text + alert.fallback
    assert alert.pings == []


def test_buttons_and_inputs_keep_the_ids_that_are_on_cards_already_posted():
    to = hg.ModifiableField("to", "To", "Acme", "string")
    content = hg.ModifyApprovalContent("Pay?", modifiable=[to, *REFUND.modifiable])
    locked = SlackForm(record(content, terms=Terms(editable=("amount",)))).modal("metadata")

    assert [each["action_id"] for each in card_of(record(content)).blocks[2]["elements"]] == [
        *("tap:7d7cdffcb1696cff267f1bed", "tap:b5e0cb03106a22dfcad28bcf"),
        *("answer", "details", "menu"),
    ]
    inputs = [each["block_id"] for each in locked["blocks"] if each["type"] == "input"]
    assert inputs == ["input1.0", "input2.0", "reason"]
