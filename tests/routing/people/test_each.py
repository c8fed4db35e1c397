"""`approvers.each`: a different person for each entry."""

import itertools
import random

import pytest

import hgateway_sdk as hg
from hgateway_bot.checkup import Checkup
from hgateway_bot.client import web_client, web_session
from hgateway_routing.errors import Denied
from hgateway_routing.people.quorum import vacancies
from hgateway_routing.requests.answering import Actor
from hgateway_routing.requests.terms import ApproverList, Scope, Terms
from tests.routing.people.support import APPROVE, FORWARD, go_away, happened, mail, rule
from tests.support.callers import Caller
from tests.support.digests import answer_page, burst, fall_due, review


def each(*groups, **more):
    return {"each": [{"groups": [f"@{name}"]} for name in groups], **more}


BOTH = each("finance", "support")


@pytest.fixture(autouse=True)
def groups(slack):
    """Ben is in two groups."""
    for name in ("fay", "sue", "lee"):
        slack.add_user(name)
    members = {"finance": ["ana", "ben", "fay"], "support": ["ben", "sue"], "legal": ["lee"]}
    return {handle: slack.add_group(handle, names) for handle, names in members.items()}


@pytest.fixture
def vote(slack):
    async def vote(gateway, request_id, *names, response=APPROVE, **more):
        """Answer as each in turn, and return the state after each."""
        answer, actors = gateway.core.approvers.answer, (Actor(slack.user(n).id) for n in names)
        return [(await answer(request_id, by, response, **more)).state for by in actors]

    return vote


def settled_by_last(names):
    return ["pending"] * (len(names) - 1) + ["resolved"]


def test_the_matching_agrees_with_trying_every_assignment():
    def most(people, count):
        ways = itertools.permutations([*people, *[()] * count], count)
        return max(sum(entry in theirs for entry, theirs in enumerate(way)) for way in ways)

    chance = random.Random(1)
    for _ in range(150):
        count = chance.randint(2, 3)
        people = [
            chance.sample(range(count), chance.randint(0, count))
            for _ in range(chance.randint(0, 4))
        ]
        terms = Terms(approver_lists=(ApproverList(each=(ApproverList(),) * count),))
        filled = most(people, count)
        useful = tuple(e for e in range(count) if most([*people, [e]], count) > filled)

        found = [(each.count, each.entries) for each in vacancies(terms, people)]
        assert found == ([(count - filled, useful)] if filled < count else []), people


async def test_it_takes_a_different_person_for_each_entry(ruled, vote):
    gateway = await ruled(rule(approvers=BOTH))
    for names in ("ana fay sue", "ben ben ana", "ben sue", "ana ben", "sue sue ben"):
        request_id = await gateway.ask()
        assert await vote(gateway, request_id, *names.split()) == settled_by_last(names.split())
    with pytest.raises(Denied, match="not among the approvers"):
        await vote(gateway, await gateway.ask(), "lee")


async def test_only_those_still_needed_are_named_reminded_and_waited_for(ruled, slack, vote):
    gateway = await ruled(rule(approvers=BOTH, remind_every="1h"))
    request_id, untouched = await gateway.ask(), await gateway.ask("Other?", key="other")
    card = await slack.wait_for_message("#ops", "Ship it?")
    assert "Needs one from @finance and one from @support to agree" in card.text

    await vote(gateway, request_id, "ana", "fay")
    await fall_due(gateway, [request_id])

    await slack.until(lambda: "@Fay · still needs one from @support" in card.text)
    assert "1 of 2" in card.text and "Waiting for" not in card.text
    assert (await slack.until(lambda: card.replies))[0].pings == ["@support"]
    await vote(gateway, untouched, "ben")
    await slack.wait_for_message("#ops", "still needs one from @finance or @support")


async def test_an_inbox_leaves_out_what_waits_for_another_entry(ruled, slack, vote):
    gateway = await ruled(rule(groups=["@finance", "@support"], approvers=BOTH))
    request_id = await gateway.ask()
    await slack.wait_for_message("@sue")

    await vote(gateway, request_id, "ana")

    assert "Nothing is waiting" in (await slack.person("fay").open_home()).text
    assert "Ship it?" in (await slack.person("sue").open_home()).text


@pytest.mark.parametrize("when", ["true", "state.missing > 1"], ids=["certain", "doubtful"])
async def test_each_of_several_rules_gets_its_people(when, ruled, vote):
    legal = rule(name="legal", when=when, approvers=each("finance", "legal"))
    gateway = await ruled(rule(approvers=BOTH), legal)

    for names in (["ana", "sue", "lee"], ["lee", "ana", "fay", "sue"]):
        assert await vote(gateway, await gateway.ask(), *names) == settled_by_last(names)


async def test_a_plain_list_still_limits_who_may_vote(ruled, vote):
    gateway = await ruled(rule(approvers=BOTH))
    request_id = await gateway.ask(approvers={"users": mail("ana", "sue")})

    with pytest.raises(Denied):
        await vote(gateway, request_id, "ben")
    assert await vote(gateway, request_id, "ana", "sue") == ["pending", "resolved"]


async def test_an_edit_that_meets_the_rule_needs_each(ruled, vote):
    gateway = await ruled(rule(when="values.amount > 100", approvers=BOTH))
    amount = hg.ModifiableField("amount", "Amount", 10, hg.FieldType.NUMBER)
    edit = APPROVE | {"values": {"amount": 5000}}

    for names in (["ana", "fay", "sue"], ["lee", "sue", "ana"], ["sue", "ana"]):
        request_id = await gateway.ask(hg.ModifyApprovalContent("Pay?", modifiable=[amount]))
        assert await vote(gateway, request_id, *names, response=edit) == settled_by_last(names)


async def test_a_cover_fills_the_entry_of_whoever_is_away(ruled, slack, vote):
    gateway = await ruled(rule(approvers=BOTH | {"cover": True}))
    await go_away(slack, "sue", cover="fay")

    # Fay is in finance herself, and still has one vote.
    for names in (["ana", "fay"], ["fay", "fay", "ana", "fay"]):
        assert await vote(gateway, await gateway.ask(), *names) == settled_by_last(names)


async def test_a_backup_fills_only_its_own_entry(ruled, vote):
    entries = [{"groups": ["@finance"], "backup": {"users": mail("lee")}}, {"groups": ["@support"]}]
    gateway = await ruled(rule(ttl="10ms", on_expiry=FORWARD, approvers={"each": entries}))
    await happened(gateway, request_id := await gateway.ask(), "escalated")

    names = ["lee", "ana", "sue"]
    assert await vote(gateway, request_id, *names) == settled_by_last(names)


async def test_a_grant_lasts_while_its_givers_fill_every_entry(ruled, slack, vote, groups):
    call = Caller(await ruled(rule(approvers=BOTH, grants={"up_to": "1h"})))
    asked = await call(call_id="1")
    await vote(call.gateway, asked["id"], "ana", "ben", scope=Scope(seconds=600))
    assert (await call(call_id="2"))["verdict"] == "allow"

    groups["support"].members.remove(slack.user("ben").id)
    await call.gateway.stop()
    await call.gateway.start()

    assert (await call(call_id="3"))["verdict"] == "pending"


async def test_bulk_answers_need_each_too(ruled, slack):
    gateway = await ruled(rule(approvers=BOTH))
    ids, digest = await burst(gateway)
    assert "Each needs one from @finance and one from @support" in digest.text

    for name, state in (("ana", "pending"), ("fay", "pending"), ("sue", "resolved")):
        await review(slack.person(name), digest)
        await answer_page(slack, slack.person(name), "Approve")
        assert {each.state for each in await gateway.core.store.get_all(ids)} == {state}


async def test_an_entry_that_nobody_can_fill_is_reported(ruled, slack):
    gateway = await ruled(rule(users=mail("ana", "fay"), approvers=BOTH))
    async with web_session() as session:
        checkup = Checkup(web_client(slack.bot_token, slack.api_url, session))
        found = [each async for each in checkup.directory(gateway.core.policy())]
    await gateway.ask()

    assert ["too few of @support" in e.fact for e in found if e.level == "failure"] == [True]
    await slack.wait_for_message("#alerts", "too few of @support")
