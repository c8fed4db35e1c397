"""A session's timeline, and trying a call in a session."""

import pytest

from tests.server.console.test_bulk import review
from tests.support.sessions import Chat

RULES = """
agents: {default: {session: {trust: {order: output.id}}}}
rules:
  - {name: reads, when: key == "order", decide: {decision: approve}}
  - {name: payroll, when: key == "salary", users: ben@example.com}
  - {name: refunds, when: 'key == "refund" && !known(values.id, "order")', channels: "#ops"}
  - name: fine
    when: key == "refund" && known(values.id, "order") && said(values.id)
    decide: {decision: approve}
"""
pytestmark = pytest.mark.parametrize("rules", [RULES], ids=[""])


async def test_the_timeline_shows_each_viewer_what_they_may_see(gateway, browser, slack):
    chat = Chat(gateway)
    await chat.say("Raise Kim's salary")
    hidden = await chat("salary", {"amount": 98765})
    await chat.say("Refund <b>maya@example.com</b>")
    read = await chat.run("order", {"query": "lookup-text"}, {"id": "A-1042"})
    refund = await chat("refund", {"id": "A-6666"})
    await slack.wait_for_message("#ops", "A-6666")
    private = ("Kim's salary", "98765", "lookup-text", hidden["id"], read["id"])

    ana = await browser("ana")
    request = await ana.request(refund["id"])
    timeline = await request.follow("The session's timeline")
    assert timeline.all("ol/li/p//code") == ["salary", "order", "refund"]
    for page in (request, timeline, await review(ana, [refund["id"]])):
        assert "Refund <b>m***@example.com</b>" in page.text and "A-6666" in page.text
        assert not [each for each in private if each in page.reply.text]
    for path in (f"requests/{hidden['id']}", f"decision/{read['id']}"):
        assert (await ana.get(f"/console/{path}/session")).status == 403

    decision = await (await browser("audrey")).get(f"/console/decision/{read['id']}")
    whole = await decision.follow("Its timeline")
    assert all(each in whole.text for each in private[:3])
    assert "vouched for 1 new value" in whole.text and "maya@" not in whole.text


async def test_a_trial_takes_what_was_said_and_what_ran_before(browser):
    page = await (await browser("audrey")).get("/console/rules")
    call = {"Tool": "refund", "Arguments": '{"id": "A-1042"}', "What the user": "Refund A-1042."}
    page = await page.press("Try it", call)
    assert "It would go to #ops" in page.text
    page = await page.press("Try it", {"Calls before": '[{"output": 1}]'})
    assert page.status == 422 and "before.0.tool" in page.text
    before = '[{"tool": "order", "output": {"id": "A-1042"}}]'
    assert "Nobody would be asked" in (await page.press("Try it", {"Calls before": before})).text
