"""What a request stores of people's questions to its agent."""

from typing import Literal

from ..requests.base import Record, Responder

Part = Literal["question", "reply", "silence"]
Silence = Literal["late", "failed", "closed"]


class Exchange(Record):
    """A person's question to the agent, and how far it has got. The words are kept apart."""

    number: int
    key: str = ""
    """The same for a repeat of the form or the message that it came by."""
    asker: Responder
    asked_at: float
    due: float | None = None
    """Set while it waits for the reply."""
    is_fetched: bool = False
    queue: str | None = None
    is_replied: bool = False
    silence: Silence | None = None
    card: int | None = None
    """Whose thread it is in. With none, the asker gets direct messages."""
    unposted: tuple[Part, ...] = ()
    attempted_at: float | None = None
    """Set while the first of those may have reached Slack without our knowing."""
