"""How far an answer has got on its way to the agent, and what the agent made of it."""

import re

from ..errors import Denied
from ..jobs import schedule
from ..requests import events
from ..requests.records import Delivery
from ..requests.transition import Transition

MOST_REDELIVERIES = 3
MOST_READINGS = 20
"""The most readings that one round audits. No quota counts them, and an agent can loop."""

_FAILURE = re.compile(r"Delivery \d+ of the answer failed[^:]*")


def move_delivery(step: Transition, event: events.DeliveryMoved) -> None:
    delivery = step.request.delivery
    if delivery is None:
        step.denial = Denied("This request has no answer to deliver.")
        return
    is_news = delivery.state not in ("delivered", event.state)
    # Only a new round reopens a delivery that has ended, since only that schedules its job.
    is_news &= event.state != "sent" or delivery.state == "waiting"
    # No quota counts receipts, so an agent must not be able to go back and forth.
    is_news &= (delivery.state, event.state) != ("superseded", "failed")
    if not is_news or event.round not in (None, delivery.round):
        return
    was_resumed = (delivery.state, event.state) == ("sent", "failed")
    if (plain := step.request.plain) and plain.refused_by:
        why_not = f"rule {plain.refused_by} has refused the call since"
        event = events.DeliveryMoved("superseded", why_not)
    why = {"reason": event.reason, "reason_code": event.reason_code}
    moved = delivery.but(state=event.state, was_resumed=was_resumed, dismissed=False, **why)
    step.change(delivery=moved)
    step.record(f"delivery_{event.state}", reason=event.reason)
    # A run that an unread answer has stopped has had its alert.
    if event.state == "failed" and (delivery.reading != "unread" or delivery.round):
        when = " after the agent was resumed" if was_resumed else ""
        step.alert(f"Delivery {delivery.round + 1} of the answer failed{when}: {event.reason}")
    if event.state != "sent" and (job := schedule.delivery_job(step.request)):
        step.work[job] = None
    request = step.request
    is_unconfirmed = request.is_overruled and request.memo and not delivery.reading
    if event.state == "delivered" and is_unconfirmed:
        _note_reading(step, "unconfirmed")
        step.alert(
            f"{request.overruling}, but the agent has not confirmed that it read that. "
            f"Check what thread {request.thread_id} went on to do."
        )


def stop_for_rule(step: Transition, event: events.RuleRefused) -> None:
    """Set aside an approved tool review. Its delivery stays due, so that it is asked anew."""
    if (plain := step.request.plain) and step.request.is_unused_approval_of_a_call:
        step.change(plain=plain.but(refused_by=event.rule))
        step.record("call_stopped", rule=event.rule)


def without_agents_words(alert: str) -> str:
    """Cut a failure's reason from an alert, since an agent's exception can quote the content."""
    failure = _FAILURE.match(alert)
    return f"{failure[0]}. `hgateway requests show` has the reason." if failure else alert


def note_read(step: Transition, event: events.AnswerRead) -> None:
    delivery = step.request.delivery
    if delivery is None:
        step.denial = Denied("This request has no answer to read.")
    elif event.reading == "read" and delivery.reading in ("revised", "changed"):
        return  # Every replay reads it again, and that is less news.
    elif delivery.reading != event.reading:
        _note_reading(step, event.reading)
        if event.reading == "unread":
            step.alert(
                f"{step.request.overruling}, but the agent skipped the question. "
                f"Its graph was stopped: give thread {step.request.thread_id} new input."
            )


def _note_reading(step: Transition, reading: str) -> None:
    if delivery := step.request.delivery:
        step.change(delivery=delivery.but(reading=reading, readings=delivery.readings + 1))
        if delivery.readings < MOST_READINGS:
            step.record(f"answer_{reading}")


def deliver_again(step: Transition) -> None:
    delivery = step.request.delivery
    if delivery is None or delivery.state == "failed" or step.request.is_not_to_resume:
        return
    if delivery.round < MOST_REDELIVERIES:
        step.record("delivery_repeated")
        _start_round(step, delivery)
    else:
        step.change(delivery=delivery.but(state="sent"))
        reason = "it was given the answer several times and keeps asking"
        move_delivery(step, events.DeliveryMoved("failed", reason))


def retry_delivery(step: Transition, event: events.DeliveryRetried) -> None:
    delivery = step.request.delivery
    if delivery and event.key and event.key == delivery.retry_key:
        return
    if delivery is None or delivery.state in ("sent", "delivered"):
        step.denial = Denied("Only an answer that has not reached its agent can be retried.")
        return
    if step.request.is_not_to_resume:
        step.denial = Denied(f"It is not retried: {delivery.reason}. Give the thread new input.")
        return
    if (call := step.request.call) and (not call.pauses or call.state != "open"):
        step.denial = Denied("A call is not sent anywhere: its agent has to make it again.")
        return
    step.record("delivery_retried", user=event.admin.id, verified_by=event.admin.verified_by)
    if delivery.state == "waiting":
        step.do(schedule.delivery_job(step.request))
    else:
        _start_round(step, delivery)
    if event.key and (retried := step.request.delivery):
        step.change(delivery=retried.but(retry_key=event.key))


def dismiss_delivery(step: Transition, event: events.DeliveryDismissed) -> None:
    delivery = step.request.delivery
    if delivery is None or delivery.state != "failed":
        step.denial = Denied("Only a delivery that has failed can be dismissed.")
    elif not delivery.dismissed:
        step.change(delivery=delivery.but(dismissed=True, dismissed_by=event.admin))
        step.record(
            "delivery_dismissed",
            user=event.admin.id,
            verified_by=event.admin.verified_by,
            reason=delivery.reason,
            comment=event.comment,
        )


def _start_round(step: Transition, last: Delivery) -> None:
    fresh = vars(Delivery(round=last.round + 1, since=step.now))
    step.change(delivery=last.but(**fresh))
    step.do(schedule.delivery_job(step.request))
