"""A real browser, on the sandbox's page."""

import pytest
from playwright.async_api import expect

import hgateway_sdk as hg
from tests.bot.gallery import examples
from tests.bot.page import fill
from tests.bot.samples import DROP, KEEP
from tests.support.browser import open_page
from tests.support.harness import eventually

pytestmark = pytest.mark.slow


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


async def test_in_the_inbox_no_button_slides_under_a_double_click(ask, gateway, slack):
    ids = [(await ask(f"Request {n}?"))[0] for n in range(3)]
    await eventually(lambda: _has_posted(gateway, ids[-1]))
    async with open_page(f"{slack.page_url}?as=ana&in=home") as page:
        await page.get_by_text("3 waiting").wait_for()
        box = await page.get_by_role("button", name="Approve").first.bounding_box()
        point = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]

        await page.mouse.click(*point)
        await page.get_by_text("2 waiting").wait_for()

        under = "([x, y]) => document.elementFromPoint(x, y).closest('button')?.textContent"
        assert await page.evaluate(under, point) is None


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
