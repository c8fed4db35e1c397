"""A default that goes ahead waits until Slack is seen to know who requested it."""

import pytest

from tests.support.harness import eventually

QUICK = {
    "name": "quick",
    "when": True,
    "approvers": {"requester": "state.by"},
    "ttl": "10ms",
    "default_response": {"decision": "approve"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ana", "nobody"])
async def test_a_short_ttl_does_not_beat_the_check(name, ruled, slack):
    gateway = await ruled(QUICK)
    slack.faults.add("users.lookupByEmail", times=None, error="internal_error")
    request_id = await gateway.ask(state={"by": f"{name}@example.com"})

    async def has_timed_out():
        request = await gateway.core.store.get(request_id)
        return request.outcome or request.deadline is None

    await eventually(has_timed_out)
    assert (await gateway.status(request_id))["state"] == "pending"
    slack.faults.clear()

    if name == "ana":
        assert (await gateway.outcome(request_id))["response"] == {"decision": "approve"}
    else:
        await slack.wait_for_message("#alerts", "can only be refused")
        assert (await gateway.status(request_id))["state"] == "pending"
