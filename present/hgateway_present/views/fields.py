"""The input for each type of field."""

from collections.abc import Iterable, Sequence
from typing import Any

from hgateway_sdk import FieldType, FormField, ModifiableField
from hgateway_sdk._shared import is_date, is_number

from ..inputs import Date, Input, Json, Number, Text
from ..lines import Line, bold, line
from ..pickers import Dropdown, Option, PickOne
from ..text import in_words

_YES_OR_NO = (Option(True, "Yes"), Option(False, "No"))


def empty(field: FormField) -> Input:
    label, required, hint = field.label, field.required, field.placeholder
    match field.type:
        case FieldType.NUMBER:
            return Number(label, None, required, hint)
        case FieldType.DATE:
            return Date(label, None, required, hint)
        case FieldType.BOOLEAN:
            return PickOne(label, _YES_OR_NO, required, hint=hint)
        case FieldType.DROPDOWN if field.options:
            return Dropdown(label, _options(field.options), required, hint=hint)
        case _:
            return Text(label, None, required, hint)


def prefilled(field: ModifiableField, *, must_pick: bool = False) -> Input:
    """An agent's value need not be of the type it declares, and has to survive all the same."""
    label, value = field.label, field.value
    if field._is_nested:
        return Json(label, value, required=True, multiline=True)
    match field.type:
        case FieldType.NUMBER:
            return Number(label, value, required=is_number(value))
        case FieldType.DATE if value is None or is_date(value):
            return Date(label, value, required=value is not None)
        case FieldType.BOOLEAN if isinstance(value, bool):
            return PickOne(label, _YES_OR_NO, initial=0 if value else 1, unpicked=value)
        case FieldType.BOOLEAN:
            hint = f"Now: {in_words(value)[:100]}"
            return PickOne(label, _YES_OR_NO, required=False, unpicked=value, hint=hint)
        case FieldType.DROPDOWN if field._options:
            return Dropdown(label, _options(field._options), must_pick, unpicked=value)
        case _:
            return Text(label, value)


def numbered_options(dropdowns: Iterable[tuple[str, Sequence[Any] | None]]) -> list[Line]:
    lines = []
    for label, options in dropdowns:
        if options:
            listed = " · ".join(f"#{n} {in_words(each)}" for n, each in enumerate(options, 1))
            lines.append(line(bold(f"Options for {label}: "), listed))
    return lines


def _options(values: Sequence[Any]) -> list[Option]:
    return [Option(value, in_words(value)) for value in values]
