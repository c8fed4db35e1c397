"""From an interrupt to its cards, and from their answers to its resume value."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, TypeAdapter

import hgateway_sdk as hg
from hgateway_sdk._drivers.dialogue import follow, interrupt_identity
from hgateway_sdk._langgraph.interrupts import shapes
from hgateway_sdk._protocol.masking.patterns import Masking
from hgateway_sdk._protocol.masking.places import MaskDisturbed, unmasked
from hgateway_sdk._protocol.masking.state import outgoing_state
from hgateway_sdk._protocol.reasons import Reason
from hgateway_sdk._wire import Envelope, Status

MOVED_ON = Reason.MOVED_ON
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
EVERYTHING = ["approve", "edit", "reject", "respond"]


@dataclass
class Talk:
    shown: list
    is_ready: bool
    value: object


async def talk(value, *responses, schema=None, stated=None):
    """Give these responses to the cards in order. A string is a reason for withdrawing one."""
    shown, left = [], list(responses)

    async def look_up(question, ask):
        content = ask.content
        shown.append(content)
        about = {"hitl_instance_id": str(len(shown)), "thread_id": "t", "hitl_key": "key"}
        if not left:
            return Status(state="pending", **about)
        if isinstance(response := left.pop(0), str):
            return Status(
                state="withdrawn", **getattr(response, "fields", {"reason": response}), **about
            )
        envelope = Envelope(
            hitl_instance_id="1",
            question=question,
            response=content.validate_response(response),
            resolution=hg.Resolution("human"),
            content_digest="",
        )
        return Status(state="resolved", envelope=envelope, **about)

    dialogue = shapes.dialogue_for(value, schema, "node", Masking(arguments="personal"), stated)
    result = await follow(dialogue, "node:1", "interrupt", look_up)
    return Talk(shown, result.is_ready, result.value)


def batch(*all_args, allowed=EVERYTHING):
    return {
        "action_requests": [{"name": "send", "args": args} for args in all_args],
        "review_configs": [{"action_name": "send", "allowed_decisions": allowed} for _ in all_args],
    }


def edit(**values):
    return {"decision": "approve", "values": values}


def edited_args(result):
    return result.value["decisions"][0]["edited_action"]["args"]


class Shipment(BaseModel):
    boxes: int
    carrier: Literal["dhl", "ups"]
    on: date
    note: str | None
    fragile: bool = False


class Constrained(BaseModel):
    code: str = Field(pattern="^[A-Z]+$")


class Nested(BaseModel):
    shipment: Shipment


async def test_a_batch_has_no_resume_value_until_every_action_is_answered():
    assert not (await talk(batch({"n": 1}, {"n": 2}), REJECT)).is_ready
    result = await talk(batch({"n": 1}, {"n": 2}), REJECT, APPROVE)
    assert result.value == {"decisions": [{"type": "reject"}, {"type": "approve"}]}


@pytest.mark.parametrize(
    ("allowed", "kind", "buttons"),
    [
        (["approve", "reject"], hg.BinaryApprovalContent, ["approve", "reject"]),
        (["reject", "respond"], hg.BinaryApprovalContent, ["reject", "respond"]),
        (["edit"], hg.ModifyApprovalContent, ["approve"]),
        (["respond"], hg.FreetextContextContent, []),
    ],
)
async def test_a_card_offers_only_what_is_allowed(allowed, kind, buttons):
    (content,) = (await talk(batch({"to": "acme"}, allowed=allowed))).shown
    assert type(content) is kind
    assert [each.key for each in getattr(content, "choices", [])] == buttons
    assert "acme" in repr(content)


async def test_where_only_an_edit_is_allowed_an_approval_is_an_edit_that_changes_nothing():
    assert edited_args(await talk(batch({"n": 1}, allowed=["edit"]), APPROVE)) == {"n": 1}


async def test_masked_parts_of_an_edited_argument_reach_the_tool_as_they_were():
    args = {"headers": {"password": "hunter2", "retries": 1}, "body": "Ask ann@example.com today"}
    changes = edit(headers={"password": "[masked]", "retries": 2}, body="Ask a***@example.com now")
    result = await talk(batch(args), changes)

    assert "hunter2" not in repr(result.shown)
    assert edited_args(result) == {
        "headers": {"password": "hunter2", "retries": 2},
        "body": "Ask ann@example.com now",
    }


async def test_an_edit_whose_mask_could_mean_two_things_is_asked_again():
    args = {"to": ["ann@example.com", "abe@example.com"]}
    result = await talk(batch(args), edit(to=["a***@example.com"]), edit(to=["abe@example.com"]))

    assert result.shown[1].prompt.startswith("**Please answer again.** `to`")
    assert edited_args(result) == {"to": ["abe@example.com"]}


@given(
    st.lists(st.sampled_from(["ann@x.com", "abe@x.com", "bo@x.com", "hi"]), max_size=4), st.data()
)
def test_a_masked_address_comes_back_as_the_one_it_stood_for_or_not_at_all(addresses, data):
    kept = data.draw(st.lists(st.sampled_from(addresses), max_size=5)) if addresses else []
    for shape in (list, " ".join):
        original, meant = shape(addresses), shape(kept)
        shown, edited = (outgoing_state(each, Masking()) for each in (original, meant))
        try:
            assert unmasked(edited, shown, original) == (original if edited == shown else meant)
        except MaskDisturbed:
            assert {"ann@x.com", "abe@x.com"} <= set(addresses)


@pytest.mark.parametrize(
    ("args", "notice"),
    [
        ({f"field{n}": n for n in range(60)}, "too large or too unusual to edit"),
        ({"": "no name"}, "too large or too unusual to edit"),
        ({"text": "🙂 " * 40_000}, "Your answer applies to all of it"),
        ({"text": "word " * 200_000}, "masked or trimmed here reaches the tool in full"),
    ],
)
async def test_arguments_that_no_form_can_hold_can_still_be_approved_and_the_card_says_so(
    args, notice
):
    result = await talk(batch(args), APPROVE)

    assert notice in result.shown[0].prompt[:300]
    assert result.value == {"decisions": [{"type": "approve"}]}


@pytest.mark.parametrize(
    ("responses", "expected"),
    [
        ([APPROVE], {"type": "accept", "args": None}),
        ([REJECT], {"type": "ignore", "args": None}),
        ([edit(n=2)], {"type": "edit", "args": {"action": "send", "args": {"n": 2}}}),
        ([{"decision": "respond"}, {"value": "Later"}], {"type": "response", "args": "Later"}),
    ],
)
async def test_agent_inbox_gets_its_own_kind_of_response(responses, expected):
    config = dict.fromkeys(["allow_accept", "allow_edit", "allow_ignore", "allow_respond"], True)
    request = {"action_request": {"action": "send", "args": {"n": 1}}, "config": config}
    assert (await talk([request], *responses)).value == [expected]


@pytest.mark.parametrize(
    ("kind", "response", "expected"),
    [
        (bool, {"confirmed": False}, False),
        (str, {"value": "Acme"}, "Acme"),
        (float, {"values": {"answer": 1.5}}, 1.5),
        (Literal[1, 2], {"selected": "2"}, 2),
        (list[Literal["eu", "us"]], {"selected": ["us"]}, ["us"]),
        (
            Shipment,
            {"values": {"boxes": 2, "carrier": "ups", "on": "2030-01-31"}},
            {"boxes": 2, "carrier": "ups", "on": "2030-01-31", "note": None},
        ),
    ],
)
async def test_the_answer_to_a_response_schema_fits_it(kind, response, expected):
    result = await talk("Well?", response, schema=TypeAdapter(kind).json_schema())

    assert result.value == expected
    TypeAdapter(kind).validate_python(result.value)


async def test_a_fraction_for_an_integer_is_asked_again():
    responses = [{"values": {"answer": each}} for each in (1.5, 2.5, 2)]
    result = await talk("How many?", *responses, schema={"type": "integer"})

    assert result.shown[2].prompt == result.shown[1].prompt
    assert "whole number" in result.shown[1].prompt
    assert result.value == 2


@pytest.mark.parametrize("kind", [Constrained, Nested, dict[str, int], list[str], int | str])
def test_a_schema_that_no_card_meets_exactly_is_left_alone_even_with_stated_values(kind):
    schema = TypeAdapter(kind).json_schema()
    assert shapes.dialogue_for("Well?", schema, "node", Masking(), (True, False)) is None


async def test_an_unknown_shape_is_asked_only_with_stated_values_and_shown_whole():
    value = {"question": "Drop it?", "table": "orders", "password": "hunter2"}
    assert shapes.dialogue_for(value, None, "node", Masking(), None) is None

    result = await talk(value, REJECT, stated=("yes", None))
    assert (result.is_ready, result.value) == (True, None)
    assert result.shown[0].prompt.startswith("Drop it?")
    assert '"table": "orders",\n  "password": "[masked]"' in result.shown[0].prompt


@pytest.mark.parametrize(
    "value",
    [
        {**batch({}, {}), "review_configs": [{"allowed_decisions": ["approve"]}]},
        batch({}, allowed=["escalate"]),
        {"type": "tool_approval", "name": "send", "args": {}},
        [{"action_request": "send", "config": {}}],
    ],
)
def test_a_malformed_interrupt_of_a_known_kind_is_left_alone(value):
    assert shapes.dialogue_for(value, None, "node", Masking(), (True, False)) is None


def test_identity_follows_the_arguments_but_not_their_order():
    one, reordered = batch({"a": 1, "b": 2}), batch({"b": 2, "a": 1})
    assert interrupt_identity("id", one, None) == interrupt_identity("id", reordered, None)
    assert interrupt_identity("id", one, None) != interrupt_identity("other", one, None)
    assert interrupt_identity("id", one, None) != interrupt_identity(
        "id", batch({"a": 1, "b": 3}), None
    )


async def test_an_interrupt_that_went_and_came_back_is_asked_anew():
    assert (await talk("Ship?", MOVED_ON, APPROVE, stated=(1, 0))).value == 1
    assert not (await talk("Ship?", "an admin said no", APPROVE, stated=(1, 0))).is_ready
