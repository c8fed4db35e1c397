"""Outcomes pushed to an agent in any language."""

import pytest

from hgateway_routing.delivery import dispatch
from tests.support.harness import eventually


async def approve(gateway, slack):
    request_id = await gateway.ask()
    card = await slack.wait_for_message("#ops")
    await slack.person("ana").click(card, "Approve")
    return request_id, card


@pytest.mark.slow
async def test_an_outcome_is_signed_and_retried_under_one_id(receiver, idle_gateway, slack):
    receiver.statuses += [500, 302]
    request_id, _ = await approve(idle_gateway, slack)

    for _ in range(3):
        webhook_id, payload = await receiver.received.get()
        assert (webhook_id, payload["type"]) == (request_id, "request.resolved")
        assert payload["data"] == await idle_gateway.status(request_id)

    await eventually(lambda: idle_gateway.core.queries.count("finished"))
    assert receiver.received.empty()


async def test_a_withdrawal_is_an_outcome_too(receiver, idle_gateway):
    await idle_gateway.http.delete(f"/api/v1/sdk/hitl/{await idle_gateway.ask()}?reason=sold+out")

    _, payload = await receiver.received.get()

    assert (payload["type"], payload["data"]["reason"]) == ("request.withdrawn", "sold out")


@pytest.mark.parametrize(("status", "patience"), [(410, 3600), (503, 0)])
async def test_a_delivery_that_is_given_up_alerts_and_keeps_the_answer(
    receiver, idle_gateway, slack, monkeypatch, status, patience
):
    monkeypatch.setattr(dispatch, "PATIENCE_SECONDS", patience)
    receiver.statuses.append(status)

    request_id, card = await approve(idle_gateway, slack)

    await slack.until(lambda: f"the webhook answered {status}" in card.text)
    await slack.wait_for_message("#alerts", containing=request_id)
    assert await idle_gateway.in_stage("failed") == [request_id]
    assert (await idle_gateway.status(request_id))["response"] == {"decision": "approve"}
