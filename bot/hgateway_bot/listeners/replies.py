"""What a person is told in private about what they just did."""

from collections.abc import Callable
from dataclasses import replace

import structlog

from hgateway_present import status as story
from hgateway_present.sentences import Sentence
from hgateway_present.text import escape
from hgateway_present.views import view_of
from hgateway_routing.errors import Denied, UnknownRequest
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.transition import Closed
from hgateway_sdk._shared import same

log = structlog.get_logger()

Explain = Callable[[Exception, str], Sentence]

# A commit whose reply was lost looks the same from here as one that never happened.
ANSWER_UNSURE = (
    "⚠️ *Your answer may not have been recorded*, because the gateway had a problem. "
    "Please try again: it cannot count twice."
)
FORWARD_UNSURE = (
    "⚠️ *The request may not have been forwarded*, because the gateway had a problem. "
    "Please try again."
)
REVOKE_UNSURE = "⚠️ *The grant may still be in force*, because the gateway had a problem. Try again."
QUESTION_UNSURE = (
    "⚠️ *Your question may not have been sent*, because the gateway had a problem. Please try again."
)
UNKNOWN_BUTTON = "⚠️ *Nothing was recorded*: the gateway did not know that button. Please try again."
STILL_WORKING = "⏳ *This is taking longer than it should.* A direct message will say how it ended."
SEND_AGAIN = "⚠️ *Nothing was recorded*: the form needs another look. Please send it again."
NOT_SHOWN = "⚠️ That could not be shown, because the gateway had a problem. Please try again."


def recorded(request: Request, user_id: str) -> Sentence:
    if request.outcome:
        return story.ending(request, request.outcome)
    own = next(vote for vote in request.votes if vote.responder.id == user_id)
    if why := story.only_refusable(request):
        return Sentence(f"✏️ Your edit is recorded as a proposal, but cannot be approved.\n{why}")
    agreeing = sum(each.counts and same(each.response, own.response) for each in request.votes)
    missing = request.terms.required - agreeing
    summary = view_of(request.content).summary(own.response)
    if not own.counts:
        return Sentence(
            "✏️ Your edit is recorded as a proposal: ",
            summary,
            f" · The rules for those values need {missing} of their approvers to agree, "
            "who are being asked.",
        )
    return Sentence(
        "🗳️ Your vote for ",
        summary,
        f" is recorded. It needs {missing} more {'person' if missing == 1 else 'people'} "
        "to give the same answer.",
    )


def forwarding(to: str) -> Sentence:
    """The card is posted after this is said, and that can fail."""
    return Sentence(f"↪️ Forwarding to <{to}>. If it cannot be delivered, you will be told.")


def asked(request: Request, user_id: str) -> Sentence:
    own = [each for each in request.exchanges if each.asker.id == user_id][-1]
    where = "a direct message" if own.card is None else "the card's thread"
    return Sentence(f"💬 Your question is on its way to the agent. The reply will be in {where}.")


def not_asked(error: Exception, request_id: str | None) -> Sentence:
    reason = explain(error, request_id, QUESTION_UNSURE)
    if isinstance(error, Denied | UnknownRequest):
        return replace(reason, before=f"*Your question was not sent.* {reason.before}")
    return reason


def not_recorded(error: Exception, request_id: str) -> Sentence:
    """Why an answer did not count."""
    reason = explain(error, request_id, ANSWER_UNSURE)
    if isinstance(error, Closed):
        return replace(reason, after=f"{reason.after}\nThis did not change it.")
    if isinstance(error, Denied | UnknownRequest):
        return replace(reason, before=f"*Your answer was not recorded.* {reason.before}")
    return reason


def not_forwarded(error: Exception, request_id: str) -> Sentence:
    return explain(error, request_id, FORWARD_UNSURE)


def explain(error: Exception, request_id: str | None, otherwise: str = NOT_SHOWN) -> Sentence:
    """The reason for a denial. Anything else is our fault: it is logged, and gets `otherwise`."""
    match error:
        case Closed(request=request) if request.outcome:
            ending = story.ending(request, request.outcome)
            return replace(ending, before=f"This request is already closed.\n{ending.before}")
        case Denied():
            return Sentence(escape(str(error), 500))
        case UnknownRequest():
            return Sentence(
                "The gateway no longer has this request. Finished ones are kept for a limited time."
            )
        case _:
            log.error("interaction_failed", request_id=request_id, exc_info=error)
            return Sentence(otherwise)
