"""A result is given to the card of its own call, or to none."""

from types import SimpleNamespace

import pytest

from hgateway_sdk._langgraph.interrupts.tool_messages import approved_calls, result_at


def model(id, *call_ids):
    calls = [{"id": each, "name": "wipe", "args": {}} for each in call_ids]
    return {"type": "ai", "id": id, "tool_calls": calls}


def tool(call_id, content, **more):
    return {"type": "tool", "id": content, "tool_call_id": call_id, "content": content, **more}


def places(message, *decisions):
    dialogue = SimpleNamespace(
        is_ready=True,
        last=[SimpleNamespace(hitl_instance_id=n) for n in range(len(decisions))],
        value={"decisions": [{"type": each} for each in decisions]},
    )
    interrupt = {"action_requests": [{"name": "wipe", "args": {}}] * len(decisions)}
    return approved_calls(interrupt, dialogue, {"messages": [model("old", "a"), message]})


def test_only_a_call_that_is_to_run_has_a_place():
    found = places(model("m", "a", "b", "c", "d"), "reject", "approve", "respond", "edit")
    assert found == {1: ("m", "b"), 3: ("m", "d")}


@pytest.mark.parametrize(
    ("message", "asked"),
    [(model("m", "a", "b"), 1), (model("m", "a", "a"), 2), (model(None, "a"), 1), (model("m"), 1)],
    ids=["one of two alike", "one id twice", "a message with no id", "no such call"],
)
def test_nor_has_one_that_cannot_be_told_from_another(message, asked):
    assert places(message, *["approve"] * asked) == {}


def test_a_call_id_that_each_turn_reuses_finds_the_result_of_its_own_turn():
    turns = [model("1", "a"), tool("a", "first"), model("2", "a"), model("3", "a")]
    state = {"messages": [*turns, tool("a", "third", status="error")]}
    results = [result_at((turn, "a"), state) for turn in "1234"]
    assert results == [(True, "first"), None, (False, "third"), None]
