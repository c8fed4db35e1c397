"""What a later release stores or sends does this one no harm."""

import json

import pytest

import hgateway_sdk as hg
from hgateway_routing.requests.records import FORMAT
from hgateway_sdk._shared import Status
from tests.support.admin import Admin, hgateway
from tests.support.harness import ADMIN_TOKEN, eventually


async def stored(gateway, request_id, change=None):
    keys = gateway.core.keyspace
    record = json.loads(await keys.redis.hget(keys.key("request", request_id), "record"))
    if change:
        change(record)
        await keys.redis.hset(keys.key("request", request_id), "record", json.dumps(record))
    return record


async def posted(gateway, *content, **options):
    request_id = await gateway.ask(*content, **options)

    async def is_posted():
        return "posted" in await gateway.events(request_id)

    await eventually(is_posted)
    return request_id


def parts(record):
    terms, vote = record["terms"], record["votes"][0]
    ends = [record[name] for name in ("outcome", "delivery") if name in record]
    nested = [terms, terms["shortlists"][0], record["cards"][0], vote, vote["responder"]]
    return [record, record["question"], record["pickup"], *nested, *ends]


def add_a_field_to_each_part(record):
    for part in parts(record):
        part["later"] = {"kept": [1, None]}


async def test_unknown_fields_outlast_a_click_and_a_delivery_at_every_depth(gateway, slack):
    approvers = {"groups": ["finance-leads"], "required": 2}
    request_id = await posted(gateway, approvers=approvers, delivery={"fetch": True})
    card, confirm = slack.messages("#ops")[0], f"/api/v1/sdk/hitl/{request_id}/delivered"
    await slack.person("ana").click(card, "Approve")
    before = await stored(gateway, request_id, add_a_field_to_each_part)

    await slack.person("ben").click(card, "Approve")
    after = await stored(gateway, request_id)
    assert [each["later"] for each in parts(after)[:-2]] == [e["later"] for e in parts(before)]

    await stored(gateway, request_id, add_a_field_to_each_part)
    await gateway.http.post(confirm, json={"outcome": "failed"})
    assert (await Admin(gateway).post(request_id, "retry")).is_success
    after = await stored(gateway, request_id)
    assert after["delivery"]["round"] == 1
    assert all("later" in each for each in parts(after))


async def test_an_agent_cannot_put_fields_into_the_record(gateway):
    request_id = await gateway.ask(delivery={"fetch": True, "later": 1}, later=1)
    assert "later" not in json.dumps(await stored(gateway, request_id))


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record.update(format=FORMAT + 1),
        lambda record: record["cards"][0].update(role="digest"),
    ],
    ids=["format", "value"],
)
async def test_lists_skip_and_count_a_record_that_they_cannot_read(gateway, slack, change):
    first, later, last = [await posted(gateway, f"Question {n}?") for n in range(3)]
    await stored(gateway, later, change)
    admin = Admin(gateway)

    page = (await admin.get("requests", limit=1)).json()
    rest = (await admin.get("requests", limit=1, cursor=page["next_cursor"])).json()
    assert [each["id"] for each in page["requests"] + rest["requests"]] == [last, first]
    assert (page["unreadable"] + rest["unreadable"], rest["next_cursor"]) == (1, None)
    assert (await admin.get(f"requests/{later}")).json()["code"] == "newer_format"
    listed = await hgateway("requests", "list", HGATEWAY_ADMIN_TOKEN=ADMIN_TOKEN)
    assert (first in listed.out, "1 left out" in listed.err) == (True, True)
    home = (await slack.person("ana").open_home()).text
    assert ["Question 0?" in home, "Question 1?" in home] == [True, False]
    assert "1 more cannot be listed" in home


def status(**fields):
    return {"hitl_instance_id": "r", "thread_id": "t", "hitl_key": "k", "later": 1, **fields}


def test_the_sdk_takes_an_unknown_source_and_unknown_keys():
    resolution = {"source": "grant", "later": 1}
    question = {"checkpoint_ns": "", "hitl_key": "k", "occurrence": 0, "later": 1}
    answer = {"response": {"decision": "approve"}, "resolution": resolution}
    envelope = status(question=question, content_digest="", **answer)

    read = Status.model_validate(status(state="resolved", envelope=envelope, **answer))

    assert read.envelope.resolution == hg.Resolution("grant")


def test_the_sdk_takes_an_unknown_state_for_no_answer():
    assert Status.model_validate(status(state="revoked")).state == "withdrawn"


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        ({"reason": "the thread has moved on"}, None),
        ({"reason": "Weitergezogen", "reason_code": "moved_on"}, "moved_on"),
        ({"reason": "Order cancelled"}, None),
    ],
)
async def test_a_reason_has_its_code_however_it_is_worded(gateway, sent, code):
    reply = await gateway.http.delete(f"/api/v1/sdk/hitl/{await gateway.ask()}", params=sent)
    assert (reply.json()["reason"], reply.json()["reason_code"]) == (sent["reason"], code)


async def test_the_gateway_tells_its_version(gateway):
    version = (await gateway.http.get("/healthz")).json()["version"]
    assert (await hgateway("--version")).out == f"hgateway {version}\n"
