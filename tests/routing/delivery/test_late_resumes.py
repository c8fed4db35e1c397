"""A resume that the gateway gave up on can reach the server after the one that replaced it."""

import json

import httpx
import pytest

from hgateway_routing.delivery.langgraph.client import Thread as ServerThread
from hgateway_routing.errors import AgentUnreachable
from tests.support.harness import eventually
from tests.support.threads import Thread, answer, delivery_ends


@pytest.mark.parametrize("graph", ["two", "existing_two"])
async def test_a_repeat_that_the_graph_turns_down_does_not_fail_the_delivery(
    served, langgraph, relay, client, slack, monkeypatch, graph
):
    async def unreachable(*_, **__):
        raise AgentUnreachable("cut off")

    async def has_posted():
        return relay.posts

    relay.plan += ["lose_request"] * 100
    thread = await Thread.start(client, graph)
    card = await answer(slack, "first")
    path, resume = (await eventually(has_posted, within=60))[0]
    with monkeypatch.context() as patch:
        patch.setattr(ServerThread, "runs", unreachable)
        async with httpx.AsyncClient(base_url=langgraph.url) as http:
            for _ in range(2):
                (await http.post(path, json=json.loads(resume))).raise_for_status()
                await thread.at_rest()
        relay.plan.clear()

    await slack.until(lambda: "resumed" in card.text, within=60)
    assert "failed" not in card.text
    await delivery_ends(served, card, "delivered")
    await answer(slack, "second", "reject")
    assert (await thread.result())["log"] == ["first=approve", "second=reject"]
