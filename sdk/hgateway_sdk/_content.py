"""The ten content types. Each knows what a valid response to it is."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from pydantic.dataclasses import dataclass

from . import _responses as responses
from ._content_base import HitlContent, HitlSubType, HitlType, Text, TResp
from ._errors import InvalidResponse
from ._fields import (
    Choice,
    FormField,
    FreetextInput,
    Label,
    ModifiableField,
    ToolArg,
    distinct_keys,
    is_text,
    same,
)
from ._protocol.limits import MAX_CHOICES, MAX_FIELDS, MAX_OPTIONS

_Distinct = AfterValidator(distinct_keys)
_Choices = Annotated[list[Choice], Field(min_length=1, max_length=MAX_CHOICES), _Distinct]
_Options = Annotated[list[Choice], Field(min_length=1, max_length=MAX_OPTIONS), _Distinct]


def _approve_or_reject() -> list[Choice]:
    return [Choice("approve", "Approve"), Choice("reject", "Reject")]


@dataclass(frozen=True)
class ApprovalContent(HitlContent[TResp]):
    """Asks leave to go ahead. A choice with the key `reject` counts as the refusal."""

    type = HitlType.APPROVAL

    choices: _Choices = field(default_factory=_approve_or_reject)

    @property
    def _refusal(self) -> Mapping[str, Any] | None:
        offered = any(choice.key == "reject" for choice in self.choices)
        return {"decision": "reject"} if offered else None


@dataclass(frozen=True)
class DecisionContent(HitlContent[TResp]):
    """Asks for a choice among options."""

    type = HitlType.DECISION

    options: _Options


class ContextContent(HitlContent[TResp]):
    """Asks for something that the agent does not know."""

    type = HitlType.CONTEXT


class EditContent(HitlContent[TResp]):
    """Asks for the agent's work to be corrected."""

    type = HitlType.EDIT


@dataclass(frozen=True)
class BinaryApprovalContent(ApprovalContent[responses.BinaryApprovalResponse]):
    """One button for each choice: `BinaryApprovalContent("Ship build 412?")`."""

    sub_type = HitlSubType.Approval.BINARY
    _response_type = responses.BinaryApprovalResponse

    def _validate(self, response: Mapping[str, Any]) -> responses.BinaryApprovalResponse:
        return {"decision": _one_key(response, "decision", self.choices)}


@dataclass(frozen=True)
class ModifyApprovalContent(ApprovalContent[responses.ModifyApprovalResponse]):
    """An approval whose proposed values may be changed first.

    ModifyApprovalContent("Refund?", modifiable=[ModifiableField("sum", "Sum", 120, "number")])
    """

    sub_type = HitlSubType.Approval.MODIFY
    _response_type = responses.ModifyApprovalResponse

    modifiable: Annotated[list[ModifiableField], Field(max_length=MAX_FIELDS), _Distinct] = field(
        default_factory=list
    )

    def _validate(self, response: Mapping[str, Any]) -> responses.ModifyApprovalResponse:
        decision = _one_key(response, "decision", self.choices)
        proposed = {each.key: each.value for each in self.modifiable}
        has_values = response.get("values") is not None
        given = _by_field(response, "values", self.modifiable) if has_values else {}
        changed = {key: value for key, value in given.items() if not same(value, proposed[key])}
        _check(changed, "values", self.modifiable)
        return {"decision": decision, "values": changed} if changed else {"decision": decision}


@dataclass(frozen=True)
class SingleDecisionContent(DecisionContent[responses.SingleDecisionResponse]):
    """Pick one: `SingleDecisionContent("Where?", [Choice("us", "US"), Choice("eu", "EU")])`."""

    sub_type = HitlSubType.Decision.SINGLE
    _response_type = responses.SingleDecisionResponse

    def _validate(self, response: Mapping[str, Any]) -> responses.SingleDecisionResponse:
        return {"selected": _one_key(response, "selected", self.options)}


@dataclass(frozen=True)
class MultiDecisionContent(DecisionContent[responses.MultiDecisionResponse]):
    """Pick several: `MultiDecisionContent("Which regions?", regions, max_select=2)`."""

    sub_type = HitlSubType.Decision.MULTI
    _response_type = responses.MultiDecisionResponse

    min_select: Annotated[int, Field(ge=0)] = 1
    max_select: Annotated[int, Field(ge=1)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_select > self._most:
            raise ValueError(
                f"min_select is {self.min_select} but at most {self._most} can be picked; "
                "lower it, or raise max_select or the number of options"
            )

    @property
    def _most(self) -> int:
        return min(self.max_select or len(self.options), len(self.options))

    def _validate(self, response: Mapping[str, Any]) -> responses.MultiDecisionResponse:
        picked = set(_several_keys(response, "selected", self.options))
        if len(picked) < self.min_select:
            raise InvalidResponse({"selected": f"Pick at least {self.min_select}."})
        if len(picked) > self._most:
            raise InvalidResponse({"selected": f"Pick at most {self._most}."})
        return {"selected": [option.key for option in self.options if option.key in picked]}


@dataclass(frozen=True)
class RankDecisionContent(DecisionContent[responses.RankDecisionResponse]):
    """Put the options in order: `RankDecisionContent("Order the rollout", regions)`."""

    sub_type = HitlSubType.Decision.RANK
    _response_type = responses.RankDecisionResponse

    def _validate(self, response: Mapping[str, Any]) -> responses.RankDecisionResponse:
        ranking = _several_keys(response, "ranking", self.options)
        if len(ranking) != len(self.options):
            raise InvalidResponse({"ranking": f"Rank all {len(self.options)} options."})
        return {"ranking": ranking}


@dataclass(frozen=True)
class FreetextContextContent(ContextContent[responses.FreetextContextResponse]):
    """Ask for some text: `FreetextContextContent("Whose ticket?", FreetextInput("Account"))`."""

    sub_type = HitlSubType.Context.FREETEXT
    _response_type = responses.FreetextContextResponse

    input: FreetextInput = field(default_factory=lambda: FreetextInput("Answer"))

    def _validate(self, response: Mapping[str, Any]) -> responses.FreetextContextResponse:
        return {"value": _text(response, "value")}


@dataclass(frozen=True)
class FormContextContent(ContextContent[responses.FormContextResponse]):
    """Ask for typed fields: `FormContextContent("Ship", [FormField("n", "Boxes", "number")])`."""

    sub_type = HitlSubType.Context.FORM
    _response_type = responses.FormContextResponse

    fields: Annotated[list[FormField], Field(min_length=1, max_length=MAX_FIELDS), _Distinct]

    def _validate(self, response: Mapping[str, Any]) -> responses.FormContextResponse:
        given = _by_field(response, "values", self.fields)
        values = {each.key: each._filled(given.get(each.key)) for each in self.fields}
        return {"values": _check(values, "values", self.fields)}


@dataclass(frozen=True)
class ConfirmContextContent(ContextContent[responses.ConfirmContextResponse]):
    """Ask whether something is so: `ConfirmContextContent("Check", "The invoice is in euros.")`."""

    sub_type = HitlSubType.Context.CONFIRM
    _response_type = responses.ConfirmContextResponse

    statement: Text = ""

    @property
    def _refusal(self) -> Mapping[str, Any]:
        return {"confirmed": False}

    def _validate(self, response: Mapping[str, Any]) -> responses.ConfirmContextResponse:
        if not isinstance(confirmed := response.get("confirmed"), bool):
            raise InvalidResponse({"confirmed": "Give true or false."})
        return {"confirmed": confirmed}


@dataclass(frozen=True)
class ContentEditContent(EditContent[responses.ContentEditResponse]):
    """Have a draft edited: `ContentEditContent("Check the reply", draft=reply)`."""

    sub_type = HitlSubType.Edit.CONTENT
    _response_type = responses.ContentEditResponse

    draft: Text = ""

    def _validate(self, response: Mapping[str, Any]) -> responses.ContentEditResponse:
        return {"content": _text(response, "content")}


@dataclass(frozen=True)
class ToolArgsEditContent(EditContent[responses.ToolArgsEditResponse]):
    """Have a tool call's arguments checked and corrected.

    ToolArgsEditContent("Check this", "run_sql", [ToolArg("limit", "Rows", 1000, "number")])
    """

    sub_type = HitlSubType.Edit.TOOL_ARGS
    _response_type = responses.ToolArgsEditResponse

    tool_name: Label
    args: Annotated[list[ToolArg], Field(max_length=MAX_FIELDS), _Distinct]

    def _validate(self, response: Mapping[str, Any]) -> responses.ToolArgsEditResponse:
        args = {each.key: each.value for each in self.args}
        given = _by_field(response, "args", self.args)
        args |= {key: value for key, value in given.items() if not same(value, args[key])}
        return {"args": _check(args, "args", self.args)}


def _text(response: Mapping[str, Any], name: str) -> str:
    if not is_text(text := response.get(name)):
        raise InvalidResponse({name: "Enter text."})
    return text


def _one_key(response: Mapping[str, Any], name: str, choices: Sequence[Choice]) -> str:
    for choice in choices:
        if choice.key == response.get(name):
            return choice.key
    raise InvalidResponse({name: f"Choose one of: {_listing(choices)}."})


def _several_keys(response: Mapping[str, Any], name: str, options: Sequence[Choice]) -> list[str]:
    given, keys = response.get(name), {option.key for option in options}
    if not isinstance(given, list) or not all(isinstance(k, str) and k in keys for k in given):
        raise InvalidResponse({name: f"Give a list out of: {_listing(options)}."})
    if len(set(given)) != len(given):
        raise InvalidResponse({name: "Give each option only once."})
    return list(given)


def _by_field(
    response: Mapping[str, Any], name: str, fields: Sequence[FormField | ModifiableField]
) -> Mapping[str, Any]:
    if not isinstance(given := response.get(name), Mapping):
        raise InvalidResponse({name: "Give an object with a value for each field."})
    if unknown := given.keys() - {each.key for each in fields}:
        raise InvalidResponse({f"{name}.{key}": "There is no such field." for key in unknown})
    return given


def _check(
    values: dict[str, Any], name: str, fields: Sequence[FormField | ModifiableField]
) -> dict[str, Any]:
    problems = {
        f"{name}.{each.key}": problem
        for each in fields
        if each.key in values and (problem := each._problem_with(values[each.key]))
    }
    if problems:
        raise InvalidResponse(problems)
    return values


def _listing(choices: Sequence[Choice]) -> str:
    return ", ".join(choice.key for choice in choices[:10]) + (", ..." if choices[10:] else "")
