"""Handing a request to someone else."""

import pytest

from tests.bot.samples import open_modal

TO = "Person or channel"
CONSENT = "To show them the request and its details"


async def test_a_person_gets_a_card_with_the_note_and_can_answer(ask, response, slack, ana):
    request_id, card = await ask(where="#finance")
    await open_modal(ana, card, "Forward…")

    await ana.submit({TO: "cho", "Note": "You know this customer."})

    assert "Forwarding to @Cho" in ana.modal.text
    copy = await slack.wait_for_message("@cho", "Forwarded by @Ana\nYou know this customer.")
    await slack.wait_for_message("#finance", "Forwarded to @Cho")
    await slack.person("cho").click(copy, "Approve")
    assert await response(request_id) == {"decision": "approve"}
    await slack.wait_for_message("#finance", "Approve · @Cho")


async def test_a_channel_gets_a_card(ask, slack, ana):
    _, card = await ask()
    await open_modal(ana, card, "Forward…")

    await ana.submit({TO: "#finance"})

    assert "Approve" in (await slack.wait_for_message("#finance", "Forwarded by @Ana")).buttons


@pytest.mark.parametrize(
    ("to", "problem"),
    [("cho", "may not answer"), ("gus", "may not answer"), ("#ops", "already has this request")],
)
async def test_a_recipient_who_cannot_have_it_is_refused_beside_the_field(to, problem, ask, ana):
    _, card = await ask(approvers={"groups": ["finance-leads"]})
    await open_modal(ana, card, "Forward…")

    await ana.submit({TO: to})

    assert problem in ana.modal.errors[TO]


async def test_only_someone_who_may_answer_can_forward(ask, slack):
    _, card = await ask(approvers={"groups": ["finance-leads"]})
    cho = slack.person("cho")

    await cho.click(card, "Forward…")

    assert "not among the approvers" in await cho.wait_for_notice()
    assert cho.modal is None


async def test_a_request_that_closed_meanwhile_is_not_forwarded(ask, slack, ana, ben):
    _, card = await ask()
    await open_modal(ana, card, "Forward…")
    await ben.click(card, "Reject")

    await ana.submit({TO: "cho"})

    assert "already closed" in ana.modal.text
    assert slack.messages("@cho") == []


@pytest.mark.parametrize("where", ["#finance", "@ana"])
async def test_a_private_request_goes_to_a_channel_only_after_a_warning(where, ask, slack, ana):
    _, card = await ask(where=where)
    await open_modal(ana, card, "Forward…")

    await ana.submit({TO: "#general", "Note": "For all of you."})
    assert "private so far, and anyone in the workspace can read #general" in ana.modal.text
    await ana.submit()
    assert "Tick this" in ana.modal.errors[CONSENT]
    assert slack.messages("#general") == []

    await ana.submit({CONSENT: ["I understand"]})
    await slack.wait_for_message("#general", "For all of you.")


async def test_agreeing_to_one_channel_is_not_agreeing_to_another(ask, gateway, slack, ana):
    slack.add_channel("board", private=True, members=["ana", "cho"])
    request_id, card = await ask(where="#finance")
    await open_modal(ana, card, "Forward…")
    await ana.submit({TO: "#board"})
    assert "all of #board will see it" in ana.modal.text

    await ana.submit({TO: "#general", CONSENT: ["I understand"]})

    assert "can read #general" in ana.modal.text
    assert await gateway.events(request_id) == ["registered", "posted"]
