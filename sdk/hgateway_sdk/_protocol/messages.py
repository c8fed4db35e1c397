"""What people ask an agent about its request, and what it replies, as both cross the wire."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field


@dataclass(frozen=True)
class QuestionedRequest:
    """An open request, with a question that someone has asked about it.

    `content` is as it was sent, `state` is masked, and `asked_by` has a Slack `id` and a `name`.
    `earlier` has the `question` and the `reply`, or `None`, of those that were asked before.

    def explain(question: str, request: hg.QuestionedRequest) -> str:
        return f"{request.state['host']} has the fullest disk."
    """

    hitl_instance_id: str
    hitl_key: str
    thread_id: str
    content: dict[str, Any]
    state: Any
    question_id: int
    question: str
    asked_by: dict[str, str]
    reply_by: datetime
    earlier: list[dict[str, str | None]]


class NextQuestion(BaseModel):
    """The oldest question that waits for a reply, if any. None comes once `is_open` is false."""

    is_open: bool
    next: QuestionedRequest | None = None


class AgentReply(BaseModel):
    """An agent's reply to an approver. A question takes one, so a repeat does nothing."""

    # A misspelt `question_id` would put the reply under another question.
    model_config = ConfigDict(extra="forbid")

    text: str | None = Field(description="Its start is kept. Null says that there is no reply.")
    question_id: Annotated[int, Field(ge=1, strict=True)] | None = Field(
        default=None, description="It may be left out while only one question waits."
    )
