"""What an inbox lists, in what order, and what that costs."""

import pytest

from hgateway_routing.people import inbox_ranges as waiting
from hgateway_routing.people.inbox import InboxFilter
from tests.bot.test_inbox import due_in, showing  # noqa: F401
from tests.routing.people.support import APPROVE, FORWARD, happened, mail
from tests.routing.store.snapshots import migrate_again


@pytest.fixture
def unposted(slack):
    slack.faults.add("chat.postMessage", times=None, error="service_unavailable")


async def test_what_i_have_voted_on_no_longer_waits_for_me(gateway, showing, ana, ben):  # noqa: F811
    await gateway.ask("Two?", approvers={"required": 2})
    await gateway.ask("One?")

    await ana.click(await ana.open_home(), "Approve", near="Two?")

    kept = (await showing(ana, "1 waiting")).text
    assert kept.index("Two?") < kept.index("One?")
    fresh = (await ana.open_home()).text
    assert "Two?" not in fresh and "1 with your vote" in fresh
    assert "2 waiting" in (await ben.open_home()).text


async def test_what_is_overdue_comes_before_what_is_due(gateway, ana):
    await gateway.ask("Next week?", ttl=due_in(7 * 86400))
    ttl = {"seconds": 0.01, "on_expiry": FORWARD}
    overdue = await gateway.ask("Overdue?", ttl=ttl, secondary={"users": mail("ana")})
    await happened(gateway, overdue, "escalated")

    text = (await ana.open_home()).text

    assert "2 waiting" in text and text.index("Overdue?") < text.index("Next week?")


async def test_a_forward_shows_its_sender_and_note_to_its_recipient_alone(gateway, slack, ana, ben):
    await gateway.ask()
    await ana.click(await slack.wait_for_message("#ops"), "Forward…")
    await ana.wait_for_modal()
    await ana.submit({"Person or channel": "@ben", "Note": "Your area"})

    assert "Forwarded by @Ana\nYour area" in (await ben.open_home()).text
    assert "Your area" not in (await slack.person("cho").open_home()).text


@pytest.mark.usefixtures("unposted")
async def test_a_request_waits_before_its_card_is_posted(gateway, slack, ana):
    await gateway.ask("First?", channels=["#finance"])
    behind = await gateway.ask("Behind it?", channels=["#finance"])
    await gateway.ask("Direct?", channels=(), users=mail("ana"))

    assert "Nothing is waiting" in (await slack.person("cho").open_home()).text
    assert "3 waiting" in (await ana.open_home()).text
    await ana.click(ana.home, "Approve", near="Behind it?")
    assert (await gateway.outcome(behind))["response"] == APPROVE


async def test_a_filter_holds_through_an_answer(gateway, showing, ana):  # noqa: F811
    for prompt, key in (("Ship 1?", "ship"), ("Pay?", "pay:now"), ("Pay again?", "pay:now")):
        await gateway.ask(prompt, key=key)

    await ana.choose(await ana.open_home(), "All keys", "pay:now (2)")
    await ana.click(await showing(ana, "2 of 3 waiting"), "Approve", near="Pay?")

    assert "Ship 1?" not in (await showing(ana, "1 of 2 waiting")).text
    await ana.choose(ana.home, "All agents", "default (2)")
    await showing(ana, "Ship 1?")
    assert (
        await gateway.core.approvers.inbox(ana.id, 10, only=InboxFilter(agent="other"))
    ).total == 0


@pytest.mark.usefixtures("unposted")
async def test_it_reads_what_it_shows_and_little_more(gateway, ana, monkeypatch):
    for number in range(60):
        await gateway.ask(
            key=f"key-{number % 3}", approvers={"users": mail(("ana", "ben")[number % 2])}
        )
    store, read = gateway.core.store, []
    get_readable = store.get_readable
    monkeypatch.setattr(store, "get_readable", lambda ids: read.extend(ids) or get_readable(ids))

    inbox = await gateway.core.approvers.inbox(ana.id, 25, skip=20)

    assert (inbox.total, len(inbox.waiting), inbox.has_more) == (30, 5, True)
    assert len(read) <= 10


async def test_what_an_earlier_release_stored_or_closed_is_put_right(gateway, slack, ana):
    stored, closed = await gateway.ask("Stored?"), await gateway.ask("Closed?")
    for each in (stored, closed):
        await happened(gateway, each, "posted")
    redis, key = gateway.core.keyspace.redis, gateway.core.keyspace.key
    missing, left = [waiting.entries(await gateway.core.store.get(id)) for id in (stored, closed)]
    await ana.click(await slack.wait_for_message("#ops", "Closed?"), "Approve")
    for index, member in missing:
        await redis.zrem(key(index), member)
    for index, member in left:
        await redis.zadd(key(index), {member: 0})
    await migrate_again(gateway)

    inbox = await gateway.core.approvers.inbox(ana.id, 10)

    assert ([each.id for each in inbox.waiting], inbox.total) == ([stored], 1)
