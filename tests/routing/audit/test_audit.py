import csv
import io
import json
from pathlib import Path

import pytest
from redis.exceptions import ConnectionError as RedisConnectionError

from hgateway_server.cli.audit import INCOMPLETE, write_stream
from tests.support.admin import APPROVE, bearer, hgateway
from tests.support.harness import ADMIN_TOKEN, eventually

A_MOMENT = 0.05 / 86400


@pytest.fixture
def failing_audit(gateway, monkeypatch):
    """Redis goes away after the first event of an export."""
    whole = gateway.core.audit.export

    async def export(*narrowing):
        yield await anext(whole(*narrowing))
        raise RedisConnectionError

    monkeypatch.setattr(gateway.core.audit, "export", export)


async def test_the_audit_is_filtered_by_request_agent_key_and_time(gateway, admin, slack):
    first = await gateway.ask(key="ship")
    await eventually(lambda: has_event(admin, first, "posted"))
    second = await gateway.ask(key="refund")
    await eventually(lambda: has_event(admin, second, "posted"))
    everything = await admin.audit()
    assert [each["request"] for each in everything] == [first, first, second, second]
    assert await admin.audit(request=first) == await admin.audit(key="ship") == everything[:2]
    assert await admin.audit(agent="other") == []
    assert (await admin.get("audit", request="hitl_unknown")).status_code == 404

    moment = everything[2]["at"]
    earlier, later = await admin.audit(until=moment), await admin.audit(since=moment)
    assert earlier + later == everything
    assert everything[2] in later


async def has_event(admin, request_id, event):
    return any(each["event"] == event for each in await admin.audit(request=request_id))


async def is_gone(admin, path, **query):
    return (await admin.get(path, **query)).status_code == 404


async def test_the_audit_outlives_its_request(idle_gateway, admin):
    gateway = await idle_gateway.start(hgateway_retention_days=A_MOMENT)
    still_open, request_id = await gateway.ask(), await gateway.ask("Pay Acme?")
    await admin.post(request_id, "answer", response=APPROVE)
    await gateway.http.post(f"/api/v1/sdk/hitl/{request_id}/delivered")
    await eventually(lambda: is_gone(admin, f"requests/{request_id}"))
    events = {each["event"]: each for each in await admin.audit(request=request_id)}
    assert events["registered"]["content"]["prompt"] == "Pay Acme?"
    assert events["resolved"]["response"] == APPROVE
    assert await admin.ids() == [still_open]


async def test_the_audit_ends_at_its_own_retention(idle_gateway, admin, slack):
    gateway = await idle_gateway.start(hgateway_audit_retention_days=A_MOMENT)
    request_id = await gateway.ask(key="old")
    await admin.post(request_id, "withdraw")
    await eventually(lambda: is_gone(admin, "audit", request=request_id))

    async def is_trimmed():
        return not await admin.audit(key="old")

    await eventually(is_trimmed)
    assert not await is_gone(admin, f"requests/{request_id}")


async def test_a_cut_export_does_not_end_like_a_whole_one(gateway, failing_audit):
    await gateway.ask()
    received = b""
    with pytest.raises(Exception, match="incomplete chunked read"):
        headers = bearer(ADMIN_TOKEN)
        async with gateway.http.stream("GET", "/api/v1/admin/audit", headers=headers) as reply:
            async for chunk in reply.aiter_bytes():
                received += chunk
    assert b"registered" in received
    assert b"complete" not in received


async def test_the_command_marks_a_cut_export_and_writes_no_file(gateway, admin, failing_audit):
    await gateway.ask()
    printed = await hgateway("audit")
    assert (printed.status, printed.out.splitlines()[1:]) == (2, [INCOMPLETE])
    assert (await hgateway("audit", "--csv", "--output", "audit.csv")).status == 2
    assert files_here() == []


def files_here():
    return list(Path().iterdir())


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


async def test_the_command_exports_json_lines_and_csv(gateway, admin):
    request_id = await gateway.ask("Pay\u2028\x85 Zoë?")
    await admin.post(request_id, "answer", response=APPROVE, comment="=1+1, Zoë", admin="cho")
    printed = await hgateway("audit", request_id, "--since", "1h")
    assert json.loads(printed.out.splitlines()[0])["content"]["prompt"] == "Pay\u2028\x85 Zoë?"
    assert (await hgateway("audit", "--csv", "--output", "audit.csv")).status == 0
    (row,) = [each for each in rows_of("audit.csv") if each["event"] == "resolved"]
    assert (row["user"], row["source"], row["comment"]) == ("cho", "admin", "'=1+1, Zoë")
    assert json.loads(row["response"]) == APPROVE


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=SUM(A1)", "'=SUM(A1)"),
        ("+1", "'+1"),
        ("-1", "'-1"),
        ("@ana", "'@ana"),
        ("  =1", "'  =1"),
        ("\uff1d1", "'\uff1d1"),
        ("a;=1", "a;'=1"),
        ("\t=1\r\n=2", "\\t=1\\r\\n=2"),
        ('a "b", c-d', 'a "b", c-d'),
    ],
)
def test_no_cell_can_start_a_formula(text, cell):
    out = io.StringIO()
    write_stream([{"key": text, "comment": text}], out, as_csv=True)
    (row,) = csv.DictReader(io.StringIO(out.getvalue()))
    assert (row["key"], row["comment"]) == (cell, cell)
