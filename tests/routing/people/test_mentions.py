"""Who is notified of a card and of its reminders."""

import pytest

from hgateway_routing.requests.answering import Actor
from tests.routing.people.support import APPROVE, mail, rule
from tests.support.digests import burst, restart

LEADS = {"groups": ["@finance-leads"], "required": 2}


async def test_a_card_mentions_its_approvers_and_nobody_whom_the_agent_names(gateway, slack):
    group, lead = slack.group("finance-leads").id, slack.user("lead").id
    approvers = {"groups": ["finance-leads"], "users": mail("cho")}
    await gateway.ask(f"<!channel> @here <@{lead}> Ship?", approvers=approvers)
    await gateway.ask(f"<!subteam^{group}> Anyone?")

    assert (await slack.wait_for_message("#ops", "Ship?")).pings == ["@finance-leads", "@Cho"]
    assert (await slack.wait_for_message("#ops", "Anyone?")).pings == []


async def test_a_requester_given_by_id_is_not_mentioned(gateway, slack, ana):
    _, digest = await burst(gateway, approvers=(by := {"requester": slack.user("lead").id}))
    await gateway.ask(key="alone", approvers=by)
    card = await slack.wait_for_message("#ops", "Ship it?")

    assert card.pings == digest.pings == []
    await ana.click(card, "Details")
    await ana.wait_for_modal("Requested by @Lead")


async def test_only_those_on_every_list_are_mentioned(ruled, slack):
    gateway = await ruled(rule(approvers={"groups": ["@finance-leads"]}))
    await gateway.ask(approvers={"users": mail("ben", "cho")})

    assert (await slack.wait_for_message("#ops")).pings == ["@Ben"]


@pytest.mark.slow
async def test_reminders_skip_those_who_have_voted(ruled, slack, ana):
    gateway = await ruled(rule(approvers=LEADS, remind_every="1s"))
    await gateway.ask(users=mail("ana", "ben"))
    await ana.click(await slack.wait_for_message("@ana"), "Approve")

    def reminders(place):
        replies = [each for card in slack.messages(place) for each in card.replies]
        return [each.pings for each in replies if "1 voted" in each.text]

    await slack.until(lambda: reminders("#ops")[1:] and reminders("@ben")[1:])
    assert (reminders("#ops")[0], reminders("@ben")[0], reminders("@ana")) == (
        ["@Ben"],
        ["@Ben"],
        [],
    )


async def test_a_card_does_not_wait_for_its_mentions_and_they_follow(gateway, slack):
    slack.faults.add("usergroups.list", times=None, error="internal_error")
    await gateway.ask(approvers=LEADS)

    card = await slack.wait_for_message("#ops")
    assert card.pings == []

    slack.faults.clear()

    assert (await slack.until(lambda: card.replies))[0].pings == ["@finance-leads"]


async def test_the_approvers_whom_an_edit_brings_in_are_mentioned(ruled, slack, ana):
    strict = rule(when="values.host == 'db'", approvers={"users": mail("lead")})
    gateway = await ruled(strict)
    request_id = await gateway.ask(restart(1))
    card = await slack.wait_for_message("#ops")

    edit = APPROVE | {"values": {"host": "db"}}
    await gateway.core.approvers.answer(request_id, Actor(ana.id), edit)

    assert (await slack.until(lambda: card.replies))[0].pings == ["@Lead"]
