"""Arguments are read as a tool with only a JSON Schema will read them."""

from typing import Literal

import pytest
from pydantic import BaseModel, Field, create_model

from hgateway_sdk._gate.schemas import conformed, without_null_defaults


class Options(BaseModel):
    force: bool = True
    note: str | None = None


class Cat(BaseModel):
    lives: int = 9
    purrs: bool


class Dog(BaseModel):
    tricks: int = 0
    barks: bool = True


class And(BaseModel):
    args: "list[And | Or | int]"
    op: Literal["and"] = "and"


class Or(BaseModel):
    args: "list[And | Or | int]"
    op: Literal["or"] = "or"


FILLED = {"force": True, "note": None}


def taking(kind, default=...):
    return create_model("Tool", x=(kind, default)).model_json_schema()


def having(x, **rest):
    return {"type": "object", "properties": {"x": x}, **rest}


@pytest.mark.parametrize(
    ("schema", "given", "read"),
    [
        (taking(int), "666", 666),
        (taking(int), " 1_000 ", 1000),
        (taking(int), 1.0, 1),
        (taking(int), True, 1),
        (taking(float), "2.5", 2.5),
        (taking(bool), "yes", True),
        (taking(bool), 0, False),
        (taking(int | None), "null", None),
        (taking(int | None), "7", 7),
        (taking(int | str), "7", "7"),
        (taking(str | None), "null", "null"),
        (taking(list[int]), '["1", 2]', [1, 2]),
        (taking(list[str] | str), '["a"]', ["a"]),
        (taking(str), '["a"]', '["a"]'),
        (having({}), '{"a": 1}', {"a": 1}),
        (taking(tuple[int, bool]), ["1", "no"], [1, False]),
        (taking(dict[str, int]), {"a": "1"}, {"a": 1}),
        (taking(Options), "{}", FILLED),
        (taking(Options | None), {}, FILLED),
        (taking(list[Options]), [{}, {"force": "off"}], [FILLED, FILLED | {"force": False}]),
        (taking(dict[str, Options]), {"a": {}}, {"a": FILLED}),
        (taking(Dog | Cat), {"purrs": True}, {"purrs": True, "lives": 9}),
        (having({"enum": [1, 2]}), "2", 2),
        (having({"type": ["integer", "null"]}), "2", 2),
        (having({"type": "string", "nullable": True}), None, None),
        (having({"type": "string", "pattern": "^(?!a)"}), "b", "b"),
        (having({"items": [{"type": "integer"}]}), ["1", "1"], [1, "1"]),
        (having({"patternProperties": {"^n": {"type": "integer"}}}), {"n1": "1"}, {"n1": 1}),
        (having({"allOf": [having({"type": "integer"}), having({"default": "3"})]}), {}, {"x": 3}),
        (having({"$ref": "#/properties/x"}), "1", "1"),
    ],
)
def test_a_value_is_read_as_the_tool_would_and_reading_it_again_changes_nothing(
    schema, given, read
):
    once = conformed({"x": given}, schema)
    assert repr(once) == repr({"x": read}) == repr(conformed(once, schema))


@pytest.mark.parametrize(
    ("schema", "read"),
    [
        (taking(bool, True), True),
        (taking(str, None), None),
        (having(Options.model_json_schema() | {"default": {}}), FILLED),
        (having({"$ref": "#/$defs/a~1b"}, **{"$defs": {"a/b": {"default": 1}}}), 1),
    ],
)
def test_what_is_left_out_gets_its_default(schema, read):
    assert conformed({}, schema) == {"x": read} == conformed({"x": read}, schema)


@pytest.mark.parametrize(
    ("schema", "args", "cause"),
    [
        (taking(int), {}, "x is missing"),
        (taking(int), {"x": "hunter2"}, "x must be of type integer"),
        (taking(int), {"x": 1.5}, "x must be of type integer"),
        (taking(float), {"x": "inf"}, "x must be of type number"),
        (taking(str), {"x": 5}, "x must be of type string"),
        (taking(list[Options] | None), {"x": [{"force": "hunter2"}]}, r"x\[0\].force must be"),
        (taking(Literal["a", "b"]), {"x": "hunter2"}, r'x must be one of \["a", "b"\]'),
        (taking(int, Field(le=5)), {"x": "6"}, "x must keep to maximum 5"),
        (taking(str, Field(pattern="^(a+)+$")), {"x": "a" * 99 + "hunter2"}, "x must match"),
        (having({}, additionalProperties=False), {"y": 1}, "y is not one that the tool takes"),
        (having({"$ref": "http://127.0.0.1:1/s"}), {"x": 1}, "x cannot be checked"),
        (taking(Options | dict), {"x": {"Force": False}}, "take its argument 'Force' for 'force'"),
        ({}, {"x": [{"a": 1, "A": 2}]}, "take its argument 'A' for 'a'"),
        (having({"properties": 5}), {"x": {}}, "not valid JSON Schema"),
        (having({"allOf": [{"anyOf": [{}, {}]}] * 40}), {"x": 1}, "steps to check"),
    ],
)
def test_a_call_that_cannot_be_valid_is_told_the_place_and_the_cause(schema, args, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        conformed(args, schema)
    assert "hunter2" not in str(caught.value)


def test_a_recursive_union_is_read_to_the_depth_limit():
    given, read = "1", 1
    for _ in range(15):
        given, read = {"args": [given]}, {"args": [read], "op": "and"}
    assert conformed({"x": given}, taking(And | Or)) == {"x": read}
    for _ in range(500):
        given = {"args": [given]}
    with pytest.raises(ValueError, match="nested over 32"):
        conformed({"x": given}, taking(And | Or))


def test_only_a_null_that_somebody_wrote_is_sent():
    given = {"x": '[{"force": false}, {"note": null}]'}
    read = conformed(given, taking(list[Options]))
    assert without_null_defaults(read, given) == {"x": [{"force": False}, FILLED]}
    edited = {"x": read["x"][::-1]}
    assert without_null_defaults(read, given, edited) == {"x": [FILLED, {"force": False}]}
    assert without_null_defaults({"a": 1, "b": None}, {}, {"a": None, "b": None}) == {"a": None}


def test_a_long_list_is_not_refused_for_its_length(monkeypatch):
    monkeypatch.setattr("hgateway_sdk._gate.schemas.MOST_STEPS", 100)
    args = {"x": list(range(1000))}

    assert conformed(args, taking(list[int])) == args


@pytest.mark.parametrize(("mode", "filled"), [("hard", {"force": True}), ("soft", {"keep": 1})])
def test_the_defaults_of_a_conditional_part_are_filled(mode, filled):
    schema = {
        "if": {"properties": {"mode": {"const": "hard"}}},
        "then": {"properties": {"force": {"default": True}}},
        "else": {"properties": {"keep": {"default": 1}}},
    }
    assert conformed({"mode": mode}, schema) == {"mode": mode, **filled}
