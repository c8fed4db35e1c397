"""What a request stores of a question that a graph can ask again."""

from typing import Literal

from pydantic import Field

from .base import Record, Response


class RulesRead(Record):
    """The fields that the rules read at registration."""

    content: tuple[str, ...] = ()
    state: tuple[str, ...] = ()
    state_digest: str = ""


class Revision(Record):
    """What a question that is asked again keeps of the time before."""

    of: str
    number: int = 1
    response: Response | None = None
    is_of_prompt_alone: bool = False
    state: dict[str, tuple[str, str]] = Field(default_factory=dict)
    """The fields that rules read and that have changed, before and after, as JSON."""


class PlainInterrupt(Record):
    """What marks a request as that of an interrupt that was raised without the SDK."""

    earlier: dict[str, list[str]] = Field(default_factory=dict)
    """Its driver's note of the task's earlier answers, which it gets back."""
    is_review: bool = False
    """Whether it asks about a tool call."""
    masked: tuple[str, ...] | None = None
    """JSON Pointers to that call's masked arguments, if they are known."""
    unmatched: Literal["ask", "deny"] = "ask"
    """What becomes of that call, or of an edit, if no rule matches it."""
    refused_by: str | None = None
    """A rule that has come to refuse that call since it was approved."""
