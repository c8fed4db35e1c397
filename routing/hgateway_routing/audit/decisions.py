"""A decision, as an auditor asks for it: one request's audit events, joined into a row."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from hgateway_sdk._shared import is_refusal, same

from ..requests.records import LOCATION

Event = Mapping[str, Any]
Verdict = Literal["approved", "rejected", "custom", "answered"]

_KEPT_AS_IT_IS = (
    *("thread_id", "server", "content", "state", "absent", "file", "revises"),
    *("would", "would_rules", "would_reason"),
    "session_answers",
)


class Approver(BaseModel):
    id: str
    name: str
    email: str = Field(default="", description="Empty if Slack gave none, or before version 0.2.")
    verified_by: str | None = Field(default=None, description="For an admin: `slack`, or a key.")
    covers: str | None = Field(
        default=None, description="The ID of the absent person answered for."
    )


class DecisionResult(BaseModel):
    at: datetime
    ok: bool
    summary: str = ""


class Decision(BaseModel):
    """What an older event does not have is null or empty."""

    id: str = Field(description="That of the audit event which closed the request.")
    request: str
    agent: str
    key: str
    asked_at: datetime
    decided_at: datetime
    seconds: float
    verdict: Verdict = Field(
        description="`custom` is a choice of the agent's own. `answered` asked for no approval."
    )
    source: str = Field(description="`human`, `policy`, `admin` or `timeout`.")
    approvers: list[Approver] = Field(description="Whoever gave the answer, be it yes or no.")
    comment: str | None = None
    requesters: list[str]
    values: dict[str, Any] = Field(description="As proposed.")
    final_values: dict[str, Any] | None = Field(description="With edits. Null for a refusal.")
    edited: bool
    edited_by: Approver | None = Field(
        default=None, description="Who first proposed the edit. They need not be an approver."
    )
    response: dict[str, Any] | None
    rules: list[str]
    file: str | None = Field(default=None, description="The start of hgateway.yml's SHA-256.")
    grant: dict[str, Any] | None = None
    result: DecisionResult | None = None
    content: dict[str, Any] | None = Field(default=None, description="What people were shown.")
    state: Any = Field(default_factory=dict, description="The fields that rules read.")
    absent: list[str] = Field(default_factory=list, description="Those looked for in vain.")
    session_answers: dict[str, Any] | None = Field(
        default=None, description="What `said`, `known`, `ran` and `succeeded` answered."
    )
    has_whole_state: bool = False
    terms: dict[str, Any] = Field(description="Those that the answer had to meet.")
    asked_for: dict[str, Any] | None = Field(default=None, description="The agent's own terms.")
    call: dict[str, Any] | None = Field(default=None, description="Null unless it is a tool call.")
    server: str | None = None
    thread_id: str | None = None
    revises: str | None = None
    would: Literal["allow", "deny", "ask"] | None = Field(
        default=None, description="If its agent or a matching rule was only observed."
    )
    would_rules: list[str] = Field(default_factory=list)
    would_reason: str | None = None

    def with_whole_state(self, state: Any) -> Self:
        return self.model_copy(update={"state": state, "has_whole_state": True})

    @property
    def is_outright_call(self) -> bool:
        """Whether a rule answered this call, so that nobody was shown anything."""
        return self.call is not None and self.content is None


def is_decision(event: Event) -> bool:
    """Whether an event closes a request with an answer.

    A person's no to content that has no response for it is audited as a withdrawal.
    """
    name = event["event"]
    return name in ("resolved", "decided") or (name == "withdrawn" and event["source"] == "human")


def decision_of(closing: Event, others: Sequence[Event]) -> Decision:
    """Build a decision's row from the event that closed its request.

    `others` are the request's further events, oldest first. The earliest may have expired.
    """
    latest = {each["event"]: each for each in others}
    is_outright = closing["event"] == "decided"
    asked = closing if is_outright else latest.get("registered", {})
    content, response = asked.get("content") or {}, closing.get("response")
    first_terms = asked.get("terms", {})
    terms = latest.get("tightened", {}).get("terms", first_terms)
    values = closing["values"] if is_outright else _proposed(asked)
    verdict, seconds = _verdict(response), closing.get("seconds", 0)
    edits = _edits(content, values, response or {})
    call = {name: asked[name] for name in ("session", "annotations", *LOCATION) if name in asked}
    return Decision(
        **{name: closing[name] for name in ("id", "request", "agent", "key")},
        **{name: asked[name] for name in _KEPT_AS_IT_IS if name in asked},
        asked_at=closing["at"] - seconds,
        decided_at=closing["at"],
        seconds=seconds,
        verdict=verdict,
        source=closing.get("source", "policy"),
        approvers=closing.get("responders", ()),
        comment=closing.get("comment"),
        requesters=terms.get("requesters", ()),
        values=values,
        final_values=None if verdict == "rejected" else values | edits,
        edited=bool(edits),
        edited_by=_editor(closing, others) if edits else None,
        response=response,
        rules=closing.get("rules", terms.get("rules", ())),
        grant=closing.get("grant"),
        result=DecisionResult(**latest["result"]) if "result" in latest else None,
        terms=terms,
        asked_for=asked.get("asked_for", None if first_terms.get("rules") else first_terms),
        call=call if is_outright else asked.get("call"),
    )


def _editor(closing: Event, others: Sequence[Event]) -> Approver | None:
    """Find who first proposed the edit.

    An answer that settles a request alone has no `voted` event. Older ones have no names.
    """
    responders = [Approver(**each) for each in closing.get("responders", ())]
    for each in others if responders else ():
        if each["event"] == "voted" and same(each["response"], closing["response"]):
            voter = Approver(**{"name": each["user"], **each, "id": each["user"]})
            return next((known for known in responders if known.id == voter.id), voter)
    return next(iter(responders), None)


def _proposed(registered: Event) -> dict[str, Any]:
    content = registered.get("content", {})
    fields = content.get("modifiable") or content.get("args") or ()
    return {
        **registered.get("tool_args", {}),
        **{each["key"]: each.get("value") for each in fields},
    }


def _verdict(response: Event | None) -> Verdict:
    if response is None or is_refusal(response):
        return "rejected"
    if "decision" in response:
        return "approved" if response["decision"] == "approve" else "custom"
    return "approved" if "confirmed" in response or "args" in response else "answered"


def _edits(content: Event, values: Event, response: Event) -> dict[str, Any]:
    if "content" in response and "draft" in content:
        return {} if response["content"] == content["draft"] else {"draft": response["content"]}
    # A form's `values` are an answer, and change nothing that was proposed.
    given = response.get("values", {}) if "decision" in response else response.get("args", {})
    return {key: new for key, new in given.items() if not same(new, values.get(key))}
