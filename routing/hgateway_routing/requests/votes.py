"""People's answers, and the terms that they have to meet."""

from hgateway_sdk._shared import same

from ..allowances import lifecycle as grants
from ..errors import Denied
from ..jobs import schedule
from . import events
from .records import Outcome, Vote
from .terms import Terms
from .transition import Transition


class TermsChanged(Denied):
    """The person was checked against terms that have been tightened since."""


def vote(step: Transition, event: events.Answered) -> None:
    request, responder = step.request, event.responder
    if not step.is_still_open(responder.id, "answer"):
        return
    if event.checked_under not in (None, request.terms):
        step.denial = TermsChanged("Who may answer has just changed. Please try again.")
        return
    response = request.content.validate_response(event.response)
    is_refusal = request.content._is_refusal(response)
    if request.terms.only_refusable and not is_refusal:
        step.deny(responder.id, "answer", Denied(only_refusable(request.terms)))
        return
    note_bulk(step, event)
    others = tuple(each for each in request.votes if not each.responder.ids & responder.ids)
    repeated = (each for each in request.votes if each.responder.id == responder.id)
    reason = next((each.comment for each in repeated if same(each.response, response)), None)
    own = Vote(
        responder=responder,
        response=response,
        comment=event.comment or reason,
        waives_prompt=event.waives_prompt and request.can_waive_prompt,
        scope=event.scope,
    )
    votes = (*others, own)
    if event.stricter or request.votes or request.terms.required > 1:
        step.change(votes=votes)
        if event.stricter:
            tighten(step, event.stricter, event.qualified)
        votes = step.request.votes
        proposes = True if not votes[-1].counts else None
        step.record(
            "voted",
            user=responder.id,
            name=responder.name,
            email=responder.email,
            covers=responder.covers,
            response=response,
            comment=event.comment,
            proposes=proposes,
        )
    agreeing = (
        [own] if is_refusal else [v for v in votes if v.counts and same(v.response, response)]
    )
    is_enough = len(agreeing) >= step.request.terms.required
    if is_refusal or (is_enough and not step.request.terms.only_refusable):
        outcome = Outcome(
            source="human",
            at=step.now,
            response=response,
            responders=tuple(each.responder for each in agreeing),
            comment="\n".join(each.comment for each in agreeing if each.comment) or None,
            waives_prompt=all(each.waives_prompt for each in agreeing),
        )
        step.close(outcome)
        grants.give(step, agreeing)
    else:
        # All who have yet to vote may be away.
        step.do(schedule.route_job(request))


def note_bulk(step: Transition, event: events.Answered | events.Refused) -> None:
    if event.among:
        step.record("bulk_answer", user=event.responder.id, among=event.among)


def tighten(step: Transition, terms: Terms, qualified: frozenset[str]) -> None:
    """A vote by someone who is not `qualified` under the new terms stays on as a proposal."""
    request = step.request
    has_timer = terms.default_response is not None or (terms.escalates and not request.escalated)
    is_new_timer = (terms.ttl, terms.escalates) != (request.terms.ttl, request.terms.escalates)
    deadline = None if is_new_timer else request.deadline
    step.change(
        # A grant is offered under the rules that the request first met.
        terms=terms.but(grants=None),
        votes=tuple(each.but(counts=each.responder.id in qualified) for each in request.votes),
        deadline=(deadline or step.now + terms.ttl) if terms.ttl and has_timer else None,
        remind_at=request.remind_at or (terms.remind_every and step.now + terms.remind_every),
    )
    step.add_cards((to for to in terms.primary if to not in request.terms.primary), "primary")
    if terms.approver_lists != request.terms.approver_lists:
        step.do(schedule.route_job(request))
        for index, card in enumerate(request.cards):
            if card.channel and not card.user and card.role != "duplicate":
                step.do(schedule.message_job(request, "mention", card.to, index))
    step.record(
        "tightened",
        terms=terms.model_dump(mode="json", exclude_defaults=True),
        new_rules=[name for name in terms.rules if name not in request.terms.rules] or None,
    )
    step.do(schedule.approvers_job(step.request))


def only_refusable(terms: Terms) -> str:
    return f"It can only be refused, as {terms.only_refusable}."
