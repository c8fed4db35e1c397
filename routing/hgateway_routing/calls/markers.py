"""A marker says that a `call_id` has been allowed, and what came of it, in a few bytes.

It lasts a day, whether or not the call has a request, and whatever becomes of that. A call
that draws on a budget and has no `call_id` leaves one for its attempt.
"""

import base64
import hashlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from hgateway_sdk._shared import CallResult, CallStatus

from ..requests.records import Request

_NAME_LENGTH, _HASH_LENGTH = 12, 6


class RunState(StrEnum):
    """What came of a call: a marker's first character. `_markers.lua` knows the first three."""

    ALLOWED = "?"
    RAN = "+"
    FAILED = "-"
    FAILED_WITH_REQUEST = ">"
    """A rule allowed it. Its retry needs another id, since a request has one outcome."""
    FAILED_FOR_GOOD = "!"
    """People approved it, for one run."""


@dataclass(frozen=True)
class Marker:
    """A spent call: hashes of its attempt and digest, and the entry of its `decided` event."""

    state: RunState
    attempt: str
    digest: str
    entry: str = ""

    @classmethod
    def of(cls, attempt: str, tool: str, digest: str, state: RunState = RunState.ALLOWED) -> Self:
        return cls(state, _hash(attempt, _HASH_LENGTH), _hash(f"{tool}\n{digest}", _HASH_LENGTH))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a marker, to which Redis has appended the audit entry or only the time."""
        middle, end = 1 + _HASH_LENGTH, 1 + 2 * _HASH_LENGTH
        entry = text[end:] if "-" in text[end:] else ""
        return cls(RunState(text[0]), text[1:middle], text[middle:end], entry)

    def __str__(self) -> str:
        return f"{self.state}{self.attempt}{self.digest}"

    def denial(self, call_id: str) -> CallStatus:
        """Give the verdict for an attempt that comes too late."""
        if self.state is RunState.ALLOWED:
            result, ended = None, "has been allowed once already"
        else:
            result = CallResult(ok=self.state is RunState.RAN)
            ended = "has run already" if result.ok else "has been tried already, and failed"
        reason = f"This call {ended}, so it was not run again."
        return CallStatus(id=call_id, verdict="deny", code="spent", reason=reason, result=result)


def marker_name(request_id: str) -> str:
    """Return the name that a request's marker is stored under."""
    return _hash(request_id, _NAME_LENGTH)


def marker_for(request: Request | None) -> Marker | None:
    """Return the marker of a call with a `call_id`, once an attempt has collected its approval."""
    if not (request and (call := request.call) and call.is_named and call.attempt):
        return None
    if not request.outcome or request.state != "resolved" or request.is_refused:
        return None
    if request.result is None:
        state = RunState.ALLOWED
    elif request.result.ok:
        state = RunState.RAN
    elif request.outcome.source == "policy":
        state = RunState.FAILED_WITH_REQUEST
    else:
        state = RunState.FAILED_FOR_GOOD
    digest = call.given_digest or request.digest
    return Marker.of(call.attempt, request.question.hitl_key, digest, state)


def _hash(text: str, length: int) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()[:length]
