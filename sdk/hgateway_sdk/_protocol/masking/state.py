"""A graph's state as it may be sent: plain JSON, masked, and small enough."""

import json
import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, time, timedelta
from enum import Enum
from itertools import islice
from numbers import Number
from pathlib import PurePath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, ValidationError

from ..._errors import StateMaskingFailed, validation_problems
from ..limits import MAX_BODY_BYTES, MAX_KEY, MAX_SUMMARY
from .patterns import MASKED, Holds, Masking

# The other half of the body is for the content and the features.
MAX_STATE_BYTES = MAX_BODY_BYTES // 2

# A secret that straddles a cut would lose its shape, so this much more is masked, then dropped.
_OVERLAP = 600
# The same for a summary, which is cut before it is masked.
_MARGIN = 1000


@dataclass(frozen=True)
class _Limits:
    characters: int
    items: int
    depth: int
    key: int = MAX_KEY


_EVER_TIGHTER = (
    _Limits(MAX_STATE_BYTES, MAX_STATE_BYTES, 40),
    _Limits(20_000, 1_000, 40),
    _Limits(4_000, 200, 20),
    _Limits(1_000, 50, 10),
    _Limits(200, 20, 5),
    _Limits(100, 20, 2),
)
_WHOLE = _Limits(2**31, 2**31, 2**31, 2**31)


class _TooLarge(Exception):
    pass


def outgoing_state(state: object, masking: Masking) -> Any:
    """Return a masked copy of `state` within `MAX_STATE_BYTES`. Raises `StateMaskingFailed`."""
    try:
        for limits in _EVER_TIGHTER:
            with suppress(_TooLarge):
                return _Copy(masking, limits).of(state, Holds.ANYTHING)
    except Exception as error:
        # The error's own message may quote the state.
        raise StateMaskingFailed(
            f"reading the state raised {type(error).__name__}, so nothing was sent; "
            "keep values that cannot be read out of the node's state"
        ) from None
    return {"...": "[trimmed: too large]"}


def masked_whole(value: Any, masking: Masking) -> Any:
    """Return a masked copy of a JSON value, with nothing trimmed."""
    return _Copy(masking, _WHOLE).of(value, Holds.ANYTHING)


def described(error: BaseException) -> str:
    """Describe an error in a line. Pydantic's own text would quote values, unmasked."""
    text = ""
    with suppress(Exception):
        if isinstance(error, ValidationError):
            problems = validation_problems(error)
            text = "; ".join(f"{'.'.join(map(str, place))}: {words}" for place, words in problems)
        else:
            text = str(error)
    return f"{type(error).__name__}: {text}".rstrip(": ")


def summarised(result: object, masking: Masking) -> str:
    """Write any value as masked text of a bounded length."""
    start = result[: MAX_SUMMARY + _MARGIN] if isinstance(result, str) else result
    masked = outgoing_state(start, masking)
    if isinstance(result, str) and len(result) > MAX_SUMMARY + _MARGIN:
        masked = f"{masked[:-_MARGIN]}…"
    if not isinstance(masked, str):
        masked = "" if masked is None else json.dumps(masked, ensure_ascii=False)
    return masked if len(masked) <= MAX_SUMMARY else f"{masked[: MAX_SUMMARY - 1]}…"


class _Copy:
    """Makes one masked copy, and stops as soon as that is too large."""

    def __init__(self, masking: Masking, limits: _Limits) -> None:
        self._masking = masking
        self._limits = limits
        self._bytes_left = MAX_STATE_BYTES
        self._parents: list[int] = []

    def of(self, value: object, holds: Holds) -> Any:
        if isinstance(value, Enum):
            value = value.value
        if value is None or isinstance(value, bool):
            return self._counted(value)
        if holds is Holds.SECRET or hasattr(type(value), "get_secret_value"):
            return self._counted(MASKED)
        if type(value) in (str, int, float):
            return self._counted(self._scalar(value, holds))
        if id(value) in self._parents:
            return self._counted("[circular]")
        record = _as_record(value)
        if record is None and not isinstance(value, list | tuple | Set | deque):
            return self._counted(self._scalar(value, holds))
        if len(self._parents) >= self._limits.depth:
            return self._counted("[trimmed: too deep]")
        self._counted([])
        self._parents.append(id(value))
        copy = self._list(value, holds) if record is None else self._dict(record, holds)
        self._parents.pop()
        return copy

    def _dict(self, record: Mapping[Any, Any], outer: Holds) -> dict[str, Any]:
        copy: dict[str, Any] = {}
        for key, value in list(islice(record.items(), self._limits.items)):
            name = _key_text(key)
            shown = self._text(name, Holds.ANYTHING, self._limits.key)
            # Masking can make two keys alike, as can `1` and `"1"`.
            while shown in copy:
                shown = f"{shown} ({len(copy) + 1})"
            copy[self._counted(shown)] = self.of(value, self._holds(name, record, outer))
        if (left_out := len(record) - self._limits.items) > 0:
            copy[self._counted("...")] = self._counted(f"[trimmed: {left_out:,} more keys]")
        return copy

    def _holds(self, key: str, record: Mapping[Any, Any], outer: Holds) -> Holds:
        """Classify a key by itself, by its record's `name`, or by its parent: `phone.home`."""
        holds = self._masking.holds(key)
        if holds is not Holds.ANYTHING:
            return holds
        name = record.get("name", record.get("key"))
        if key == "value" and isinstance(name, str):
            return self._masking.holds(name)
        return outer if outer is Holds.PERSONAL_NUMBER else holds

    def _list(self, items: Any, holds: Holds) -> list[Any]:
        listed: Sequence[Any] = sorted(items, key=str) if isinstance(items, Set) else list(items)
        match listed:
            case (str(name), value) if _is_name(name) and self._masking.holds(name) is Holds.SECRET:
                # A header, as in `("Authorization", ...)`.
                return [self.of(name, holds), self.of(value, Holds.SECRET)]
        if (left_out := len(listed) - self._limits.items) <= 0:
            if holds is not Holds.ALLOWED and all(type(each) is str for each in listed):
                listed = self._masking.words(listed)
            return [self.of(each, holds) for each in listed]
        # In a conversation, the opening and the latest turns matter most.
        first, *latest = (self.of(each, holds) for each in (listed[0], *listed[left_out + 1 :]))
        return [first, self._counted(f"[trimmed: {left_out:,} items]"), *latest]

    def _scalar(self, value: object, holds: Holds) -> object:
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if isinstance(value, int):
            if value.bit_length() > 1024:
                return "[trimmed: too large]"
            digits = str(int(value))
            may_be_personal = len(digits) >= 13 or holds is Holds.PERSONAL_NUMBER
            if not may_be_personal or self._masking.text(digits, holds) == digits:
                return int(value)
        return self._text(_as_text(value), holds, self._limits.characters)

    def _text(self, text: str, holds: Holds, most: int) -> str:
        window = text[: most + _OVERLAP].encode(errors="replace").decode()
        masked = self._masking.text(window, holds)
        if len(text) > len(window):
            masked = masked[:-_OVERLAP]
        elif len(masked) <= most:
            return masked
        return f"{masked[:most]}... [trimmed: {len(text):,} characters in all]"

    def _counted(self, value: Any) -> Any:
        """Charge for `value` and its separator in the longest way JSON is usually written."""
        if self._limits is not _WHOLE:
            self._bytes_left -= len(json.dumps(value)) + 2
        if self._bytes_left < 0:
            raise _TooLarge
        return value


def _as_record(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, BaseModel):
        # If LangChain has not been imported, this is not one of its messages.
        messages = sys.modules.get("langchain_core.messages.base")
        if messages and isinstance(value, messages.BaseMessage):
            return dict(_message_fields(value))
        return {**vars(value), **(value.model_extra or {})}
    if is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name, None) for each in fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _message_fields(message: Any) -> Iterator[tuple[str, object]]:
    yield "type", message.type.removesuffix("MessageChunk").lower()
    yield "content", message.content
    for name in ("name", "tool_calls", "tool_call_id"):
        if value := getattr(message, name, None):
            yield name, value


def _is_name(text: str) -> bool:
    return text.replace("-", "_").isidentifier()


def _key_text(key: object) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(_key_text, key))
    return _as_text(key.value if isinstance(key, Enum) else key)


def _as_text(value: object) -> str:
    match value:
        case str():
            return value
        case bytes() | bytearray() | memoryview():
            try:
                return bytes(value).decode()
            except UnicodeDecodeError:
                return f"<{len(value):,} bytes>"
        case date() | time():
            return value.isoformat()
        case None | Number() | UUID() | PurePath() | timedelta() | AnyUrl():
            return str(value)
        case BaseException():
            return f"{type(value).__name__}: {value}"
        case _:
            # An unknown object's `repr` may spell out secrets in a form that nothing recognises.
            return f"<{type(value).__name__}>"
