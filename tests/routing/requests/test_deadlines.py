"""Both kinds of TTL, on Redis's clock."""

import asyncio

from hgateway_bot.screens import cards
from hgateway_routing.jobs.schedule import CLOCK
from hgateway_routing.requests.posted import Posted
from hgateway_routing.requests.terms import Terms

REJECT = {"decision": "reject"}
LEAD = {"users": ["lead@example.com"]}


def default(seconds):
    return {"seconds": seconds, "on_expiry": "default-response", "default_response": REJECT}


def forward(seconds, **more):
    return {"seconds": seconds, "on_expiry": "forward-to-secondary-responder", **more}


async def test_a_deadline_answers_with_the_default(gateway, slack):
    request_id = await gateway.ask(ttl=default(0.5))

    status = await gateway.outcome(request_id)

    assert (status["response"], status["resolution"]["source"]) == (REJECT, "timeout")
    card = await slack.wait_for_message("#ops")
    await slack.until(lambda: "Approve" not in card.buttons)


async def test_escalation_adds_recipients_and_the_first_can_still_answer(gateway, slack):
    request_id = await gateway.ask(ttl=forward(0.2), secondary=LEAD)
    escalated = await slack.wait_for_message("@lead")
    assert (await gateway.core.store.get(request_id)).next_timer is None

    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == {"decision": "approve"}
    await slack.until(lambda: "Ana" in escalated.text)


async def test_the_default_applies_after_a_second_period(gateway, slack):
    request_id = await gateway.ask(ttl=forward(0.3, default_response=REJECT), secondary=LEAD)

    assert (await gateway.outcome(request_id))["response"] == REJECT

    events = await gateway.events(request_id)
    assert events.index("escalated") < events.index("resolved")


async def test_a_deadline_outlives_the_gateway_that_set_it(gateway):
    request_id = await gateway.ask(ttl=default(1))
    await gateway.stop()

    await gateway.start()

    assert (await gateway.outcome(request_id))["resolution"]["source"] == "timeout"


async def test_a_click_after_the_deadline_loses_though_no_timer_has_fired(gateway, slack):
    keys = gateway.core.keyspace
    request_id = await gateway.ask(ttl=default(3))
    await keys.redis.set(keys.key("hold", CLOCK, f"default/{request_id[-2:]}"), "resting", ex=600)
    card = await slack.wait_for_message("#ops")
    assert (await gateway.status(request_id, wait=3))["state"] == "pending"

    await slack.person("ana").click(card, "Approve")

    assert (await gateway.status(request_id))["resolution"]["source"] == "timeout"
    await slack.until(lambda: slack.person("ana").notices)


async def test_clicks_racing_their_deadlines_are_each_told_the_truth(gateway, slack):
    async def race(number):
        name = f"racer{number}"
        slack.channel("#ops").members.add(slack.add_user(name).id)
        request_id = await gateway.ask(f"Race {number}?", key=name, ttl=default(2))
        loaded = await gateway.core.store.load(request_id)
        card = await slack.wait_for_message("#ops", containing=f"Race {number}?")
        shown = card.snapshot()
        # As a phone would still show it, however late we come to look.
        drawn = cards.render(loaded.request.but(outcome=None), loaded.request.cards[0])
        shown.blocks = [{"block_id": str(n), **block} for n, block in enumerate(drawn.blocks)]
        left = loaded.request.deadline - await gateway.core.keyspace.now()
        # Aimed at the deadline, from a little before it to a little after.
        await asyncio.sleep(left - 0.1 + number * 0.01)
        await slack.person(name).click(shown, "Approve")
        source = (await gateway.outcome(request_id))["resolution"]["source"]
        await slack.until(lambda: "Approve" not in card.buttons)
        await slack.until(lambda: bool(slack.person(name).notices) == (source == "timeout"))
        return (await gateway.events(request_id)).count("resolved")

    assert await asyncio.gather(*map(race, range(12))) == [1] * 12


async def test_reminders_go_in_the_cards_thread_until_it_is_answered(gateway, slack, monkeypatch):
    terms = Terms(primary=("#ops",), remind_every=0.3)
    monkeypatch.setattr(Posted, "terms", lambda *_: terms)
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")

    await slack.until(lambda: len(card.replies) >= 2)
    await slack.person("ana").click(card, "Approve")

    assert slack.messages("#ops") == [card]
    assert (await gateway.core.store.get(request_id)).next_timer is None
