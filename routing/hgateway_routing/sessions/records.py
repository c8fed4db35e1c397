"""What is stored about a session outside it: on a call's request, and in its timeline."""

from typing import Any, Literal

from ..requests.base import Record


class SessionLink(Record):
    """Ties a call to its session."""

    key: str
    owner: str
    """Stands for the agent, and the person, who alone may report its result."""
    ttl: float
    is_counted: bool = False


class ValueOrigin(Record):
    """Where an address, link or IBAN in a call's arguments came from."""

    value: str
    source: Literal["user", "always", "trusted", "output", "nowhere", "unknown"]
    tool: str = ""
    """The tool that vouched for it, or in whose output it was first seen."""
    call: str = ""


class EarlierCall(Record):
    id: str
    tool: str


class CallContext(Record):
    """What a card says of a call's session, as it stood when people were asked."""

    asked: str = ""
    """The start of the user's last message, with personal data masked."""
    calls: tuple[EarlierCall, ...] = ()
    origins: tuple[ValueOrigin, ...] = ()
    more_origins: int = 0


class TimelineEntry(Record):
    """A user's message, a call, or a call's result. An approved call is `collected` later."""

    kind: Literal["message", "call", "collected", "result"]
    at: float = 0
    call: str = ""
    text: str = ""
    tool: str = ""
    args: dict[str, Any] | None = None
    verdict: Literal["allow", "deny", "ask"] | None = None
    ok: bool | None = None
    vouched: int = 0
    problem: str = ""
    """Why the tool's `trust` could not be evaluated."""
