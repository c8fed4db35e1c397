"""What an answer was given for, so that a replay can tell whether it still stands."""

import hashlib
import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import rfc8785
from pydantic import BaseModel, Field

from .._content import (
    ApprovalContent,
    ConfirmContextContent,
    ContentEditContent,
    ToolArgsEditContent,
)
from .._content_base import HitlContent
from .._fields import same

EVERY_FIELD = "*"


class Coverage(BaseModel):
    """What an answer covers, as SHA-256 of RFC 8785 JSON. Whole numbers from 2^53 up are text."""

    free: list[str] = Field(description="The fields of the content that may change.")
    content_digest: str = Field(description="Of the content without them.")
    state_fields: list[str] = Field(description="Those that rules read, or `*` for all.")
    state_digest: str = Field(description="Of the masked state, with those fields alone.")


def is_refusal(response: object) -> bool:
    return isinstance(response, (dict, Mapping)) and (
        response.get("decision") == "reject" or response.get("confirmed") is False
    )


def is_go_ahead(content: HitlContent[Any], response: object) -> bool:
    """Whether the agent will act on what it asked about. Other answers bring their own values."""
    asks_leave = isinstance(content, ApprovalContent | ConfirmContextContent | ToolArgsEditContent)
    return asks_leave and not is_refusal(response)


def overrules(content: HitlContent[Any], response: Mapping[str, Any]) -> bool:
    """Whether a valid response is other than a plain yes to what the agent proposed.

    Only the agent knows what a choice of its own means, so that counts too.
    """
    match content:
        case ApprovalContent():
            return response != {"decision": "approve"}
        case ToolArgsEditContent():
            return not same(response["args"], {each.key: each.value for each in content.args})
        case ContentEditContent():
            return bool(response["content"] != content.draft)
        case _:
            return is_refusal(response)


def bound_content_digest(wire: Mapping[str, Any], free: Collection[str]) -> str:
    return json_digest({name: value for name, value in wire.items() if name not in free})


def state_digest(state: Any, fields: Collection[str]) -> str:
    return json_digest(fields_of(state, fields))


def fields_of(state: Any, fields: Collection[str]) -> dict[str, Any]:
    if not isinstance(state, dict):
        return {"state": state} if fields else {}
    return {name: value for name, value in state.items() if name in fields or EVERY_FIELD in fields}


def canonical(value: Any) -> bytes:
    with suppress(rfc8785.CanonicalizationError):
        return rfc8785.dumps(value)
    exact = json.loads(
        json.dumps(value),
        parse_int=lambda digits: int(digits) if abs(int(digits)) < 2**53 else digits,
        parse_constant=str,
    )
    return rfc8785.dumps(exact)


def json_digest(value: Any) -> str:
    """Hash a JSON value, to the same result however it was written."""
    return hashlib.sha256(canonical(value)).hexdigest()
