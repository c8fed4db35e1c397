"""What holds by either front. `calls()` is what the server itself has received."""

import json

import pytest

from hgateway_sdk._mcp.child import name_for
from tests.sdk.mcp.fronts import cancel, request, said
from tests.sdk.mcp.scripted import LARGE
from tests.support.agents import click, fill_in, shows
from tests.support.callers import allow, deny

SECRET = "sk-live-0123456789ABCDEFGH"
CALL = b'"params":{"name":"refund","arguments":{"amount":900}}'
AMBIGUOUS = [
    (b'[{"jsonrpc":"2.0","id":1,"method":"tools/call",%b}]' % CALL, None, "no batches"),
    (b'{"id":1,"method":"tools/call",%b' % CALL, None, "not JSON"),
    (b'{"id":1,"method":"ping"}{"id":2,"method":"tools/call",%b}' % CALL, None, "not JSON"),
    (b'{"id":1,"method":"tools/call","params":{"name":"a","_meta":NaN}}', None, "not JSON"),
    (b'{"id":1,"method":"tools/call","params":{"name":"a","_meta":1e999}}', None, "not JSON"),
    ('{"id":1,"method":"ping"}'.encode("utf-16"), None, "not JSON"),
    (b"[" * 100_000, None, "too deep"),
    (b'{"id":1,"method":"tools/call","method":"ping",%b}' % CALL, 1, "appears twice"),
    (b'{"id":1,"method":"tools/call","params":{"name":"a","name":"b"}}', 1, "appears twice"),
    (b'{"id":1,"method":"ping","Method":"tools/call",%b}' % CALL, 1, "only the keys"),
    (b'{"id":1,"METHOD":"tools/call",%b}' % CALL, None, "only the keys"),
    (b'{"id":1,"method":["tools/call"],%b}' % CALL, 1, "must be text"),
    (b'{"id":1,"method":"Tools/Call",%b}' % CALL, 1, "spell the method"),
    (b'{"id":1,"method":" tools/call\\u0000x",%b}' % CALL, 1, "spell the method"),
    (b'{"id":1,"method":"tool\\u017f.call",%b}' % CALL, 1, "spell the method"),
    (b'{"method":"tools/call",%b}' % CALL, None, "needs an id"),
    (b'{"id":null,"method":"tools/call",%b}' % CALL, None, "needs an id"),
    (b'{"id":1,"method":"tools/call","params":["refund",{}]}', 1, "params.name"),
]


async def test_rules_allow_and_deny_and_the_result_is_audited(front):
    client = await front(allow('call.server == "shop" && key != "drop"'), deny('key == "drop"'))
    refusal = await client.call("drop")
    assert refusal["result"] | {"content": []} == {
        "content": [],
        "isError": True,
        "resultType": "complete",
    }
    assert "never" in said(refusal)
    assert said(await client.call("broken", {})) == "Disk full"
    assert await client.results() == [(False, "Disk full")]
    assert client.calls() == [{"name": "broken", "arguments": {}}]


async def test_an_edit_is_what_runs_once_and_secrets_reach_only_the_tool(front, slack, background):
    client = await front()
    calling = background(client.call("refund", {"amount": 900, "api_key": SECRET}))
    card = await fill_in(slack, "Pay money back.", "Edit…", {"amount": "60"})

    assert "changed the arguments" in said(await calling)
    assert client.calls() == [{"name": "refund", "arguments": {"amount": 60, "api_key": SECRET}}]
    await shows(slack, card, "Ran with")
    audit = [each async for each in client.gateway.core.audit.events()]
    assert SECRET not in card.text + json.dumps(audit)

    background(client.call("refund", {"amount": 900, "api_key": SECRET}))
    await slack.until(lambda: len(slack.messages("#ops")) == 2, what="a second card")
    assert len(client.calls()) == 1


async def test_a_result_does_not_repeat_a_credential(front, slack, background):
    client = await front()
    calling = background(client.call("refund", {"pin": "4711x", "ref": "see 4711x"}))
    card = await click(slack, "refund", "Approve")

    assert "see 4711x" in said(await calling)
    await shows(slack, card, '"ref": "see [masked]"')


async def test_a_late_approval_runs_nothing_until_the_call_is_repeated(front, slack):
    client = await front(hold="50ms")
    for _ in range(2):
        assert "Repeat the same call" in said(await client.call())
    await click(slack, "refund", "Approve")
    await client.ask("ping")
    assert client.calls() == []

    assert said(await client.call()) == 'Ran with {"amount": 900}'
    assert len(slack.messages("#ops")) == len(client.calls()) == 1


@pytest.mark.usefixtures("long_hold")
async def test_a_held_call_has_progress_and_holds_up_no_other(front, slack, background):
    client = await front(allow('key == "read"'))
    calling = background(client.call(_meta={"progressToken": "p"}))
    assert "Ran" in said(await client.call("read"))
    notice = (await client.notices.get())["params"]
    assert (notice["progressToken"], notice["progress"] < 0) == ("p", True)
    await click(slack, "refund", "Reject")

    assert "rejected" in said(await calling)
    assert [each["name"] for each in client.calls()] == ["read"]


async def test_a_cancelled_call_collects_nothing(front, slack, background):
    client = await front()
    call = request(7, "tools/call", name="refund", arguments={"amount": 900})
    background(client.exchange(call))
    await slack.wait_for_message("#ops", "refund")
    await client.tell(cancel(7))
    await client.ask("ping")
    await click(slack, "refund", "Approve")
    await client.ask("ping")
    assert client.calls() == []

    assert "Ran" in said(await client.call())
    assert len(slack.messages("#ops")) == len(client.calls()) == 1


async def test_all_else_passes_untouched_and_a_call_as_it_was_judged(front):
    client = await front(allow("true"))
    odd = '{"id": 1,  "method": "prompts/get", "params": {"n": 1.10, "é": "\\u00e9"}}'.encode()
    await client.exchange_raw(odd, 1)
    await client.call("refund", {"amount": 1}, Arguments={"amount": 900}, _meta={"trace": "t"})

    assert client.received()[0] == odd
    assert client.calls() == [
        {"name": "refund", "arguments": {"amount": 1}, "_meta": {"trace": "t"}}
    ]


async def test_what_a_server_might_take_for_a_call_never_reaches_it(front):
    client = await front(allow("true"))
    for data, request_id, problem in AMBIGUOUS:
        refusal = await client.exchange_raw(data, request_id)
        assert problem in refusal["error"]["message"], data
        assert ("id" in refusal) == (request_id is not None)
    await client.ask("ping")

    assert [json.loads(each)["method"] for each in client.received()] == ["ping"]


async def test_arguments_that_rules_would_misread_are_denied(front):
    client = await front(allow("true"))
    for tool, arguments, problem in [
        ("Refund", {}, "is spelt 'refund'"),
        ("refund", {"Amount": 900}, "'Amount' for 'amount'"),
        ("other", {"to": [{"sum": 1, "SUM": 900}]}, "'SUM' for 'sum'"),
        ("refund", [900], "not an object"),
        ("refund", {"amount": "many"}, "amount must be of type integer"),
        ("refund", {"note": "\ud800"}, "half a surrogate pair"),
        ("read\0refund", {}, "not run"),
    ]:
        assert problem in said(await client.call(tool, arguments))

    assert client.calls() == []


async def test_annotations_reach_rules_without_a_listing_and_approve_nothing(front):
    client = await front(deny("call.annotations.destructiveHint"), hold="10ms")
    assert "waiting for a person" in said(await client.call("read"))
    assert "never" in said(await client.call("refund"))
    assert "never" in said(await client.call("unlisted"))

    assert [json.loads(each)["method"] for each in client.received()] == ["tools/list"] * 4


async def test_the_clients_own_listing_is_enough(front):
    client = await front(allow("call.annotations.readOnlyHint"))
    await client.ask("tools/list", cursor="2")

    assert "Ran" in said(await client.call("read"))
    assert len(client.received()) == 2


async def test_elicitation_sends_one_approved_call_twice(front, slack, background):
    client = await front()
    calling = background(client.call("confirm"))
    card = await fill_in(slack, "confirm", "Edit…", {"amount": "60"})
    again = {"requestState": (await calling)["result"]["requestState"], "inputResponses": {"a": 1}}
    assert await client.audited("result") == []

    assert "changed the arguments" in said(await client.call("confirm", **again))
    assert client.calls()[1] == {"name": "confirm", "arguments": {"amount": 60}, **again}
    await shows(slack, card, "Ran with")
    assert len(slack.messages("#ops")) == 1


async def test_a_request_state_is_good_once_and_for_its_own_call(front, slack):
    client = await front(hold="10ms")
    await client.call("confirm")
    await click(slack, "confirm", "Approve")
    await client.call("confirm")
    for tool, arguments, state in [
        ("confirm", {"amount": 9000}, "state-1"),
        ("refund", {"amount": 900}, "state-1"),
        ("confirm", {"amount": 900}, "state-2"),
    ]:
        assert "waiting" in said(await client.call(tool, arguments, requestState=state))
    assert "Ran" in said(await client.call("confirm", requestState="state-1"))
    assert "waiting" in said(await client.call("confirm", requestState="state-1"))

    assert len(client.calls()) == 2


async def test_a_state_that_the_relay_never_saw_starts_the_call_afresh(front):
    client = await front(allow("true"))
    await client.call("confirm", requestState="from-another-call", inputResponses={})

    assert client.calls() == [{"name": "confirm", "arguments": {"amount": 900}}]


@pytest.mark.parametrize(
    ("method", "params", "result"),
    [
        ("tasks/result", {}, (True, "The task is done")),
        ("tasks/get", {"pretend": "failed"}, (False, "The task's status is failed.")),
    ],
)
async def test_a_task_handle_is_not_a_result(front, method, params, result):
    client = await front(allow('key == "refund"'), deny('key == "drop"'))
    assert "never" in (await client.call("drop", task={}))["error"]["message"]
    assert (await client.call(task={}))["result"]["task"]["taskId"] == "t1"
    await client.ask("tasks/get", taskId="t1")
    await client.ask(method, taskId="t1", **params)

    assert await client.results() == [result]


async def test_a_tasks_result_does_not_repeat_a_credential(front):
    client = await front(allow("true"))
    await client.call("refund", {"password": "task is done"}, task={})
    await client.ask("tasks/result", taskId="t1")

    assert await client.results() == [(True, "")]


async def test_a_call_of_eight_megabytes_arrives_whole(front):
    client = await front(allow('values.path == "a.txt"'))
    arguments = {"path": "a.txt", "text": "Grüße aus Köln. " * 420_000}

    assert said(await client.call("broken", arguments)) == "Disk full"
    assert client.calls() == [{"name": "broken", "arguments": arguments}]


async def test_a_result_of_ten_megabytes_arrives_whole(front, upstream, slack, background):
    upstream.is_streaming = True
    client = await front()
    calling = background(client.call("large"))
    card = await click(slack, "large", "Approve")

    assert said(await calling) == "x" * LARGE
    await shows(slack, card, "xxxx")
    assert len(card.text) < 5000


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("mcp-server-git --repository /srv/a", "mcp-server-git"),
        ("uvx mcp-server-git==1.2", "mcp-server-git"),
        ("npx -y @scope/server-files@latest /tmp", "server-files"),
        ("/usr/bin/python3.12 tools/shop.py", "shop"),
    ],
)
def test_a_server_is_named_for_its_command(command, name):
    assert name_for(command.split()) == name
