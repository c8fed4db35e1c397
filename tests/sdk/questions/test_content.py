import json

import pytest

import hgateway_sdk as hg
from hgateway_sdk._content_base import CONTENT_TYPES, content_from_wire, content_to_wire
from hgateway_sdk._wire import Registration, content_digest
from hgateway_sdk.utils.serialization import spec_to_wire
from tests.sdk.questions.support import SAMPLES

A, B, C = (hg.Choice(key, key.upper()) for key in "abc")
AMOUNT = hg.ModifiableField("amount", "Amount", 1, "number")

BINARY = hg.BinaryApprovalContent("?")
MODIFY = hg.ModifyApprovalContent("?", modifiable=[AMOUNT])
MULTI = hg.MultiDecisionContent("?", [A, B, C], max_select=2)
RANK = hg.RankDecisionContent("?", [A, B])
FORM = hg.FormContextContent(
    "?",
    [
        hg.FormField("name", "Name", "string", required=True),
        hg.FormField("boxes", "Boxes", "number"),
        hg.FormField("on", "On", "date"),
        hg.FormField("by", "By", "dropdown", options=["DHL", 1]),
    ],
)
TOOL = hg.ToolArgsEditContent(
    "?",
    "run",
    [
        hg.ToolArg("db", "Database", "prod", "string", editable=False),
        hg.ToolArg("limit", "Limit", 10.0, "number"),
        hg.ToolArg("where", "Where", {"ids": [1], "owner": None}, "string"),
        hg.ToolArg("note", "Note", None, "string"),
    ],
)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample["request"]["hitl_key"])
def test_a_body_from_an_existing_client_round_trips(sample):
    request, response = sample["request"], sample["a_valid_response"]
    read = Registration.model_validate(request)
    runtime = hg.RuntimeContext(**request["runtime"])

    assert spec_to_wire(hg.HitlSpec(read.hitl_key, read.content, runtime, read.features)) == request
    assert read.content.validate_response(response) == response


def test_the_samples_cover_every_content_type():
    contents = [sample["request"]["content"] for sample in SAMPLES]

    assert {(each["type"], each["sub_type"]) for each in contents} == set(CONTENT_TYPES)


@pytest.mark.parametrize("content", [BINARY, MODIFY, MULTI, RANK, FORM, TOOL])
def test_content_and_its_digest_survive_the_wire(content):
    wire = content_to_wire(content)
    read = content_from_wire({**json.loads(json.dumps(wire)), "from_a_newer_client": 1})

    assert read == content
    assert content_digest(content_to_wire(read)) == content_digest(wire)


@pytest.mark.parametrize(
    ("build", "problem"),
    [
        (lambda: hg.BinaryApprovalContent("  "), "blank"),
        (lambda: hg.BinaryApprovalContent("x" * 30_001), "at most 30000"),
        (lambda: hg.BinaryApprovalContent("?", []), "at least 1"),
        (lambda: hg.BinaryApprovalContent("?", choises=[A]), "choises"),
        (lambda: hg.SingleDecisionContent("?", []), "at least 1"),
        (lambda: hg.SingleDecisionContent("?", [A, A]), "repeated"),
        (lambda: hg.MultiDecisionContent("?", [A, B], 2, 1), "min_select"),
        (lambda: hg.MultiDecisionContent("?", [A], 2), "min_select"),
        (lambda: hg.ModifyApprovalContent("?", modifiable=[AMOUNT, AMOUNT]), "repeated"),
        (lambda: hg.FormContextContent("?", []), "at least 1"),
        (lambda: hg.FormField("n", "N", "integer"), "'number'"),
        (lambda: hg.Choice("", "Label"), "at least 1"),
        (lambda: hg.ToolArg("n", "N", float("nan"), "number"), "cannot be sent as JSON"),
        (lambda: hg.ToolArg("n", "N", object(), "string"), "cannot be sent as JSON"),
        (
            lambda: hg.ToolArgsEditContent(
                "?", "t", [hg.ToolArg("n", "N", "x" * 200_000, "string")]
            ),
            "bytes",
        ),
        (lambda: content_from_wire({"type": "approval", "sub_type": "rank"}), "must be one of"),
    ],
)
def test_impossible_content_fails_when_built(build, problem):
    with pytest.raises(ValueError, match=problem):
        build()


@pytest.mark.parametrize(
    ("content", "response", "place"),
    [
        (BINARY, "approve", "response"),
        (BINARY, {}, "decision"),
        (BINARY, {"decision": ["approve"]}, "decision"),
        (BINARY, {"decision": "approve", "comment": "x"}, "comment"),
        (MODIFY, {"decision": "approve", "values": {"amount": True}}, "values.amount"),
        (MODIFY, {"decision": "approve", "values": {"amount": "2"}}, "values.amount"),
        (MODIFY, {"decision": "approve", "values": {"other": 2}}, "values.other"),
        (MODIFY, {"decision": "approve", "values": 0}, "values"),
        (MULTI, {"selected": []}, "selected"),
        (MULTI, {"selected": ["a", "b", "c"]}, "selected"),
        (MULTI, {"selected": "a"}, "selected"),
        (MULTI, {"selected": [["a"]]}, "selected"),
        (RANK, {"ranking": ["a"]}, "ranking"),
        (RANK, {"ranking": ["a", "a"]}, "ranking"),
        (FORM, {"values": {"name": " "}}, "values.name"),
        (FORM, {"values": {"name": "x", "boxes": float("inf")}}, "values.boxes"),
        (FORM, {"values": {"name": "x", "on": "20270115"}}, "values.on"),
        (FORM, {"values": {"name": "x", "by": True}}, "values.by"),
        (FORM, {"values": {"name": "\ud800"}}, "values.name"),
        (TOOL, {"args": {"db": "staging"}}, "args.db"),
        (TOOL, {"args": {"where": []}}, "args.where"),
        (hg.ConfirmContextContent("?"), {"confirmed": 1}, "confirmed"),
        (hg.FreetextContextContent("?"), {"value": None}, "value"),
        (hg.ContentEditContent("?"), {"content": "\ud800"}, "content"),
    ],
)
def test_an_invalid_response_names_the_place(content, response, place):
    with pytest.raises(hg.InvalidResponse) as failure:
        content.validate_response(response)
    assert list(failure.value.problems) == [place]


@pytest.mark.parametrize(
    ("content", "response", "normal"),
    [
        (MODIFY, {"decision": "approve", "values": {"amount": 1.0}}, {"decision": "approve"}),
        (MODIFY, {"decision": "approve", "values": None}, {"decision": "approve"}),
        (MULTI, {"selected": ["c", "a"]}, {"selected": ["a", "c"]}),
        (
            FORM,
            {"values": {"name": "x", "boxes": 0, "on": ""}},
            {"values": {"name": "x", "boxes": 0, "on": None, "by": None}},
        ),
        (
            TOOL,
            {"args": {"limit": 10, "where": {"ids": []}}},
            {"args": {"db": "prod", "limit": 10.0, "where": {"ids": []}, "note": None}},
        ),
    ],
)
def test_a_response_has_one_normal_form(content, response, normal):
    # By `repr`, which tells 10 from 10.0.
    assert repr(content.validate_response(response)) == repr(normal)
    assert repr(content.validate_response(normal)) == repr(normal)
