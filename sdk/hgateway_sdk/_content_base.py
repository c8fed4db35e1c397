"""What all content types share: their names on the wire, and the checking of a response."""

import builtins
from collections.abc import Callable, Mapping
from enum import StrEnum
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import Field, TypeAdapter
from pydantic.dataclasses import dataclass

from ._errors import InvalidResponse
from ._fields import NO_UNKNOWN_KEYWORDS, NotBlank
from ._protocol.limits import MAX_CONTENT_BYTES, MAX_TEXT

TResp = TypeVar("TResp", covariant=True)

Text = Annotated[str, Field(max_length=MAX_TEXT)]

CONTENT_TYPES: dict[tuple[str, str], type["HitlContent[Any]"]] = {}

adapter_for: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class HitlType(StrEnum):
    """The four families of content."""

    APPROVAL = "approval"
    DECISION = "decision"
    CONTEXT = "context"
    EDIT = "edit"


class HitlSubType:
    """The members of each family, such as `HitlSubType.Approval.BINARY`."""

    class Approval(StrEnum):
        BINARY = "binary"
        MODIFY = "modify"

    class Decision(StrEnum):
        SINGLE = "single"
        MULTI = "multi"
        RANK = "rank"

    class Context(StrEnum):
        FREETEXT = "freetext"
        FORM = "form"
        CONFIRM = "confirm"

    class Edit(StrEnum):
        CONTENT = "content"
        TOOL_ARGS = "tool_args"


@dataclass(frozen=True, config=NO_UNKNOWN_KEYWORDS)
class HitlContent(Generic[TResp]):
    """What a person is shown. `TResp` is the response that the question returns.

    Content that nobody could answer raises pydantic's `ValidationError`, a `ValueError`.
    """

    type: ClassVar[HitlType]
    sub_type: ClassVar[StrEnum]
    _response_type: ClassVar[builtins.type]

    prompt: Annotated[Text, NotBlank]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "sub_type" in vars(cls):
            CONTENT_TYPES.setdefault((cls.type, cls.sub_type), cls)

    def __post_init__(self) -> None:
        size = len(adapter_for(type(self)).dump_json(self, exclude_none=True))
        if size > MAX_CONTENT_BYTES:
            raise ValueError(
                f"the content is {size:,} bytes as JSON and Slack can show {MAX_CONTENT_BYTES:,}; "
                "shorten it or ask in parts"
            )

    def validate_response(self, response: object) -> TResp:
        """Return `response` in its normal form, or raise `InvalidResponse`.

        BinaryApprovalContent("Ship?").validate_response({"decision": "approve"})
        """
        keys = self._response_type.__annotations__
        if not isinstance(response, Mapping):
            raise InvalidResponse({"response": f"Give an object with {' and '.join(keys)}."})
        if unknown := [key for key in response if key not in keys]:
            expected = f"Not part of this response, which takes {' and '.join(keys)}."
            raise InvalidResponse({str(key): expected for key in unknown})
        return self._validate(response)

    def _validate(self, response: Mapping[str, Any]) -> TResp:
        raise NotImplementedError

    @property
    def _refusal(self) -> Mapping[str, Any] | None:
        """The response that says no, if this content has one."""
        return None

    def _is_refusal(self, response: Mapping[str, Any] | None) -> bool:
        if response is None or self._refusal is None:
            return False
        return all(response.get(key) == value for key, value in self._refusal.items())


def content_to_wire(content: HitlContent[Any]) -> dict[str, Any]:
    fields = adapter_for(type(content)).dump_python(content, mode="json", exclude_none=True)
    return {"type": content.type.value, "sub_type": content.sub_type.value, **fields}


def content_from_wire(wire: object, kind: type[HitlContent[Any]] | None = None) -> HitlContent[Any]:
    if not isinstance(wire, dict):
        raise ValueError("must be an object with type, sub_type and prompt")
    cls = kind or CONTENT_TYPES.get((str(wire.get("type")), str(wire.get("sub_type"))))
    if cls is None:
        known = ", ".join("/".join(names) for names in CONTENT_TYPES)
        raise ValueError(f"type/sub_type must be one of {known}")
    fields = {key: value for key, value in wire.items() if value is not None}
    content: HitlContent[Any] = adapter_for(cls).validate_python(fields, extra="ignore")
    return content
