from tests.bot.samples import REFUND
from tests.routing.conversations.support import in_thread, next_question, open_card, reply


async def test_asking_the_agent_keeps_the_edit_under_way(ana, browser, gateway, slack):
    request_id, card = await open_card(gateway, REFUND)
    form = await (await ana.request(request_id)).follow("Edit…")

    assert "The question is empty" in (await form.press("Ask")).text
    for _ in range(2):
        page = await form.press("Ask", {"Amount": "80", "Question": "Why <b>120</b>?"})
    assert (page.value("Amount"), page.value("Question")) == ("80", "")
    assert page.text.count("Why <b>120</b>?") == 1
    asked = await next_question(gateway, request_id)
    await reply(gateway, request_id, "It is the <i>price</i>.", question_id=asked["question_id"])

    await in_thread(slack, card, "It is the <i>price</i>.")
    assert "It is the <i>price</i>." in (await (await browser("audrey")).request(request_id)).text
    await page.press("Send")
    assert (await gateway.outcome(request_id))["response"]["values"] == {"amount": 80}


async def test_a_role_lets_nobody_ask_about_a_private_request(browser, gateway):
    request_id, _ = await open_card(gateway, channels=["#finance"], place="#finance")

    page = await (await browser("ada")).request(request_id)
    assert page.buttons == ["Withdraw…", "Withdraw", "Cancel"]
