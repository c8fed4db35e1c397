"""What each content type is answered with."""

from typing import Any, NotRequired

# Before Python 3.12, pydantic can describe only this TypedDict.
from typing_extensions import TypedDict


class BinaryApprovalResponse(TypedDict):
    """The key of the choice taken."""

    decision: str


class ModifyApprovalResponse(TypedDict):
    """The key of the choice taken, and the fields that were changed, if any."""

    decision: str
    values: NotRequired[dict[str, Any]]


class SingleDecisionResponse(TypedDict):
    """The key of the option picked."""

    selected: str


class MultiDecisionResponse(TypedDict):
    """The keys of the options picked, in the order they were offered."""

    selected: list[str]


class RankDecisionResponse(TypedDict):
    """Every option's key once, the first choice first."""

    ranking: list[str]


class FreetextContextResponse(TypedDict):
    """The text typed."""

    value: str


class FormContextResponse(TypedDict):
    """Every field by key, `None` if it was left empty."""

    values: dict[str, Any]


class ConfirmContextResponse(TypedDict):
    """Whether the statement was confirmed."""

    confirmed: bool


class ContentEditResponse(TypedDict):
    """The draft as the person left it."""

    content: str


class ToolArgsEditResponse(TypedDict):
    """Every argument by key, read-only ones unchanged."""

    args: dict[str, Any]
