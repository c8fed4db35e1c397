"""Slack's real limits, a large workspace, and channels that change."""

import asyncio

import pytest

from hgateway_bot import channels, lookups
from hgateway_bot.client import Throttled
from hgateway_routing.errors import LookupFailed
from hgateway_routing.jobs.schedule import SLACK
from tests.bot.samples import REFUND, open_modal
from tests.routing.people.support import happened
from tests.support.harness import body, eventually

APPROVE = {"decision": "approve"}
LEADS = {"groups": ["finance-leads"]}


def calls(slack, method):
    return [call for call in slack.calls if call.method == method]


@pytest.fixture
async def paced(idle_gateway, slack):
    slack.enforce_rate_limits = True
    return await idle_gateway.start()


@pytest.mark.slow
async def test_a_hundred_requests_for_a_group_leave_every_click_its_lookups(paced, slack, ana):
    places = [slack.add_channel(f"team-{n}", members=["ana"]).label for n in range(25)]
    await asyncio.gather(*(paced.ask(channels=[to], approvers=LEADS) for to in places * 4))
    keys = paced.core.keyspace

    async def all_are_checked():
        return not await keys.redis.keys(keys.key("lane", SLACK, "*vet"))

    await eventually(all_are_checked)
    assert len(calls(slack, "usergroups.users.list")) == 1
    for place in places:
        await slack.until(lambda place=place: len(slack.messages(place)) == 4)
    for card in [card for place in places for card in slack.messages(place)[:2]]:
        await ana.click(card, "Approve")

    assert ana.notices == []
    assert len(await paced.in_stage("pending")) == 50


async def test_background_work_on_all_replicas_takes_half_a_limit(paced, slack, ana):
    people = [slack.add_user(f"person-{n}").email for n in range(30)]
    await paced.ask(approvers={"users": [people[-1], "ana@example.com"]})
    card = await slack.wait_for_message("#ops")
    for email in people[:15]:
        await paced.core.directory.user_id(email)
    await paced.stop()
    await paced.start()

    with pytest.raises(LookupFailed) as failure:
        for email in people:
            await paced.core.directory.user_id(email)

    assert isinstance(failure.value.__cause__, Throttled)
    assert len(calls(slack, "users.lookupByEmail")) <= 25
    await ana.click(card, "Approve")
    assert await paced.in_stage("pending") == []


async def test_a_busy_replica_forgets_a_member_within_seconds(paced, slack, ana, monkeypatch):
    await paced.ask(approvers={"required": 2, **LEADS})
    card = await slack.wait_for_message("#ops")
    for _ in range(7):
        await ana.click(card, "Approve")
    assert len(calls(slack, "usergroups.users.list")) < 7
    slack.group("finance-leads").members.remove(slack.user("ben").id)
    monkeypatch.setattr(lookups, "RECENT_SECONDS", 0)

    await slack.person("ben").click(card, "Approve")

    await slack.person("ben").wait_for_notice("not among the approvers")


async def test_a_group_is_read_another_way_when_its_limit_is_spent(ask, response, slack, ana):
    slack.faults.add("usergroups.users.list", times=None, retry_after=60)
    request_id, card = await ask(approvers=LEADS)

    await slack.person("cho").click(card, "Approve")
    await ana.click(card, "Approve")

    await slack.person("cho").wait_for_notice("not among the approvers")
    assert await response(request_id) == APPROVE


@pytest.mark.slow
async def test_a_form_is_sent_from_a_very_large_private_channel(paced, slack):
    slack.enlarge()
    request_id = await paced.ask(REFUND, channels=["#everyone"])
    card = await slack.wait_for_message("#everyone")
    assert calls(slack, "conversations.list") == []
    last, former = slack.person("person-9999"), slack.person("person-9998")
    for person in (last, former):
        await person.click(card, "Edit…")
        await person.wait_for_modal("Amount")
    slack.channel("#everyone").members.remove(former.id)

    await former.submit({"Amount": "1"})
    await last.submit({"Amount": "2"})

    assert "not in any conversation" in former.modal.text
    assert (await paced.outcome(request_id))["response"]["values"] == {"amount": 2}


@pytest.mark.slow
async def test_a_search_stops_at_its_match_and_serves_the_next_replica(paced, slack):
    slack.enlarge()
    assert await paced.core.directory.channel("team-2500")
    assert await paced.core.directory.channel("team-3500")
    assert len(calls(slack, "conversations.list")) == 4
    await paced.stop()
    await paced.start()
    slack.calls.clear()

    await paced.ask(channels=["#team-3500"])

    await slack.wait_for_message("#team-3500")
    assert calls(slack, "conversations.list") == calls(slack, "users.conversations") == []


@pytest.mark.parametrize("learnt_by", ["this replica", "another"])
async def test_a_name_that_has_passed_to_another_channel_is_followed(
    ask, gateway, slack, monkeypatch, learnt_by
):
    await ask(where="#finance")
    slack.channel("#finance").name = "finance-old"
    slack.add_channel("new", private=True).name = "finance"
    if learnt_by == "another":
        await gateway.stop()
        await gateway.start()
    else:
        monkeypatch.setattr(channels, "FRESH_SECONDS", 0)

    await gateway.ask("Second?", channels=["#finance"])

    await slack.wait_for_message("#new", "Second?")


async def test_unknown_names_do_not_each_cost_a_listing(gateway, slack):
    for name in ("#opz", "#opx", "#opy"):
        assert (await gateway.register(body(channels=[name]))).status_code == 422

    assert len(calls(slack, "conversations.list")) == 1


async def test_a_direct_message_is_opened_once(ask, slack):
    for _ in range(3):
        await ask(where="@ana")

    assert len(calls(slack, "conversations.open")) == 1


async def test_a_channel_that_changes_its_id_is_followed(ask, response, gateway, slack, ana):
    old_id = slack.channel("#finance").id
    request_id, card = await ask(REFUND, where="#finance")
    await happened(gateway, request_id, "posted")

    await slack.change_channel_id("#finance")

    await eventually(lambda: gateway.core.queries.open_in_channel(slack.channel("#finance").id, 1))
    assert "Refund order" in (await ana.open_home()).text
    await open_modal(ana, card, "Edit…")
    await ana.submit({"Amount": "1"})
    assert (await response(request_id))["values"] == {"amount": 1}
    await slack.until(lambda: "Approve" not in card.buttons)
    for name in ("#finance", old_id):
        await gateway.ask(f"By {name}?", channels=[name])
        await slack.wait_for_message("#finance", f"By {name}?")
    assert slack.messages("#alerts") == []
