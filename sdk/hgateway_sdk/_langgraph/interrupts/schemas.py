"""Building a card from the JSON Schema of an interrupt's answer, if one can meet it exactly."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._content import (
    ConfirmContextContent,
    FormContextContent,
    FreetextContextContent,
    MultiDecisionContent,
    SingleDecisionContent,
)
from ..._drivers.dialogue import Ask
from ..._fields import Choice, FieldType, FormField, same
from ..._wire import Envelope

Schema = Mapping[str, Any]

_ANNOTATIONS = frozenset({"title", "description", "default", "examples", "$schema", "$defs"})
_FIELD_TYPES = {
    "string": FieldType.STRING,
    "number": FieldType.NUMBER,
    "integer": FieldType.NUMBER,
    "boolean": FieldType.BOOLEAN,
}


class Inexact(ValueError):
    """A schema asks for more than a card can guarantee."""


@dataclass(frozen=True)
class Scalar:
    """What a schema says of one plain value."""

    type: FieldType
    options: list[Any] | None
    is_whole: bool
    is_nullable: bool
    label: str | None
    hint: str | None

    @classmethod
    def of(cls, schema: Any, root: Schema) -> "Scalar":
        schema, is_nullable = _without_null(resolved(schema, root), root)
        _only(schema, "type", "enum", "const", "format")
        options = [schema["const"]] if "const" in schema else schema.get("enum")
        kind = FieldType.DROPDOWN if options else _FIELD_TYPES.get(str(schema.get("type")))
        if "format" in schema:
            kind = FieldType.DATE if schema["format"] == "date" else None
        if kind is None or not isinstance(options, list | None):
            raise Inexact
        is_whole = schema.get("type") == "integer"
        label, hint = schema.get("title"), schema.get("description")
        return cls(kind, options, is_whole, is_nullable, label, hint)

    def problem_with(self, value: Any) -> str | None:
        if value is None and self.is_nullable:
            return None
        if self.options and not any(same(value, option) for option in self.options):
            return f"Enter one of: {', '.join(map(str, self.options))}."
        if self.is_whole and not (isinstance(value, int | float) and value == int(value)):
            return "Enter a whole number."
        return None


def ask_for(schema: Schema, hitl_key: str, prompt: str) -> Ask:
    """Build the card whose answer fits `schema`. Raises `ValueError` if there is none."""
    top = resolved(schema, schema)
    if top.get("type") == "object":
        return _form(top, schema, hitl_key, prompt)
    if top.get("type") == "array":
        return _several(top, schema, hitl_key, prompt)
    scalar = Scalar.of(top, schema)
    if options := scalar.options:
        pick = SingleDecisionContent(prompt, _choices(options))
        return Ask(hitl_key, pick, lambda answer: _option(options, answer.response["selected"]))
    if scalar.type is FieldType.BOOLEAN:
        confirm = ConfirmContextContent(prompt)
        return Ask(hitl_key, confirm, lambda answer: answer.response["confirmed"])
    if scalar.type is FieldType.STRING:
        text = FreetextContextContent(prompt)
        return Ask(hitl_key, text, lambda answer: answer.response["value"])
    return _fields({"answer": scalar}, ["answer"], hitl_key, prompt, only="answer")


def resolved(schema: Any, root: Schema) -> Schema:
    """Return `schema` with a reference to one of the root's definitions written out."""
    if not isinstance(schema, Mapping):
        raise Inexact
    if "$ref" not in schema:
        return schema
    definitions = root.get("$defs")
    name = str(schema["$ref"]).removeprefix("#/$defs/")
    if not isinstance(definitions, Mapping) or not isinstance(definitions.get(name), Mapping):
        raise Inexact
    return {**definitions[name], **{key: schema[key] for key in schema if key != "$ref"}}


def _form(schema: Schema, root: Schema, hitl_key: str, prompt: str) -> Ask:
    _only(schema, "type", "properties", "required", "additionalProperties")
    properties, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(properties, Mapping) or not isinstance(required, list):
        raise Inexact
    if any(str(name) not in properties for name in required):
        raise Inexact
    scalars = {name: Scalar.of(each, root) for name, each in properties.items()}
    return _fields(scalars, required, hitl_key, prompt)


def _fields(
    scalars: Mapping[str, Scalar],
    required: list[str],
    hitl_key: str,
    prompt: str,
    only: str | None = None,
) -> Ask:
    fields = [
        FormField(
            name,
            each.label or name.capitalize(),
            each.type,
            required=name in required and not each.is_nullable,
            placeholder=each.hint,
            options=each.options,
        )
        for name, each in scalars.items()
    ]

    def filled(answer: Envelope) -> Any:
        given = answer.response["values"]
        values = {
            name: each for name, each in given.items() if each is not None or name in required
        }
        for field in fields:
            if field.key in values and (why := scalars[field.key].problem_with(values[field.key])):
                return ask.again(f"{field.label}: {why}")
        return values[only] if only else values

    ask = Ask(hitl_key, FormContextContent(prompt, fields), filled)
    return ask


def _several(schema: Schema, root: Schema, hitl_key: str, prompt: str) -> Ask:
    _only(schema, "type", "items", "minItems", "maxItems", "uniqueItems")
    if not (options := Scalar.of(schema.get("items"), root).options):
        raise Inexact
    least, most = schema.get("minItems", 0), schema.get("maxItems")
    return Ask(
        hitl_key,
        MultiDecisionContent(prompt, _choices(options), least, most),
        lambda answer: [_option(options, key) for key in answer.response["selected"]],
    )


def _choices(options: list[Any]) -> list[Choice]:
    return [Choice(str(option), str(option)) for option in options]


def _option(options: list[Any], key: str) -> Any:
    return next(option for option in options if str(option) == key)


def _without_null(schema: Schema, root: Schema) -> tuple[Schema, bool]:
    match schema.get("anyOf"):
        case [inner, {"type": "null"}] | [{"type": "null"}, inner]:
            _only(schema, "anyOf")
            notes = {key: schema[key] for key in schema if key != "anyOf"}
            return {**resolved(inner, root), **notes}, True
    return schema, False


def _only(schema: Schema, *understood: str) -> None:
    """Refuse other keywords, such as `pattern`, which could reject an answer that the card took."""
    if schema.keys() - _ANNOTATIONS - set(understood):
        raise Inexact
