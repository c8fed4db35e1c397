"""The gateway is killed while it finds people, and whoever is found still gets one card."""

from contextlib import suppress

import httpx
import pytest

from tests.routing.people.support import APPROVE, FORWARD, go_away, mail, rule
from tests.support.harness import body
from tests.support.repeats import for_release
from tests.support.replicas import killed_at

pytestmark = pytest.mark.slow

WAYS_TO_CHO = {
    "group_resolved": rule(groups=["@oncall"]),
    "covered": rule(users=mail("ana"), approvers={"cover": True}),
    "escalated": rule(
        ttl="10ms",
        on_expiry=FORWARD,
        approvers={"users": mail("ben"), "backup": {"users": mail("cho")}},
    ),
}


@pytest.mark.parametrize("moment", ["after", *for_release("before")])
@pytest.mark.parametrize("event", ["group_resolved", "escalated", *for_release("covered")])
async def test_a_kill_loses_and_repeats_no_card(event, moment, ruled, slack, tmp_path):
    slack.add_group("oncall", ["cho"])
    gateway, wire = await ruled(WAYS_TO_CHO[event]), body()
    await go_away(slack, "ana", "cho")

    async with killed_at(f"{moment}:{event}", gateway, tmp_path):
        with suppress(httpx.TransportError):
            await gateway.register(wire)
    request_id = (await gateway.register(wire)).json()["hitl_instance_id"]

    card = await slack.wait_for_message("@cho", "Ship it?", within=30)
    await slack.person("cho").click(card, "Approve")
    assert (await gateway.outcome(request_id))["response"] == APPROVE
    assert (await gateway.events(request_id)).count(event) == 1
    assert [each for each in slack.messages("@cho") if "Ship it?" in each.text] == [card]
