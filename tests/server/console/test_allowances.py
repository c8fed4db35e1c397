import pytest

from tests.server.console.support import call

TRIAL = {"Tool": "refund", "Arguments": '{"amount": 5}'}


@pytest.fixture
def rules():
    return """
rules:
  - name: small
    when: key == "refund" && values.amount < 10
    decide: {decision: approve}
    budget: {per: 1h, sum: values.amount, at_most: 20}
  - {name: deploys, when: key == "deploy", grants: {up_to: 1h, uses: 5}}
"""


async def state(gateway, request_id):
    return (await gateway.status(request_id))["state"]


async def granted(ana, gateway):
    request_id = await call(gateway, "deploy", build=1)
    form = await (await ana.request(request_id)).follow("Allow for…")
    return request_id, await form.press("Allow")


async def test_a_grant_is_given_only_as_the_page_has_put_it(ana, gateway):
    first, second = [await call(gateway, "deploy", build=build) for build in (1, 2)]
    form = await (await ana.request(first)).follow("Allow for…")
    other_tab = await (await ana.request(first)).follow("Allow for…")
    assert "with exactly these arguments" in form.text and "0 other open requests" in form.text

    wider = await form.press("Allow", {"Allow any value of": ["build"]})
    assert "with any build" in wider.text and "1 other open request" in wider.text
    third = await call(gateway, "deploy", build=3)
    wider = await wider.press("Allow")
    assert ("2 other open requests" in wider.text, await state(gateway, first)) == (True, "pending")
    assert "Allowed until" in (await wider.press("Allow")).text
    narrower = await other_tab.press("Allow")
    assert narrower.status == 403 and "is recorded" not in narrower.text

    for each in (second, third):
        assert (await gateway.outcome(each))["response"] == {"decision": "approve"}


async def test_a_live_grant_is_listed_tried_and_revoked(ana, browser, gateway):
    request_id, _ = await granted(ana, gateway)
    assert "Revoke" not in (await (await browser("audrey")).get("/console/rules")).buttons
    rules = await (await browser("otto")).get("/console/rules")
    assert "may run deploy" in rules.text and "given by Ana" in rules.text
    tried = await rules.press("Try it", {"Tool": "deploy", "Arguments": '{"build": 1}'})
    assert "unless a grant covers it" in tried.text
    assert "as a grant covers it" in (await tried.press("Try it", channel="#ops")).text

    assert "may run deploy" not in (await rules.press("Revoke")).text
    assert await gateway.core.grants.live() == []
    history = await gateway.core.queries.history(request_id)
    assert [e["verified_by"] for e in history if e["event"] == "grant_revoked"] == ["slack"]


async def test_a_grants_giver_revokes_it_on_its_request(ana, gateway):
    _, page = await granted(ana, gateway)

    assert "revoked by Ana" in (await page.press("Revoke")).text


async def test_a_budget_shows_what_is_spent(browser, gateway):
    await call(gateway, "refund", amount=7.5)

    rules = await (await browser("audrey")).get("/console/rules")

    assert "At most 20 of values.amount in 1 h" in rules.text and "small 7.5 of 20" in rules.text
    assert "while the budget lasts" in (await rules.press("Try it", TRIAL)).text


async def test_an_agent_is_paused_on_the_spot(browser, gateway):
    otto = await browser("otto")

    page = await (await otto.get("/console/overview")).press("Pause", {"Reason": "Odd refunds"})
    assert "By Otto" in page.text and "Odd refunds" in page.text
    assert await state(gateway, await call(gateway, "refund", amount=5)) == "pending"
    tried = await (await otto.get("/console/rules")).press("Try it", TRIAL)
    assert "the agent is paused" in tried.text
    await page.press("Unpause")

    assert await gateway.core.allowances.paused() == {}
