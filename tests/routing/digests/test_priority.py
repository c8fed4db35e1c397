"""`priority` orders an agent's own cards, and the inbox."""

import pytest

import hgateway_sdk as hg
from hgateway_sdk._cascade import features_for
from hgateway_sdk._protocol.spec import feature_to_wire
from tests.support.harness import body
from tests.support.pacing import reopen, shut


async def test_cards_and_the_inbox_go_by_priority_and_then_by_age(gateway, slack):
    await shut(gateway, "#ops")
    asked = ["low", "normal", "urgent", "low", "urgent", "normal"]
    ids = [await gateway.ask(f"Number {n}?", priority=each) for n, each in enumerate(asked)]

    await reopen(gateway, "#ops")
    await slack.wait_for_message("#ops", "Number 3?")

    order = [2, 4, 1, 5, 0, 3]
    for number, card in zip(order, slack.messages("#ops"), strict=True):
        assert f"Number {number}?" in card.text
    inbox = await gateway.core.approvers.inbox(slack.user("ana").id, 5)
    assert [each.id for each in inbox.waiting] == [ids[n] for n in order[:5]]


@pytest.mark.slow
async def test_an_urgent_card_stays_first_when_slack_fails_once(gateway, slack):
    await shut(gateway, "#ops")
    await gateway.ask("Later?")
    await gateway.ask("Now?", priority="urgent")
    slack.faults.add("chat.postMessage", status=500)

    await reopen(gateway, "#ops")

    assert await slack.wait_for_message("#ops", "Later?") is slack.messages("#ops")[-1]
    assert "Now?" in slack.messages("#ops")[0].text


async def test_the_most_urgent_rule_wins_over_the_agent(idle_gateway, tmp_path):
    (tmp_path / "hgateway.yml").write_text(
        "rules:\n"
        "- {name: calm, when: true, priority: low}\n"
        "- {name: fire, when: key == 'fire', priority: urgent}\n"
    )
    gateway = await idle_gateway.start()

    ids = [await gateway.ask(priority="urgent"), await gateway.ask(key="fire", priority="low")]

    found = await gateway.core.store.get_all(ids)
    assert [each.terms.priority for each in found] == ["low", "urgent"]


async def test_an_unknown_priority_is_refused(gateway):
    with pytest.raises(hg.FeatureValidationError, match="one of low, normal, urgent"):
        hg.RunFeatures(priority="high")
    assert (await gateway.register(body(priority="high"))).status_code == 422


def test_it_is_sent_only_if_given():
    content = hg.BinaryApprovalContent("Ship?")
    assert feature_to_wire(features_for(content, {})) == {}
    assert feature_to_wire(features_for(content, {"priority": "low"})) == {"priority": "low"}


async def test_an_urgent_request_is_marked_on_its_card_and_on_home(gateway, slack):
    await gateway.ask("Later?")
    await gateway.ask("Now?", priority="urgent")
    assert "🔴 Urgent" in (await slack.wait_for_message("#ops", "Now?")).text
    assert "Urgent" not in (await slack.wait_for_message("#ops", "Later?")).text
    home = await slack.person("ana").open_home()
    assert home.text.count("🔴 Urgent") == 1
