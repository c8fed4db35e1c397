"""Escalation: who may answer after it, who is told, and routing that leads nowhere."""

import asyncio

import pytest

import hgateway_sdk as hg
from hgateway_bot.checkup import Checkup
from hgateway_bot.client import web_client, web_session
from tests.routing.people.support import APPROVE, FORWARD, happened, mail, rule
from tests.support.harness import eventually

BACKED = {"users": mail("ana"), "backup": {"users": mail("lead")}}


def escalating(ttl="10ms", **effects):
    return rule(ttl=ttl, on_expiry=FORWARD, **effects)


async def test_a_backup_may_not_answer_before_it_escalates(ruled, slack):
    gateway, lead = await ruled(escalating("1h", approvers=BACKED)), slack.person("lead")
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")

    await lead.click(card, "Approve")

    await lead.wait_for_notice("only once this has escalated")
    assert card.pings == ["@Ana"]
    assert (await gateway.status(request_id))["state"] == "pending"


async def test_a_backup_gets_a_card_and_may_answer_after(ruled, slack):
    gateway = await ruled(escalating(approvers=BACKED))
    request_id = await gateway.ask()

    await slack.person("lead").click(await slack.wait_for_message("@lead"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == APPROVE


async def test_one_rules_backup_does_not_meet_another_list(ruled, slack):
    gateway, lead = await ruled(escalating(approvers=BACKED)), slack.person("lead")
    await gateway.ask(approvers={"users": mail("ana")})

    await lead.click(await slack.wait_for_message("@lead"), "Approve")

    await lead.wait_for_notice("not among the approvers")
    await slack.wait_for_message("#alerts", "lead@example.com, where nobody may answer")


async def test_an_edit_after_escalation_does_not_admit_the_stricter_rules_backup(ruled, slack):
    large = escalating("1h", name="large", when="values.amount > 100", approvers=BACKED)
    gateway = await ruled(escalating(secondary_users=mail("lead")), large)
    amount = hg.ModifiableField("amount", "Amount", 10, hg.FieldType.NUMBER)
    request_id = await gateway.ask(hg.ModifyApprovalContent("Pay?", modifiable=[amount]))
    lead = slack.person("lead")
    await lead.click(await slack.wait_for_message("@lead"), "Edit…")
    await lead.wait_for_modal()

    await lead.submit({"Amount": "5000"})

    await lead.wait_for_modal("recorded as a proposal")
    assert (await gateway.status(request_id))["state"] == "pending"


@pytest.mark.parametrize("place", ["#ops", "@lead"])
async def test_escalating_to_someone_who_has_the_card_tells_them(place, ruled, slack):
    again = {"secondary_channels": ["#ops"], "secondary_users": [slack.user("lead").id]}
    gateway = await ruled(escalating("300ms", approvers=BACKED, **again))
    request_id = await gateway.ask(users=mail("lead"))
    await happened(gateway, request_id, "escalated")

    card = await slack.wait_for_message(place)
    (note,) = await slack.until(lambda: card.replies)
    assert "Escalated here" in note.text and "@Lead" in note.pings
    assert len(slack.messages(place)) == 1


async def test_a_second_approver_who_never_gets_a_card_alerts(gateway, slack):
    approvers = {"users": mail("ana", "ben"), "required": 2}
    await gateway.ask(
        channels=(), users=mail("ana"), secondary={"users": mail("ben")}, approvers=approvers
    )

    await slack.wait_for_message("#alerts", "It needs 2 to answer, but only 1")


@pytest.mark.parametrize(
    ("effects", "problem"),
    [
        ({"approvers": BACKED}, None),
        ({"approvers": BACKED, "secondary_users": mail("cho")}, "where nobody may answer"),
        ({"approvers": BACKED, "secondary_users": mail("ana")}, "backup who never gets a card"),
        (
            {
                "approvers": {"users": mail("ana", "ben"), "required": 2},
                "secondary_users": mail("ana"),
            },
            "reaches 1",
        ),
        ({"secondary_groups": ["@nobody"]}, "is no user group"),
    ],
)
async def test_doctor_finds_routing_that_leads_nowhere(effects, problem, ruled, slack):
    gateway = await ruled(escalating(users=mail("ana"), **effects))
    async with web_session() as session:
        checkup = Checkup(web_client(slack.bot_token, slack.api_url, session))
        found = [each async for each in checkup.directory(gateway.core.policy())]

    failures = [str(each) for each in found if each.level == "failure"]
    assert [problem in each for each in failures] == ([True] if problem else [])


@pytest.mark.slow
async def test_a_burst_mentions_its_approvers_and_escalates_with_one_note(ruled, slack):
    gateway = await ruled(escalating("2s", approvers=BACKED, secondary_channels=["#ops"]))
    slack.faults.add("chat.postMessage", times=1, error="service_unavailable")
    ids = await asyncio.gather(*(gateway.ask(f"Ship {n}?") for n in range(15)))
    digest = await slack.wait_for_message("#ops", "like requests")
    assert digest.pings == ["@Ana"]

    async def are_all_told():
        requests = await gateway.core.store.get_all(ids)
        return all(each.cards[-1].state == "skipped" for each in requests) and digest.replies

    await eventually(are_all_told)
    assert [each.pings for each in digest.replies] == [["@Ana", "@Lead"]]
    assert sum("like request" in each.text for each in slack.messages("#ops")) == 1
    assert "15 waiting" in (await slack.person("lead").open_home()).text


@pytest.mark.slow
async def test_a_backup_whom_it_was_rerouted_to_is_told_when_they_may_answer(ruled, slack):
    gateway = await ruled(escalating("1s", groups=["@empty"], approvers=BACKED))
    slack.add_group("empty")
    await gateway.ask()

    card = await slack.wait_for_message("@lead")

    assert "Escalated here" in (await slack.until(lambda: card.replies))[0].text
