from tests.server.console.support import call


def titles(page):
    return page.all("li[@class='request']//a")


async def test_it_lists_what_waits_for_me_most_urgent_first(ana, browser, gateway):
    assert "Nothing is waiting for you" in (await ana.get()).text
    await gateway.ask("Whenever?")
    await gateway.ask("Ben's alone?", approvers={"users": ["ben@example.com"]})
    voted = await gateway.ask("Two of us?", approvers={"required": 2})
    ttl = {"on_expiry": "default-response", "default_response": {"decision": "reject"}}
    await gateway.ask("Soon?", ttl=ttl | {"seconds": 600})
    done = await gateway.ask("Done?")
    for each in (voted, done):
        await (await ana.request(each)).press("Approve")

    page = await ana.get()

    assert titles(page) == ["Soon?", "Whenever?"]
    assert "1 that you have voted on" in page.text and "Your recent decisions Done?" in page.text
    assert titles(await (await browser("ada")).get()) == []


async def test_it_is_filtered_and_paged(ana, gateway):
    for number in range(52):
        await gateway.ask(f"Number {number}?")
    await call(gateway, "refund", amount=120)

    first = await ana.get()
    second, filtered = await first.follow("Next"), await first.press("Filter", {"Key": "refund"})

    assert "53 waiting" in first.text and len({*titles(first), *titles(second)}) == 53
    assert titles(filtered) == ["Run refund?"] and "amount: 120" in filtered.text
    assert "Nothing here" in (await first.press("Filter", {"Agent": "other"})).text


async def test_recent_decisions_are_told_apart_by_their_values(ana, gateway):
    await call(gateway, "refund", amount=120)
    await (await (await ana.get()).follow("Run refund?")).press("Approve")
    assert "amount: 120" in (await ana.get()).text.partition("Your recent decisions")[2]
