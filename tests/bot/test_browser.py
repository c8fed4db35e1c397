"""A real browser, on the sandbox's page."""

import pytest
from playwright.async_api import expect

import hgateway_sdk as hg
from hgateway_routing.requests import events
from tests.bot.gallery import examples
from tests.bot.page import fill
from tests.bot.samples import DROP, KEEP
from tests.support.browser import open_page
from tests.support.digests import burst, label, responses
from tests.support.harness import eventually

pytestmark = pytest.mark.slow

IN_AN_HOUR = {
    "seconds": 3600,
    "on_expiry": "default-response",
    "default_response": {"decision": "reject"},
}


async def test_every_type_is_answered_on_a_phone(gateway, slack):
    async with open_page(slack.page_url, width=390, height=800) as page:
        dialog = page.locator("dialog.modal")
        for number, example in enumerate(examples()):
            run = example.start()
            card = page.locator("article.message").nth(number)

            await card.get_by_role("button", name=example.button, exact=True).click()
            if example.entries:
                await fill(dialog, example.entries)
                await dialog.get_by_role("button", name="Send").click()

            assert (await run)["answer"] == example.response
            await expect(card).to_contain_text("The agent has resumed", timeout=20_000)


UNDER = "([x, y]) => document.elementFromPoint(x, y).closest('button')?.textContent"


async def middle_of(button):
    await button.evaluate("node => node.scrollIntoView({block: 'center'})")
    box = await button.bounding_box()
    return [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]


async def test_a_double_click_acts_once_on_a_slow_phone(ask, gateway, slack, ben):
    asked = [await ask(f"Request {n}?", ttl=IN_AN_HOUR) for n in range(8)]
    ids = [request_id for request_id, _ in asked]
    await eventually(lambda: _has_posted(gateway, ids[-1]))
    slack.latency = 0.1
    async with open_page(f"{slack.page_url}?as=ana&in=home", width=390, height=700) as page:
        await page.get_by_text("8 waiting").wait_for()
        approve = page.get_by_role("button", name="Approve")
        point = await middle_of(approve.nth(5))
        where = await page.get_by_text("Request 5?").bounding_box()
        for _, card in asked[:3]:
            await ben.click(card, "Reject")

        await page.mouse.dblclick(*point, delay=40)
        await page.get_by_text("4 waiting").wait_for()
        assert await page.get_by_text("Request 5?").bounding_box() == where
        assert await page.evaluate(UNDER, point) is None

        await page.goto(f"{slack.page_url}?as=ana&in=ops")
        point = await middle_of(
            page.locator("article", has_text="Request 7?").get_by_text("Approve")
        )
        await page.mouse.click(*point)
        await expect(page.locator("article", has_text="Request 7?")).to_contain_text("@Ana")
        assert await page.evaluate(UNDER, point) is None

    said = [each and each["decision"] for each in await responses(gateway, ids)]
    assert said == [*["reject"] * 3, None, None, "approve", None, "approve"]


async def test_a_long_review_keeps_its_ticks_and_shows_what_it_missed(gateway, slack):
    ids, _ = await burst(gateway, 40)
    slack.latency = 0.1
    async with open_page(slack.page_url, width=390, height=700) as page:
        dialog = page.locator("dialog.modal")
        await page.get_by_role("button", name="Review…").click()
        await fill(dialog, {"Answer": "Approve", "Reason": "Fine"})
        await dialog.get_by_label(label(39), exact=True).check()
        await dialog.get_by_label("Open one…").select_option(label=label(2))
        await dialog.get_by_role("button", name="Back to the list").click()
        await expect(dialog.get_by_label("Reason")).to_have_value("Fine")
        await dialog.get_by_label(label(40), exact=True).check()
        await gateway.core.store.apply(ids[39], events.Withdrawn("agent"))

        await dialog.get_by_role("button", name="Send").dblclick(delay=100)

        await dialog.get_by_text("Waiting: 38").wait_for()
        await expect(dialog.get_by_text("host: web-40 — Already closed")).to_be_in_viewport()
    assert (await responses(gateway, ids))[37:] == [None, {"decision": "approve"}, None]


async def _has_posted(gateway, request_id):
    return "posted" in await gateway.events(request_id)


async def test_an_irreversible_approval_goes_ahead_only_when_confirmed(
    ask, gateway, response, slack
):
    request_id, _ = await ask(hg.BinaryApprovalContent("Drop the table?", [DROP, KEEP]))
    async with open_page(slack.page_url) as page:
        drop = page.locator("article.message").get_by_role("button", name="Drop")
        warning = page.locator("dialog[open]", has_text=DROP.impact_hint)

        await drop.click()
        await warning.get_by_role("button", name="Cancel").click()
        assert (await gateway.status(request_id))["state"] == "pending"
        await drop.click()
        await warning.get_by_role("button", name="Drop").click()

        assert await response(request_id) == {"decision": "approve"}
