"""The life of a request: a pure function from a request, an event and the time to a transition."""

from hgateway_sdk._protocol import content_to_wire, same

from ..errors import Denied
from . import events, schedule
from .records import Card, Delivery, Outcome, Request, Responder, Vote
from .transition import Transition

MOST_REDELIVERIES = 3
MOST_CARDS = 200
MOST_REMINDER_AGE = 30 * 24 * 3600


class Closed(Denied):
    def __init__(self, request: Request) -> None:
        super().__init__("This request is already closed.")
        self.request = request


def opened(request: Request) -> Transition:
    """The first transition of a request that has no cards or timers yet."""
    step, terms = Transition(None, request, request.created_at), request.terms
    step.record(
        "registered",
        thread_id=request.thread_id,
        node=request.node,
        content=content_to_wire(request.content),
        terms=terms.model_dump(mode="json", exclude_defaults=True),
    )
    if terms.decision is not None:
        rule = ", ".join(terms.rules)
        _close(step, Outcome(source="policy", at=step.now, response=terms.decision, comment=rule))
    else:
        step.change(
            cards=tuple(Card(to=to) for to in terms.primary),
            deadline=terms.ttl and step.now + terms.ttl,
            remind_at=terms.remind_every and step.now + terms.remind_every,
        )
        if terms.approver_lists or terms.requesters or terms.required > 1:
            step.do(schedule.Job(schedule.SLACK, "vet", "vet", request.id))
    step.work |= schedule.work_due(None, step.request, step.now)
    return step


def apply(request: Request, event: events.Event, now: float) -> Transition:
    """Raises `InvalidResponse` if the event carries a response that the content does not take."""
    step = Transition(request, request, now)
    # Time passes first, so a click after the deadline loses even if no timer has fired yet.
    _pass_time(step)
    match event:
        case events.Reregistered():
            _register_again(step, event)
        case events.Answered():
            _vote(step, event)
        case events.AdminAnswered() if _still_open(step, event.admin, "answer"):
            response = request.content.validate_response(event.response)
            admin = Responder(id=event.admin, name=event.admin)
            outcome = Outcome(source="admin", at=now, response=response, responders=(admin,))
            _close(step, outcome.but(comment=event.comment))
        case events.Withdrawn() if step.request.outcome:
            step.denial = Closed(step.request) if step.request.state == "resolved" else None
        case events.Withdrawn():
            by = (Responder(id=event.admin, name=event.admin),) if event.admin else ()
            outcome = Outcome(source=event.source, at=now, responders=by, comment=event.reason)
            _close(step, outcome.but(reason_code=event.reason_code))
        case events.Forwarded() if _still_open(step, event.by.id, "forward"):
            _forward(step, event)
        case events.Denied():
            _deny(step, event.user, event.action, Denied(event.reason))
        case events.Alerted():
            step.alert(event.problem)
        case events.PostBegan():
            _begin_post(step, event)
        case events.PostDeferred():
            step.change_card(event.card, attempted_at=None)
        case events.CardUncertain():
            step.work[schedule.recheck_job(request, event.card)] = now + schedule.RECHECK_SECONDS
        case events.CardSeen():
            _see_card(step, event)
        case events.CardFailed():
            _fail_card(step, event)
        case events.DeliveryMoved():
            _move_delivery(step, event)
        case events.AnswerMissed() if request.delivery and request.delivery.round == event.round:
            _deliver_again(step)
        case events.DeliveryRetried():
            _retry(step, event)
    step.work |= schedule.work_due(request, step.request, now)
    return step


def _pass_time(step: Transition) -> None:
    while not step.request.outcome and step.request.deadline and step.request.deadline <= step.now:
        _expire(step)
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
        # Counted from now, so that after an outage the secondary recipients still get their turn.
        ends = step.now + terms.ttl if terms.default_response is not None else None
        step.change(deadline=ends, escalated=True)
        step.record("escalated", to=step.add_cards(terms.secondary, "secondary"))
    elif terms.default_response is not None:
        if not any(card.state == "posted" for card in step.request.cards):
            step.alert("It timed out before any card had reached Slack.")
        _close(step, Outcome(source="timeout", at=step.now, response=terms.default_response))
    else:
        step.change(deadline=None)


def _still_open(step: Transition, user: str, action: str) -> bool:
    if step.request.outcome:
        _deny(step, user, action, Closed(step.request))
    return step.request.outcome is None


def _deny(step: Transition, user: str, action: str, denial: Denied) -> None:
    step.denial = denial
    step.record("refused", user=user, action=action, reason=str(denial))


def _vote(step: Transition, event: events.Answered) -> None:
    request, responder = step.request, event.responder
    if not _still_open(step, responder.id, "answer"):
        return
    response = request.content.validate_response(event.response)
    vote = Vote(responder=responder, response=response, comment=event.comment)
    votes = (*(each for each in request.votes if each.responder.id != responder.id), vote)
    if request.terms.required > 1:
        step.change(votes=votes)
        step.record("voted", user=responder.id, response=response, comment=event.comment)
    is_refusal = request.content._is_refusal(response)
    agreeing = [vote] if is_refusal else [each for each in votes if same(each.response, response)]
    if is_refusal or len(agreeing) >= request.terms.required:
        outcome = Outcome(
            source="human",
            at=step.now,
            response=response,
            responders=tuple(each.responder for each in agreeing),
            comment="\n".join(each.comment for each in agreeing if each.comment) or None,
        )
        _close(step, outcome)


def _close(step: Transition, outcome: Outcome) -> None:
    step.change(outcome=outcome)
    step.record(
        step.request.state,
        source=outcome.source,
        response=outcome.response,
        responders=[each.model_dump() for each in outcome.responders] or None,
        comment=outcome.comment,
        refusal=step.request.content._is_refusal(outcome.response)
        if step.request.content._refusal and outcome.response is not None
        else None,
        seconds=round(outcome.at - step.request.created_at, 3),
    )
    if outcome.response is not None:
        step.change(delivery=Delivery(since=step.now))
    # A webhook hears of withdrawals too. A worker has nothing to do about one.
    if outcome.response is not None or not step.request.pickup.queue:
        step.do(schedule.delivery_job(step.request))


def _forward(step: Transition, event: events.Forwarded) -> None:
    if len(step.request.cards) >= MOST_CARDS:
        _deny(
            step, event.by.id, "forward", Denied("This request has been forwarded too many times.")
        )
    elif step.add_cards([event.to], "forward", forwarded_by=event.by, note=event.note):
        step.record("forwarded", user=event.by.id, to=event.to, note=event.note)
    else:
        _deny(step, event.by.id, "forward", Denied("They already have this request."))


def _register_again(step: Transition, event: events.Reregistered) -> None:
    request = step.request
    if event.digest not in (request.digest, request.last_digest):
        step.change(last_digest=event.digest)
        step.record("content_differed", digest=event.digest)
    # Whoever has taken the thread over is now the one that waits for the answer.
    pickup = request.pickup.but(**vars(event.pickup))
    if (pickup.fetch or pickup.queue) and pickup != request.pickup:
        if abandoned := schedule.delivery_job(request):
            step.work[abandoned] = None
        step.change(pickup=pickup)
        if request.delivery and request.delivery.state in ("waiting", "sent"):
            step.do(schedule.delivery_job(step.request))
    if request.delivery and request.delivery.state == "waiting":
        # A worker looks up the parts of a batch by registering them. Waking one would bring it
        # straight back to do the same.
        if event.pickup.envelope or not event.pickup.queue:
            step.do(schedule.delivery_job(step.request))
    elif event.pickup.envelope:
        # Unlike older clients, ours registers only when it pauses for want of the answer.
        _deliver_again(step)


def _begin_post(step: Transition, event: events.PostBegan) -> None:
    cards = step.request.cards
    if cards[event.card].state != "pending":
        return
    # Two recipients can be one place, such as a channel's name and its ID.
    is_served = any(
        index != event.card
        and card.channel == event.channel
        and card.state in ("pending", "posted")
        for index, card in enumerate(cards)
    )
    if is_served or step.request.state == "withdrawn":
        step.change_card(event.card, state="skipped", user=event.user)
    else:
        step.change_card(event.card, channel=event.channel, user=event.user, attempted_at=step.now)


def _see_card(step: Transition, event: events.CardSeen) -> None:
    cards = step.request.cards
    here = [(index, card) for index, card in enumerate(cards) if card.channel == event.channel]
    if not here or any(card.ts == event.ts for _, card in here):
        return
    index = next((index for index, card in here if card.state == "pending"), len(cards))
    if index == len(cards):
        step.change(cards=(*cards, here[0][1].but(role="duplicate")))
    step.change_card(index, state="posted", ts=event.ts, attempted_at=None)
    card = step.request.cards[index]
    step.record("posted", to=card.to, role=card.role, channel=card.channel, ts=card.ts)
    if not event.up_to_date:
        step.do(schedule.redraw_job(step.request, index))


def _fail_card(step: Transition, event: events.CardFailed) -> None:
    request, card = step.request, step.request.cards[event.card]
    if card.state == "failed":
        return
    step.change_card(event.card, state="failed")
    step.record("card_failed", to=card.to, reason=event.reason)
    step.alert(f"The card for {card.to} failed: {event.reason}")
    if request.outcome or any(each.state in ("pending", "posted") for each in step.request.cards):
        return
    tried = {each.to for each in request.cards}
    if untried := [to for to in request.terms.secondary if to not in tried]:
        step.record("rerouted", to=step.add_cards(untried, "secondary"))
    elif event.last_resort and event.last_resort not in tried:
        step.record("rerouted", to=step.add_cards([event.last_resort], "alert"))
    else:
        step.alert("It has reached nobody. Answer or withdraw it with `hgateway requests`.")


def _move_delivery(step: Transition, event: events.DeliveryMoved) -> None:
    delivery = step.request.delivery
    if delivery is None:
        step.denial = Denied("This request has no answer to deliver.")
        return
    is_news = delivery.state not in ("delivered", event.state)
    # Only a new round reopens a delivery that has ended, since only that schedules its job.
    is_news &= event.state != "sent" or delivery.state == "waiting"
    if not is_news or event.round not in (None, delivery.round):
        return
    was_resumed = (delivery.state, event.state) == ("sent", "failed")
    why = {"reason": event.reason, "reason_code": event.reason_code}
    step.change(delivery=delivery.but(state=event.state, was_resumed=was_resumed, **why))
    step.record(f"delivery_{event.state}", reason=event.reason)
    if event.state == "failed":
        when = " after the agent was resumed" if was_resumed else ""
        step.alert(f"Delivery {delivery.round + 1} of the answer failed{when}: {event.reason}")
    if event.state != "sent" and (job := schedule.delivery_job(step.request)):
        step.work[job] = None


def _deliver_again(step: Transition) -> None:
    delivery = step.request.delivery
    if delivery is None or delivery.state == "failed":
        return
    if delivery.round < MOST_REDELIVERIES:
        step.record("delivery_repeated")
        _start_round(step, delivery)
    else:
        step.change(delivery=delivery.but(state="sent"))
        reason = "it was given the answer several times and keeps asking"
        _move_delivery(step, events.DeliveryMoved("failed", reason))


def _retry(step: Transition, event: events.DeliveryRetried) -> None:
    delivery = step.request.delivery
    if delivery is None or delivery.state in ("sent", "delivered"):
        step.denial = Denied("Only an answer that has not reached its agent can be retried.")
        return
    step.record("delivery_retried", user=event.admin)
    if delivery.state == "waiting":
        step.do(schedule.delivery_job(step.request))
    else:
        _start_round(step, delivery)


def _start_round(step: Transition, last: Delivery) -> None:
    fresh = vars(Delivery(round=last.round + 1, since=step.now))
    step.change(delivery=last.but(**fresh))
    step.do(schedule.delivery_job(step.request))
