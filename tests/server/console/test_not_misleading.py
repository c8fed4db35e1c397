"""A repeat shows the same success, what is left out is named, and figures are the real ones."""

import asyncio
import csv
import io
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import hgateway_sdk as hg
from hgateway_routing.requests import events
from hgateway_server.config import reload
from tests.server.console.support import ROLES, call, link_for
from tests.server.console.test_bulk import review
from tests.support.admin import write
from tests.support.harness import eventually
from tests.support.past import write_past

BUDGET = """
rules:
    - name: small
      when: key == "%s"
      decide: {decision: approve}
      budget: {per: 1d, count: %d}
"""
GRANTS = "rules: [{name: g, when: 'true', grants: {up_to: 1h, uses: 5}}]"
CAP = "rules: [{name: cap, when: 'values.amount > 500', decide: {decision: reject}}]"


@pytest.fixture(autouse=True)
def _quick_reloads(monkeypatch):
    monkeypatch.setattr(reload, "POLL_SECONDS", 0.05)


@pytest.fixture
async def ada(browser):
    return await browser("ada")


async def load(gateway, rules):
    before = gateway.core.policy()
    write(ROLES + rules)

    async def is_loaded():
        return gateway.core.policy().version != before.version

    await eventually(is_loaded)


async def exported(page, **entries):
    sheet = (await page.press("CSV", entries)).reply.content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(sheet)))


async def names_of_events(gateway, request_id):
    return [each["event"] for each in await gateway.core.queries.history(request_id)]


@pytest.mark.parametrize("rules", ["include: [coding]"])
async def test_a_surprising_result_says_what_was_left_out(ada):
    rules, call = await ada.get("/console/rules"), {"tool": "Bash", "args": '{"command": "ls"}'}
    assert "No workspace was given" in (await rules.press("Try it", **call)).text
    assert "No workspace" not in (await rules.press("Try it", workspace="/app", **call)).text

    found = await ada.get('/console/decisions?where=decision.verdict=="approve"')
    assert 'one of "approved", "rejected"' in found.text and "no decision yet" in found.text


async def test_a_sign_in_form_that_is_sent_twice_signs_in_once(browser, gateway, slack):
    visitor = await browser()
    form = await visitor.get(await link_for(slack, "ana"))

    pages = await asyncio.gather(form.press("Sign in"), form.press("Sign in"))
    visitor.http.cookies.clear()
    pages += [await form.press("Sign in", nonce="x" * 43), await form.press("Sign in")]

    assert [each.status for each in pages] == [200, 200, 401, 200]
    keyspace = gateway.core.keyspace
    assert await keyspace.redis.zcard(keyspace.key("sign-ins", slack.user("ana").id)) == 1
    await (await visitor.get("/console/account")).press("Sign out")
    assert (await form.press("Sign in")).status == 401


@pytest.mark.parametrize("rules", [GRANTS])
async def test_grants_and_retries_act_once_and_rows_differ(ada, ana, gateway):
    ids = [await call(gateway, "refund", order=order) for order in ("A-1", "B-2")]
    for page in (await ana.get(), await ada.get("/console/requests")):
        assert "A-1" in page.text and "B-2" in page.text
    offer = await (await ana.request(ids[0])).follow("Allow for")
    for _ in range(2):
        assert "Your answer is recorded" in (await offer.press("Allow")).text
    rules = await ada.get("/console/rules")
    assert "A-1" in rules.text
    for _ in range(2):
        assert "The grant is revoked" in (await rules.press("Revoke")).text

    asked = await gateway.ask("Ship it?", delivery={"fetch": True})
    await (await ana.request(asked)).press("Approve")
    await gateway.core.store.apply(asked, events.DeliveryMoved("failed", "it is gone"))
    overview = await ada.get("/console/overview")
    for _ in range(2):
        assert "for the agent to fetch" in (await overview.press("Retry")).text
        await gateway.core.store.apply(asked, events.DeliveryMoved("failed", "it is gone"))
    assert (await names_of_events(gateway, asked)).count("delivery_retried") == 1
    await overview.press("Dismiss")
    page = await ada.request(asked)
    assert "Retried by operator Ada" in page.text and "Needs attention" not in page.text


@pytest.mark.parametrize("rules", [CAP])
async def test_an_override_warns_of_a_rule_and_acts_once(ada, gateway):
    request_id = await call(gateway, "refund", amount=100)
    form = await (await ada.request(request_id)).follow("Override")
    entries = {"amount": "900", "Decision": "Approve", "Reason": "Agreed", "I mean": True}

    warned = await form.press("Override", entries)
    assert "Rule cap refuses these values" in warned.text
    assert (await gateway.core.store.get(request_id)).outcome is None
    for _ in range(2):
        assert "You have overridden" in (await warned.press("Override")).text

    assert "refused" not in await names_of_events(gateway, request_id)
    [row] = await exported(await ada.get("/console/decisions"))
    assert row["against"] == "cap"


async def test_what_a_search_cannot_judge_is_named_and_exported(ada, ana, gateway):
    ids = [await call(gateway, "refund", amount=amount) for amount in (10, "4500.00", 2000)]
    for each in ids:
        await (await ana.request(each)).press("Approve")
    page = await ada.get("/console/decisions")

    rows = await exported(page, Where="values.amount > 1000", Key="REFUND", Agent="Default")
    found = await page.press("Search")

    assert [(e["request"], bool(e["unevaluated"])) for e in rows] == [(ids[1], 1), (ids[2], 0)]
    assert "4500.00" in found.all("li[@data-why]")[0]
    assert (await page.press("CSV", {"Where": "values >"})).value("Where") == "values >"
    # These two zones are 25 hours apart, so they are never on the same day.
    day = datetime.now(ZoneInfo("Pacific/Kiritimati")).date()
    for zone, count in {"Pacific/Kiritimati": 3, "Pacific/Pago_Pago": 0}.items():
        dated = await ada.get(
            f"/console/decisions?since={day}&until={day + timedelta(1)}&zone={zone}"
        )
        assert len(dated.all("tbody/tr")) == count
    assert (await ada.get(f"/console/decisions?since={day}&zone=../x")).status == 422


async def test_an_approval_that_a_rule_then_stops_says_so(ada, ana, gateway):
    request_id = await call(gateway, "refund", amount=900)
    await (await ana.request(request_id)).press("Approve")
    await load(gateway, CAP)
    await call(gateway, "refund", amount=900)

    page = await ada.get("/console/decisions")
    row = (await exported(page))[0]

    assert (row["result"], row["stopped_by"]) == ("stopped", "cap")
    for each in (page, await ada.request(request_id)):
        assert "Approved, then stopped" in each.text


@pytest.mark.parametrize("rules", [BUDGET % ("refund", 1)])
async def test_the_overview_and_the_rules_show_what_is_in_force(ada, gateway):
    await gateway.ask(key="Ship")
    for amount in range(3):
        await call(gateway, "refund", amount=amount)
    for query, count in {"": 3, "key=ship": 1, "agent=DEFAULT&key=refund": 2, "agent=x": 0}.items():
        assert (await ada.get(f"/console/overview?{query}")).all("a/strong")[0] == str(count)
    rules = await ada.get("/console/rules")
    assert "budget of rule small is spent" in (await rules.press("Try it", {"Tool": "refund"})).text

    await load(gateway, BUDGET % ("refund", 50))
    assert "1 of 50" in (await ada.get("/console/rules")).text

    page = await (await ada.get("/console/overview")).press("Pause", {"Reason": "Odd calls"})
    page = await page.press("Unpause")
    assert "was unpaused by operator Ada" in page.text and "Odd calls" in page.text

    async def is_refused():
        return "The policy file was refused" in (await ada.get("/console/overview")).text

    write(ROLES + BUDGET % ("refund", 50) + "- name: pasted\n")
    await eventually(is_refused)
    await load(gateway, "rules: []")
    page = await ada.get("/console/rules")
    assert "1 of" not in page.text and not await is_refused()


@pytest.mark.parametrize("rules", [BUDGET % ("send_coupon", 1)])
async def test_a_suggestion_saves_what_it_promises_and_can_be_pasted(ada, gateway, redis_prefix):
    await write_past(gateway.core.keyspace.redis, redis_prefix, 800)
    page = await ada.get("/console/rules/suggestions")
    assert "would save no asks" in page.text and not page.all("pre")

    await load(gateway, rules := BUDGET % ("other", 1))
    page = await ada.get("/console/rules/suggestions")
    assert "saved 0" not in page.text
    await load(gateway, rules + page.root.find(".//pre").text)

    page = await ada.get("/console/rules/suggestions")
    assert "has this condition already" in page.text and not page.all("pre")


async def test_a_review_names_what_closed_first_and_warns_of_a_withdrawal(ana, browser, gateway):
    ids = [await call(gateway, "refund", order=order) for order in ("A-1", "B-2", "C-3")]
    await (await (await browser("ben")).request(ids[1])).press("Reject")

    page = await review(ana, ids)
    done = await page.press("Approve")

    for each in (page, done):
        [row] = each.all("ul[@class='rows']/li")
        assert "B-2" in row and "Reject · Ben" in row
    assert "took effect for 2 of 3" in done.text and "withdraws" not in page.text
    free = await gateway.ask(hg.FreetextContextContent("Whose?"))
    assert "Rejecting withdraws" in (await review(ana, [free])).text


async def test_without_scripts_no_text_is_lost_or_sent_unseen(ana, gateway, slack):
    draft = hg.ModifiableField("note", "Note", "One\r\nTwo\r\nThree", "string")
    request_id = await gateway.ask(hg.ModifyApprovalContent("Send?", modifiable=[draft]))
    form = await (await ana.request(request_id)).follow("Edit")
    shown = await form.press("Show my changes", {"Note": "One\n2\nThree"})

    again = await shown.press("Send", {"Note": "One\nDeux\u200c\nThree "})
    assert again.status == 422 and "Deux" in again.all("ins")[0]
    await again.press("Send")
    values = (await gateway.outcome(request_id))["response"]["values"]
    assert values == {"note": "One\r\nDeux\u200c\r\nThree"}

    late = await form.press("Send", {"Note": "Too late"})
    await gateway.core.sign_ins.end_all(slack.user("ana").id)
    for page in (late, await form.press("Send")):
        assert page.all("textarea[@readonly]") == ["Too late"]
