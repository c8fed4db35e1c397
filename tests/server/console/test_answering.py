import pytest

import hgateway_sdk as hg
from hgateway_present.diff import compare
from tests.bot.gallery import examples
from tests.bot.samples import DROP, KEEP, REFUND, options

CONSENT = "I understand"
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
# The link to follow first, if any, what to fill in, and the button.
ANSWERS = {
    "approval": (None, {}, "Approve"),
    "approval-with-edits": ("Edit…", {"Amount": "80", CONSENT: True}, "Send"),
    "pick-one": (None, {}, "Asia Pacific"),
    "pick-several": (None, {"Pick 1 to 2": ["Legal", "Support"]}, "Send"),
    "ranking": ("Reorder…", {"Your order": [2, 3, 1]}, "Send"),
    "free-text": (None, {"Account name": "Globex"}, "Send"),
    "form": (None, {"Boxes": "3", "Ship on": "2031-03-02", "Carrier": "DHL"}, "Send"),
    "confirmation": (None, {}, "Confirm"),
    "draft": ("Edit…", {"Draft": "Sorry for the wait. Your parcel ships today."}, "Send"),
    "tool-arguments": ("Edit…", {"Row limit": "50"}, "Send"),
}
LIMITS = """
rules:
  - name: never
    when: has(values.amount) && values.amount > 5000
    decide: {decision: reject}
  - name: large
    when: has(values.amount) && values.amount > 1000
    approvers: {users: [ben@example.com]}
"""


async def response(gateway, request_id):
    return (await gateway.outcome(request_id))["response"]


async def is_pending(gateway, request_id):
    return (await gateway.status(request_id))["state"] == "pending"


@pytest.mark.parametrize("example", examples(), ids=lambda each: each.name)
async def test_every_type_is_answered_and_its_card_follows(ana, gateway, slack, example):
    run, (link, entries, button) = example.start(), ANSWERS[example.name]
    await slack.wait_for_message("#ops")
    [request_id] = await gateway.in_stage("pending")
    page = await ana.request(request_id)

    page = await (await page.follow(link) if link else page).press(button, entries)

    assert "Your answer is recorded" in page.text
    assert (await run)["answer"] == example.response
    assert "Ana" in (await slack.wait_for_message("#ops", "The agent has resumed")).text


async def test_a_call_is_edited_and_shows_its_result(ana, gateway):
    call = {"tool": "refund", "args": {"amount": 9, "to": {"iban": "X"}}, "attempt": "a" * 20}
    call["features"] = {"routing": {"primary": {"channels": ["#ops"]}}}
    call_id = (await gateway.http.post("/api/v1/sdk/calls", json=call)).json()["id"]
    form = await (await ana.request(call_id)).follow("Edit…")

    refused = await form.press("Send", {"amount": "7", "to": "{oops"})
    assert "not valid JSON" in refused.text
    await refused.press("Send", {"to": '{"iban": "Y"}'})

    verdict = (await gateway.http.post("/api/v1/sdk/calls", json=call)).json()
    assert (verdict["verdict"], verdict["args"]) == ("allow", {"amount": 7, "to": {"iban": "Y"}})
    result = {"ok": True, "summary": "Paid <b>7</b>"}
    await gateway.http.post(f"/api/v1/sdk/calls/{call_id}/result", json=result)
    assert "Paid <b>7</b>" in (await ana.request(call_id)).all("pre")


@pytest.mark.parametrize(
    "value",
    ["\n a\r\nb\t\n", "nul\0\u202e", " ", "", None, "007", 10**30, 1.0, False, ["\n"], "x" * 9000],
    ids=lambda value: ascii(value)[:12],
)
async def test_a_value_that_is_not_touched_is_not_changed(ana, gateway, value):
    fields = [hg.ModifiableField(kind, kind, value, kind) for kind in hg.FieldType]
    fields = [each for each in fields if each.type != "dropdown" or not isinstance(value, list)]
    request_id = await gateway.ask(hg.ModifyApprovalContent("Go?", modifiable=fields))

    await (await (await ana.request(request_id)).follow("Edit…")).press("Send")

    assert await response(gateway, request_id) == APPROVE


@pytest.mark.parametrize("rules", [LIMITS])
async def test_edits_meet_the_rules_and_a_refused_form_keeps_them(ana, browser, gateway):
    request_id = await gateway.ask(REFUND)
    page = await (await ana.request(request_id)).follow("Edit…")

    for amount, why in {"a lot": "number", "9000": "Rule never does not allow"}.items():
        page = await page.press("Send", {"Amount": amount, "Reason": "As\nagreed"})
        assert why in page.all("p[@id='input0-mistake']")[0]
        assert (page.status, page.value("Amount")) == (422, amount)
        assert page.value("Reason") == "As\nagreed"
    page = await page.press("Send", {"Amount": "2000"})
    assert "recorded as a proposal" in page.text
    assert "not among the approvers" in page.text
    assert await is_pending(gateway, request_id)

    bens = await (await browser("ben")).request(request_id)
    assert "120 → 2000" in bens.text
    await bens.press("Agree")

    assert await response(gateway, request_id) == APPROVE | {"values": {"amount": 2000}}


@pytest.mark.parametrize("rules", ["rules: [{name: fixed, when: 'true', editable: [note]}]"])
async def test_a_locked_value_has_no_box_and_cannot_be_sent(ana, gateway):
    fields = [*REFUND.modifiable, hg.ModifiableField("note", "Note", "Late", "string")]
    request_id = await gateway.ask(hg.ModifyApprovalContent("Refund?", modifiable=fields))
    page = await (await ana.request(request_id)).follow("Edit…")
    assert "Amount" in page.all("dt") and "Amount" not in page.all("label")

    refused = await page.press("Send", input0="999")

    assert "A rule does not let this be changed" in refused.text
    assert await is_pending(gateway, request_id)


@pytest.mark.parametrize("name", ["ana", "ada"])
async def test_only_approvers_answer_whatever_their_role(browser, gateway, name):
    request_id = await gateway.ask(approvers={"users": ["ben@example.com"]})
    theirs, form = await browser(name), await (await browser("ben")).request(request_id)
    assert "Approve" not in (await theirs.request(request_id)).buttons
    assert "refused" not in await gateway.events(request_id)

    form.browser = theirs
    denied = await form.press("Approve", csrf=await theirs.csrf())

    assert (denied.status, await is_pending(gateway, request_id)) == (403, True)
    assert "refused" in await gateway.events(request_id)


async def test_votes_from_slack_and_the_console_add_up(ana, gateway, slack):
    request_id = await gateway.ask(approvers={"required": 2})
    page = await ana.request(request_id)

    for _ in range(2):
        assert "It needs 1 more person" in (await page.press("Approve")).text
    await slack.person("ben").click(await slack.wait_for_message("#ops", "1 of 2"), "Approve")

    assert await response(gateway, request_id) == APPROVE
    late = await page.press("Reject")
    assert (late.status, "This did not change it" in late.text) == (409, True)


async def test_a_cards_warnings_are_on_the_page_too(ana, gateway):
    request_id = await gateway.ask("Ship 1?", thread_id="1", delivery={"envelope": False})
    await gateway.ask("Ship 2?", thread_id="1", delivery={"envelope": False})

    for path in (f"requests/{request_id}", f"inbox/review?id={request_id}"):
        assert "has since asked this with other content" in (await ana.get(f"/console/{path}")).text


async def test_a_double_click_is_no_mistake(ana, gateway):
    page = await ana.request(await gateway.ask())

    for _ in range(2):
        assert "Your answer is recorded" in (await page.press("Approve")).text


async def test_a_question_that_is_asked_again_shows_what_changed(ana, gateway):
    terms, thread = "\n".join(f"Clause {n}" for n in range(40)), {"thread_id": "1"}
    first = await gateway.ask(f"Sign?\n\n{terms}\nAt 09:00", **thread)
    await (await ana.request(first)).press("Approve")
    again = await gateway.ask(f"Sign?\n\n{terms}\nAt 09:05", revision=1, **thread)

    page = await ana.request(again)
    assert (page.all("figure//del"), page.all("figure//ins")) == (["09:00"], ["09:05"])
    await page.press("Approve, even if it changes")

    assert (await gateway.core.store.get(again)).outcome.waives_prompt


@pytest.mark.parametrize(
    "rules", ["rules: [{name: sod, when: 'true', approvers: {requester: state.missing}}]"]
)
async def test_what_can_only_be_refused_offers_nothing_else(ana, gateway):
    for content in (REFUND, hg.FreetextContextContent("Whose?")):
        request_id = await gateway.ask(content)
        page = await ana.get(f"/console/requests/{request_id}?edit=1")
        assert (page.buttons, "It can only be refused" in page.text) == (["Reject"], True)

        await page.press("Reject")

        assert not await is_pending(gateway, request_id)


async def test_an_answer_covers_only_the_content_that_was_on_screen(ana, gateway):
    request_id = await gateway.ask(REFUND)
    page = await ana.request(request_id)
    form = await page.follow("Edit…")
    other = await ana.request(await gateway.ask("Something else?"))
    others_button = other.root.find(".//button[@name='tap']").get("value")

    stale = await form.press("Send", {"Amount": "80"}, digest="of other content")
    assert (stale.status, stale.value("Amount")) == (409, "120")
    assert "has changed since" in (await page.press("Approve", digest="")).text
    assert "has changed since" in (await page.press("Approve", tap=others_button)).text

    assert await is_pending(gateway, request_id)


async def test_what_cannot_be_undone_needs_a_tick_and_a_refusal_does_not(ana, gateway):
    ids = [await gateway.ask(hg.BinaryApprovalContent("Drop it?", [DROP, KEEP])) for _ in range(2)]

    refused = await (await ana.request(ids[0])).press("Drop")
    assert (refused.status, await is_pending(gateway, ids[0])) == (422, True)
    await refused.press("Drop", {CONSENT: True})
    await (await ana.request(ids[1])).press("Keep")

    assert [await response(gateway, each) for each in ids] == [APPROVE, REJECT]


async def test_tool_arguments_can_be_refused_outright(ana, gateway):
    content = hg.ToolArgsEditContent("Run?", "sql", [hg.ToolArg("n", "Rows", 5, "number")])
    request_id = await gateway.ask(content)

    await (await ana.request(request_id)).press("Reject", {"Reason": "Not today"})

    status = await gateway.outcome(request_id)
    assert (status["state"], status["reason"]) == ("withdrawn", "Not today")


async def test_long_lists_are_whole_and_bad_picks_are_refused(ana, gateway):
    one = await gateway.ask(hg.SingleDecisionContent("Which?", options(500)))
    rank = await gateway.ask(hg.RankDecisionContent("Order?", options(3)))
    page, order = await ana.request(one), await (await ana.request(rank)).follow("Reorder…")

    assert "Pick one." in (await page.press("Send")).text
    assert "not one of the options" in (await page.press("Send", input0="-1")).text
    assert "different place" in (await order.press("Send", {"Your order": [1, 1, 2]})).text
    await page.press("Send", {"Pick one": "Option 499"})

    assert await response(gateway, one) == {"selected": "k499"}


async def test_a_draft_is_compared_line_by_line_before_and_after_it_is_sent(ana, gateway):
    draft = "\n".join(f"line {n}" for n in range(400))
    request_id = await gateway.ask(hg.ContentEditContent("Check", draft))
    form, edited = await (await ana.request(request_id)).follow("Edit…"), draft.replace("200", "CC")

    preview = await form.press("Show my changes", {"Draft": edited})
    assert await is_pending(gateway, request_id)
    sent = await preview.press("Send")

    assert await response(gateway, request_id) == {"content": edited}
    for page in (preview, sent):
        assert (page.all("figure//del"), page.all("figure//ins")) == (["200"], ["CC"])
        assert page.all("figure//summary") == ["197 unchanged lines", "196 unchanged lines"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("", "a"), ("a\n\nb", "\n"), ("a b\nc", "a\nb c\n"), ("a\nb\n" * 3000, "b\nc\n" * 2500)],
    ids=range(4),
)
def test_a_diff_holds_all_of_both_texts(before, after):
    rows = [row for passage in compare(before, after) for row in passage.rows]

    for side, text in {"old": before, "new": after}.items():
        lines = {
            getattr(r, side): "".join(t for t, _ in r.pieces) for r in rows if getattr(r, side)
        }
        assert lines == dict(enumerate(text.split("\n"), 1))


async def test_agents_text_stays_text(ana, browser, gateway):
    text = '</textarea>"><x-agent a=1><span class="mention">@U00000002</span> <@U00000002> {{7*7}}'
    content = hg.ModifyApprovalContent(
        f"{text}\n\n[here](javascript:go()) \u202egnp.exe",
        [hg.Choice("approve", text, text, irreversible=True, impact_hint=text)],
        [hg.ModifiableField("a", text, text, "string")],
    )
    request_id = await gateway.ask(content, key=text, thread_id=text, state={text: text})
    inbox, page = await ana.get(), await ana.request(request_id)
    form = await page.follow("Edit…")
    closed = await form.press("Send", {"Reason": text, CONSENT: True})

    audrey = await browser("audrey")
    paths = ("overview", "requests?stage=undelivered", "decisions", f"decision/{request_id}")
    for each in (page, form, closed, inbox, *[await audrey.get(f"/console/{p}") for p in paths]):
        assert text in each.text
        assert each.all("x-agent") == [] and "\u202e" not in each.text
        assert all(link.get("href")[0] in "/#" for link in each.root.iter("a"))


async def test_an_admin_overrides_only_with_a_reason_and_a_tick(browser, gateway):
    request_id = await gateway.ask(approvers={"users": ["ben@example.com"]})
    page = await (await (await browser("ada")).request(request_id)).follow("Override…")

    page = await page.press("Override", {"Decision": "Approve"})
    assert "Tick this to override" in page.text
    page = await page.press("Override", {"I mean to": True})
    assert ("Say why" in page.text, await is_pending(gateway, request_id)) == (True, True)
    await page.press("Override", {"Reason": "Ben is away"})

    outcome = (await gateway.core.store.get(request_id)).outcome
    assert (outcome.source, outcome.response, outcome.comment) == ("admin", APPROVE, "Ben is away")
    assert outcome.responders[0].email == "ada@example.com"
