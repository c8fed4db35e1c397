"""Rows, pages and reports say who did what: an edit's author, and whom a cover stood for."""

import csv
import io
import json

import pytest

from hgateway_routing.requests.answering import Actor
from tests.routing.audit.test_decisions import refund, rows
from tests.routing.people.support import go_away
from tests.support.admin import APPROVE, hgateway, write

pytestmark = pytest.mark.usefixtures("admin")

LARGE = """
rules:
  - name: large
    when: values.amount > 5000
    approvers: {users: [ana@example.com, ben@example.com], required: 2}
"""
COVERED = """
rules:
  - {name: covered, when: 'true', approvers: {users: [ana@example.com], cover: true}}
"""
EDIT = APPROVE | {"values": {"amount": 9000}}


async def answer(gateway, request_id, name, response):
    await gateway.core.approvers.answer(request_id, Actor(gateway.slack.user(name).id), response)


async def sheet():
    return list(csv.DictReader(io.StringIO((await hgateway("audit", "--decisions", "--csv")).out)))


@pytest.mark.parametrize("rules", [COVERED])
async def test_a_decision_names_whom_a_cover_stood_for(gateway, slack, browser):
    await go_away(slack, "ana", "cho")
    await answer(gateway, request_id := await gateway.ask(), "cho", APPROVE)

    ana, cho = slack.user("ana").id, slack.user("cho").id
    assert (await rows())[0]["approvers"][0]["covers"] == ana
    assert (await sheet())[0]["covers"] == f"{cho} for {ana}"
    page = await (await browser("otto")).get(f"/console/decision/{request_id}")
    assert "Cho for Ana" in page.text


@pytest.mark.parametrize("rules", [LARGE])
async def test_an_edit_is_shown_and_credited_to_its_author(gateway, ana, browser):
    request_id = await gateway.ask(refund(900))
    await answer(gateway, request_id, "cho", EDIT)
    assert "Edit proposed · Amount: 900 → 9000" in (await ana.get()).text
    for name in ("ana", "ben"):
        await answer(gateway, request_id, name, EDIT)

    assert "Amount: 900 → 9000" in (await ana.get()).text.partition("Your recent decisions")[2]
    assert (await rows())[0]["edited_by"]["name"] == "Cho"
    assert (await sheet())[0]["edited_by"] == "cho@example.com"
    otto = await browser("otto")
    assert "Edited by Cho" in (await otto.get("/console/decisions")).text
    assert "Edited byCho" in (await otto.get(f"/console/decision/{request_id}")).all("dl/div")
    write("rules: [{name: all, when: 'true', decide: {decision: approve}}]", "new.yml")
    said = (await hgateway("rules", "replay", "new.yml")).out
    assert "edited by cho@example.com, approved by ana@example.com, ben@example.com" in said
    assert json.loads((await hgateway("stats", "--json")).out)[0]["rules"] == {"large": 1}
