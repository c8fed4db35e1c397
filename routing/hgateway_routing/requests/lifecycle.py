"""The life of a request: a pure function from a request, an event and the time to a transition."""

from collections.abc import Mapping

from hgateway_sdk._shared import Reason, is_refusal, same

from ..allowances.lifecycle import (
    approve_by_grant,
    by_grant,
    count_uses,
    end_grant,
    expire_grant,
    give_grant,
)
from ..audit.decisions import evidence_in
from ..calls.lifecycle import (
    begin_call,
    collect,
    expire_call,
    give_back,
    refuse_call,
    report,
    start_call_clock,
)
from ..calls.records import LOCATION
from ..conversations.lifecycle import ask_agent, expire_questions, note_posting, take_reply
from ..delivery.lifecycle import (
    deliver_again,
    dismiss_delivery,
    move_delivery,
    note_read,
    retry_delivery,
    stop_for_rule,
)
from ..errors import Denied
from ..jobs import schedule
from ..people import quorum
from . import events, posts
from .records import Card, Outcome, Request, Vote
from .terms import Terms
from .transition import Closed, Transition

MOST_REMINDER_AGE = 30 * 24 * 3600
MOST_DIFFERENCES = 20


def opened(request: Request, joining: posts.Joining = lambda _: None) -> Transition:
    """Make the first transition of a request that has no cards or timers yet.

    `joining` finds the digest that takes a card at once, by its group key.
    """
    step, terms = Transition(None, request, request.created_at), request.terms
    step.record(
        "registered",
        thread_id=request.thread_id,
        node=request.node,
        content=request.wire,
        server=request.call and (request.call.server or None),
        revises=request.revision and request.revision.of,
        terms=terms.stored,
        tool_args=request.tool_args or None,
        call=request.call
        and request.call.model_dump(include={"session", "annotations", *LOCATION}),
        **request.evidence or {},
    )
    evidence, step.charges = evidence_in(step.audit[0]), terms.charges
    if terms.decision is not None:
        rule = ", ".join(terms.rules)
        by_rule = Outcome(source="policy", at=step.now, response=terms.decision, comment=rule)
        step.change(evidence=evidence)
        step.close(by_grant(terms.grant, step.now) if terms.grant else by_rule)
    else:
        step.change(
            evidence=evidence,
            cards=tuple(Card(to=to) for to in terms.primary),
            deadline=terms.ttl and step.now + terms.ttl,
            remind_at=terms.remind_every and step.now + terms.remind_every,
            requester_check="due" if terms.known_requesters and terms.default_response else None,
        )
        posts.start_in_digests(step, joining)
        if terms.approver_lists or terms.requesters or terms.required > 1:
            step.do(schedule.approvers_job(request))
        if terms.only_refusable:
            step.alert(only_refusable(terms))
    begin_call(step)
    step.work |= schedule.work_due(None, step.request, step.now)
    return step


def apply(
    request: Request, event: events.Event, now: float, *, is_paused: bool = False
) -> Transition:
    """Apply an event to a request. Raises `InvalidResponse` for a response that does not fit."""
    step = Transition(request, request, now, is_paused=is_paused)
    # Time passes first, so a click after the deadline loses even if no timer has fired yet.
    _pass_time(step)
    match event:
        case events.Reregistered():
            _register_again(step, event)
        case events.ChangeRefused():
            _note_difference(step, digest=event.digest, refused=True)
        case events.Tightened() if not step.request.outcome:
            if event.checked_under == step.request.terms:
                tighten(step, event.stricter, {})
        case events.RequestersKnown() if step.request.requester_check:
            _release_default(step)
        case events.RefusedOutright() if step.is_still_open(event.responder.id, "answer"):
            note_bulk(step, event)
            outcome = Outcome(source="human", at=now, responders=(event.responder,))
            step.close(outcome.but(comment=event.comment, reason_code=Reason.REFUSED.value))
        case events.Answered():
            vote(step, event)
        case events.AdminAnswered() if step.is_still_open(event.admin.id, "answer"):
            response = request.content.validate_response(event.response)
            outcome = Outcome(source="admin", at=now, response=response, responders=(event.admin,))
            step.close(outcome.but(comment=event.comment, against=event.against))
        case events.Withdrawn() if step.request.outcome:
            step.denial = Closed(step.request) if step.request.state == "resolved" else None
        case events.Withdrawn():
            by = (event.admin,) if event.admin else ()
            outcome = Outcome(source=event.source, at=now, responders=by, comment=event.reason)
            step.close(outcome.but(reason_code=event.reason_code))
        case events.Forwarded() if step.is_still_open(event.by.id, "forward"):
            posts.forward(step, event)
        case events.AccessDenied():
            step.deny(event.user, event.action, Denied(event.reason))
        case events.Alerted():
            step.alert(event.problem)
        case events.Digested():
            posts.join_digest(step, event)
        case events.PostBegan():
            posts.begin_post(step, event)
        case events.GroupResolved():
            posts.resolve_group(step, event)
        case events.AbsenceChanged() if not step.request.outcome:
            posts.follow_absence(step, event)
        case events.AbsencesFound() if not step.request.outcome:
            posts.allow_for_absences(step, event)
        case events.PostDeferred():
            step.change_card(event.card, attempted_at=None)
        case events.CardUncertain():
            step.work[schedule.recheck_job(request, event.card)] = now + schedule.RECHECK_SECONDS
        case events.CardSeen():
            posts.see_card(step, event)
        case events.ChannelMoved():
            posts.move_channel(step, event)
        case events.CardFailed():
            posts.fail_card(step, event)
        case events.DeliveryMoved():
            move_delivery(step, event)
        case events.AnswerMissed() if request.delivery and request.delivery.round == event.round:
            deliver_again(step)
        case events.AnswerRead():
            note_read(step, event)
        case events.DeliveryRetried():
            retry_delivery(step, event)
        case events.DeliveryDismissed():
            dismiss_delivery(step, event)
        case events.Granted():
            approve_by_grant(step, event)
        case events.GrantCounted():
            count_uses(step, event)
        case events.GrantEnded():
            end_grant(step, event)
        case events.RuleRefused() if request.plain:
            stop_for_rule(step, event)
        case events.RuleRefused():
            refuse_call(step, event)
        case events.Collected():
            collect(step, event)
        case events.Returned():
            give_back(step, event)
        case events.ResultReported():
            report(step, event)
        case events.QuestionsOffered() if not step.request.outcome:
            step.change(pickup=request.pickup.but(questions=True))
        case events.QuestionAsked():
            ask_agent(step, event)
        case events.AgentReplied():
            take_reply(step, event)
        case events.PartPosting():
            note_posting(step, event)
    expire_questions(step)
    start_call_clock(step)
    step.work |= schedule.work_due(request, step.request, now)
    return step


def _pass_time(step: Transition) -> None:
    while not step.request.outcome and step.request.deadline and step.request.deadline <= step.now:
        _expire(step)
    expire_call(step)
    expire_grant(step)
    request = step.request
    if not request.outcome and request.remind_at and request.remind_at <= step.now:
        every = request.terms.remind_every
        again = every and step.now + every - request.created_at <= MOST_REMINDER_AGE
        step.change(remind_at=step.now + every if every and again else None)
        step.record("reminded")
        for index, card in enumerate(request.cards):
            if card.state == "posted" and card.role != "duplicate":
                step.do(schedule.message_job(request, "remind", card.to, index))


def _expire(step: Transition) -> None:
    terms = step.request.terms
    if terms.escalates and terms.ttl and not step.request.escalated:
        posts.escalate(step)
    elif step.is_paused and terms.default_response and not is_refusal(terms.default_response):
        step.change(deadline=None, terms=terms.but(default_response=None))
        step.record("default_withheld")
    elif step.request.requester_check and not step.request.content._is_refusal(
        terms.default_response
    ):
        step.change(deadline=None, requester_check="overdue")
    elif terms.default_response is not None:
        if not any(card.state == "posted" for card in step.request.cards):
            step.alert("It timed out before any card had reached Slack.")
        outcome = Outcome(source="timeout", at=step.now, response=terms.default_response)
        # Nobody has objected to the prompt's changing, and a clock in it would never let it end.
        step.close(outcome.but(waives_prompt=step.request.can_waive_prompt))
    else:
        step.change(deadline=None)


def _release_default(step: Transition) -> None:
    request = step.request
    step.change(requester_check=None)
    if request.requester_check == "overdue" and not (request.outcome or request.deadline):
        # Unless the terms have lost their default meanwhile, in which case this does nothing.
        _expire(step)


def _note_difference(step: Transition, **details: object) -> None:
    """Audit changed content, a limited number of times, since no quota counts a repeat."""
    if step.request.differences < MOST_DIFFERENCES:
        step.change(differences=step.request.differences + 1)
        step.record("content_differed", **details)


def _register_again(step: Transition, event: events.Reregistered) -> None:
    request = step.request
    is_changed = event.digest != request.digest or event.has_other_terms
    if is_changed and event.digest != request.last_digest:
        step.change(last_digest=event.digest)
        _note_difference(step, digest=event.digest)
    if event.has_other_terms and not event.memo:
        step.alert("The agent asked again, with values that the rules judge otherwise.")
    if event.memo and request.memo and event.memo != request.memo and not request.outcome:
        step.change(memo=event.memo)
    # Whoever has taken the thread over is now the one that waits for the answer.
    pickup = request.pickup.but(**vars(event.pickup))
    if (pickup.fetch or pickup.queue) and pickup != request.pickup:
        if abandoned := schedule.delivery_job(request):
            step.work[abandoned] = None
        step.change(pickup=pickup)
        if request.delivery and request.delivery.is_under_way:
            step.do(schedule.delivery_job(step.request))
    if request.delivery and request.delivery.state == "waiting":
        # A worker looks up the parts of a batch by registering them. Waking one would bring it
        # straight back to do the same.
        if not event.pickup.queue:
            step.do(schedule.delivery_job(step.request))
    elif event.pickup.envelope:
        # Unlike older clients, ours registers only when it pauses for want of the answer.
        deliver_again(step)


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
    earlier = next((each for each in request.votes if same(each.response, response)), None)
    own = Vote(
        responder=responder,
        response=response,
        comment=event.comment or reason,
        waives_prompt=event.waives_prompt and request.can_waive_prompt,
        scope=event.scope,
        entries=event.qualified.get(responder.id, ()),
        proposer=(earlier.proposer or earlier.responder) if earlier else None,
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
    is_enough = not quorum.missing(step.request.terms, quorum.voters(agreeing))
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
        give_grant(step, agreeing)
    else:
        # All who have yet to vote may be away.
        step.do(schedule.route_job(request))


def note_bulk(step: Transition, event: events.Answered | events.RefusedOutright) -> None:
    if event.among:
        step.record("bulk_answer", user=event.responder.id, among=event.among)


def tighten(step: Transition, terms: Terms, qualified: Mapping[str, tuple[int, ...]]) -> None:
    """Apply stricter terms. A vote by someone who is not `qualified` stays on as a proposal."""
    request = step.request
    has_timer = terms.default_response is not None or (terms.escalates and not request.escalated)
    is_new_timer = (terms.ttl, terms.escalates) != (request.terms.ttl, request.terms.escalates)
    deadline = None if is_new_timer else request.deadline
    step.change(
        # A grant is offered under the rules that the request first met.
        terms=terms.but(grants=None),
        votes=tuple(
            v.but(counts=v.responder.id in qualified, entries=qualified.get(v.responder.id, ()))
            for v in request.votes
        ),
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
        terms=terms.stored,
        new_rules=[name for name in terms.rules if name not in request.terms.rules] or None,
    )
    step.do(schedule.approvers_job(step.request))


def only_refusable(terms: Terms) -> str:
    return f"It can only be refused, as {terms.only_refusable}."
