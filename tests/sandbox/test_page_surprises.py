"""The page sends what it shows, and nothing is lost or lands out of sight unannounced."""

import pytest
from playwright.async_api import expect

from tests.sandbox.kit import actions, button, field, modal, options, plain, section, submitted
from tests.support.browser import open_page

pytestmark = pytest.mark.slow

expect.set_options(timeout=15_000)

REFUND = modal(
    field("Amount", initial_value="120"),
    field("Plan", "static_select", optional=True, options=options("Pro", "Free")),
    field("Fragile", "checkboxes", optional=True, options=options("Yes")),
)


@pytest.fixture
def sent(app):
    """The values of each submission. The app refuses them all, so the form stays open."""
    values = []

    @app.view("form")
    async def refuse(ack, body):
        values.append(submitted(body))
        await ack(response_action="errors", errors={"amount": f"Refusal {len(values)}"})

    return values


async def save(page, refusal):
    await page.get_by_role("button", name="Save").click()
    await expect(page.get_by_role("dialog")).to_contain_text(refusal)


async def test_a_reload_after_a_refusal_shows_what_will_be_sent(slack, open_modal, sent):
    await open_modal(REFUND)
    async with open_page(slack.page_url) as page:
        await page.get_by_label("Amount").fill("1,200")
        await page.get_by_label("Plan").select_option(label="Pro")
        await page.get_by_role("checkbox").check()
        await save(page, "Refusal 1")
        await page.reload()
        await expect(page.get_by_label("Amount")).to_have_value("1,200")
        await expect(page.get_by_label("Plan")).to_have_value("pro")
        await expect(page.get_by_role("checkbox")).to_be_checked()
        await save(page, "Refusal 2")
    assert sent[1] == sent[0]


async def test_a_form_sends_what_it_shows_whatever_happened_behind_it(
    slack, client, open_modal, sent
):
    form = await open_modal(REFUND)
    async with open_page(slack.page_url) as page:
        await page.get_by_label("Plan").select_option(label="Pro")
        await slack.person("ana").submit({"Amount": "1,200"})
        fewer = field("Plan", "static_select", optional=True, options=options("Free"))
        await client.views_update(view_id=form.id, view=modal(REFUND["blocks"][0], fewer))
        await expect(page.get_by_label("Plan")).to_have_value("")
        await expect(page.get_by_label("Amount")).to_have_value("120")
        await save(page, "Refusal 2")
    assert sent[1] == {"amount": "120", "plan": None}


@pytest.mark.parametrize(
    ("typed", "initial"),
    [("02312031", {}), ("02", {}), ("02312031", {"initial_date": "2031-01-15"})],
)
async def test_a_date_that_does_not_exist_is_not_sent_as_empty(
    slack, open_modal, sent, typed, initial
):
    await open_modal(modal(REFUND["blocks"][0], field("Day", "datepicker", True, **initial)))
    async with open_page(slack.page_url) as page:
        day = page.get_by_label("Day")
        await day.press_sequentially(typed)
        await save(page, "Enter a date that exists")
        assert sent == []
        await day.fill("2031-02-28")
        await save(page, "Refusal 1")
        await expect(day).to_have_accessible_description("")
    assert sent == [{"amount": "120", "day": "2031-02-28"}]


async def test_escape_closes_one_view_at_a_time(slack, app, open_modal):
    @app.action("details")
    async def push(ack, body, client):
        await ack()
        title = "Details" if body["view"]["title"]["text"] == "Form" else "More"
        view = modal(actions(button("Details")), title=title)
        await client.views_push(trigger_id=body["trigger_id"], view=view)

    await open_modal(
        modal(field("Note"), field("Day", "datepicker", True), actions(button("Details")))
    )
    async with open_page(slack.page_url) as page:
        await page.get_by_label("Note").fill("Half a thought")
        await page.get_by_label("Day").press_sequentially("02312031")
        for title in ("Details", "More"):
            await page.get_by_role("button", name="Details").click()
            await expect(page.get_by_role("dialog", name=title)).to_be_visible()
        for title in ("Details", "Form"):
            await page.keyboard.press("Escape")
            await expect(page.get_by_role("dialog", name=title)).to_be_visible()
        await expect(page.get_by_label("Note")).to_have_value("Half a thought")
        await save(page, "Enter a date that exists")
        await page.keyboard.press("Escape")
        await expect(page.get_by_role("dialog")).to_be_hidden()
    assert slack.person("ana").modal is None


@pytest.mark.parametrize(
    "now", [section("Closed"), {**actions(button("Go", value="9000")), "block_id": "buttons"}]
)
async def test_a_click_that_loses_a_race_reaches_the_app_as_it_was_seen(
    slack, client, post, clicks, now
):
    sure = {key: plain(key) for key in ("title", "text", "confirm", "deny")}
    card = await post({**actions(button("Go", value="900", confirm=sure)), "block_id": "buttons"})
    async with open_page(slack.page_url) as page:
        await page.get_by_role("button", name="Go", exact=True).click()
        await client.chat_update(channel=card.channel.id, ts=card.ts, text="Late", blocks=[now])
        async with page.expect_response("**/page/do") as reply:
            await page.get_by_role("button", name="confirm").click()
        assert await (await reply.value).json() == {"failed": None}
    assert [each["actions"][0]["value"] for each in clicks] == ["900"]


@pytest.mark.parametrize("where", ["below", "in a thread", "in another channel", "under a thread"])
async def test_a_private_notice_out_of_sight_is_announced(slack, client, post, where):
    first = await post(section("First"))
    for _ in range(20):
        await post(section("Filler"))
    address = f"{slack.page_url}?thread={first.ts}" if where == "under a thread" else slack.page_url
    async with open_page(address, width=390) as page:
        await page.get_by_role("article").first.scroll_into_view_if_needed()
        await client.chat_postEphemeral(
            channel=slack.channel("#finance" if where == "in another channel" else "#ops").id,
            user=slack.user("ana").id,
            text="You may not answer",
            thread_ts=first.ts if where == "in a thread" else None,
        )
        hint = page.get_by_role("button", name="New message only visible to you")
        await hint.click(timeout=15_000)
        await expect(page.get_by_text("You may not answer")).to_be_in_viewport()
        await expect(hint).to_be_hidden()


async def test_a_private_notice_in_sight_needs_no_hint(slack, client):
    async with open_page(slack.page_url) as page:
        await expect(page.get_by_role("heading", level=1)).to_have_text("ops")
        ops, ana = slack.channel("#ops").id, slack.user("ana").id
        await client.chat_postEphemeral(channel=ops, user=ana, text="Noted")
        await expect(page.get_by_text("Noted")).to_be_in_viewport()
        await expect(page.locator("#notice")).to_be_hidden()
