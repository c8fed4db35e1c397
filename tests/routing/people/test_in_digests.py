"""Mentions, groups, covers and questions, for requests that have no card of their own."""

import pytest

from hgateway_routing.requests.answering import Actor
from tests.routing.conversations.support import ASK, POLLS, reply
from tests.routing.people.support import APPROVE, FORWARD, go_away, mail, rule
from tests.support.digests import (
    all_posted,
    answer_page,
    burst,
    fall_due,
    label,
    responses,
    restart,
    review,
)
from tests.support.harness import eventually
from tests.support.pacing import reopen, shut

BOTH = {"users": mail("ana", "ben"), "required": 2}


async def direct_burst(gateway, to):
    await shut(gateway, to)
    ids = [await gateway.ask(restart(n), channels=()) for n in range(1, 13)]
    for each in ids:
        await has_card(gateway, each, to)
    await reopen(gateway, to)
    await all_posted(gateway, ids)
    return ids


async def has_card(gateway, request_id, to):
    async def probe():
        return any(card.to == to for card in (await gateway.core.store.get(request_id)).cards)

    await eventually(probe)


@pytest.mark.parametrize(("voted", "reminded"), [(11, ["@Ana", "@Ben"]), (12, ["@Ben"])])
async def test_a_reminder_is_for_whoever_has_any_left(voted, reminded, ruled, slack, ana):
    gateway = await ruled(rule(approvers=BOTH, remind_every="1h"))
    ids, digest = await burst(gateway)
    for each in ids[:voted]:
        await gateway.core.approvers.answer(each, Actor(ana.id), APPROVE)

    await fall_due(gateway, ids[:1])

    assert (await slack.until(lambda: digest.replies))[0].pings == reminded


async def test_it_stops_waiting_for_someone_who_has_voted_on_all(ruled, slack, ana):
    _, digest = await burst(await ruled(rule(approvers=BOTH)))
    assert "Waiting for @Ana and @Ben" in digest.text

    await review(ana, digest)
    await answer_page(slack, ana, "Approve")

    await slack.until(lambda: "Waiting for @Ben" in digest.text)


async def test_mentions_that_slack_held_up_follow_once(ruled, slack):
    gateway = await ruled(rule(approvers={"groups": ["@finance-leads"]}))
    slack.faults.add("usergroups.list", times=None, error="internal_error")
    _, digest = await burst(gateway)
    assert digest.pings == []

    slack.faults.clear()

    await slack.until(lambda: digest.replies)
    await all_posted(gateway, [await gateway.ask(key="behind the mentions")])
    assert [each.pings for each in digest.replies] == [["@finance-leads"]]


@pytest.mark.slow
async def test_a_groups_member_gets_a_digest_and_answers_for_all(ruled, slack, ana):
    slack.add_group("oncall", ["ana", "ben"])
    gateway = await ruled(rule(groups=["@oncall"]))
    ids = await direct_burst(gateway, f"@{ana.id.lower()}")

    await review(ana, await slack.wait_for_message("@ana", "a member of @oncall"))
    await answer_page(slack, ana, "Approve")

    assert await responses(gateway, ids) == [APPROVE] * 12


@pytest.mark.parametrize("may_cover", [True, False])
async def test_a_cover_in_bulk_has_the_absent_persons_vote_at_most(may_cover, ruled, slack, ana):
    approvers = BOTH | {"cover": may_cover}
    gateway = await ruled(rule(users=mail("ana"), channels=["#ops"], approvers=approvers))
    await go_away(slack, "ana", "cho")
    ids = await direct_burst(gateway, f"@{(cho := slack.person('cho')).id.lower()}")

    await review(cho, await slack.wait_for_message("@cho", "cover for @Ana"))
    news = (await answer_page(slack, cho, "Approve")).text
    await gateway.core.approvers.answer(ids[0], Actor(ana.id), APPROVE)

    assert f"took effect for {12 * may_cover} of 12" in news
    votes = [len(each.votes) for each in await gateway.core.store.get_all(ids)]
    assert votes == [1, *[may_cover] * 11]


async def test_a_forward_to_a_cover_whose_copy_is_in_a_digest_gets_a_card(ruled, slack, ben):
    gateway = await ruled(rule(users=mail("ana", "ben")))
    await go_away(slack, "ana", "cho")
    ids = await direct_burst(gateway, f"@{(cho := slack.person('cho')).id.lower()}")

    for each in ids[:2]:
        await gateway.core.approvers.forward(each, Actor(ben.id), f"@{cho.id}", f"See {each}")

    for each in ids[:2]:
        assert "Approve" in (await slack.wait_for_message("@cho", f"See {each}")).buttons


async def test_a_backup_answers_in_bulk_only_what_has_escalated(ruled, slack):
    approvers = {"users": mail("ana"), "backup": {"users": mail("lead")}}
    gateway = await ruled(rule(approvers=approvers, ttl="1h", on_expiry=FORWARD))
    ids, digest = await burst(gateway)
    await fall_due(gateway, ids[:3])

    await review(lead := slack.person("lead"), digest)

    assert "You are a backup" in (await answer_page(slack, lead, "Approve")).text
    assert await responses(gateway, ids) == [APPROVE] * 3 + [None] * 9


async def test_a_reply_says_which_of_the_like_requests_it_is_about(gateway, slack, ana):
    ids, digest = await burst(gateway, delivery=POLLS)
    await ana.choose(await review(ana, digest), "Open one…", label(4))
    await ana.click(await ana.wait_for_modal("Back to the list"), ASK)
    await slack.until(lambda: "Question" in ana.modal.inputs)
    await ana.submit({"Question": "Why this host?"})

    await reply(gateway, ids[3], "It is slow.")

    assert "host: web-4" in (await slack.wait_for_message("@ana", "It is slow.")).text


async def test_a_mention_under_a_digest_is_told_how_to_ask(gateway, slack, ana):
    _, digest = await burst(gateway, delivery=POLLS)

    ana.reply(digest, "@hgateway why these?")

    assert "Open one…" in await ana.wait_for_notice("not sent")
