"""A tool call as it was posted: which call it is, and what the rules make of it."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from hgateway_sdk import BinaryApprovalContent, HitlContent
from hgateway_sdk._shared import (
    CallBody,
    Pickup,
    Registration,
    Runtime,
    abridged,
    argument_at,
    call_content,
    canonical,
    is_large,
    is_refusal,
    pointer,
    shown_content,
    validation_problems,
)

from ..errors import Unroutable
from ..requests.records import Call, Request, StoredPickup
from ..requests.terms import Terms
from ..rules.agents import Agent, Policy
from ..rules.facts import Facts, call_facts, edited, edits_in
from ..rules.rules import Match, apply_rules, matches
from .markers import Marker

_MOST_KNOWN = 1000
_YES_OR_NO = BinaryApprovalContent("?")


@dataclass
class PostedCall:
    """`front` is the way that it came in. An approval never passes from one to another."""

    agent: Agent
    body: CallBody
    front: str

    @cached_property
    def identity(self) -> str:
        """With a `call_id` this is its request's id. Without, it is that of the first of a line."""
        body = self.body
        name = [body.call_id] if body.call_id else [None, self.digest]
        return id_from(self.agent.name, self.front, body.server, body.scope or body.session, *name)

    @cached_property
    def digest(self) -> str:
        body = self.body
        return hashlib.sha256(canonical([body.tool, body.args, body.args_digest])).hexdigest()[:32]

    @cached_property
    def marker(self) -> Marker:
        """What an `allow` leaves behind, if the call has a `call_id`."""
        body = self.body
        return Marker.of(body.attempt, body.tool, body.given_digest or self.digest)

    @cached_property
    def is_large(self) -> bool:
        return is_large(self.body.args)

    @cached_property
    def audited_args(self) -> dict[str, Any]:
        """The arguments, with a digest for each large value."""
        body = self.body
        return abridged(body.args, body.masked or ())[0] if self.is_large else body.args

    @cached_property
    def state(self) -> Any:
        body = self.body
        state = body.runtime.state if body.state is None and body.runtime else body.state
        return {} if state is None else state

    @property
    def values_and_state(self) -> list[Any]:
        """The parts that can take rules long to go through."""
        return [self.body.args, self.state]

    @cached_property
    def facts(self) -> Facts:
        body = self.body
        wire = call_content(body.tool, body.args, body.description)
        return call_facts(self.agent.name, body.tool, wire, self._call, self.state)

    def outright(self, policy: Policy) -> Terms | None:
        """The terms, if rules answer with a plain yes or no. That needs no content built."""
        found = matches(policy.rules, self.facts)
        if self.body.features.approvers or any(each.doubt for each in found):
            return None
        known = policy.outright_answers
        rules = tuple(id(each.rule) for each in found)
        # Another thread may clear it at any moment.
        with suppress(KeyError):
            return known[rules]
        if len(known) >= _MOST_KNOWN:
            known.clear()
        return known.setdefault(rules, _outright(found))

    def needs_record(self, terms: Terms) -> bool:
        """Unless a rule answers it, with nothing to count, and the caller wants no request."""
        if terms.decision is None or terms.draws or self.body.step == "ask":
            return True
        return self.body.keep and not is_refusal(terms.decision)

    def request(self, policy: Policy, request_id: str, now: float) -> Request:
        """Raises `Unroutable`."""
        body, runtime = self.body, self._registration.runtime
        pauses = body.step != "check" and body.runtime is not None
        pickup = body.delivery or Pickup()
        pickup = pickup if pauses else Pickup(fetch=True, questions=pickup.questions)
        terms = self.terms(policy)
        request = Request(
            id=request_id,
            agent=self.agent.name,
            thread_id=runtime.thread_id,
            question=self._registration.question,
            run_id=runtime.run_id,
            node=body.server or runtime.node or "",
            content=self._content,
            digest=self.digest,
            memo=runtime.memo.model_dump(exclude_defaults=True) if runtime.memo else None,
            pickup=StoredPickup(**vars(pickup)),
            terms=terms,
            evidence=policy.evidence(self.agent, self._registration, terms, self.facts),
            created_at=now,
            agent_explains=self.agent.takes_questions,
            call=self._call.but(
                pauses=pauses, attempt=None if body.step == "ask" else body.attempt
            ),
        )
        return self._with_large_values(request)

    def _with_large_values(self, request: Request) -> Request:
        """Keep large values out of the record. To a rule that read only that, they are masked."""
        body = self.body
        if not (names := getattr(request.content, "large", None)):
            return request
        places = {*map(argument_at, body.masked or ()), *(pointer([name]) for name in names)}
        return request.but(
            call=request.call and request.call.but(masked=tuple(sorted(places))),
            large_values={"values": {k: body.args[k] for k in names}, "masked": body.masked},
        )

    def terms(self, policy: Policy, withheld: str | None = None) -> Terms:
        return policy.terms(self.agent, self._registration, self.facts, withheld)

    def is_judged_as(self, request: Request, facts: Facts, policy: Policy) -> bool:
        """Whether an answer to that request is one to this call, under today's rules."""
        if request.call is None or request.question.hitl_key != self.body.tool:
            return False
        if request.digest != self.digest and request.call.given_digest != self.body.given_digest:
            return False
        # Whoever resumes a graph need not know its defaults, so naming none is no change.
        if self._call.own_approvers not in ("", request.call.own_approvers):
            return False
        first = facts | {"unmatched": self.agent.unmatched}
        now = from_json(to_json(self.facts, inf_nan_mode="strings"))
        content = request.content
        return first == now or policy.effect_on(first, content) == policy.effect_on(now, content)

    @cached_property
    def _registration(self) -> Registration:
        body = self.body
        thread_id = (body.session or "").strip() or f"call:{self.identity}"
        runtime = body.runtime or Runtime(thread_id=thread_id, tool_call_id=body.call_id)
        return Registration.model_construct(
            hitl_key=body.tool, content=self._content, runtime=runtime, features=body.features
        )

    @cached_property
    def _call(self) -> Call:
        body, approvers = self.body, self.body.features.approvers
        return Call(
            # Grants compare this, so none passes between two servers that share a name.
            front=f"{self.front} {body.scope}" if body.scope else self.front,
            server=body.server or "",
            session=body.session or "",
            annotations={k: v for k, v in (body.annotations or {}).items() if v is not None},
            masked=None if body.masked is None else tuple(body.masked),
            given_digest=body.given_digest or "",
            unmatched=self.agent.unmatched,
            use_within=self.agent.use_within,
            is_named=bool(body.call_id),
            own_approvers=id_from(asdict(approvers)) if approvers else "",
        )

    @cached_property
    def _content(self) -> HitlContent[Any]:
        body = self.body
        try:
            return shown_content(body.tool, body.args, body.description, body.masked)
        except ValidationError as error:
            raise Unroutable({"args": next(validation_problems(error))[1]}) from None


def refusing_rule(policy: Policy, request: Request, facts: Facts) -> str | None:
    """One that refuses what this call would run with. An admin's edit is an override."""
    outcome = request.outcome
    if agent := policy.agents.get(request.agent):
        facts = facts | {"unmatched": agent.unmatched}
    response = outcome.response if outcome and outcome.source != "admin" else None
    edits = edits_in(request.content, response)
    for used in edited(facts, edits) if edits else [facts]:
        for match in matches(policy.rules, used):
            if match.rule.refuses:
                return match.rule.name
    return None


def _outright(found: list[Match]) -> Terms | None:
    try:
        terms = apply_rules(Terms(), found, _YES_OR_NO)
    except Unroutable:
        return None
    is_counted = any(each.rule.budget for each in found) and not is_refusal(terms.decision)
    return terms if terms.decision and not is_counted else None


def id_from(*parts: object) -> str:
    return "hitl_" + hashlib.sha256(json.dumps(["call", *parts]).encode()).hexdigest()[:24]
