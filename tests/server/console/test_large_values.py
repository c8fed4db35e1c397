from tests.server.console.support import call


async def test_those_who_may_see_a_call_read_a_large_value_as_plain_text(gateway, slack, browser):
    text = "<b>Nothing to see here.</b>\n" * 5000 + "the last word"
    request_id = await call(gateway, "write", text=text)
    await slack.wait_for_message("#ops")
    slack.add_user("zed", guest=True)
    page = await (await browser("ana")).get(f"/console/requests/{request_id}")

    whole = (await page.follow("Read the whole of text")).reply

    assert "Only the start of text" in page.text and "the last word" not in page.text
    assert whole.text == text and whole.headers["Content-Type"].startswith("text/plain")
    assert whole.headers["X-Content-Type-Options"] == "nosniff"
    assert (await (await browser("zed")).get(str(whole.url))).status == 403
