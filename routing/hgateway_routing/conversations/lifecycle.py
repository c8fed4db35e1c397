"""People's questions to the agent, and its replies. None of this touches the request's outcome.

The record holds only how each exchange stands. The words are kept beside it, by `Part` and number.
"""

from dataclasses import dataclass

from ..errors import Denied
from ..jobs import schedule
from ..requests import events
from ..requests.base import Responder
from ..requests.records import Request
from ..requests.transition import Closed, Transition
from .records import Exchange, Part, Silence

REPLY_SECONDS = 120
MOST_QUESTIONS = 30
MOST_EACH = 10
MOST_CHARACTERS = 1000

NO_QUESTIONS = "This agent does not take questions. Details has all that it sent."


@dataclass(frozen=True)
class Turn:
    """An exchange with its words. With neither a `reply` nor a `silence`, it still waits."""

    number: int
    asker: Responder
    asked_at: float
    question: str
    reply: str | None
    silence: Silence | None


def turns(request: Request, words: dict[str, str]) -> list[Turn]:
    return [
        Turn(
            each.number,
            each.asker,
            each.asked_at,
            words.get(f"question:{each.number}", ""),
            words.get(f"reply:{each.number}", "") if each.is_replied else None,
            None if each.is_replied else each.silence,
        )
        for each in request.exchanges
    ]


def obstacle(request: Request, user_id: str, *, is_pushed: bool) -> Denied | None:
    """Say why this person cannot ask now. `is_pushed`: the agent's entry takes questions."""
    if request.outcome:
        return Closed(request)
    if not (request.pickup.questions or is_pushed):
        return Denied(NO_QUESTIONS)
    if len(request.exchanges) >= MOST_QUESTIONS:
        return Denied(f"This request has had the {MOST_QUESTIONS} questions that it can take.")
    if sum(each.asker.id == user_id for each in request.exchanges) >= MOST_EACH:
        return Denied(f"You have asked the {MOST_EACH} questions that one person can about this.")
    return None


def ask_agent(step: Transition, event: events.QuestionAsked) -> None:
    request, pickup = step.request, step.request.pickup
    if event.key and any(each.key == event.key for each in request.exchanges):
        return
    if denial := obstacle(request, event.asker.id, is_pushed=event.is_pushed):
        step.deny(event.asker.id, "ask", denial)
        return
    exchange = Exchange(
        number=len(request.exchanges) + 1,
        key=event.key,
        asker=event.asker,
        asked_at=step.now,
        due=step.now + REPLY_SECONDS,
        is_fetched=pickup.questions,
        queue=pickup.queue if pickup.questions else None,
        card=event.card,
        unposted=() if event.is_in_thread else ("question",),
    )
    step.change(exchanges=(*request.exchanges, exchange))
    step.words[f"question:{exchange.number}"] = event.text
    step.record("question", user=event.asker.id, number=exchange.number, text=event.text)
    step.do(schedule.explain_job(request, exchange))
    if exchange.unposted:
        step.do(schedule.converse_job(request, exchange))


def take_reply(step: Transition, event: events.AgentReplied) -> None:
    """Record an agent's reply. A late one is still shown, while the request is open."""
    try:
        exchange = _meant(step.request, event.number)
    except Denied as denial:
        step.denial = denial
        return
    if exchange.is_replied:
        return
    if step.request.outcome:
        step.denial = Closed(step.request)
    elif event.text:
        step.words[f"reply:{exchange.number}"] = event.text
        step.record("reply", number=exchange.number, text=event.text)
        _end(step, exchange.but(is_replied=True), "reply")
    elif exchange.due:
        _give_up(step, exchange, "failed", event.reason)


def expire_questions(step: Transition) -> None:
    """Stop waiting for the replies that are overdue, or that can no longer matter."""
    for exchange in step.request.exchanges:
        if exchange.due and (step.request.outcome or exchange.due <= step.now):
            _give_up(step, exchange, "closed" if step.request.outcome else "late")


def note_posting(step: Transition, event: events.PartPosting) -> None:
    exchange = step.request.exchanges[event.number - 1]
    if event.is_done:
        unposted = tuple(each for each in exchange.unposted if each != event.part)
        _put(step, exchange.but(unposted=unposted, attempted_at=None))
    else:
        _put(step, exchange.but(attempted_at=exchange.attempted_at or step.now))


def _meant(request: Request, number: int | None) -> Exchange:
    if number is not None:
        if number > len(request.exchanges):
            raise Denied(f"This request has had no question {number}.")
        return request.exchanges[number - 1]
    unreplied = [
        each for each in request.exchanges if not each.is_replied and each.silence != "failed"
    ]
    if len(unreplied) > 1:
        raise Denied("Several questions have no reply. Say which this is for, with question_id.")
    if not unreplied:
        raise Denied("No question about this request waits for a reply.")
    return unreplied[0]


def _give_up(step: Transition, exchange: Exchange, why: Silence, reason: str | None = None) -> None:
    step.record("no_reply", number=exchange.number, why=why, reason=reason)
    _end(step, exchange.but(silence=why), "silence")


def _end(step: Transition, exchange: Exchange, news: Part) -> None:
    _put(step, exchange.but(due=None, unposted=(*exchange.unposted, news)))
    if job := schedule.explain_job(step.request, exchange):
        step.work[job] = None
    step.do(schedule.converse_job(step.request, exchange))


def _put(step: Transition, exchange: Exchange) -> None:
    exchanges = list(step.request.exchanges)
    exchanges[exchange.number - 1] = exchange
    step.change(exchanges=tuple(exchanges))
