"""What an agent has posted, and what the rules make of it: facts, matches, terms and a request.

Each is worked out once, when it is first needed. Nothing here does I/O. Python 3.11's own
`cached_property` has one lock for all instances, so a large call in a thread would stall the rest.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

import structlog
from propcache.api import cached_property
from pydantic_core import from_json, to_json

from hgateway_sdk import (
    ApprovalContent,
    FreetextContextContent,
    HitlContent,
    InvalidResponse,
    OnExpiry,
)
from hgateway_sdk._shared import (
    Question,
    Registration,
    content_to_wire,
    feature_problems,
    fields_of,
    is_go_ahead,
    recalling,
    same,
)

from ..errors import Unroutable
from ..keys.terms import for_owner
from ..rules.agents import Agent, Policy
from ..rules.cel.context import Context
from ..rules.evidence import read_by, revision_of
from ..rules.facts import Facts, question_facts
from ..rules.rules import Match
from .base import Response
from .names import addresses, plain_names, request_id
from .records import Request, StoredBatch, StoredPickup
from .revisions import PlainInterrupt, Revision, RulesRead
from .terms import ApproverList, Terms, admitting

log = structlog.get_logger()

MOST_UNASKED_REVISIONS = 2
"""The revisions after which people are asked. A rule would approve a changing value for ever."""

# Like requests share one object, and so its stored form.
_terms_from = recalling(Terms.model_validate_json)

caller_trace: ContextVar[str | None] = ContextVar("caller_trace", default=None)
"""The `traceparent` of the HTTP call under way, where decisions are exported as spans."""


@dataclass
class Posted(ABC):
    """A question or a tool call, under the policy that was in force when it came."""

    policy: Policy
    agent: Agent
    observation: dict[str, Any] | None = field(default=None, init=False)
    """What would have happened without observing, once that has been worked out."""

    @property
    @abstractmethod
    def registration(self) -> Registration:
        """Its content, features and runtime."""

    @property
    @abstractmethod
    def facts(self) -> Facts:
        """What rules read of it."""

    @property
    @abstractmethod
    def bulk(self) -> object:
        """The parts that can take rules long to go through."""

    @property
    @abstractmethod
    def state(self) -> Any:
        """The agent's state, as it is to be stored."""

    @property
    def is_gated(self) -> bool:
        """Whether the gateway decides on it even if there are no rules."""
        return True

    @cached_property
    def question(self) -> Question:
        return self.registration.question

    @cached_property
    def context(self) -> Context:
        """What the rules' functions have read, once `matches` is known."""
        return Context(self.facts)

    @property
    def is_observed(self) -> bool:
        """Whether it goes ahead whatever the rules say."""
        return False

    def observed_matches(self) -> list[Match]:
        """Return the observed rules that apply, or may."""
        return self.policy.observed_matches(self.facts | {"unmatched": "ask"})

    @cached_property
    def matches(self) -> list[Match]:
        return self.policy.matches(self.facts, self.context)

    def terms(self, withheld: str | None = None) -> Terms:
        """Apply the rules to the terms that the agent asked for. Raises `Unroutable`.

        With `withheld`, no rule allows it, for that reason.
        """
        policy, terms, content = self.policy, self._asked_for, self.registration.content
        if self.is_gated and terms.default_response is not None:
            # An agent may give up on its own call, but not allow it.
            terms = terms.but(default_response=content._refusal)
        if policy.rules or self.is_gated:
            try:
                terms = policy.ruled(terms, self.facts, content, withheld, self.matches)
            except Unroutable as error:
                log.error("rule_unfit", agent=self.agent.name, problem=str(error))
                raise
        if owner := self.agent.owner:
            return for_owner(terms, self.matches, owner, policy.default_channel)
        if terms.primary or terms.decision is not None:
            return terms
        if policy.default_channel is None:
            remedy = "names no recipient; name one, or set HGATEWAY_DEFAULT_CHANNEL on the gateway"
            raise Unroutable({"features.routing": remedy})
        return terms.but(primary=(policy.default_channel,))

    @cached_property
    def memo(self) -> dict[str, Any] | None:
        memo = self.registration.runtime.memo
        return memo.model_dump(exclude_defaults=True) if memo else None

    @cached_property
    def facts_as_stored(self) -> Facts:
        """The facts after a trip through JSON, to compare with a stored request's."""
        plain = {name: each for name, each in self.facts.items() if name != "session"}
        return dict(from_json(to_json(plain, inf_nan_mode="strings")))

    def evidence(self) -> dict[str, Any]:
        """Return the fields of its decision's row that say how it was judged."""
        readers, owner, trace = self.policy.readers, self.agent.owner, caller_trace.get()
        found = {"file": self.policy.version, **(readers.read(self.facts) if readers else {})}
        found |= {"owner": owner.model_dump()} if owner else {}
        return found | {"traceparent": trace} if trace else found

    def _request(self, **own: Any) -> Request:
        """Build a new request, with what the audit needs to explain its terms or replay it."""
        sent, terms, evidence = self.registration, self.terms(), self.evidence()
        if terms.rules or self.agent.owner:
            evidence["asked_for"] = self._asked_for.stored
        return Request(
            agent=self.agent.name,
            owner=self.agent.owner,
            thread_id=sent.runtime.thread_id,
            question=self.question,
            run_id=sent.runtime.run_id,
            content=sent.content,
            memo=self.memo,
            agent_explains=self.agent.takes_questions,
            terms=terms,
            effects=self.context.effects() if self.policy.rules else (),
            evidence=evidence,
            **own,
        )

    @cached_property
    def _asked_for(self) -> Terms:
        agent, features, content = self.agent, self.registration.features, self.registration.content
        if agent.owner:
            # The model can read a personal key, so nothing that comes with one sets the terms.
            return Terms(primary=(agent.owner.address,))
        if problems := feature_problems(features, content):
            raise Unroutable({f"features.{place}": each for place, each in problems.items()})
        terms: dict[str, Any] = {"priority": features.priority or "normal"}
        if routing := features.routing:
            primary, secondary = addresses(routing.primary), addresses(routing.secondary)
            terms |= {"primary": primary, "secondary": secondary}
            for to in (*primary, *secondary):
                if to.startswith("#") and not agent.may_use(to):
                    remedy = f"agent {agent.name} may not use {to}; add it to the agent's channels"
                    raise Unroutable({"features.routing": remedy})
        if ttl := features.ttl:
            terms["ttl"] = ttl.seconds
            terms["escalates"] = ttl.on_expiry == OnExpiry.FORWARD_TO_SECONDARY
            if ttl.default_response is not None:
                terms["default_response"] = content.validate_response(ttl.default_response)
        if approvers := features.approvers:
            terms["required"] = approvers.required
            terms["requesters"] = plain_names([approvers.requester] if approvers.requester else [])
            if approvers.users or approvers.groups:
                users, groups = plain_names(approvers.users), plain_names(approvers.groups)
                terms["approver_lists"] = (ApproverList(users=users, groups=groups),)
        return _terms_from(terms)


@dataclass
class PostedQuestion(Posted):
    """A registration. `earlier` holds the stored requests of `related_ids`, once they are read."""

    body: Registration
    earlier: Mapping[str, Request] = field(default_factory=dict)

    @property
    def registration(self) -> Registration:
        return self.body

    @cached_property
    def identity(self) -> str:
        return self._id_with()

    @cached_property
    def related_ids(self) -> dict[str, str]:
        """The ids of the earlier requests that bear on this one, by how they do."""
        runtime, question = self.body.runtime, self.question
        ids = {"interrupt": runtime.plain.revises} if runtime.plain else {}
        if question.revision:
            ids["revised"] = self._id_with(revision=question.revision - 1)
        elif question.occurrence and runtime.memo:
            ids["last"] = self._id_with(occurrence=question.occurrence - 1)
        if isinstance(self.body.content, FreetextContextContent) and runtime.tool_args is not None:
            ids["review"] = self._id_with(occurrence=question.occurrence - 1)
        return {how: each for how, each in ids.items() if each}

    def related(self, how: str) -> Request | None:
        found = self.earlier.get(self.related_ids.get(how, ""))
        thread = self.agent.scope, self.body.runtime.thread_id
        return found if found and (found.scope, found.thread_id) == thread else None

    @cached_property
    def facts(self) -> Facts:
        body, runtime = self.body, self.body.runtime
        about = self.agent.name, body.hitl_key, runtime.thread_id, self._wire
        return question_facts(
            *about, runtime.tool_args, runtime.state, self._plain, self.agent.user
        )

    @property
    def bulk(self) -> object:
        return self.policy.bulk(self.facts) if self.policy.rules else None

    @property
    def state(self) -> Any:
        """The state to store. A plain interrupt's loses its messages: nobody chose to show them."""
        state, plain = self.body.runtime.state, self._plain
        if plain is None:
            return state
        read = self._rules_read.state
        if not isinstance(state, dict):
            return state if read or not (plain.is_review or _has_messages(state)) else {}
        shown = {} if plain.is_review else {k: v for k, v in state.items() if not _has_messages(v)}
        return shown | fields_of(state, read)

    @property
    def is_gated(self) -> bool:
        return self._never_settles or bool(self._plain and self._plain.unmatched == "deny")

    def terms(self, withheld: str | None = None) -> Terms:
        if self._never_settles:
            return super().terms("its value changes on every replay").but(grants=None)
        # After LangChain's "respond", one person writes the reply that people have agreed to give.
        # They have met the rules, which a text box could not.
        review = self.related("review")
        outcome = review.outcome if review else None
        response = outcome.response if outcome and outcome.source in ("human", "admin") else None
        if review and response and response.get("decision") == "respond":
            alone = review.terms.but(
                required=1, approver_lists=admitting(review.terms.approver_lists)
            )
            return alone.but(ttl=None, default_response=None, grants=None)
        return super().terms(withheld)

    def request(self, digest: str, now: float, revised_state: Any, watched: bool) -> Request:
        """Build its request. `revised_state` is that of the one revised. Raises `Unroutable`."""
        body, runtime, own = self.body, self.body.runtime, dict[str, Any]()
        if runtime.memo or runtime.revision or runtime.plain:
            own["rules_read"] = self._rules_read
        if earlier := self.related("interrupt"):
            own |= {"revision": _revising(earlier, body), "earlier_content": earlier.content}
        elif earlier := self.related("revised"):
            revision = revision_of(earlier, revised_state, self.facts)
            own |= {"revision": revision, "earlier_content": earlier.content}
        shown = {e["key"] for e in self._wire.get("modifiable") or self._wire.get("args") or ()}
        return self._request(
            id=self.identity,
            node=runtime.node or runtime.checkpoint_ns.rpartition("|")[2].partition(":")[0],
            posted_content=self._wire,
            tool_args={k: v for k, v in (runtime.tool_args or {}).items() if k not in shown},
            digest=digest,
            may_be_a_retry=self._may_be_a_retry(digest),
            pickup=StoredPickup(**vars(body.delivery)),
            batch=StoredBatch(**vars(runtime.batch)) if runtime.batch else None,
            watched=watched,
            plain=self._plain,
            created_at=now,
            **own,
        )

    def has_other_terms(self, request: Request, first: Facts) -> bool:
        """Say whether today's rules make something else of this than of its first body's facts."""
        unmatched = {"unmatched": first.get("unmatched", "ask")}
        first, now = first | unmatched, self.facts_as_stored | unmatched
        if request.tool_args is None:
            first["values"] = now["values"] | first["values"]
        effect_on, content = self.policy.effect_on, self.body.content
        return not same(first, now) and effect_on(first, request.content) != effect_on(now, content)

    def _id_with(self, **changes: Any) -> str:
        question = replace(self.question, **changes) if changes else self.question
        return request_id(self.agent.scope, self.body.runtime.thread_id, question)

    def _may_be_a_retry(self, digest: str) -> bool:
        # A retry loop in the agent's own code cannot be told from any other loop.
        last = self.related("last")
        if not (last and last.outcome) or last.id in (self.memo or {}).get("replaces", ()):
            return False
        return last.digest == digest and is_go_ahead(last.content, last.outcome.response)

    @cached_property
    def _wire(self) -> dict[str, Any]:
        return content_to_wire(self.body.content)

    @cached_property
    def _rules_read(self) -> RulesRead:
        return read_by(self.policy.rules, self.facts)

    @cached_property
    def _plain(self) -> PlainInterrupt | None:
        if (plain := self.body.runtime.plain) is None:
            return None
        is_review = self.body.runtime.tool_args is not None
        is_call = is_review and isinstance(self.body.content, ApprovalContent)
        return PlainInterrupt(
            earlier=plain.earlier,
            is_review=is_review,
            masked=None if plain.masked is None else tuple(plain.masked),
            # `unmatched: allow` is left out: the graph's author has asked for this review.
            unmatched="deny" if is_call and self.agent.unmatched == "deny" else "ask",
        )

    @property
    def _never_settles(self) -> bool:
        earlier = self.related("interrupt")
        before = earlier.revision.number if earlier and earlier.revision else 0
        return before >= MOST_UNASKED_REVISIONS


def _revising(earlier: Request, sent: Registration) -> Revision:
    """Describe a plain interrupt's revision. It shows the earlier answer if that still fits."""
    response = earlier.outcome.response if earlier.outcome else None
    is_alike = type(earlier.content) is type(sent.content)
    is_alike &= earlier.question.hitl_key == sent.hitl_key
    return Revision(
        of=earlier.id,
        number=earlier.revision.number + 1 if earlier.revision else 1,
        response=response if is_alike and _fits(sent.content, response) else None,
    )


def _fits(content: HitlContent[Any], response: Response | None) -> bool:
    try:
        content.validate_response(response)
    except InvalidResponse:
        return False
    return True


def _has_messages(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(_has_messages, value))
    is_message = "content" in value and not value.keys().isdisjoint(("role", "type"))
    return is_message or any(map(_has_messages, value.values()))
