"""What a grant covers, what it never does, and how it ends."""

import asyncio
import json
import uuid
from unittest.mock import AsyncMock

import pytest

import hgateway_sdk as hg
from hgateway_routing.audit.search import Search
from hgateway_routing.requests.answering import Actor
from hgateway_routing.requests.terms import Scope
from tests.support.admin import hgateway, write
from tests.support.agents import shows
from tests.support.callers import deny

ARGS = {"host": "web-1", "amount": 100}
LEADS = {"groups": ["@finance-leads"]}
FREE = {"Allow any value of": ["amount"]}


def offering(when="values.amount < 500", up_to="1h", uses=10, **more):
    return {"name": "usual", "when": when, "grants": {"up_to": up_to, "uses": uses}, **more}


async def made(call, tool="restart", *, args=None, **changes):
    more = {
        name: changes.pop(name)
        for name in ("session", "server", "state", "features", "args_digest")
        if name in changes
    }
    return await call(tool, args or ARGS | changes, call_id=uuid.uuid4().hex, **more)


async def is_covered(call, *tool, **changes):
    return (await made(call, *tool, **changes))["verdict"] == "allow"


async def allow_for(slack, values=None, name="ana"):
    person = slack.person(name)
    await slack.until(lambda: slack.messages("#ops"), 10, what="a card")
    await person.click(card := slack.messages("#ops")[0], "Allow for…")
    await person.wait_for_modal("without asking")
    await person.submit(values)
    return card


@pytest.fixture
def granted(start, slack):
    async def granted(*rules, form=None, **first):
        call = await start(*rules or [offering()])
        await made(call, **first)
        await shows(slack, card := await allow_for(slack, form), "Allowed until")
        return call, card

    return granted


async def test_it_starts_at_exactly_this_call(granted, slack):
    call, card = await granted(server="fleet")
    assert "may run restart on fleet with exactly these arguments" in card.text
    verdict = await made(call, server="fleet")
    assert (verdict["verdict"], verdict["resolution"]["source"]) == ("allow", "policy")
    for other in ({"amount": 101}, {"force": True}, {"args_digest": "x"}, {"server": "other"}):
        assert not await is_covered(call, **{"server": "fleet"} | other)
    assert not await is_covered(call, "stop", server="fleet")

    await shows(slack, card, "used 1 of 10")
    (use,) = [
        each for each in await call.audit() if each["event"] == "resolved" and "grant" in each
    ]
    assert use["grant"]["id"] == verdict["resolution"]["grant"]
    assert [each["name"] for each in use["grant"]["givers"]] == ["Ana"]
    page = await call.gateway.core.decisions.page(Search("has(decision.grant)"), 10)
    assert [each.grant["givers"][0]["email"] for each in page.decisions] == ["ana@example.com"]


async def test_a_freed_argument_stays_within_the_rules(granted):
    stricter = {"name": "odd", "when": "values.amount == 13", "approvers": LEADS}
    elsewhere = {"name": "even", "when": "values.amount == 14", "channels": "#general"}
    call, card = await granted(
        offering(), stricter, elsewhere, deny("values.amount == 15"), form=FREE
    )
    assert "with any amount, and the others as here" in card.text
    assert await is_covered(call, amount=499)
    for other in (*({"amount": n} for n in (13, 14, 15, 50_000, "7")), {"host": "db-1"}):
        assert not await is_covered(call, **other), other
    assert not await is_covered(call, features={"approvers": {"users": ["ana@example.com"]}})
    assert not await is_covered(call, features={"approvers": {"requester": "ana@example.com"}})
    assert not await is_covered(
        call, features={"routing": {"primary": {"users": ["ben@example.com"]}}}
    )


async def test_it_can_be_narrowed_to_the_session(granted):
    call, _ = await granted(form={"Narrow it": ["Only in this session"]}, session="s1")
    assert [await is_covered(call, session=each) for each in ("s1", "s2", None)] == [
        True,
        False,
        False,
    ]


async def test_no_grant_is_offered_under_a_stricter_rule(start, slack):
    call = await start(offering(), {"name": "leads", "when": "true", "approvers": LEADS})
    await made(call)
    assert "Allow for…" not in (await slack.wait_for_message("#ops")).buttons


@pytest.mark.parametrize("shown", ["[masked]", "+** * ** ** 56 78"])
async def test_what_is_masked_cannot_be_held_the_same(start, slack, shown):
    call = await start(offering())
    await made(call, token=shown, args_digest="x")
    await allow_for(slack, FREE)
    await slack.person("ana").wait_for_modal("token is masked")
    assert await call.gateway.core.grants.live() == []


async def test_nor_can_any_of_a_question_that_is_no_call(start, slack):
    gateway = (await start(offering("true"))).gateway
    await gateway.ask(tool_args={"token": "[masked]"})
    await allow_for(slack)
    await slack.person("ana").wait_for_modal("token is masked")
    assert await gateway.core.grants.live() == []


async def test_the_form_promises_nothing_more_of_a_paused_agent(start, slack, admin):
    call, ana = await start(offering()), slack.person("ana")
    await made(call), await made(call)
    await hgateway("pause", "default")
    await ana.click(await slack.wait_for_message("#ops"), "Allow for…")
    await ana.wait_for_modal("and 0 other open requests now")


async def test_the_form_says_what_it_settles_now_and_settles_that(start, slack):
    call, ana = await start(offering()), slack.person("ana")
    ids = [(await made(call, amount=n))["id"] for n in (100, 100, 200, 300, 900)]
    await slack.wait_for_message("#ops", "amount: 900")
    await ana.click(slack.messages("#ops")[0], "Allow for…")
    await ana.wait_for_modal("and 1 other open request now")
    await ana.submit(FREE)
    assert "3 other open requests" in ana.modal.text and "Nothing is recorded yet" in ana.modal.text
    await ana.choose(form := ana.modal, "For", "15 minutes")
    await slack.until(lambda: "For 15 minutes" in form.text, 10, what="the form's words")
    await ana.submit()
    assert [(await call.gateway.outcome(each))["state"] for each in ids[:4]] == ["resolved"] * 4
    assert (await call.gateway.status(ids[4]))["state"] == "pending"
    await slack.wait_for_message("#ops", "under a grant from @Ana")


async def test_it_needs_as_many_people_and_allows_what_they_all_did(start, slack):
    call = await start(offering(approvers=LEADS | {"required": 2}))
    await made(call)
    card = await allow_for(slack, {"Allow any value of": ["amount", "host"]})
    await shows(slack, card, "would allow like ones too")
    assert await call.gateway.core.grants.live() == []
    await allow_for(slack, FREE, "ben")
    await shows(slack, card, "Allowed until")
    assert (await is_covered(call, amount=1), await is_covered(call, host="db")) == (True, False)


async def test_a_plain_second_approval_makes_no_grant(start, slack):
    call = await start(offering(approvers=LEADS | {"required": 2}))
    first = await made(call)
    await slack.person("ben").click(await allow_for(slack), "Approve")
    assert (await call.gateway.outcome(first["id"]))["state"] == "resolved"
    assert not await is_covered(call)


@pytest.mark.slow
async def test_racing_calls_get_no_more_than_its_uses(granted, replica, slack):
    call, card = await granted(offering(uses=3))
    callers = [call, await replica()]
    assert sum(await asyncio.gather(*(is_covered(callers[n % 2]) for n in range(8)))) == 3
    await shows(slack, card, "its uses have run out · used 3 of 3")
    assert "Revoke" not in card.buttons


@pytest.mark.slow
async def test_it_ends_with_its_time(granted, slack):
    call, card = await granted(offering(up_to="1s"))
    await shows(slack, card, "its time has run out")
    assert not await is_covered(call)


async def test_an_approver_revokes_it_on_the_card_or_at_home(granted, slack):
    call, card = await granted(offering(approvers=LEADS))
    await slack.person("cho").click(card, "Revoke")
    assert "Live grants" not in (await slack.person("cho").open_home()).text
    assert await is_covered(call)
    ben = slack.person("ben")
    await ben.click(await ben.open_home(), "Revoke")
    assert not await is_covered(call)
    await shows(slack, card, "revoked by @Ben")


async def test_an_operator_lists_pauses_and_revokes_it(granted, admin):
    call, _ = await granted(form=FREE)
    (grant,) = json.loads((await hgateway("grants", "list", "--json")).out)
    assert (grant["free"], grant["values"]) == (["amount"], {"host": "web-1"})
    assert 'any amount, host="web-1"' in (await hgateway("grants", "list")).out
    await hgateway("pause", "default")
    assert not await is_covered(call)
    await hgateway("unpause", "default")
    assert await is_covered(call)
    await hgateway("grants", "revoke", grant["id"])
    assert not await is_covered(call)
    assert "No grant" in (await hgateway("grants", "list")).out
    assert "no such grant" in (await hgateway("grants", "revoke", "grant_1")).err


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        (offering() | {"name": "renamed"}, "its rule no longer offers grants"),
        (offering("values.amount < 50000"), "condition has changed"),
        (offering(approvers={"users": "ben@example.com"}), "may no longer approve"),
    ],
)
async def test_it_ends_with_its_rule_or_its_givers_authority(granted, start, slack, rule, why):
    call, card = await granted()
    await call.gateway.stop()
    call = await start(rule)
    assert not await is_covered(call)
    assert await call.gateway.core.grants.live() == []
    await shows(slack, card, why)


async def test_it_covers_the_very_same_question_of_any_agent_code(start, slack):
    gateway = (await start(offering("true"))).gateway
    await gateway.ask("Flush the cache?")
    await shows(slack, await allow_for(slack), "Allowed until")
    answer = await hg.aask("ship", hg.BinaryApprovalContent("Flush the cache?"), channels="#ops")
    assert (answer, hg.last_resolution().grant[:6]) == ({"decision": "approve"}, "grant_")
    assert (await gateway.status(await gateway.ask("Drop the table?")))["state"] == "pending"


async def test_the_card_and_the_form_tell_of_a_pause(start, slack, admin):
    call, ana = await start(offering()), slack.person("ana")
    await made(call)
    await ana.click(card := await slack.wait_for_message("#ops"), "Allow for…")
    assert "paused" not in card.text + (await ana.wait_for_modal("without asking")).text

    await hgateway("pause", "default")
    await ana.submit()
    assert "Nothing is recorded yet" in (await ana.wait_for_modal("The agent is paused")).text
    await made(call, "stop")
    assert "The agent was paused" in (await slack.wait_for_message("#ops", "Run stop")).text
    await ana.submit()
    await shows(slack, card, "Allowed until")
    assert "can approve for default again" in (await hgateway("unpause", "default")).out


async def test_a_replay_credits_a_grant_to_its_givers(granted, admin):
    call, _ = await granted()
    assert await is_covered(call)
    write("rules: [{name: never, when: 'true', decide: {decision: reject}}]", "new.yml")
    said = (await hgateway("rules", "replay", "new.yml")).out
    assert "approved under a grant from ana@example.com" in said


async def test_a_call_reads_only_the_grants_that_are_like_it(start, slack, monkeypatch):
    call = await start(offering())
    core, ana = call.gateway.core, Actor(slack.person("ana").id)
    for number in range(5):
        await made(call, host=f"web-{number}")
        (request_id,) = await core.keyspace.redis.zrange(core.keyspace.key("stage:pending"), 0, -1)
        scope = Scope(seconds=600, free=("amount",) * (number % 2))
        await core.grants.give(await core.store.get(request_id), ana, scope)
    assert await is_covered(call, host="web-4", amount=100.0)
    monkeypatch.setattr(
        core.store, "get_readable", read := AsyncMock(wraps=core.store.get_readable)
    )

    assert await is_covered(call, host="web-3", amount=7)
    assert not await is_covered(call, host="web-2", amount=7)

    assert max(len(each.args[0]) for each in read.call_args_list) == 1
