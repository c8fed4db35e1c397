import asyncio
import json

import pytest

import hgateway_sdk as hg
from tests.support.admin import hgateway
from tests.support.servers import free_port

TRICKY = "[bold red]x[/] :smile: \x1b[2J\x9b\u202e"


async def test_an_operator_lists_answers_retries_and_withdraws(gateway, admin):
    ship = await gateway.ask("Ship it?")
    pick = await gateway.ask(hg.SingleDecisionContent("Where?", [hg.Choice("eu", "EU")]))
    stale = await gateway.ask()
    listed = await hgateway("requests", "list", "--limit", "2", "--json")
    assert [each["id"] for each in json.loads(listed.out)] == [stale, pick]
    assert "--limit" in listed.err

    approved, picked, withdrawn = await asyncio.gather(
        hgateway("requests", "answer", ship, "approve", "--as", "cho", "--json"),
        hgateway("requests", "answer", pick, '{"selected": "eu"}'),
        hgateway("requests", "withdraw", stale, "--reason", "Too late"),
    )
    assert json.loads(approved.out)["outcome"]["responders"][0]["name"] == "cho"
    assert picked.out == f"{pick} is resolved; its delivery is waiting.\n"
    assert withdrawn.out == f"{stale} is withdrawn.\n"
    assert (await gateway.status(stale))["reason"] == "Too late"
    assert (await hgateway("requests", "retry", ship)).status == 0
    assert "delivery_retried" in await gateway.events(ship)


@pytest.mark.parametrize("command", ["requests list", "requests show ID", "stats"])
async def test_an_agents_text_stays_text_in_the_terminal(gateway, admin, command):
    request_id = await gateway.ask(TRICKY, key=TRICKY, state={TRICKY: TRICKY})
    printed = (await hgateway(*command.replace("ID", request_id).split())).out
    assert "[bold red]x[/] :smile: \\u001b[2J\\u009b\\u202e" in printed
    assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("command", "variables", "message"),
    [
        ("stats", {"HGATEWAY_ADMIN_TOKEN": ""}, "HGATEWAY_ADMIN_TOKEN is not set"),
        ("stats", {"HGATEWAY_ADMIN_TOKEN": "mistaken"}, "admin token is missing or wrong"),
        ("stats", {"HGATEWAY_URL": f"http://127.0.0.1:{free_port()}"}, "Check that it is running"),
        ("audit --since 01/02/2026", {}, "--since takes a time such as"),
        ("requests show hitl_unknown", {}, "There is no request hitl_unknown"),
    ],
)
async def test_a_command_that_fails_says_why_in_one_line(
    gateway, admin, command, variables, message
):
    ran = await hgateway(*command.split(), **variables)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


async def test_a_gateway_with_no_admin_token_is_named_as_the_cause(idle_gateway, admin):
    await idle_gateway.start(hgateway_admin_token=None)
    assert "admin API is off" in (await hgateway("requests", "list")).err
