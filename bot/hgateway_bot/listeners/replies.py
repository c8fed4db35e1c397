"""What a person is told in private about what they just did, in mrkdwn."""

from collections.abc import Callable

import structlog

from hgateway_routing.errors import Denied, UnknownRequest
from hgateway_routing.request.records import Request
from hgateway_routing.request.transition import Closed
from hgateway_sdk._protocol import same

from ..blockkit.markdown import headline
from ..blockkit.text import escape
from ..screens import story

log = structlog.get_logger()

Explain = Callable[[Exception, str], str]

# A commit whose reply was lost looks the same from here as one that never happened.
ANSWER_UNSURE = (
    "⚠️ *Your answer may not have been recorded*, because the gateway had a problem. "
    "Please try again: it cannot count twice."
)
FORWARD_UNSURE = (
    "⚠️ *The request may not have been forwarded*, because the gateway had a problem. "
    "Please try again."
)
UNKNOWN_BUTTON = "⚠️ *Nothing was recorded*: the gateway did not know that button. Please try again."
NOT_SHOWN = "⚠️ That could not be shown, because the gateway had a problem. Please try again."


def recorded(request: Request, user_id: str) -> str:
    if request.outcome:
        prompt = escape(headline(request.content.prompt, 80))
        return f"{story.ending(request, request.outcome)} · {prompt}"
    own = next(vote for vote in request.votes if vote.responder.id == user_id)
    agreeing = sum(each.counts and same(each.response, own.response) for each in request.votes)
    missing = request.terms.required - agreeing
    if not own.counts:
        return (
            "☑️ Your edit is recorded as a proposal. The rules for those values need "
            f"{missing} of their approvers to agree, who have been asked."
        )
    return (
        f"☑️ Your vote for {story.verdict(request, own.response)} is recorded. "
        f"It needs {missing} more {'person' if missing == 1 else 'people'} to give the same answer."
    )


def not_recorded(error: Exception, request_id: str) -> str:
    """Why an answer did not count."""
    reason = explain(error, request_id, ANSWER_UNSURE)
    if isinstance(error, Closed):
        return f"{reason}\nThis did not change it."
    is_sure = isinstance(error, Denied | UnknownRequest)
    return f"*Your answer was not recorded.* {reason}" if is_sure else reason


def not_forwarded(error: Exception, request_id: str) -> str:
    return explain(error, request_id, FORWARD_UNSURE)


def explain(error: Exception, request_id: str | None, otherwise: str = NOT_SHOWN) -> str:
    """The reason for a refusal. Anything else is our fault: it is logged, and gets `otherwise`."""
    match error:
        case Closed(request=request) if request.outcome:
            return f"This request is already closed.\n{story.ending(request, request.outcome)}"
        case Denied():
            return escape(str(error), 500)
        case UnknownRequest():
            return (
                "The gateway no longer has this request. Finished ones are kept for a limited time."
            )
        case _:
            log.error("interaction_failed", request_id=request_id, exc_info=error)
            return otherwise
