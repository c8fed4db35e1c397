"""Getting cards to their recipients, whatever Slack does meanwhile."""

import pytest

from hgateway_bot.posting import jobs
from hgateway_routing.jobs.queues import backoff
from tests.support.harness import eventually


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(jobs, "backoff", lambda *limits: backoff(*limits) / 10)


def calls(slack, method):
    return [call for call in slack.calls if call.method == method]


async def posted(gateway, request_id, count=1):
    async def probe():
        return (await gateway.events(request_id)).count("posted") >= count

    await eventually(probe)


async def test_every_copy_of_a_card_shows_the_outcome(gateway, slack):
    channels = [" OPS ", slack.channel("#general").id.lower(), "#finance"]
    await gateway.ask(channels=channels, users=[" Lead@Example.com", slack.user("cho").id])
    places = ["#ops", "#general", "#finance", "@lead", "@cho"]
    cards = [await slack.wait_for_message(place, containing="Ship it?") for place in places]

    await slack.person("cho").click(cards[-1], "Reject")

    await slack.until(lambda: all("Cho" in c.text and "Approve" not in c.buttons for c in cards))


async def test_two_names_for_one_place_get_one_card(gateway, slack):
    request_id = await gateway.ask(
        channels=["#ops", slack.channel("#ops").id], users=["ana@example.com", slack.user("ana").id]
    )

    async def settled():
        return all(
            card.state != "pending" for card in (await gateway.core.store.get(request_id)).cards
        )

    await eventually(settled)
    assert (len(slack.messages("#ops")), len(slack.messages("@ana"))) == (1, 1)


async def test_five_thousand_channels_are_listed_once(gateway, slack):
    for number in range(5000):
        slack.add_channel(f"team-{number}", private=number % 2 == 1)

    for number in range(4980, 5000):
        await gateway.ask(channels=[f"#team-{number}"])
        await slack.wait_for_message(f"#team-{number}")

    assert len(calls(slack, "users.conversations")) == 6
    assert calls(slack, "conversations.list") == []


async def test_a_channel_made_after_the_listing_is_found(gateway, slack):
    await gateway.ask()
    slack.add_channel("incident-7", private=True)

    await gateway.ask(channels=["#incident-7"])

    await slack.wait_for_message("#incident-7")
    assert calls(slack, "conversations.list") == []


async def test_the_bot_joins_a_public_channel(gateway, slack):
    slack.add_channel("deploys", members=["ana"], bot=False)

    await gateway.ask(channels=["#deploys"])

    assert "Approve" in (await slack.wait_for_message("#deploys")).buttons


@pytest.mark.slow
@pytest.mark.parametrize("fault", [{"status": 503}, {"drop_request": True}, {"delay": 4}])
async def test_a_request_is_accepted_while_slack_is_down_and_posted_later(
    idle_gateway, slack, fault
):
    gateway = await idle_gateway.start()
    slack.faults.add("*", times=None, **fault)

    await gateway.ask()
    assert slack.messages("#ops") == []
    slack.faults.clear()

    await slack.wait_for_message("#ops", within=30)


@pytest.mark.parametrize(
    "fault", [{"drop_reply": True}, {"drop_request": True}, {"error": "fatal_error"}]
)
@pytest.mark.parametrize(
    ("to", "place"), [({}, "#ops"), ({"channels": [], "users": "ana@example.com"}, "@ana")]
)
async def test_an_unclear_post_ends_as_one_card(gateway, slack, fault, to, place):
    slack.faults.add("chat.postMessage", **fault)

    await posted(gateway, await gateway.ask(**to))

    (card,) = slack.messages(place)
    await slack.person("ana").click(card, "Approve")
    await slack.until(lambda: "Approve" not in card.buttons)


async def test_a_duplicate_card_is_made_true_by_a_click(gateway, slack):
    slack.faults.add("chat.postMessage", drop_reply=True)
    slack.faults.add("conversations.history", error="missing_scope")
    await posted(gateway, await gateway.ask())
    stray, known = slack.messages("#ops")

    await slack.person("ana").click(stray, "Approve")

    await slack.until(lambda: "Approve" not in stray.buttons + known.buttons)


async def test_a_rate_limited_channel_waits_and_delays_no_other(gateway, slack):
    slack.faults.add("chat.postMessage", channel="#ops", status=429, retry_after=600)
    for _ in range(3):
        await gateway.ask()
    await slack.until(lambda: calls(slack, "chat.postMessage"))

    await gateway.ask(channels=["#general"])
    await slack.wait_for_message("#general")

    assert len(calls(slack, "chat.postMessage")) == 2
    keys = gateway.core.keyspace
    assert await keys.redis.ttl(keys.key("hold", "slack", "post/#ops")) > 500


@pytest.mark.slow
async def test_a_rate_limited_post_and_update_are_made_after_the_wait(gateway, slack):
    for method in ("chat.postMessage", "chat.update"):
        slack.faults.add(method, status=429, retry_after=1)
    await gateway.ask()

    card = await slack.wait_for_message("#ops")
    await slack.person("ana").click(card, "Approve")

    await slack.until(lambda: "Approve" not in card.buttons)
    assert calls(slack, "conversations.history") == []


@pytest.mark.slow
async def test_a_burst_under_slacks_limits_arrives_whole_and_in_order(idle_gateway, slack):
    slack.enforce_rate_limits = True
    gateway = await idle_gateway.start()
    prompts = [f"Question {number}?" for number in range(12)]

    for prompt in prompts:
        await gateway.ask(prompt)

    await slack.until(lambda: len(slack.messages("#ops")) == len(prompts), within=60)
    assert all(p in card.text for p, card in zip(prompts, slack.messages("#ops"), strict=True))


async def test_a_card_that_slack_finds_too_long_is_posted_short(gateway, slack):
    slack.faults.add("chat.postMessage", error="msg_blocks_too_long")
    request_id = await gateway.ask("Ship it? " * 500)

    await slack.person("ana").click(await slack.wait_for_message("#ops"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == {"decision": "approve"}


async def test_one_bad_recipient_alerts_and_the_rest_are_served(gateway, slack):
    await gateway.ask(channels=["#opz", "#ops"])

    await slack.wait_for_message("#ops")
    await slack.wait_for_message("#alerts", containing="#opz")
    assert 'hgateway_alerts_total{agent="default"} 1.0' in await eventually(alert_metric(gateway))


def alert_metric(gateway):
    async def probe():
        text = (await gateway.http.get("/metrics")).text
        return "hgateway_alerts_total{" in text and text

    return probe


async def test_an_undeliverable_request_goes_to_its_secondary_recipients(gateway, slack):
    slack.faults.add("chat.postMessage", channel="#ops", error="is_archived")
    request_id = await gateway.ask(secondary={"users": ["lead@example.com"]})

    await slack.person("lead").click(await slack.wait_for_message("@lead"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == {"decision": "approve"}


async def test_the_alert_channel_is_the_last_resort(gateway, slack):
    slack.faults.add("chat.postMessage", channel="#ops", error="is_archived")
    await gateway.ask(secondary={"users": ["gone@example.com"]})

    card = await slack.wait_for_message("#alerts", containing="Ship it?")

    assert "Approve" in card.buttons


async def test_a_request_that_reaches_nobody_says_so_and_stays_open(idle_gateway, slack):
    gateway = await idle_gateway.start(hgateway_alert_channel=None)
    slack.faults.add("chat.postMessage", error="restricted_action")
    request_id = await gateway.ask()

    await eventually(alert_metric(gateway))

    request = await gateway.core.store.get(request_id)
    assert request.state == "pending"
    assert "reached nobody" in request.alerts[-1]


async def test_a_card_that_slack_will_not_take_in_time_alerts(gateway, slack, monkeypatch):
    monkeypatch.setattr(jobs, "_LATE_SECONDS", 0)
    slack.faults.add("chat.postMessage", channel="#ops", status=503)

    await gateway.ask()

    await slack.wait_for_message("#alerts", containing="is late")
    await slack.wait_for_message("#ops")


@pytest.mark.parametrize(
    "to",
    [
        {"channels": ["#finance"]},
        {"channels": [], "users": ["ana@example.com"]},
    ],
)
@pytest.mark.parametrize("method", ["chat.postMessage", "chat.update"])
async def test_what_was_asked_in_private_never_goes_to_the_alert_channel(
    gateway, slack, to, method
):
    place = "#finance" if to["channels"] else "@ana"
    slack.faults.add(method, channel=slack.channel(place).id, error="is_archived")
    request_id = await gateway.ask("A secret?", approvers={"required": 2}, **to)
    if method == "chat.update":
        await slack.person("ana").click(await slack.wait_for_message(place), "Approve")

    await slack.wait_for_message("#alerts", "reached nobody")

    assert [card.role for card in (await gateway.core.store.get(request_id)).cards] == ["primary"]
    assert not any("secret" in each.text for each in slack.messages("#alerts"))


@pytest.mark.parametrize(
    "error",
    [
        "update_failed",
        "external_channel_migrating",
        "org_login_required",
        "message_limit_exceeded",
        "accesslimited",
    ],
)
async def test_an_update_that_meets_a_passing_error_is_made_again(gateway, slack, error):
    request_id = await gateway.ask(channels=["#finance"])
    card = await slack.wait_for_message("#finance")
    slack.faults.add("chat.update", error=error)

    await slack.person("ana").click(card, "Approve")

    await slack.until(lambda: "Approve" not in card.buttons)
    assert "card_failed" not in await gateway.events(request_id)
