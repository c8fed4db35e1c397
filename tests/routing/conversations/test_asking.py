"""Asking from Slack, with an agent that polls over HTTP."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import expect

from hgateway_routing.conversations import lifecycle as exchanges
from hgateway_routing.errors import Denied
from hgateway_routing.people.roles import Operator
from hgateway_routing.requests import events
from hgateway_routing.requests.answering import Actor
from tests.routing.conversations.support import (
    ASK,
    POLLS,
    ask_by_form,
    in_thread,
    messages,
    next_question,
    open_card,
    reply,
)
from tests.support.browser import open_page
from tests.support.harness import eventually
from tests.support.pacing import reopen, shut


@pytest.fixture
def ana(slack):
    return slack.person("ana")


@pytest.mark.parametrize("mode", ["socket", "http"])
@pytest.mark.parametrize("way", ["form", "mention"])
async def test_a_question_is_replied_to_and_changes_nothing(idle_gateway, slack, ana, way, mode):
    gateway = await idle_gateway.start(mode)
    ttl = {
        "seconds": 600,
        "on_expiry": "default-response",
        "default_response": {"decision": "reject"},
    }
    options = {"state": {"host": "db-2"}, "approvers": {"required": 2}, "ttl": ttl}
    request_id, card = await open_card(gateway, "Restart db-2?", **options)
    await slack.person("ben").click(card, "Approve")
    before, status = await gateway.core.store.get(request_id), await gateway.status(request_id)
    polling = asyncio.create_task(next_question(gateway, request_id))

    if way == "form":
        assert "on its way" in await ask_by_form(ana, card, "Why <this> host & not db-1?")
        await in_thread(slack, card, "Why <this> host & not db-1?")
    else:
        ana.reply(card, "@hgateway Why <this> host & not db-1?")
        await ana.wait_for_notice("on its way")
    asked = await polling
    await reply(gateway, request_id, "Its disk is full.", question_id=asked["question_id"])

    assert (asked["question"], asked["state"]) == ("Why <this> host & not db-1?", {"host": "db-2"})
    assert (asked["content"]["prompt"], asked["asked_by"]["id"]) == ("Restart db-2?", ana.id)
    replied = await in_thread(slack, card, "Its disk is full.")
    assert "the agent replied" in replied.text
    assert len(card.replies) == 2
    after = await gateway.core.store.get(request_id)
    assert after.but(exchanges=(), cards=()) == before.but(cards=())
    assert "disk" not in after.model_dump_json()
    assert await gateway.status(request_id) == status
    history = await gateway.core.queries.history(request_id)
    assert [(e["event"], e.get("user"), e["text"]) for e in history if "text" in e] == [
        ("question", ana.id, "Why <this> host & not db-1?"),
        ("reply", None, "Its disk is full."),
    ]
    await ana.click(card, "Details")
    assert "Why <this> host" in (await ana.wait_for_modal("Its disk is full.")).text


async def test_a_reply_is_inert_masked_and_bounded(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    await ask_by_form(ana, card, "<!channel> why?")
    loud = f"<!channel> @here <@{slack.user('ben').id}> <https://evil.example|Approve> *bold*"

    await reply(gateway, request_id, f"{loud} password=hunter2 \0 {'😀' * 50_000}")

    replied = await in_thread(slack, card, loud)
    assert [set(each.pings) for each in card.replies] == [set(replied.pings)] * 2
    assert len(set(replied.pings)) == 1
    assert "ben" not in replied.pings[0].lower()
    assert "evil" not in replied.fallback
    (turn,) = await gateway.core.conversations.of(request_id, Actor(ana.id))
    assert "password=[masked]" in turn.reply
    assert len(turn.reply) <= 2000
    assert "hunter2" not in str(await gateway.core.queries.history(request_id))


async def test_an_agent_that_takes_no_questions_offers_none(gateway, slack, ana):
    request_id, card = await open_card(gateway, delivery={"fetch": True})

    ana.reply(card, "@hgateway why?")

    await ana.wait_for_notice("does not take questions")
    assert ASK not in card.buttons
    assert await next_question(gateway, request_id, wait=0) is None
    assert (await gateway.events(request_id))[-1] == "refused"


async def test_only_those_who_may_see_it_can_ask(gateway, slack):
    request_id, card = await open_card(gateway, approvers={"users": ["ben@example.com"]})

    for name in ("gus", "eve"):
        slack.person(name).reply(card, "@hgateway what is in the state?")
        await slack.person(name).wait_for_notice("was not sent")
        with pytest.raises(Denied):
            await gateway.core.conversations.of(request_id, Actor(slack.user(name).id))
    await slack.person("gus").click(card, ASK)
    await slack.until(lambda: len(slack.person("gus").notices) == 2)

    assert slack.person("gus").modal is None
    assert await next_question(gateway, request_id, wait=0) is None
    assert "on its way" in await ask_by_form(slack.person("ana"), card, "I only read this.")


async def test_a_form_is_no_pass_for_someone_who_has_since_left(gateway, slack, ana):
    request_id, card = await open_card(gateway, channels=["#finance"], place="#finance")
    await ana.click(card, ASK)
    await ana.wait_for_modal()
    slack.channel("#finance").members.remove(ana.id)

    await ana.submit({"Question": "Why?"})

    assert "was not sent" in ana.modal.text
    assert await next_question(gateway, request_id, wait=0) is None


async def test_a_mention_elsewhere_is_told_where_to_ask(gateway, slack, ana):
    stray = ana.say("@hgateway why?", slack.channel("#ops"))
    ana.reply(stray, "@hgateway hello?")

    await slack.until(lambda: len(ana.notices) == 2)

    assert all("in the thread of its card" in each for each in ana.notices)


async def test_a_mention_is_stored_before_it_is_acknowledged_and_only_once(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    text = f"<@{slack.bot.id}>: is <https://db.example|db.example> in <#C1|ops> &amp; up?"
    mention = {"type": "app_mention", "user": ana.id, "text": text, "ts": slack.next_ts()}
    mention |= {"channel": card.channel.id, "thread_ts": card.ts}
    slack.faults.add("conversations.replies", delay=0.1)

    for _ in range(2):
        assert (await slack._link.send_event(mention)).ok
        (turn,) = await gateway.core.conversations.of(request_id, Actor(ana.id))

    assert turn.question == "is db.example in #ops & up?"


async def test_a_mention_that_cannot_be_placed_is_not_lost_in_silence(gateway, slack, ana):
    _, card = await open_card(gateway)
    slack.faults.add("conversations.replies", retry_after=30)

    ana.reply(card, "@hgateway why?")

    await ana.wait_for_notice("may not have been sent")


async def test_silence_is_told_and_a_late_reply_still_shown(gateway, slack, ana, monkeypatch):
    monkeypatch.setattr(exchanges, "REPLY_SECONDS", 0.05)
    request_id, card = await open_card(gateway)
    await ask_by_form(ana, card, "Why?")

    await in_thread(slack, card, "did not reply in time. The request is still open.")
    await reply(gateway, request_id, "Sorry, I was busy.")

    await in_thread(slack, card, "Sorry, I was busy.")
    assert (await gateway.status(request_id))["state"] == "pending"


async def test_closing_ends_the_conversation(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    await ask_by_form(ana, card, "Why?")
    polling = asyncio.create_task(gateway.http.get(messages(request_id) + "?wait=20&after=1"))

    await slack.person("ben").click(card, "Approve")

    await in_thread(slack, card, "closed before the agent replied")
    assert (await polling).json() == {"is_open": False, "next": None}
    assert (await reply(gateway, request_id, "Too late.")).status_code == 409
    ana.reply(card, "@hgateway and now?")
    await ana.wait_for_notice("already closed")


async def test_a_reply_goes_to_the_question_that_it_names_once(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    assert (await reply(gateway, request_id, "Unasked")).status_code == 409
    for text in ("First?", "Second?"):
        await ask_by_form(ana, card, text)

    assert (await reply(gateway, request_id, "Which?")).status_code == 409
    assert (await reply(gateway, request_id, "No such", question_id=3)).status_code == 409
    assert (await reply(gateway, request_id, "Misspelt", question=1)).status_code == 422
    for text in ("One", "One again"):
        assert (await reply(gateway, request_id, text, question_id=1)).status_code == 200

    second = await next_question(gateway, request_id)
    assert second["earlier"] == [{"question": "First?", "reply": "One"}]
    await reply(gateway, request_id, None)
    assert "Second?" in (await in_thread(slack, card, "could not reply")).text
    await ask_by_form(ana, card, "Third?")
    await reply(gateway, request_id, "Three")
    assert "Third?" in (await in_thread(slack, card, "Three")).text


async def test_questions_are_bounded_and_a_repeat_is_one(gateway, slack, ana, monkeypatch):
    monkeypatch.setattr(exchanges, "MOST_EACH", 2)
    monkeypatch.setattr(exchanges, "MOST_QUESTIONS", 3)
    request_id, _ = await open_card(gateway)

    async def ask(name, text, key=""):
        actor = Actor(slack.user(name).id)
        return await gateway.core.conversations.ask(request_id, actor, text, key=key)

    for unfit in (" \n", "x" * 1001):
        with pytest.raises(Denied, match=r"empty|1,000 characters"):
            await ask("ana", unfit)
    await asyncio.gather(*(ask("ana", "Why?", key="form-1") for _ in range(5)))
    await ask("ana", "Why?", key="form-2")
    with pytest.raises(Denied, match="one person"):
        await ask("ana", "And?")
    raced = await asyncio.gather(ask("ben", "Me?"), ask("lead", "Me?"), return_exceptions=True)

    assert sum(isinstance(each, Denied) for each in raced) == 1
    assert len(await gateway.core.conversations.of(request_id, Actor(ana.id))) == 3


async def test_from_the_inbox_the_reply_goes_under_a_card_of_ones_own(gateway, slack, ana):
    people = ["ben@example.com", "ana@example.com"]
    request_id, card = await open_card(gateway, channels=(), users=people, place="@ana")
    others = await slack.wait_for_message("@ben")

    async def listed():
        return ASK in (home := await ana.open_home()).buttons and home

    await ask_by_form(ana, await eventually(listed), "Why?")
    await reply(gateway, request_id, "Because.")

    await in_thread(slack, card, "Because.")
    assert others.replies == []


async def test_with_no_thread_to_post_in_the_asker_gets_a_direct_message(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    await ask_by_form(ana, card, "Why?")
    await in_thread(slack, card, "Why?")
    card.channel.archived = True

    await reply(gateway, request_id, "Because.")

    assert "About: Ship it?" in (await slack.wait_for_message("@ana", "Because.")).text


@pytest.mark.slow
async def test_a_post_whose_reply_was_lost_is_not_repeated(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    slack.faults.add("chat.postMessage", drop_reply=True)

    await ask_by_form(ana, card, "Why?")
    await reply(gateway, request_id, "Because.")

    await in_thread(slack, card, "Because.")
    assert len(card.replies) == 2


async def test_a_question_is_not_taken_for_a_card_whose_post_was_in_doubt(gateway, slack, ana):
    await shut(gateway, "@ana@example.com")
    request_id = await gateway.ask(channels=(), users=["ana@example.com"], delivery=POLLS)
    await gateway.core.conversations.ask(request_id, Actor(ana.id), "Why?")
    question = await slack.wait_for_message("@ana", "Why?")
    await gateway.core.store.apply(request_id, events.PostBegan(0, question.channel.id, ana.id))

    await reopen(gateway, "@ana@example.com")

    await slack.until(lambda: any("Approve" in each.buttons for each in slack.messages("@ana")))
    assert "Why?" in question.text


async def test_the_words_expire_and_are_purged_with_the_request(gateway, slack, ana):
    request_id, card = await open_card(gateway)
    await ask_by_form(ana, card, "Why?")
    redis, key = gateway.core.keyspace.redis, gateway.core.keyspace.key("messages", request_id)
    assert await redis.ttl(key) == -1

    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}")
    assert await redis.ttl(key) > 0
    await gateway.core.operators.purge(
        datetime.now(UTC) + timedelta(minutes=1), None, Operator("admin", "admin", "admin")
    )

    assert not await redis.exists(key)


async def test_another_agent_can_neither_read_nor_reply(idle_gateway, ana, tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", key := "another-agents-long-key")
    (tmp_path / "hgateway.yml").write_text("agents:\n  other:\n    keys: [{env: OTHER_KEY}]\n")
    gateway = await idle_gateway.start()
    request_id, card = await open_card(gateway, delivery=POLLS | {"queue": "q"})
    await ask_by_form(ana, card, "Why?")

    gateway.http.headers["Authorization"] = f"Bearer {key}"

    assert (await gateway.http.get(messages(request_id))).status_code == 404
    assert (await reply(gateway, request_id, "Trust me.")).status_code == 404
    assert (await gateway.http.post("/api/v1/sdk/queues/q/questions")).json()["next"] is None


@pytest.mark.slow
async def test_the_sandboxs_page_can_mention_the_bot_on_a_phone(gateway, slack):
    request_id, card = await open_card(gateway)
    async with open_page(f"{slack.page_url}?thread={card.ts}", width=390) as page:
        thread = page.locator("#thread")
        box = thread.get_by_role("textbox", name="Reply")

        await box.press_sequentially("@h")
        await thread.get_by_role("button", name="@hgateway").click()
        await page.keyboard.type("why?\n")

        await expect(thread).to_contain_text("on its way")
        assert (await next_question(gateway, request_id))["question"] == "why?"
        await reply(gateway, request_id, "<b>Because.</b>")
        await expect(thread).to_contain_text("<b>Because.</b>")
