"""Details shows everything, to those who may see the request."""

import hgateway_sdk as hg
from tests.bot.samples import REFUND, details_of, open_modal, options


async def all_pages(person):
    modal = person.modal
    pages = [modal.text]
    while "Next" in modal.buttons:
        await person.click(modal, "Next", near="Page ")
        await person.wait_for_modal(f"Page {len(pages) + 1} of")
        pages.append(modal.text)
    return pages


async def test_a_long_prompt_is_cut_on_the_card_and_whole_in_details(ask, ana):
    words = [f"word{n:05}" for n in range(2000)]
    _, card = await ask(" ".join(words))
    assert "the rest is in Details" in card.text

    details = await open_modal(ana, card, "Details")

    assert details.text.split()[:2000] == words


async def test_what_one_modal_cannot_hold_is_on_further_pages(ask, ana):
    content = hg.SingleDecisionContent("Which?", options(500, "x" * 150 + " {}."))
    _, card = await ask(content, state={f"key{n}": "y " * 500 for n in range(200)})
    await open_modal(ana, card, "Details")

    pages = await all_pages(ana)

    assert len(pages) > 1
    assert all(words in "".join(pages) for words in (" 499.", "key199", "The agent asked"))


async def test_messages_in_the_state_read_as_a_conversation(ask, ana):
    messages = [
        "[3 earlier messages trimmed]",
        {"type": "human", "content": "Where is my parcel?"},
        {"type": "ai", "content": "", "tool_calls": [{"name": "track", "args": {"order": 7}}]},
        {"type": "tool", "name": "track", "content": "late"},
        {"role": "assistant", "content": [{"type": "text", "text": "It is late."}]},
    ]
    _, card = await ask(state={"messages": messages, "email": "m***@example.com"})

    details = await open_modal(ana, card, "Details")

    assert "email: m***@example.com" in details.text
    assert (
        "[3 earlier messages trimmed]\nUser\nWhere is my parcel?\n"
        'Assistant\ncalls track({"order":7})\nTool (track)\nlate\nAssistant\nIt is late.'
    ) in details.text


async def test_the_history_tells_who_did_what(ask, slack, ana, ben):
    _, card = await ask(REFUND, approvers={"required": 2})
    await slack.person("gus").click(card, "Approve")
    await open_modal(ana, card, "Forward…")
    await ana.submit({"Person or channel": "lead", "Note": "Yours?"})
    await ana.click(card, "Approve")
    await ben.click(card, "Reject")

    details = await open_modal(ben, card, "Details")

    history = details.text.partition("History")[2]
    sentences = ["The agent asked", "Posted to #ops", "@Gus was turned away and told “Guests"]
    sentences += [
        "@Ana forwarded it to @Lead\nYours?",
        "@Ana voted Approve",
        "Settled by @Ben: Reject",
    ]
    assert sorted(sentences, key=history.index) == sentences


async def test_details_are_refused_to_someone_from_another_organisation(ask, slack):
    _, card = await ask(state={"secret": "plans"})
    eve = slack.person("eve")

    await eve.click(card, "Details")

    assert "other organisations" in await eve.wait_for_notice()
    assert eve.modal is None


async def test_someone_who_may_not_answer_may_still_look(ask, slack):
    _, card = await ask(approvers={"groups": ["finance-leads"]})

    assert "History" in (await open_modal(slack.person("cho"), card, "Details")).text


async def test_looking_at_details_from_a_form_keeps_what_was_typed(ask, response, ana):
    request_id, card = await ask(REFUND)
    form = await open_modal(ana, card, "Edit…")
    ana.fill({"Amount": "80"})

    await open_modal(ana, form, "Details")
    ana.close_modal()
    await ana.submit()

    assert (await response(request_id))["values"] == {"amount": 80}


async def test_a_run_of_reminders_is_one_row(gateway):
    request = await gateway.core.store.get(await gateway.ask())
    names = ["reminded"] * 3 + ["tightened", "reminded"]
    text = details_of(request, [{"event": name, "at": 1} for name in names]).text
    assert (text.count("The last of 3 reminders was sent"), text.count("A reminder was")) == (1, 1)
