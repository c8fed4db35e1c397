"""What the gateway adds to the request for an interrupt that was raised without the SDK."""

from typing import Any

from hgateway_sdk import ApprovalContent, HitlContent, InvalidResponse
from hgateway_sdk._shared import Plain, Registration, fields_of

from ..calls.posted import refusing_rule
from ..requests import events
from ..requests.base import Response
from ..requests.records import PlainInterrupt, Request, Revision
from ..rules.agents import Agent, Policy
from ..rules.evidence import read_by
from ..rules.facts import facts_of, stored_facts
from ..store.commit import Store

MOST_UNASKED_REVISIONS = 2
"""After so many, people are asked. A rule would approve a value with a nonce for ever."""


async def as_interrupt(
    store: Store, policy: Policy, agent: Agent, sent: Registration, plain: Plain, request: Request
) -> tuple[Request, Any]:
    """Return the new request for a plain interrupt, and the part of the state to keep with it.

    The request that it revises is set aside. Raises `Unroutable`.
    """
    facts, is_review = facts_of(agent.name, sent), sent.runtime.tool_args is not None
    # `unmatched: allow` is left out: the graph's author has asked for this review.
    is_denying = is_review and agent.unmatched == "deny" and _is_approval(request)
    noted = PlainInterrupt(
        earlier=plain.earlier,
        is_review=is_review,
        masked=None if plain.masked is None else tuple(plain.masked),
        unmatched="deny" if is_denying else "ask",
    )
    request = request.but(plain=noted, rules_read=read_by(policy.rules, facts))
    for earlier in await store.get_all([plain.revises] if plain.revises else []):
        if (earlier.agent, earlier.thread_id) == (agent.name, request.thread_id):
            await store.apply(earlier.id, events.AnswerRead("revised"))
            request = _revising(request, earlier)
    withheld = None
    if request.revision and request.revision.number > MOST_UNASKED_REVISIONS:
        withheld = "its value changes on every replay"
    if withheld or is_denying:
        terms = policy.terms(agent, sent, facts | {"unmatched": noted.unmatched}, withheld)
        terms = terms.but(grants=None) if withheld else terms
        request = request.but(terms=terms, evidence=policy.evidence(agent, sent, terms))
    return request, _kept(sent.runtime.state, request.rules_read.state, is_review)


async def rejudged(store: Store, policy: Policy, request: Request) -> Request:
    """Set aside the approval of a tool call that has yet to run, if a rule now refuses the call.

    Whoever follows the interrupt then asks anew, and gets that rule's answer.
    """
    if request.is_unused_approval_of_a_call:
        facts = stored_facts(request, await store.graph_state(request.id))
        if rule := refusing_rule(policy, request, facts):
            return (await store.apply(request.id, events.RuleRefused(rule))).request
    return request


def _is_approval(request: Request) -> bool:
    return isinstance(request.content, ApprovalContent)


def _revising(request: Request, earlier: Request) -> Request:
    response = earlier.outcome.response if earlier.outcome else None
    is_alike = (type(earlier.content), earlier.question.hitl_key) == (
        type(request.content),
        request.question.hitl_key,
    )
    revision = Revision(
        of=earlier.id,
        number=earlier.revision.number + 1 if earlier.revision else 1,
        response=response if is_alike and _fits(request.content, response) else None,
    )
    return request.but(revision=revision, earlier_content=earlier.content)


def _fits(content: HitlContent[Any], response: Response | None) -> bool:
    try:
        content.validate_response(response)
    except InvalidResponse:
        return False
    return True


def _kept(state: Any, read: tuple[str, ...], is_review: bool) -> Any:
    """Nobody chose to show this state to whoever sees the card. A conversation holds anything."""
    if not isinstance(state, dict):
        return state if read or not (is_review or _has_messages(state)) else {}
    shown = {} if is_review else {k: v for k, v in state.items() if not _has_messages(v)}
    return shown | fields_of(state, read)


def _has_messages(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, list) and any(map(_has_messages, value))
    is_message = "content" in value and not value.keys().isdisjoint(("role", "type"))
    return is_message or any(map(_has_messages, value.values()))
