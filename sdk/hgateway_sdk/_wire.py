"""The bodies that agents and the gateway exchange."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, model_validator
from pydantic_core import from_json

from ._content_base import HitlContent, adapter_for, content_from_wire
from ._features import RunFeatures, without_empty_lists
from ._fields import Key, NotBlank
from ._protocol.coverage import Coverage, is_refusal
from ._protocol.limits import MAX_REASON, MAX_REPLACED, MAX_RETURNED
from ._protocol.reasons import Reason
from ._protocol.recalling import recalling

SPEC_VERSION = "1.1"

_CANONICAL = json.JSONEncoder(sort_keys=True)

QueueName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
AllowKeys = Annotated[
    list[Key],
    Field(max_length=500, description="Keys that the gateway is not to mask, or `*` for all."),
]
Reading = Literal["read", "unread", "changed"]
_NoneAsEmpty = BeforeValidator(lambda given: "" if given is None else given)
# A state that a later gateway adds is not one in which to go ahead.
_UnknownAsWithdrawn = BeforeValidator(lambda s: s if s in ("pending", "resolved") else "withdrawn")


@dataclass(frozen=True)
class Resolution:
    """Who gave a response, when and why. `responders` are Slack user IDs.

    A later gateway may have further sources.

    if hg.last_resolution().source == "timeout": ...
    """

    source: Literal["human", "timeout", "policy", "admin", "local"] | str
    responders: list[str] = field(default_factory=list)
    comment: str | None = None
    decided_at: datetime | None = None
    hitl_instance_id: str | None = None
    content_changed: bool = False
    grant: str | None = None
    """The id of the grant that gave it, if one did. Its `source` is then `policy`."""


@dataclass(frozen=True)
class Question:
    """Which question of a thread is meant. Never its run, which changes, and never its content."""

    checkpoint_ns: str
    hitl_key: str
    occurrence: int
    tool_call_id: str | None = None
    revision: int = 0


class Memo(BaseModel):
    """What our SDK notes about a question, and gets back with its answer.

    A client that sends one checks `covers`, reports on answers that overrule it, and takes a list
    of envelopes.
    """

    call: Annotated[str, Field(max_length=500, description="Which call in its task asked.")]
    replaces: Annotated[list[Key], Field(max_length=MAX_REPLACED)] = Field(
        default=[], description="Requests whose go-ahead gives way to this one's answer."
    )
    resume_if_refused: bool = True
    approvers: Key | None = Field(default=None, description="A digest of those that it named.")
    returned: Annotated[list[Key], Field(max_length=MAX_RETURNED)] = Field(
        default=[], description="The gated calls that have run in its task, by `call_id`."
    )


class Batch(BaseModel):
    """A question's position among tool calls of which none runs until all are answered."""

    model_config = ConfigDict(frozen=True)

    number: Annotated[int, Field(ge=1, lt=2**31)]
    size: Annotated[int, Field(ge=2, lt=2**31)]


class Plain(BaseModel):
    """What a driver notes about an interrupt that was raised without the SDK."""

    revises: Key | None = Field(
        default=None, description="The request that was answered for the value that it had before."
    )
    earlier: Annotated[dict[Key, list[Key]], Field(max_length=1000)] = Field(
        default={}, description="The requests that its task has had answers from, by interrupt."
    )
    masked: list[str] | None = Field(
        default=None, description="JSON Pointers to the masked values in `tool_args`, if known."
    )


class Runtime(BaseModel):
    """Where in an agent's work a question was asked."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    thread_id: Annotated[str, Field(max_length=500), NotBlank]
    run_id: Annotated[str, Field(max_length=500), _NoneAsEmpty] = ""
    checkpoint_ns: Annotated[str, Field(max_length=4000), _NoneAsEmpty] = ""
    occurrence: Annotated[int, Field(ge=0, lt=2**31)] = 0
    tool_call_id: Annotated[str, Field(max_length=500)] | None = None
    node: Annotated[str, Field(max_length=500)] | None = Field(
        default=None, description="Shown on the card. Read from checkpoint_ns if absent."
    )
    revision: Annotated[int, Field(ge=0, lt=2**31)] = Field(
        default=0, description="One more each time that the question's content has changed."
    )
    memo: Memo | None = None
    batch: Batch | None = None
    plain: Plain | None = None
    tool_args: dict[str, Any] | None = Field(
        default=None, description="Of a tool call under review. Rules see them as `values`."
    )
    state: Any = Field(default_factory=dict, description="Shown under Details. Mask it first.")


class Pickup(BaseModel):
    """How a client wants its answer."""

    envelope: bool = Field(default=False, description="Resume with an envelope, not the response.")
    fetch: bool = Field(default=False, description="Never push: the client polls, then confirms.")
    queue: QueueName | None = Field(default=None, description="Hand the answer to these workers.")
    questions: bool = Field(
        default=False, description="The client, or its workers, will fetch people's questions."
    )


@recalling
def _parsed_features(text: bytes) -> Any:
    """Parse features, in which an empty list of approvers is one that was not given."""
    given = from_json(text)
    if isinstance(approvers := given.get("approvers"), dict):
        given["approvers"] = without_empty_lists(approvers)
    return adapter_for(RunFeatures).validate_python(given)


def _features(given: Any) -> Any:
    if isinstance(given, dict):
        return _parsed_features(given)
    return {} if given is None else given


WireFeatures = Annotated[RunFeatures, BeforeValidator(_features)]


class Registration(BaseModel):
    """A question, as it is registered."""

    spec_version: Annotated[str, Field(pattern=r"^1(\.\d+)*$")] = SPEC_VERSION
    hitl_key: Key
    content: Annotated[HitlContent[Any], PlainValidator(content_from_wire)]
    runtime: Runtime
    features: WireFeatures = RunFeatures()
    delivery: Pickup = Field(default_factory=Pickup)
    allow_keys: AllowKeys = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _has_no_misplaced_safeguard(cls, body: Any) -> Any:
        """Refuse a misplaced safeguard, since ignoring it would let anyone approve."""
        if isinstance(body, dict):
            misplaced = [key for key in ("approvers", "routing", "ttl") if body.get(key)] + [
                f"{name}.approvers"
                for name, part in body.items()
                if name != "features" and isinstance(part, dict) and part.get("approvers")
            ]
            if misplaced:
                raise ValueError(f"{misplaced[0]} is misplaced; put it directly under `features`")
        return body

    @property
    def question(self) -> Question:
        where = self.runtime
        return Question(
            where.checkpoint_ns, self.hitl_key, where.occurrence, where.tool_call_id, where.revision
        )


class Envelope(BaseModel):
    """A response that names its question, so that it cannot be taken for another's."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    version: Literal[1] = Field(default=1, alias="__hgateway_answer__")
    hitl_instance_id: str
    question: Question
    response: dict[str, Any]
    resolution: Resolution
    content_digest: str
    covers: Coverage | None = None
    memo: Memo | None = None
    overrules: bool = Field(
        default=False, description="It is a refusal, an edit or a choice other than `approve`."
    )

    @property
    def must_be_read(self) -> bool:
        """Whether the node may not skip this answer. Old checkpoints do not have `overrules`."""
        return self.overrules or is_refusal(self.response)


class Reasoned(BaseModel):
    """Has a reason for people and, if it is one that code acts on, a code beside it."""

    reason: Annotated[str, Field(max_length=MAX_REASON)] | None = None
    reason_code: Key | None = Field(default=None, description=f"Such as {', '.join(Reason)}.")


class Status(Reasoned):
    """Where a request stands."""

    hitl_instance_id: str
    state: Annotated[Literal["pending", "resolved", "withdrawn"], _UnknownAsWithdrawn]
    response: dict[str, Any] | None = None
    resolution: Resolution | None = None
    reason: str | None = Field(default=None, description="Why it was withdrawn.")
    thread_id: str
    hitl_key: str
    envelope: Envelope | None = Field(default=None, description="The resume value for our SDK.")
    content_changed: bool = Field(
        default=False, description="It was registered again, as something else than was shown."
    )
    plain: Plain | None = None
    holds_if_changed: bool = Field(
        default=False, description="The answer to a plain interrupt stands whatever its value."
    )


class Receipt(Reasoned):
    """What became of a fetched answer. `sent` says that the graph is running with it."""

    outcome: Literal["sent", "delivered", "superseded", "failed"] = "delivered"

    @classmethod
    def superseded(cls, reason: Reason) -> Self:
        return cls(outcome="superseded", **reason.fields)


class ReadReceipt(BaseModel):
    """What the node made of an answer. `changed`: it took a pick for other content."""

    reading: Reading


class LocalAnswer(BaseModel):
    """A response that the agent's own application has resumed a paused task with."""

    thread_id: Annotated[str, Field(max_length=500)]
    checkpoint_ns: Annotated[str, Field(max_length=4000)]
    hitl_instance_id: Key | None = Field(default=None, description="If the pause shows one.")
    tool_call_id: Annotated[str, Field(max_length=500)] | None = None
    response: dict[str, Any]


class LocalRuling(BaseModel):
    """The envelope to go on with, or else the reason why the response does not count."""

    envelope: Envelope | None
    reason: str | None = None


class Claim(BaseModel):
    """An answer lent to one worker. No other gets an answer for that thread meanwhile."""

    lease: str
    lease_seconds: float
    request: Status


def content_digest(content: Mapping[str, Any]) -> str:
    """Hash content in its wire form, to the same value on both ends."""
    return hashlib.sha256(_CANONICAL.encode(content).encode()).hexdigest()[:32]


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
