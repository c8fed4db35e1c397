"""Over HTTP, a question that comes again with something else in it gets no earlier answer."""

import pytest

from tests.support.harness import body

SMALL = {"name": "small", "when": "state.amount <= 20", "decide": {"decision": "approve"}}
SAME = {"thread_id": "thread-1"}


async def is_refused(gateway, wire):
    reply = await gateway.register(wire)
    return (reply.status_code, reply.json().get("code")) == (409, "content_changed")


@pytest.mark.parametrize("is_answered", [True, False])
async def test_other_content_is_a_conflict(gateway, slack, is_answered):
    request = await gateway.ask("Run SELECT 1?", **SAME)
    card = await slack.wait_for_message("#ops")
    if is_answered:
        await slack.person("ana").click(card, "Approve")

    assert await is_refused(gateway, body("Run DROP TABLE users?", **SAME))
    assert await gateway.ask("Run SELECT 1?", **SAME) == request
    assert await gateway.ask("Run DROP TABLE users?", occurrence=1, **SAME) != request


async def test_so_is_a_state_that_the_rules_judge_otherwise(ruled):
    gateway = await ruled(SMALL)
    request = await gateway.ask(state={"amount": 10}, **SAME)

    assert await is_refused(gateway, body(state={"amount": 50_000}, **SAME))
    assert await gateway.ask(state={"amount": 10, "tries": 2}, **SAME) == request


async def test_a_client_that_checks_for_itself_is_told(gateway):
    await gateway.ask("Run SELECT 1?", delivery={"envelope": True}, **SAME)
    reply = await gateway.register(body("Run DROP?", delivery={"envelope": True}, **SAME))

    assert (reply.status_code, reply.json()["content_changed"]) == (200, True)
