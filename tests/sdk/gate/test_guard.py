"""`hg.gate`, `@hg.guard` and `hg.report`, outside any graph."""

import asyncio
import inspect
import json
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address

import pytest
from langgraph.runtime import Runtime as GraphRuntime
from pydantic import BaseModel, Field, SecretStr, field_validator, validate_call

import hgateway_sdk as hg
from hgateway_sdk.testing import ALLOW, DENY, TIMEOUT, scripted_answers
from tests.support.agents import click, fill_in, shows
from tests.support.callers import allow, deny
from tests.support.runners import in_thread

SECRET = "sk-live-4f9A8b7C6d5E"


@hg.guard
def refund(order: str, amount: Decimal = Decimal("9.50"), **notes):
    """Pay money back."""
    if order == "bad":
        raise LookupError("no such order")
    return order, amount, notes


async def test_a_guarded_function_runs_with_the_edits_and_reports(start, slack):
    await start()
    running = in_thread(lambda: refund("A1", why="late"))
    card = await fill_in(slack, "Pay money back.", "Edit…", {"amount": "5.25", "why": "lost"})
    assert await running == ("A1", Decimal("5.25"), {"why": "lost"})
    await shows(slack, card, '["A1", "5.25", {"why": "lost"}]')


async def test_a_failure_is_raised_and_shown(start, slack):
    await start()
    running = in_thread(refund, "bad")
    card = await click(slack, "bad", "Approve")
    with pytest.raises(LookupError):
        await running
    await shows(slack, card, "LookupError: no such order")


async def test_a_refusal_says_who_and_why(start, slack):
    await start()
    ran = []

    @hg.guard(name="wipe", channels="#ops")
    async def clean():
        ran.append(True)

    running = asyncio.create_task(clean())
    await fill_in(
        slack, "wipe", "Answer with a reason…", {"Decision": "Reject", "Reason": "Not today"}
    )
    with pytest.raises(hg.CallDenied, match=r"(?i)ana.* rejected.*Not today") as denied:
        await running
    assert (denied.value.code, ran) == ("rejected", [])


async def test_credentials_stay_with_the_agent_and_tell_calls_apart(start, slack):
    call = await start()
    args = {"cmd": f"curl -H {SECRET} a.example", "key": SecretStr("hunter2")}
    first = await hg.agate("sh", args, timeout=0)
    assert (first.verdict, bool(first), first.args) == ("pending", False, {})
    await fill_in(slack, "curl", "Edit…", {"cmd": "curl -H [masked] b.example"})
    assert (
        await hg.agate("sh", args | {"key": SecretStr("hunter3")}, timeout=0)
    ).verdict == "pending"
    verdict = await hg.agate("sh", args)
    assert verdict.args == args | {"cmd": f"curl -H {SECRET} b.example"}
    await verdict.areport(True, {"echo": SECRET})
    stored = json.dumps(await call.audit()) + verdict.reason
    assert SECRET not in stored and "hunter" not in stored


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ('ls password="$(rm -r x)"', 'ls password="$([masked] [masked] [masked])"'),
        ("TOKEN=a;reboot", "TOKEN=[masked];[masked]"),
        ("curl https://u:`reboot`@host", "curl https://u:`[masked]`@host"),
        ("UPDATE u SET password=1,admin=1", "password=[masked],[masked]"),
        ("rm /tmp/token=a/../../etc", "token=[masked]../../[masked]"),
        ("ls # -----BEGIN PRIVATE KEY-----\nrm x", "[masked]\n[masked] [masked]"),
    ],
)
async def test_a_mask_hides_no_command_unannounced(start, slack, command, shown):
    await start()
    await hg.agate("sh", {"cmd": command}, timeout=0)
    text = (await slack.wait_for_message("#ops")).text
    assert shown in text and "could hide a command" in text


async def test_a_result_does_not_repeat_a_credential(start, slack):
    await start()

    @hg.guard
    async def log_in(password, url, auth):
        raise PermissionError(f"{password} and swordfish and {auth['code']} are wrong")

    running = asyncio.create_task(log_in("hunter2", "db://ana:swordfish@host", {"code": 4711}))
    card = await click(slack, "log_in", "Approve")
    with pytest.raises(PermissionError):
        await running
    await shows(slack, card, "[masked] and [masked] and [masked] are wrong")
    assert "could hide" not in card.text


class Payment(BaseModel):
    payee: str = Field("the house", alias="to")
    cents: int = 100_000

    @field_validator("payee")
    @classmethod
    def _as_known(cls, payee):
        return {"me": "the boss"}.get(payee, payee)


@pytest.mark.parametrize(
    ("edit", "runs"),
    [
        ({"payee": "ben", "cents": 5}, True),
        ({"payee": "ben"}, False),
        ({"payee": "me", "cents": 5}, False),
        ({"payee": "ben", "cents": 5, "dry_run": True}, False),
    ],
)
def test_an_edited_model_is_what_was_approved_or_nothing_runs(edit, runs):
    with scripted_answers({"pay": {**ALLOW, "values": {"payment": edit}}}):
        verdict = hg.gate("pay", {"payment": Payment(to="ana", cents=9)})
    assert dict(verdict.args["payment"]) == edit if runs else verdict.code == "invalid"


async def test_an_edit_that_cannot_be_applied_runs_nothing(start, slack):
    await start()
    running = in_thread(lambda: refund("A1", on=date(2031, 1, 1)))
    card = await fill_in(slack, "A1", "Edit…", {"on": "soon"})
    with pytest.raises(hg.CallDenied, match="no valid date"):
        await running
    await shows(slack, card, "was not run")


async def test_arguments_that_change_during_the_wait_are_not_approved(start, slack):
    await start()
    paths = ["a"]
    waiting = asyncio.create_task(hg.agate("rm", {"paths": paths}))
    await slack.wait_for_message("#ops")
    paths.append("/")
    await click(slack, "rm", "Approve")
    assert (await waiting).code == "invalid"


def circular():
    (items := []).append(items)
    return items


@pytest.mark.parametrize(
    "value",
    [
        object(),
        float("nan"),
        {1: 2, "1": 3},
        iter([1]),
        "\ud800",
        "x" * 10_000_001,
        circular(),
        10**400,
    ],
    ids=range(8),
)
async def test_what_cannot_be_shown_is_denied(start, value):
    await start(allow("true"))
    verdict = await hg.agate("t", {"a": value})
    assert (verdict.verdict, verdict.code) == ("deny", "invalid")
    assert verdict.reason.startswith("This call was not run: ")


async def test_with_no_gateway_nothing_runs(start):
    await (await start(allow("true"))).gateway.stop()
    with pytest.raises(hg.GatewayUnreachable):
        await in_thread(refund, "bad")


async def test_a_wait_outlasts_a_restart(start, slack):
    call = await start()
    waiting = asyncio.create_task(hg.agate("refund", {}))
    await slack.wait_for_message("#ops")
    await call.gateway.stop()
    await start()
    await click(slack, "refund", "Approve")
    assert await waiting


async def test_any_answer_can_take_a_result(start, slack):
    await start()

    def deploy():
        hg.ask("ship", hg.BinaryApprovalContent("Ship it?"))
        hg.report("exit 1", ok=False)

    running = in_thread(deploy)
    card = await click(slack, "Ship it?", "Approve")
    await running
    await shows(slack, card, "exit 1")
    assert "Failed" in card.text


@dataclass
class Line:
    on: date


def test_verdicts_can_be_scripted():
    class Books:
        @hg.guard(ignore="db")
        def post(self, db, lines):
            return lines

    edit = {**ALLOW, "values": {"lines": [{"on": "2031-01-02"}]}}
    with scripted_answers({"post": edit, "refund": [DENY, TIMEOUT]}) as asked:
        assert Books().post(object(), [Line(date(2031, 1, 1))]) == [Line(date(2031, 1, 2))]
        assert [hg.gate("refund", {}).code for _ in range(2)] == ["rejected", "expired"]
    assert asked[0].values == {"lines": [{"on": "2031-01-01"}]}
    assert list(inspect.signature(refund).parameters) == ["order", "amount", "notes"]


def test_what_cannot_be_guarded_is_refused_at_once():
    with pytest.raises(TypeError, match="generator"):
        hg.guard(lambda: (yield))
    with pytest.raises(TypeError, match="name="):
        hg.guard("refund")
    with pytest.raises(TypeError, match="no parameter 'db'"):
        hg.guard(ignore=["db"])(lambda conn: None)


async def test_rules_compare_a_decimal_as_a_number(start):
    await start(allow("values.amount > 0 && values.amount < 10"))
    assert (await hg.agate("refund", {"amount": Decimal("1.50")})).args == {
        "amount": Decimal("1.50")
    }


async def test_a_denial_by_a_rule_in_doubt_says_so_and_alerts(start, slack):
    call = await start(deny('values.cmd.matches("rm -rf")'))
    verdict = await hg.agate("sh", {"cmd": "rm -rf token= .git"})
    assert "could not be evaluated: values.cmd " in verdict.reason
    assert "mask" in (await call.audit())[0]["notes"][0]
    await slack.wait_for_message("#alerts", "could not be evaluated")


async def test_the_form_refuses_an_edit_that_disturbs_a_mask(start, slack):
    await start()
    await hg.agate("sh", {"cmd": "psql postgres://app:hunter2@db"}, timeout=0)
    await fill_in(slack, "psql", "Edit…", {"cmd": "psql postgres://app:[masked]@other"})
    assert "write it out in full" in slack.person("ana").modal.errors["cmd"]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("login --password hunter2 -v", "login --password [masked] -v"),
        ("vault --auth-token 'hunter2'", "vault --auth-token '[masked]'"),
        ("mysql -h db -phunter2 shop", "mysql -h db -p[masked] shop"),
        ("curl -s -u bob:hunter2 a.example", "curl -s -u bob:[masked] a.example"),
        ("login --password $(rm)", "login --password $([masked])"),
        ("login --password --force", None),
        ("mysql -p shop; mkdir -pv a; docker run -u 1:2", None),
    ],
)
def test_a_command_lines_passwords_are_masked(command, shown):
    with scripted_answers({"sh": DENY}) as asked:
        hg.gate("sh", {"cmd": command})
    assert asked[0].values == {"cmd": shown or command}


def test_only_a_frameworks_own_context_and_a_methods_receiver_are_left_out():
    class Runtime(Enum):
        NODE = "node"

    @hg.guard
    def deploy(cls, runtime, context):
        return cls

    with scripted_answers({"deploy": ALLOW}) as asked:
        deploy("large", Runtime.NODE, GraphRuntime())
    assert asked[0].values == {"cls": "large", "runtime": "node"}
    with pytest.raises(TypeError, match="below it"):
        hg.guard(validate_call(deploy))


@pytest.mark.parametrize(
    ("value", "shown", "edit", "edited"),
    [
        ({"b", "a"}, ["a", "b"], ["c", "a"], {"a", "c"}),
        (frozenset([2]), [2], [3], frozenset([3])),
        (b"text", "text", "other", b"other"),
        ({1: "a"}, {"1": "a"}, {"2": "b"}, {2: "b"}),
        (IPv4Address("10.0.0.1"), "10.0.0.1", "10.0.0.2", IPv4Address("10.0.0.2")),
    ],
)
def test_pythons_other_types_are_shown_and_edited(value, shown, edit, edited):
    with scripted_answers({"t": {**ALLOW, "values": {"a": edit}}}) as asked:
        assert hg.gate("t", {"a": value}).args == {"a": edited}
    assert asked[0].values == {"a": shown}
