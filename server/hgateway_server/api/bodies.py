"""The admin API's request and response models."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from hgateway_routing.audit.activity import RefusedRegistration, fingerprint
from hgateway_routing.audit.figures import KeyStatistics
from hgateway_routing.audit.search import Search
from hgateway_routing.audit.verifying import Verification
from hgateway_routing.calls.records import Call, Result
from hgateway_routing.keys.records import PersonalKey
from hgateway_routing.requests.base import Owner, Responder
from hgateway_routing.requests.indexes import Stage, stage
from hgateway_routing.requests.operating import Filter
from hgateway_routing.requests.records import Card, DeliveryState, Request, Vote
from hgateway_routing.requests.terms import Grant, Terms
from hgateway_routing.rules.learning.suggestions import Suggestions
from hgateway_sdk._shared import content_to_wire

ADMIN_ROOT = "/api/v1/admin"
REQUEST_ID = "[A-Za-z0-9_-]+"
LARGEST_PAGE = 500


class StrictInput(BaseModel):
    """Input that refuses unknown fields, since ignoring a misspelt filter gives a wrong answer."""

    model_config = ConfigDict(extra="forbid")


class Selection(StrictInput):
    agent: str | None = None
    key: str | None = None

    @property
    def filter(self) -> Filter:
        return Filter(self.agent, self.key)


class ListQuery(Selection):
    thread: str | None = None
    stage: Stage = "pending"
    limit: Annotated[int, Field(ge=1, le=LARGEST_PAGE)] = 50
    cursor: Annotated[str, Field(pattern=rf"^\d+\.\d+:{REQUEST_ID}$")] | None = None

    @property
    def filter(self) -> Filter:
        return Filter(self.agent, self.key, self.thread)


class RefusalQuery(StrictInput):
    agent: str | None = None
    limit: Annotated[int, Field(ge=1)] = 50


class TimeRange(Selection):
    since: AwareDatetime | None = Field(default=None, description="Inclusive.")
    until: AwareDatetime | None = Field(default=None, description="Exclusive.")

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.since and self.until and self.since >= self.until:
            raise ValueError("since must be earlier than until")
        return self


class AuditQuery(TimeRange):
    request: Annotated[str, Field(pattern=f"^{REQUEST_ID}$")] | None = None


class ExportQuery(AuditQuery):
    progress: bool = Field(default=False, description='Add lines of {"progress": N}.')


class VerifyQuery(StrictInput):
    head: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = Field(
        default=None, description="A head from earlier, which must be in the chain."
    )


class DecisionQuery(AuditQuery):
    where: str | None = Field(default=None, description="CEL, as in a rule, plus `decision`.")
    newest_first: bool = False
    with_unevaluated: bool = Field(default=False, description="Where `where` cannot be evaluated.")
    with_state: bool = Field(default=False, description="All of it, where it is still kept.")
    cursor: str | None = Field(default=None, description="The `id` of a decision to go on from.")

    @property
    def search(self) -> Search:
        return Search(only=self.filter, **self.model_dump(exclude={"agent", "key", "cursor"}))


class ByAdmin(StrictInput):
    admin: str = Field(
        default="admin",
        min_length=1,
        max_length=100,
        description="For the record. Only the admin token's is used.",
    )


class AdminAnswer(ByAdmin):
    response: dict[str, Any]
    comment: Annotated[str, Field(max_length=3000)] | None = None


class AdminWithdrawal(ByAdmin):
    reason: Annotated[str, Field(max_length=500)] | None = None


class AdminDismissal(ByAdmin):
    comment: Annotated[str, Field(max_length=500)] | None = None


class AdminPurge(ByAdmin):
    before: AwareDatetime = Field(description="Finished requests that closed earlier are deleted.")
    agent: Annotated[str, Field(min_length=1)] | None = None


class Purged(BaseModel):
    purged: int


class AdminSeal(ByAdmin):
    new_archive: bool = Field(
        default=False, description="Give up the recorded archive, for the one that is set now."
    )


class Sealed(BaseModel):
    """The archive's head. Both are null if it is empty."""

    head: str | None = None
    last_seq: int | None = None


class Dropped(BaseModel):
    events: int


class Refusals(BaseModel):
    """Refused registrations, newest first."""

    refusals: list[RefusedRegistration]


class KeySeen(BaseModel):
    fingerprint: str = Field(description="The start of the key's SHA-256.")
    last_seen: datetime | None


class AgentSeen(BaseModel):
    name: str
    last_seen: datetime | None = Field(description="With any key, even one since removed.")
    keys: list[KeySeen]
    paused: bool = False


class Agents(BaseModel):
    agents: list[AgentSeen]


class KeyQuery(StrictInput):
    user: str | None = Field(default=None, description="An email or a Slack ID.")


class KeyRevocation(ByAdmin):
    user: str = Field(min_length=1, max_length=320, description="An email or a Slack ID.")


class Revoked(BaseModel):
    revoked: int


class KeySummary(KeySeen):
    user: str
    user_id: str
    agent: str
    created_at: datetime
    expires_at: datetime
    stopped: str | None = Field(description="Why it does not work for now, if so.")

    @classmethod
    def of(cls, owner: Owner, key: PersonalKey, seen: dict[str, dict[str, datetime]]) -> Self:
        """Summarise a key. `seen` says when each was last used, by agent and fingerprint."""
        return cls(
            fingerprint=fingerprint(key.hash),
            last_seen=seen.get(key.agent, {}).get(fingerprint(key.hash)),
            user=owner.email,
            user_id=owner.id,
            agent=key.agent,
            created_at=datetime.fromtimestamp(key.created_at, UTC),
            expires_at=datetime.fromtimestamp(key.expires_at, UTC),
            stopped=key.why,
        )


class KeyList(BaseModel):
    keys: list[KeySummary]


class RequestSummary(BaseModel):
    id: str
    agent: str
    owner: Owner | None = Field(default=None, description="Whose personal key asked, if one did.")
    key: str
    thread_id: str
    state: Literal["pending", "resolved", "withdrawn"]
    stage: Stage
    prompt: str
    created_at: datetime
    deadline: datetime | None

    @classmethod
    def of(cls, request: Request, **more: Any) -> Self:
        deadline = None if request.outcome else request.deadline
        return cls(
            id=request.id,
            agent=request.agent,
            owner=request.owner,
            key=request.question.hitl_key,
            thread_id=request.thread_id,
            state=request.state,
            stage=stage(request),
            prompt=request.content.prompt,
            created_at=datetime.fromtimestamp(request.created_at, UTC),
            deadline=datetime.fromtimestamp(deadline, UTC) if deadline else None,
            **more,
        )


class RequestPage(BaseModel):
    """A page of requests, newest first."""

    requests: list[RequestSummary]
    next_cursor: str | None = Field(description="Null on the last page.")
    unreadable: int = Field(description="How many were left out, as a newer hgateway stored them.")


class RequestOutcome(BaseModel):
    source: Literal["human", "timeout", "policy", "admin", "agent", "gateway"]
    at: datetime
    response: dict[str, Any] | None = Field(description="Null if it was withdrawn.")
    responders: list[Responder]
    comment: str | None


class RequestDelivery(BaseModel):
    state: DeliveryState
    reason: str | None
    dismissed: bool = False


class RequestDetail(RequestSummary):
    node: str
    content: dict[str, Any]
    graph_state: Any
    large_values: dict[str, Any] = Field(
        default={}, description="The whole of each argument that `content` has a digest for."
    )
    terms: Terms
    cards: list[Card]
    votes: list[Vote]
    alerts: list[str]
    outcome: RequestOutcome | None
    delivery: RequestDelivery | None
    call: Call | None = None
    result: Result | None = None
    grant: Grant | None = Field(default=None, description="The one that its answer gave.")

    @classmethod
    def with_state(cls, request: Request, graph_state: Any, large_values: dict[str, Any]) -> Self:
        record = request.model_dump()
        shared = ["node", "terms", "cards", "votes", "alerts", "outcome", "delivery"]
        shared += ["call", "result", "grant"]
        return cls.of(
            request,
            content=content_to_wire(request.content),
            graph_state=graph_state,
            large_values=large_values,
            **{name: record[name] for name in shared},
        )


class AuditEvent(BaseModel):
    """One line of an export. Its other keys depend on `event`."""

    model_config = ConfigDict(extra="allow")

    seq: int
    id: str
    at: datetime
    request: str
    agent: str
    key: str
    event: str


class AuditEnd(BaseModel):
    """The last line of an export. Without it, the export was cut short."""

    complete: Literal[True] = True
    events: int


class IncompleteEnd(BaseModel):
    """The last line if part of the audit is lost or out of reach."""

    complete: Literal[False] = False
    problem: str


class VerificationEnd(Verification):
    """The last line, after any number of `{"progress": N}`."""

    complete: Literal[True] = True


class ProgressLine(BaseModel):
    """A line that reports how far a long search has come."""

    progress: Annotated[float, AfterValidator(lambda share: round(share, 3))] = Field(
        description="From 0 to 1."
    )


class DecisionsEnd(BaseModel):
    """The last line of a search. Without it, the search was cut short."""

    complete: Literal[True] = True
    decisions: int = 0
    unevaluated: int = 0
    why_unevaluated: str | None = None
    unevaluated_requests: list[str] = Field(default=[], description="The first 1,000 of those.")

    def note_unevaluated(self, request: str, why: str | None) -> None:
        self.unevaluated += 1
        self.why_unevaluated = self.why_unevaluated or f"in {request}, {why}"
        self.unevaluated_requests += [request] if self.unevaluated <= 1000 else []


class SuggestionsEnd(Suggestions):
    """The last line, after any number of `{"progress": N}`."""

    complete: Literal[True] = True


class Statistics(BaseModel):
    """The counts for each key, busiest first."""

    keys: list[KeyStatistics]
