"""User groups as recipients."""

import pytest

import hgateway_sdk as hg
from hgateway_routing.requests.posts import MOST_MEMBERS
from hgateway_sdk._cascade import features_for, layer
from hgateway_sdk._protocol.spec import feature_to_wire
from tests.routing.people.support import APPROVE, FORWARD, happened, rule


def test_groups_are_on_the_wire_only_when_used():
    def wire(**flat):
        features = features_for(hg.BinaryApprovalContent("Ship?"), layer(None, flat))
        return feature_to_wire(features)["routing"]

    assert wire(channels="#ops")["primary"] == {"channels": ["#ops"], "users": []}
    both = wire(groups="@oncall", secondary_groups=["@leads"])
    assert (both["primary"]["groups"], both["secondary"]["groups"]) == (["@oncall"], ["@leads"])


async def test_each_member_gets_a_card_but_no_guest(ruled, slack, ben):
    slack.add_group("oncall", ["ana", "ben", "gus"])
    gateway = await ruled(rule(groups=["@oncall"]))
    request_id = await gateway.ask()

    assert "member of @oncall" in (await slack.wait_for_message("@ana")).text
    await ben.click(await slack.wait_for_message("@ben"), "Approve")

    assert (await gateway.outcome(request_id))["response"] == APPROVE
    cards = (await gateway.core.store.get(request_id)).cards
    assert {card.user for card in cards} == {None, slack.user("ana").id, ben.id}


async def test_whoever_joins_the_group_later_finds_it_in_their_inbox(ruled, slack):
    group, cho = slack.add_group("oncall", ["ana"]), slack.person("cho")
    gateway = await ruled(rule(groups=["@oncall"]))
    request_id = await gateway.ask()
    await happened(gateway, request_id, "posted")
    assert "Nothing is waiting" in (await cho.open_home()).text

    group.members.add(cho.id)
    await cho.click(await cho.open_home(), "Approve")

    assert (await gateway.outcome(request_id))["response"] == APPROVE


@pytest.mark.parametrize(("size", "why"), [(0, "no member"), (MOST_MEMBERS + 1, "the most is 25")])
async def test_a_group_that_cannot_be_sent_to_alerts_and_reroutes(size, why, ruled, slack):
    slack.add_group("oncall", [slack.add_user(f"p{n}").name for n in range(size)])
    gateway = await ruled(rule(groups=["@oncall"], secondary_channels=["#finance"]))
    await gateway.ask()

    assert "The card for @oncall failed" in (await slack.wait_for_message("#alerts", why)).text
    await slack.wait_for_message("#finance", "could not be delivered to @oncall")


async def test_an_unknown_group_is_refused_at_once(gateway):
    with pytest.raises(Exception, match="Slack has no @nobody"):
        await hg.aask("ship", hg.BinaryApprovalContent("Ship?"), groups="@nobody")


async def test_it_escalates_to_a_group(ruled, slack):
    escalation = {"secondary_groups": ["@finance-leads"], "ttl": "10ms", "on_expiry": FORWARD}
    await (await ruled(rule(**escalation))).ask()

    await slack.wait_for_message("@ana", "Escalated here")
    await slack.wait_for_message("@ben", "Escalated here")
