"""Cards, Home and the model are told who really acted, and on what."""

from hgateway_present import status
from hgateway_routing.people.roles import Operator
from hgateway_routing.requests import events
from tests.routing.allowances.test_grants import made, offering
from tests.routing.people.support import APPROVE, go_away, mail, rule
from tests.support.agents import shows
from tests.support.callers import deny


async def details(person, card):
    await person.click(card, "Details")
    return (await person.wait_for_modal("History")).text


async def test_the_editor_is_named_and_not_those_who_agreed(start, slack, ana, ben):
    approvers = {"groups": ["@finance-leads"], "required": 2}
    call = await start(
        {"name": "*big* _ones_", "when": "values.amount > 1000", "approvers": approvers}
    )
    await call()
    card, cho = await slack.wait_for_message("#ops"), slack.person("cho")
    await cho.click(card, "Edit…")
    await cho.wait_for_modal()
    await cho.submit({"amount": "9000"})
    await shows(slack, card, "Rule *big* _ones_")
    for person in (ana, ben):
        await person.click(card, "Agree")

    assert (await call())["reason"].startswith("Cho changed the arguments")
    await shows(slack, card, "edited by @Cho, agreed by @Ana and @Ben")


async def test_a_rule_that_refuses_later_gives_its_reason(start, slack):
    call = await start()
    for amount in (1, 2):
        await call(args={"amount": amount})
    cards = [await slack.wait_for_message("#ops", f"amount: {amount}") for amount in (1, 2)]
    await slack.person("ana").click(cards[1], "Approve")
    await call.gateway.stop()
    call = await start(deny(True) | {"reason": "Refunds are _frozen_."})

    for amount, card in enumerate(cards, 1):
        assert (await call(args={"amount": amount}))["reason"].endswith("Refunds are _frozen_.")
        await shows(slack, card, "Refunds are _frozen_.")
    assert "Not run: rule never" in (await slack.person("ana").open_home()).text


async def test_an_override_names_its_operator_and_the_rule_that_it_went_against(start, slack, ana):
    call = await start(deny("values.amount > 1000"))
    request_id, by = (await call())["id"], Operator(ana.id, "Ana", "admin", "slack")
    operators = call.gateway.core.operators
    assert await operators.refusing_rule(request_id, APPROVE) is None

    await operators.override(request_id, by, APPROVE | {"values": {"amount": 9000}}, "Agreed")

    card = await slack.wait_for_message("#ops", "by operator @Ana, although rule never refuses it")
    assert "Settled by operator @Ana" in await details(ana, card)


async def test_whoever_retries_dismisses_or_withdraws_is_named(ask, gateway, slack, ana):
    by, operators = Operator("night", "night", "admin", "key 1a2b"), gateway.core.operators
    (request_id, card), (other_id, other) = (
        await ask("One?", delivery={"fetch": True}),
        await ask("Two?"),
    )
    await ana.click(card, "Approve")
    for act in (operators.retry(request_id, by), operators.dismiss(request_id, by, None)):
        await gateway.core.store.apply(request_id, events.DeliveryMoved("failed", "it broke"))
        request = await act
    await operators.withdraw(other_id, by, None)

    await shows(slack, card, "Dismissed by operator night")
    await shows(slack, other, "Withdrawn by operator night")
    assert not status.needs_attention(request)
    assert "Retried by operator night, so the answer was offered again" in await details(ana, card)


async def test_a_replaced_cover_is_told_so(ruled, slack, ana, ben):
    gateway = await ruled(rule(users=mail("ana", "ben"), approvers={"cover": True, "required": 2}))
    await go_away(slack, "ana", "cho")
    await gateway.ask(channels=())
    card = await slack.wait_for_message("@cho", "You may answer for them")
    await slack.person("cho").click(card, "Approve")

    await go_away(slack, "ana", "lead")
    await shows(slack, card, "You are no longer the cover for @Ana")
    await go_away(slack, "ana", "cho")
    await shows(slack, card, "You may answer for them")
    await ana.command("/hgateway back")
    await shows(slack, card, "You are no longer the cover for @Ana")

    await ben.click(await slack.wait_for_message("@ben"), "Approve")
    await shows(slack, card, "@Cho (for @Ana) and @Ben")


async def test_a_revoked_grant_keeps_its_place_in_home(start, slack, ana):
    call = await start(offering())
    for host in ("web-1", "web-2"):
        await made(call, host=host)
        await ana.click(await slack.wait_for_message("#ops", host), "Allow for…")
        form = await ana.wait_for_modal("without asking")
        for _ in range(2):
            ana.screen.modals[:] = [form]
            assert (await ana.submit()).payload == {}
    home = await ana.open_home()
    before = home.snapshot()
    await made(call, host="web-3")

    for _ in range(2):
        seen = home.revision
        await ana.click(before, "Revoke", near="Live grants")
        await slack.until(lambda seen=seen: home.revision > seen)

    assert len(home.blocks) == len(before.blocks) and home.buttons.count("Revoke") == 1
    ended, live = home.text.partition("Live grants")[2].split("Allowed until")
    assert "revoked by @Ana" in ended and "host: web-2" in ended and "host: web-1" in live


async def test_a_tap_takes_nothing_away_from_above_the_buttons(start, slack, ana):
    when = "!shell(values.command).read_only"
    call = await start(
        {"name": "sh", "when": when, "reason": "Risky.", "approvers": {"required": 2}}
    )
    await call("shell", {"command": "rm -rf build"})
    card = await slack.wait_for_message("#ops")
    above = card.text.partition("Approve")[0]

    await ana.click(card, "Approve")
    await slack.person("ben").click(card, "Approve")

    assert "command: rm -rf build" in await ana.wait_for_notice("Your vote")
    await shows(slack, card, "@Ana and @Ben")
    assert "What it does" in above and card.text.startswith(above)


async def test_home_keeps_its_filter_when_it_is_opened_again(ask, slack, ana):
    for key in ("ship", "wipe"):
        await ask(f"{key}?", key=key)
    await ana.choose(home := await ana.open_home(), "All keys", "wipe (1)")
    await shows(slack, home, "1 of 2 waiting")

    assert "1 of 2 waiting" in (await ana.open_home()).text


async def test_a_large_form_that_is_asked_again_keeps_its_ticks(start, slack, ana):
    call, notes = await start(offering()), {"界" * n: "x" for n in range(20, 50)}
    for host in ("web-1", "web-2"):
        await made(call, host=host, **notes)
    await ana.click(await slack.wait_for_message("#ops", "web-1"), "Allow for…")
    await ana.wait_for_modal("without asking")

    ack = await ana.submit({"Allow any value of": ["host"]})

    assert ack.payload["response_action"] == "errors"
    form = await ana.wait_for_modal("approves more open requests")
    assert form.values["Allow any value of"] == ["host"]
    await ana.submit()
    await slack.wait_for_message("#ops", "under a grant")


async def test_help_lists_the_commands(gateway, ana):
    await ana.command("/hgateway help")
    await ana.command("/hgateway awya")

    assert ["/hgateway away" in each for each in ana.notices] == [True, True]
    assert ana.modal is None
