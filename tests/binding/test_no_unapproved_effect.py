"""Over seeded rules, edits, votes, replays and retries, what is paid is what was approved."""

import asyncio
from collections import Counter, defaultdict

import pytest

import hgateway_sdk as hg
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.requests.answering import Actor
from tests.binding.stories import Story
from tests.support.repeats import for_release
from tests.support.servers import AGENT_KEY

STORIES, MOST_VOTES = 80, 25


class Noting(hg.HttpGatewayTransport):
    """Notes each thread's latest request, and the amount that it proposes."""

    def __init__(self, url):
        super().__init__(url, "/api/v1/sdk/hitl/register", 30)
        self.latest = defaultdict(tuple)

    def register(self, wire, *, agent_api_key=AGENT_KEY):
        ack = super().register(wire, agent_api_key=agent_api_key)
        proposed = wire["content"]["modifiable"][0]["value"]
        self.latest[wire["runtime"]["thread_id"]] = ack.hitl_instance_id, proposed
        return ack


async def cast(story, vote, gateway):
    response = {"decision": "reject" if vote.amount is None else "approve"}
    response |= {"values": {"amount": vote.amount}} if vote.is_edit else {}
    actor = Actor(gateway.slack.user(vote.person).id)
    # Logged first, since the graph may pay before the call returns.
    story.log.append(vote)
    try:
        await gateway.core.approvers.answer(vote.request, actor, response)
    except (Denied, EditRefused):
        story.log = [each for each in story.log if each is not vote]


async def play(story, gateway, latest):
    graph, given = story.graph_and_input(gateway.slack.user(story.requester).id)
    run = asyncio.create_task(hg.arun(graph, given, {"configurable": {"thread_id": story.key}}))
    votes = 0
    while not run.done():
        request, *proposed = latest[story.key] or [None]
        if not request or (await gateway.core.store.get(request)).outcome:
            await asyncio.wait([run], timeout=0.02)
        elif (votes := votes + 1) > MOST_VOTES:
            await gateway.http.delete(f"/api/v1/sdk/hitl/{request}")
        else:
            await cast(story, story.next_vote(request, *proposed), gateway)
    assert isinstance(run.exception(), hg.RequestWithdrawn | hg.ContentChanged | None)


async def played(ruled):
    """Stops at the first fault."""
    stories = [Story(seed) for seed in range(STORIES)]
    gateway = await ruled(*(rule for story in stories for rule in story.rules()))
    hg.init(transport := Noting(gateway.url))
    for start in range(0, STORIES, 4):
        await asyncio.gather(*(play(e, gateway, transport.latest) for e in stories[start:][:4]))
        if any(any(each.faults()) for each in stories):
            break
    return stories


async def test_nothing_is_paid_without_the_approval_that_its_amount_needs(ruled):
    stories = await played(ruled)

    assert {each.key: [*each.faults(), each.log] for each in stories if any(each.faults())} == {}
    paid = [each for each in stories if each.paid]
    assert min(Counter(each.shape for each in paid).values()) >= 5
    assert sum(each.paid[0] not in each.prices for each in paid) >= 10


async def _nothing(*_):
    return None


GUARDS = {
    "edits meet the rules": (
        "hgateway_routing.requests.answering.terms_for_edits",
        lambda _, terms, *rest: terms,
    ),
    "an edit changes the state": (
        "hgateway_routing.rules.facts._with_edits",
        lambda value, *_: value,
    ),
    "only approvers count": ("hgateway_routing.people.access.Access._approves", _nothing),
    "an answer covers its content": ("hgateway_sdk._answer.Answer.covers", lambda *_: True),
    "a retry reads the later card": ("hgateway_sdk._langgraph.ledger._replacing", lambda *_: []),
}
FIRST_GUARD, *OTHER_GUARDS = GUARDS


@pytest.mark.slow
@pytest.mark.parametrize("guard", [FIRST_GUARD, *for_release(*OTHER_GUARDS)])
async def test_it_fails_without_a_guard(ruled, monkeypatch, guard):
    monkeypatch.setattr(*GUARDS[guard])

    assert any(any(each.faults()) for each in await played(ruled))
