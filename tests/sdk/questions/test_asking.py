"""Ownership, fallback, and what a node gets back."""

import asyncio
import itertools
import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import hgateway_sdk as hg
from tests.sdk.questions.support import (
    API_KEY,
    APPROVE,
    REJECT,
    SAMPLES,
    THREAD,
    RecordingGateway,
    async_review,
    decide,
    graph_of,
    review,
    shown,
)

FAILURES = [
    hg.Ack(False, raw={"code": "unauthorized"}),
    hg.Ack(False, "request-1", "withdrawn"),
    hg.Ack(True),
    hg.GatewayUnreachable("down"),
    KeyError(f"a bug in a transport that quotes {API_KEY}"),
]


@hg.hitl_node
def explain(state):
    return {"log": [decide("Ship?")], "data": vars(hg.last_resolution())}


@pytest.mark.parametrize("node", [review, async_review])
@pytest.mark.parametrize("response", [APPROVE, REJECT])
async def test_an_accepted_question_shows_its_marker_and_resumes_offline(gateway, node, response):
    graph = graph_of(node)
    paused = await graph.ainvoke({}, THREAD)
    assert shown(paused) == {"__hgateway_owned__": True, "hitl_instance_id": "request-1"}
    assert (await graph.aget_state(THREAD)).interrupts[0].value == shown(paused)

    done = await graph.ainvoke(gateway.answer(paused, "Ship?", response), THREAD)
    assert done["log"] == [response["decision"]]
    assert len(gateway.calls) == 1


def test_the_body_says_where_the_question_was_asked(gateway):
    thread_id = uuid4()
    config = {"configurable": {"thread_id": thread_id, "run_id": "run-7"}}
    graph_of(review).invoke({"data": 412}, config)

    (wire,) = gateway.calls
    assert wire["runtime"].pop("checkpoint_ns").startswith("review:")
    assert wire["delivery"] == {"envelope": True}
    assert wire["runtime"] == {
        "thread_id": str(thread_id),
        "run_id": "run-7",
        "occurrence": 0,
        "node": "review",
        "memo": {"call": "review#0", "approvers": "anyone"},
        "state": {"log": [], "data": 412},
    }


@pytest.mark.parametrize("failure", FAILURES, ids=repr)
@pytest.mark.parametrize("fallback", [REJECT, "Ask Ana", {}, False])
def test_a_question_the_gateway_does_not_take_shows_its_fallback(
    gateway, caplog, failure, fallback
):
    @hg.hitl_node
    def node(state):
        return {"log": [decide("Ship?", fallback=fallback)]}

    gateway.failure = failure
    graph = graph_of(node)

    assert shown(graph.invoke({}, THREAD)) == fallback
    assert "not_registered: 'ship'" in caplog.text
    assert API_KEY not in caplog.text
    assert graph.invoke(Command(resume=APPROVE), THREAD)["log"] == ["approve"]


def test_without_a_fallback_the_pause_shows_the_masked_body(gateway):
    gateway.failure = hg.GatewayUnreachable("down")
    value = shown(graph_of(review).invoke({"data": {"password": "hunter2"}}, THREAD))

    assert value == gateway.calls[0]
    assert "hunter2" not in json.dumps(value)


@pytest.mark.parametrize("config", [THREAD, {}])
def test_a_graph_that_cannot_be_resumed_registers_nothing(gateway, caplog, config):
    paused = graph_of(review, checkpointer=None).invoke({"data": {"token": "t0p"}}, config)

    assert shown(paused)["runtime"]["state"]["data"] == {"token": "[masked]"}
    assert gateway.calls == []
    assert "checkpointer" in caplog.text


def test_a_state_that_cannot_be_masked_is_not_sent(gateway):
    class Unreadable(dict):
        def items(self):
            raise OSError("hunter2")

    @hg.hitl_node
    def node(state):
        state["data"] = Unreadable(a=1)
        decide("Ship?")

    with pytest.raises(hg.StateMaskingFailed) as failure:
        graph_of(node).invoke({}, THREAD)
    assert "hunter2" not in str(failure.value)
    assert gateway.calls == []


def test_an_oversized_state_does_not_stop_the_question(gateway):
    paused = graph_of(review).invoke({"data": ["é" * 5000] * 1000}, THREAD)

    assert shown(paused)["hitl_instance_id"] == "request-1"
    assert len(json.dumps(gateway.calls[0])) < 1024 * 1024


@pytest.mark.parametrize(
    "invalid", ["yes", {"decision": "maybe"}, {"__hgateway_answer__": 2, "response": APPROVE}]
)
def test_an_invalid_resume_value_is_skipped_and_the_question_stays_open(gateway, caplog, invalid):
    graph = graph_of(review)
    graph.invoke({}, THREAD)

    assert shown(graph.invoke(Command(resume=invalid), THREAD))["hitl_instance_id"] == "request-1"
    assert "resume_skipped" in caplog.text
    assert graph.invoke(Command(resume=REJECT), THREAD)["log"] == ["reject"]


def test_last_resolution_says_who_answered_when_and_why(gateway):
    graph, at = graph_of(explain), datetime(2027, 1, 15, tzinfo=UTC)
    paused = graph.invoke({}, THREAD)
    why = {"responders": ["U1"], "comment": "Fine", "decided_at": at}

    done = graph.invoke(gateway.answer(paused, "Ship?", APPROVE, **why), THREAD)
    assert done["data"] == vars(hg.Resolution("human", ["U1"], "Fine", at, "request-1"))


def test_a_bare_resume_value_is_a_local_resolution(gateway):
    graph = graph_of(explain)
    graph.invoke({}, THREAD)

    assert graph.invoke(Command(resume=APPROVE), THREAD)["data"] == vars(hg.Resolution("local"))


def test_last_resolution_needs_an_answer(gateway):
    @hg.hitl_node
    def node(state):
        hg.last_resolution()

    with pytest.raises(hg.HitlNodeRequired, match="right after asking"):
        graph_of(node).invoke({}, THREAD)


def changing(*contents):
    replays = itertools.chain(contents, itertools.repeat(contents[-1]))

    @hg.hitl_node
    def node(state):
        response = hg.raise_interrupt("ship", next(replays))
        return {"log": [response], "data": hg.last_resolution().content_changed}

    return graph_of(node)


def test_no_setting_lets_changed_content_go_ahead(gateway):
    with pytest.raises(hg.GatewayBootstrapError, match="leave it out"):
        hg.init(gateway, strict=False)
    with pytest.raises(hg.GatewayBootstrapError, match="leave it out"):
        hg.GatewayClient(gateway, agent_api_key="key", strict=False)


def test_in_strict_mode_changed_content_is_an_error(gateway):
    hg.init(gateway, strict=True)
    graph = changing(hg.BinaryApprovalContent("Pay 10?"), hg.BinaryApprovalContent("Pay 99?"))
    paused = graph.invoke({}, THREAD)

    with pytest.raises(hg.ContentChanged, match="differs"):
        graph.invoke(gateway.answer(paused, "Pay 10?", APPROVE), THREAD)


def test_an_answer_that_no_longer_fits_is_an_error(gateway):
    graph = changing(hg.BinaryApprovalContent("Pay?"), hg.ConfirmContextContent("Pay?"))
    paused = graph.invoke({}, THREAD)

    with pytest.raises(hg.ContentChanged, match="does not fit"):
        graph.invoke(gateway.answer(paused, "Pay?", {"decision": "reject"}), THREAD)


def test_changing_a_response_does_not_change_it_for_the_next_replay(gateway):
    @hg.hitl_node
    def node(state):
        args = [hg.ToolArg("ids", "Ids", [], "string")]
        ids = hg.raise_tool_args_edit("edit", "Edit", tool_name="t", args=args)["args"]["ids"]
        ids.append("added")
        decide("Ship?")
        return {"log": ids}

    graph = graph_of(node)
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume={"args": {"ids": [1]}}), THREAD)
    assert graph.invoke(Command(resume=APPROVE), THREAD)["log"] == [1, "added"]


def swallows(state):
    with suppress(BaseException):
        decide("Ship?")
    return {"log": ["went on"]}


def translates(state):
    try:
        decide("Ship?")
    except BaseException as error:
        raise LookupError from error
    return {"log": ["went on"]}


def asks_on(state):
    try:
        decide("Ship?")
    except BaseException:
        decide("It failed. Roll back?")
    return {"log": ["went on"]}


def swallows_a_helper_s_pause(state):
    with suppress(BaseException):
        review(state)
    return {"log": ["went on"]}


@pytest.mark.parametrize("body", [swallows, translates, asks_on, swallows_a_helper_s_pause])
def test_a_swallowed_pause_is_raised_again(gateway, body):
    graph = graph_of(hg.hitl_node(body))
    paused = graph.invoke({}, THREAD)

    assert paused["log"] == []
    assert [wire["content"]["prompt"] for wire in gateway.calls] == ["Ship?"]
    assert graph.invoke(gateway.answer(paused, "Ship?", APPROVE), THREAD)["log"] == ["went on"]


@pytest.mark.parametrize("ask", [lambda state: decide("Ship?"), review])
async def test_a_pause_runs_no_error_handler(gateway, ask):
    handled = []

    def careful(state):
        try:
            ask(state)
        except Exception as error:
            handled.append(error)

    async def in_a_group(state):
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.to_thread(careful, state))

    for body in (careful, in_a_group):
        assert "__interrupt__" in await graph_of(hg.hitl_node(body)).ainvoke({}, THREAD)
    assert handled == []


async def test_an_async_node_registers_off_the_event_loop(gateway):
    threads = []

    class Watching:
        def register(self, wire, *, agent_api_key):
            threads.append(threading.current_thread())
            return hg.Ack(True, "request-1")

    hg.init(Watching())
    await graph_of(async_review).ainvoke({}, THREAD)
    assert threads and threading.current_thread() not in threads


def test_an_injected_client_needs_no_environment():
    own = RecordingGateway()
    client = hg.GatewayClient(own, agent_api_key="key", channels="#own")

    @hg.hitl_node
    def node(state):
        return {"log": [client.raise_interrupt("ship", hg.BinaryApprovalContent("Ship?"))]}

    graph = graph_of(node, checkpointer=InMemorySaver())
    done = graph.invoke(own.answer(graph.invoke({}, THREAD), "Ship?", APPROVE), THREAD)
    assert done["log"] == [APPROVE]
    assert own.calls[0]["features"]["routing"]["primary"]["channels"] == ["#own"]


HELPERS = [
    hg.raise_approval,
    hg.raise_approval_with_edits,
    hg.raise_pick_one_option,
    hg.raise_pick_multiple_options,
    hg.raise_ranking_options,
    hg.raise_req_for_context,
    hg.raise_form_fill,
    hg.raise_confirm_context,
    hg.raise_draft,
    hg.raise_tool_args_edit,
]


@pytest.mark.parametrize(("helper", "sample"), list(zip(HELPERS, SAMPLES, strict=True)))
def test_each_helper_sends_its_content_and_returns_its_response(gateway, helper, sample):
    content, response = sample["request"]["content"], sample["a_valid_response"]
    fields = {name: value for name, value in content.items() if name not in ("type", "sub_type")}

    @hg.hitl_node
    def node(state):
        return {"log": [helper("key", **fields, users="ana@example.com")]}

    graph = graph_of(node)
    paused = graph.invoke({}, THREAD)
    done = graph.invoke(gateway.answer(paused, content["prompt"], response), THREAD)

    assert gateway.calls[0]["content"] == content
    assert gateway.calls[0]["features"]["routing"]["primary"]["users"] == ["ana@example.com"]
    assert done["log"] == [response]


@pytest.mark.parametrize(
    ("key", "content", "error"),
    [
        ("", hg.BinaryApprovalContent("Ship?"), ValueError),
        (7, hg.BinaryApprovalContent("Ship?"), ValueError),
        ("ship", "Ship?", TypeError),
        ("ship", hg.ApprovalContent("Ship?"), TypeError),
    ],
)
def test_a_bad_key_or_content_is_refused(key, content, error):
    with pytest.raises(error):
        hg.raise_interrupt(key, content)
