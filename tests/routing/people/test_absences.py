"""`/hgateway away`: who gets an absent person's cards, and who may answer for them."""

import time

import pytest

import hgateway_sdk as hg
from hgateway_routing.people.absences import AbsenceStore
from hgateway_routing.people.directory import Absence
from hgateway_routing.requests.answering import Actor
from tests.routing.people.support import APPROVE, FORWARD, day, go_away, happened, mail, rule

COVERED = {"users": mail("ana", "ben"), "cover": True}


@pytest.fixture
def cho(slack):
    return slack.person("cho")


async def is_open(gateway, request_id):
    return (await gateway.status(request_id))["state"] == "pending"


async def test_a_cover_answers_where_a_rule_says_so(ruled, slack, ana, cho):
    gateway = await ruled(rule(users=mail("ana"), approvers={"cover": True}))
    await go_away(slack, "ana", "cho")
    request_id = await gateway.ask()

    await cho.click(await slack.wait_for_message("@cho", "cover for @Ana"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == APPROVE
    await slack.wait_for_message("@ana", "@Cho for @Ana")
    audit = [each async for each in gateway.core.audit.events()]
    assert (audit[0]["event"], audit[0]["user"], audit[0]["cover"]) == ("away", ana.id, cho.id)
    resolved = next(each for each in audit if each["event"] == "resolved")
    assert resolved["responders"][0]["covers"] == ana.id


@pytest.mark.parametrize(
    "rules",
    [
        [],
        [rule(approvers=COVERED), rule(name="strict", approvers={"users": mail("ana")})],
        [rule(when="state.missing > 1", approvers={"cover": True})],
    ],
)
async def test_elsewhere_a_cover_gets_the_card_but_no_say(rules, ruled, slack, cho):
    gateway = await ruled(*rules)
    await go_away(slack, "ana", "cho")
    request_id = await gateway.ask(channels=(), users=mail("ana"))

    await cho.click(await slack.wait_for_message("@cho"), "Approve")

    await cho.wait_for_notice("no rule lets a cover answer")
    await slack.wait_for_message("#alerts", "Everyone who was asked is away")
    assert await is_open(gateway, request_id)


async def test_a_person_and_their_covers_share_one_vote(ruled, slack, ana, ben, cho):
    gateway = await ruled(rule(approvers=COVERED | {"required": 2}))
    await go_away(slack, "ana", "cho")
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")

    for person in (cho, ana, cho):
        await person.click(card, "Approve")
    await go_away(slack, "ana", "lead")
    await slack.person("lead").click(card, "Approve")

    (vote,) = (await gateway.core.store.get(request_id)).votes
    assert (vote.responder.name, vote.responder.covers) == ("Lead", ana.id)
    await ben.click(card, "Approve")
    assert (await gateway.outcome(request_id))["response"] == APPROVE


@pytest.mark.parametrize("cover", ["cho", "ben"])
async def test_nobody_counts_twice(cover, ruled, slack):
    gateway = await ruled(rule(approvers=COVERED | {"required": 2}))
    for name in {"ana", "ben"} - {cover}:
        await go_away(slack, name, cover)
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")

    for _ in range(2):
        await slack.person(cover).click(card, "Approve")

    assert len((await gateway.core.store.get(request_id)).votes) == 1
    assert await is_open(gateway, request_id)


@pytest.mark.parametrize("place", ["person", "channel"])
async def test_a_cover_gains_no_vote_by_forwarding_to_themselves(place, ruled, slack, ana, cho):
    gateway = await ruled(rule(users=mail("ana", "ben"), approvers={"cover": True, "required": 2}))
    await go_away(slack, "ana", "cho")
    request_id = await gateway.ask(channels=())
    await ana.click(await slack.wait_for_message("@ana"), "Approve")
    to = f"@{cho.id}" if place == "person" else f"#{slack.channel('#ops').id}"

    await gateway.core.approvers.forward(request_id, Actor(cho.id), to, widens=True)
    await gateway.core.approvers.answer(request_id, Actor(cho.id), APPROVE)

    assert await is_open(gateway, request_id)


async def test_it_escalates_once_a_vote_leaves_only_the_absent(ruled, slack, ana):
    approvers = {"users": mail("ana", "ben"), "required": 2, "backup": {"users": mail("lead")}}
    gateway = await ruled(rule(approvers=approvers, ttl="1h", on_expiry=FORWARD))
    await go_away(slack, "ben")
    await gateway.ask()

    await ana.click(await slack.wait_for_message("#ops"), "Approve")

    await slack.wait_for_message("@lead", "everyone else who was asked is away", within=8)


@pytest.mark.parametrize("requester", ["ana", "cho"])
async def test_covering_gives_a_requester_no_vote(requester, ruled, slack, cho):
    gateway = await ruled(rule(approvers=COVERED | {"requester": "state.by"}))
    await go_away(slack, "ana", "cho")
    request_id = await gateway.ask(state={"by": mail(requester)[0]})

    await cho.click(await slack.wait_for_message("#ops"), "Approve")

    await cho.wait_for_notice("not recorded")
    assert await is_open(gateway, request_id)


async def test_leaving_hands_over_what_is_open_and_coming_back_ends_that(ruled, slack, ana, cho):
    gateway = await ruled(rule(users=mail("ana"), approvers=COVERED))
    request_id = await gateway.ask()
    await happened(gateway, request_id, "posted")
    await go_away(slack, "ana", "cho")
    card = await slack.wait_for_message("@cho")
    assert "1 waiting" in (await cho.open_home()).text and "covering for @Ana" in cho.home.text

    await ana.command("/hgateway back")
    await ana.wait_for_notice("Welcome back")
    await cho.click(card, "Approve")

    await cho.wait_for_notice("no longer answer for them")
    assert "Nothing is waiting" in (await cho.open_home()).text
    assert await is_open(gateway, request_id)


@pytest.mark.slow
async def test_an_absence_that_starts_later_outlives_the_process(ruled, slack, ana, cho):
    gateway = await ruled(rule(users=mail("ana"), approvers=COVERED))
    await happened(gateway, await gateway.ask(), "posted")
    await go_away(slack, "ana", "cho", first=2, last=3)
    assert not await gateway.core.directory.absences()

    soon = Absence(time.time() + 1, time.time() + 60, cho.id)
    await AbsenceStore(gateway.core.keyspace).set(ana.id, soon)
    await gateway.stop()
    await gateway.start()

    await slack.wait_for_message("@cho", "cover for @Ana")
    await ana.click(await ana.open_home(), "I am back")
    assert not await gateway.core.directory.absences()


async def test_it_escalates_once_everyone_is_away_and_times_out_no_sooner(ruled, slack):
    timers = {"ttl": "1h", "on_expiry": FORWARD, "default_response": APPROVE}
    approvers = {"users": mail("ana", "ben"), "backup": {"users": mail("lead")}}
    gateway = await ruled(rule(approvers=approvers, **timers))
    await go_away(slack, "ana")
    request_id = await gateway.ask()
    assert (await slack.wait_for_message("#ops")).pings == ["@Ben"]
    assert not (await gateway.core.store.get(request_id)).escalated

    await go_away(slack, "ben")

    await slack.wait_for_message("@lead", "everyone who was asked is away")
    request = await gateway.core.store.get(request_id)
    assert request.deadline == pytest.approx(request.created_at + 7200, abs=0.01)


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        ({"First day": day(3), "Last day": day(2)}, "before the first"),
        ({"Last day": day(400)}, "within the next 365"),
        ({"Cover": "@ana"}, "somebody else"),
        ({"Cover": "@gus"}, "no guest"),
    ],
)
async def test_a_bad_absence_is_refused_at_its_field(values, problem, gateway, ana):
    await ana.command("/hgateway away")
    await ana.wait_for_modal("First day")

    await ana.submit(values)

    assert problem in str(ana.modal.errors)
    assert await gateway.core.absences.of(ana.id) == (None, [])


@pytest.mark.parametrize("standing", ["cover", "backup"])
async def test_neither_a_cover_nor_a_backup_can_give_a_grant(standing, ruled, slack, cho):
    approvers = {"users": mail("ana"), "cover": True, "backup": {"users": mail("cho")}}
    ttl = "10ms" if standing == "backup" else "1h"
    await ruled(rule(approvers=approvers, ttl=ttl, on_expiry=FORWARD, grants={"up_to": "1h"}))
    if standing == "cover":
        await go_away(slack, "ana", "cho")
    await hg.agate("restart", {"host": "web-1"}, timeout=0)

    await cho.click(await slack.wait_for_message("@cho"), "Allow for…")

    await cho.wait_for_notice("would not be asked about the next")


async def test_a_groups_member_gives_a_grant_that_ends_when_they_leave_it(ruled, slack, ana):
    group = slack.add_group("oncall", ["ana", "ben"])
    gateway = await ruled(rule(groups=["@oncall"], grants={"up_to": "1h"}))

    def restart(call_id):
        return hg.agate("restart", {"host": "web-1"}, call_id=call_id, timeout=0)

    await restart("1")
    await ana.click(await slack.wait_for_message("@ana"), "Allow for…")
    await ana.wait_for_modal("without asking")
    await ana.submit()
    assert await restart("2")

    group.members.remove(ana.id)

    assert not await restart("3")
    assert not await gateway.core.grants.live()
