"""A preview says what would become of a call, and changes nothing."""

from hgateway_routing.requests.answering import Actor
from hgateway_routing.requests.events import ADMIN
from hgateway_routing.requests.terms import Scope
from hgateway_sdk._shared import CallBody
from tests.support.callers import allow, deny

BUDGETED = allow("values.amount < 50", "small") | {"budget": {"count": 1, "per": "1h"}}


async def preview(call, **args):
    core = call.gateway.core
    body, policy = CallBody(tool="refund", args=args, attempt="-"), core.policy()
    return await core.previews.of(
        await core.previews.posted(policy, policy.agents["default"], body), 0
    )


async def test_it_counts_a_budget_without_spending_it(start):
    call = await start(BUDGETED)
    for _ in range(2):
        assert (await preview(call, amount=5)).request.terms.decision == {"decision": "approve"}
    assert await call.audit() == []

    assert (await call(args={"amount": 5}))["verdict"] == "allow"

    terms = (await preview(call, amount=6)).request.terms
    assert (terms.decision, terms.withheld) == (None, "the budget of rule small is spent")
    assert (await call(args={"amount": 6}))["verdict"] == "pending"


async def test_a_pause_withholds_an_approval_and_no_refusal(start):
    call = await start(BUDGETED, deny("values.amount > 100"))
    await call.gateway.core.allowances.set_paused("default", ADMIN, None, is_paused=True)

    assert (await preview(call, amount=5)).request.terms.withheld == "the agent is paused"
    assert (await preview(call, amount=500)).request.terms.decision == {"decision": "reject"}


async def test_it_masks_as_the_gateway_does_on_arrival(start):
    call = await start(allow('values.password == "hunter2"'))

    found = await preview(call, password="hunter2")

    assert "is masked" in found.matches[0].doubt and found.request.terms.decision is None
    assert (await call(args={"password": "hunter2"}))["verdict"] == "pending"


async def test_it_finds_a_grant_without_using_it(start, slack):
    call = await start({"name": "some", "when": "true", "grants": {"up_to": "1h", "uses": 1}})
    core, origin = call.gateway.core, (await call(args={"amount": 5}))["id"]
    await slack.wait_for_message("#ops", "refund")
    ana, scope = Actor(slack.user("ana").id), Scope(seconds=60, free=("amount",))
    await core.grants.give(await core.store.get(origin), ana, scope)

    for _ in range(2):
        assert (await preview(call, amount=6)).request.terms.grant.origin == origin
    assert (await call(args={"amount": 6}))["verdict"] == "allow"
    assert (await preview(call, amount=7)).request.terms.decision is None
