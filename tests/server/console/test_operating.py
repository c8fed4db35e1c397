"""The pages for those with a role."""

import csv
import io
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from redis.exceptions import RedisError

import hgateway_sdk as hg
from hgateway_routing.audit import search as decisions
from hgateway_routing.requests import events
from hgateway_server.console.pages import overview
from tests.server.console.support import call
from tests.support.harness import body, eventually
from tests.support.past import RULES, write_past

LARGE = 'key == "refund" && values.amount > 1000'


@pytest.fixture
async def audrey(browser):
    return await browser("audrey")


@pytest.fixture
async def otto(browser):
    return await browser("otto")


@pytest.fixture
async def past(gateway, redis_prefix):
    await write_past(gateway.core.keyspace.redis, redis_prefix, 1500)


async def answered(ana, gateway, prompt, button="Approve"):
    request_id = await gateway.ask(prompt)
    await (await ana.request(request_id)).press(button)
    return request_id


@pytest.mark.parametrize("rules", [RULES])
async def test_the_charts_and_the_hits_follow_what_happened(ana, audrey, gateway):
    await answered(ana, gateway, "One?")
    await answered(ana, gateway, "Two?", "Reject")
    for order in range(6):
        await call(gateway, "find_order", order=order)

    page = await audrey.get("/console/overview")
    requests, _, approved, by_rule = page.all("figcaption/strong")
    assert (requests, approved, by_rule) == ("8", "50%", "75%")
    assert (page.all("td[1]"), page.all("td[3]")) == (["find_order", "ship"], ["6", "2"])
    hourly = await (await page.follow("ship")).follow("24 hours")
    assert hourly.all("figcaption/strong")[::3] == ["2", "0%"]

    rules = await audrey.get("/console/rules")
    assert rules.all("a[@class='hits']") == ["0", "0", "6", "0"]
    assert len((await rules.follow("6")).all("tbody/tr")) == 6


async def test_a_failed_delivery_is_retried_and_dismissed_on_the_spot(ana, audrey, gateway, otto):
    request_id, store = await answered(ana, gateway, "Ship it?"), gateway.core.store
    failure = events.DeliveryMoved("failed", "its server is gone")
    await store.apply(request_id, failure)
    seen = await audrey.get("/console/overview")
    assert "its server is gone" in seen.text and "Retry" not in seen.buttons

    page = await (await otto.get("/console/overview?span=7+days")).press("Retry")
    assert (await store.get(request_id)).delivery.state == "waiting"
    assert page.reply.url.params["span"] == "7 days"
    await store.apply(request_id, failure)
    page = await (await otto.get("/console/overview")).press("Dismiss", {"Reason": "Done by hand"})

    last = (await gateway.core.queries.history(request_id))[-1]
    assert (last["user"], last["comment"]) == (gateway.slack.user("otto").id, "Done by hand")
    assert "Ship it?" not in page.text


async def test_only_what_has_waited_long_needs_attention(ana, gateway, monkeypatch, otto):
    request_id = await gateway.ask("Forgotten?")
    await answered(ana, gateway, "Never fetched?")
    assert "Nothing is late" in (await otto.get("/console/overview")).text

    monkeypatch.setattr(overview, "_PATIENCE", dict.fromkeys(overview._PATIENCE, 0))
    page = await otto.get("/console/overview")
    assert "Unanswered Forgotten?" in page.text and "Not delivered Never fetched?" in page.text
    page = await page.press("Withdraw", {"Reason": "Stale"}, back="//elsewhere.example")

    assert page.reply.url.path == "/console/overview"
    assert (await gateway.status(request_id))["reason"] == "Stale"


@pytest.mark.parametrize("rules", [f"agents: {{idle: {{keys: {{sha256: {'a' * 64}}}}}}}"])
async def test_late_cards_refusals_and_silent_agents_are_named(audrey, gateway, monkeypatch, slack):
    monkeypatch.setattr(overview, "LATE_SECONDS", 0)
    slack.faults.add("chat.postMessage", times=None, status=503)
    await gateway.ask()
    await gateway.register(body(channels=["#nowhere"]))
    await eventually(lambda: gateway.core.activity.last_seen("default"))

    page = await audrey.get("/console/overview")

    assert "default has 1 still to be posted" in page.text
    assert "Slack has no #nowhere" in page.text
    assert page.all("a[@href='#agents']") == ["idle"]


async def test_every_open_request_can_be_paged_through(audrey, gateway):
    for number in range(27):
        await gateway.ask(f"Number {number}?", key="odd" if number % 2 else "even")

    first = await (await audrey.get("/console/overview")).follow("Open")
    second, odd = await first.follow("Older"), await first.press("Filter", {"Key": "odd"})

    assert first.all("li//a") + second.all("li//a") == [f"Number {n}?" for n in range(26, -1, -1)]
    assert len(odd.all("li//a")) == 13
    assert (await audrey.get("/console/requests?cursor=nan:&stage=x")).status == 200


async def test_the_auditors_question_is_one_search(ana, audrey, gateway):
    for amount in (900, 1500):
        form = await (await ana.request(await call(gateway, "refund", amount=amount))).follow(
            "Edit"
        )
        await form.press("Send", {"amount": str(amount - 100), "Reason": "=SUM(A1)"})

    found = await (await audrey.get("/console/decisions")).press("Search", {"Where": LARGE})
    [row] = found.all("tbody/tr")
    assert "1500 → 1400" in row and "ana@example.com" in row
    sheet = (await found.press("CSV")).reply
    [cells] = csv.DictReader(io.StringIO(sheet.content.decode("utf-8-sig")))
    assert (cells["approver_emails"], cells["comment"]) == ("ana@example.com", "'=SUM(A1)")
    assert sheet.headers["Content-Disposition"].startswith("attachment")
    line = json.loads((await found.press("JSON Lines")).reply.text)
    assert line["final_values"] == {"amount": 1400}

    keyspace = gateway.core.keyspace
    own = [keyspace.key(part, line["request"]) for part in ("request", "content", "state")]
    for key in own:
        await keyspace.redis.rename(key, f"{key}-gone")
    shown = await found.follow("Run")
    for key in own:
        await keyspace.redis.rename(f"{key}-gone", key)
    assert "What people were shown amount1500" in shown.text


@pytest.mark.parametrize("rules", [RULES])
async def test_a_call_that_a_rule_decided_has_a_page_too(audrey, gateway):
    await call(gateway, "run_sql", query="DROP TABLE users")

    page = await (await audrey.get("/console/decisions")).follow("run_sql")

    for words in ("Rejected", "DROP TABLE users", "never-drop", "nobody was shown anything"):
        assert words in page.text


async def test_a_long_search_goes_in_steps_and_misses_nothing(audrey, monkeypatch, past):
    monkeypatch.setattr(decisions, "PAGE_SECONDS", 0)
    page = await audrey.get(f"/console/decisions?{urlencode({'where': LARGE})}")
    exported, rows, progress = (await page.press("JSON Lines")).reply.text.splitlines(), [], []

    while "The search is complete" not in page.text:
        rows += page.all("tbody/tr")
        progress.append(float(page.root.find(".//progress").get("value")))
        page = await page.follow("Keep searching")

    assert len(rows + page.all("tbody/tr")) == len(exported) > 0
    assert len(progress) > 2 and progress == sorted(set(progress))


async def test_a_search_says_what_it_could_not_do(ana, audrey, gateway):
    await answered(ana, gateway, hg.BinaryApprovalContent("No amount here"))
    page, today = await audrey.get("/console/decisions"), datetime.now(UTC).date()

    wrong = await page.press("Search", {"Where": "values.amount >"})
    assert (wrong.status, wrong.value("Where")) == (422, "values.amount >")
    assert "not valid CEL" in wrong.text
    doubtful = await page.press("Search", {"Where": "values.amount > 1"})
    assert "could not be evaluated for 1" in doubtful.text and not doubtful.all("tbody/tr")
    assert len((await doubtful.follow("Include them")).all("tbody/tr")) == 1
    for day, count in {today: 1, today - timedelta(2): 0}.items():
        dated = await page.press("Search", {"Where": "", "Through": str(day)})
        assert len(dated.all("tbody/tr")) == count
    for query in ("since=soon", "until=9999-12-31", "cursor=x"):
        for path in ("decisions", "decisions/rows"):
            assert (await audrey.get(f"/console/{path}?{query}")).status == 422
    assert (await audrey.get("/console/decisions?since=0001-01-01")).status == 200


async def test_an_export_that_is_cut_short_does_not_look_whole(audrey, monkeypatch, past):
    page_of = decisions._DecisionScan.page

    async def failing(scan, limit):
        if hasattr(scan, "_page"):
            raise RedisError
        return await page_of(scan, limit)

    monkeypatch.setattr(decisions._DecisionScan, "page", failing)

    with pytest.raises(Exception, match="incomplete chunked read"):
        await audrey.http.get("/console/decisions/export?format=csv")


@pytest.mark.parametrize("rules", [RULES])
async def test_a_call_is_tried_without_a_trace(audrey, gateway):
    page = await audrey.get("/console/rules")
    trials = {
        '{"amount": 5}': "Approves Nobody would be asked. small-refunds matches.",
        '{"amount": 5000}': "It would go to #finance. 👥 Needs 2 people to agree",
        '{"amount": "5"}': "large-refunds cannot be evaluated",
        '{"amount": 500}': "It would go to whoever the agent names",
        "{amount}": "This is not valid JSON",
        "[1]": "args: ",
    }

    for args, words in trials.items():
        page = await page.press("Try it", {"Tool": "refund", "Arguments": args})
        assert words in page.text and page.value("Arguments") == args

    assert [each async for each in gateway.core.audit.events()] == []


async def test_suggestions_come_with_progress_and_evidence(audrey, gateway, redis_prefix):
    rules = await audrey.get("/console/rules")
    assert "too little history" in (await rules.follow("Suggest rules")).text
    await write_past(gateway.core.keyspace.redis, redis_prefix, 1500)

    page = await rules.follow("Suggest rules")

    assert len(page.all("progress")) > 1
    [rule] = page.all("pre")
    assert 'key == "send_coupon"' in rule and "budget" in rule
    assert "95% confidence" in page.text
    assert (await page.follow("see the decisions")).all("tbody/tr")
