import hgateway_sdk as hg
from tests.bot.samples import DROP, KEEP, REFUND
from tests.server.console.support import Page, call


async def review(browser, ids):
    form = {"id": list(ids), "csrf": await browser.csrf()}
    return Page(browser, await browser.http.post("/console/inbox/ticked", data=form))


async def decisions(gateway, ids):
    statuses = [await gateway.status(each) for each in ids]
    return [(each.get("response") or {}).get("decision", each["state"]) for each in statuses]


async def test_it_covers_those_that_were_shown_and_ticked(ana, gateway):
    ids = [await gateway.ask(f"Number {number}?") for number in range(2)]
    ids.append(await call(gateway, "refund", amount=120))
    page = await review(ana, ids)
    assert "120" in page.all("dd")
    ids.append(await gateway.ask("Later?"))

    done = await page.press("Approve", {"Number 1": False, "Reason": "All fine"})

    assert "took effect for 2 of 2" in done.text
    assert await decisions(gateway, ids) == ["approve", "pending", "approve", "pending"]
    assert (await gateway.core.store.get(ids[0])).outcome.comment == "All fine"


async def test_it_says_which_need_more_votes(ana, gateway):
    request_id = await gateway.ask("Ship it?", approvers={"required": 2})
    assert "0 of 2 voted" in (await review(ana, [request_id])).text


async def test_only_the_first_sight_of_a_review_has_ticks(ana, gateway):
    ids = [await gateway.ask(f"Number {number}?") for number in range(2)]
    await review(ana, ids)

    again = await ana.get(f"/console/inbox/review?id={ids[0]}&id={ids[1]}")

    assert "Tick the requests" in (await again.press("Approve")).text
    assert await decisions(gateway, ids) == ["pending", "pending"]


async def test_each_keeps_its_own_checks_even_for_an_admin(browser, gateway):
    ada, ben = await browser("ada"), await browser("ben")
    ids = [
        await gateway.ask("Anyone?"),
        await gateway.ask("Two?", approvers={"required": 2}),
        await gateway.ask("Ben's?", approvers={"users": ["ben@example.com"]}),
        await gateway.ask(REFUND, approvers={"required": 2}),
        await gateway.ask("Taken?"),
    ]
    hidden = await gateway.ask("Private?", channels=["#finance"])
    page = await review(ada, [*ids, hidden])
    await (await (await ben.request(ids[3])).follow("Edit…")).press("Send", {"Amount": "1"})
    await (await ben.request(ids[4])).press("Reject")

    done = await page.press("Approve")

    assert "Private?" not in page.text
    assert "took effect for 2 of 5. For 1 it is a vote" in done.text
    assert sorted(done.all("li//a")) == ["Ben's?", "Refund order 1042?", "Taken?"]
    assert await decisions(gateway, ids) == ["approve", *["pending"] * 3, "reject"]
    assert len((await gateway.core.store.get(ids[3])).votes) == 1


async def test_what_cannot_be_undone_still_needs_its_tick(ana, gateway):
    ids = [await gateway.ask(hg.BinaryApprovalContent("Drop it?", [DROP, KEEP]))]
    ids += [await gateway.ask(f"Number {number}?") for number in range(2)]

    refused = await (await review(ana, ids)).press("Approve", {"Number 1": False})
    assert "For this one, Approve means Drop" in refused.text
    assert (refused.status, await decisions(gateway, ids)) == (422, ["pending"] * 3)
    await refused.press("Approve", {"I understand": True})

    assert await decisions(gateway, ids) == ["approve", "approve", "pending"]


async def test_one_key_with_two_meanings_is_not_offered(ana, gateway):
    pairs = ([hg.Choice("a", label), hg.Choice("b", "Wait")] for label in ("Keep", "Delete"))
    ids = [await gateway.ask(hg.SingleDecisionContent("Which?", each)) for each in pairs]

    assert (await review(ana, ids)).buttons == ["Wait", "Reject"]


async def test_unlike_requests_can_only_be_refused_together(ana, gateway):
    ids = [await gateway.ask(), await gateway.ask(hg.FreetextContextContent("Whose?"))]
    page = await review(ana, ids)
    assert page.buttons == ["Reject"]

    assert "0 of 2" in (await page.press("Reject", answer='{"value": "unseen"}')).text
    await page.press("Reject")

    assert await decisions(gateway, ids) == ["reject", "withdrawn"]
    assert "Nothing to review" in (await review(ana, ids)).text
    assert (await review(ana, map(str, range(101)))).status == 422
