"""LangChain's "respond": people agree to reply in a tool's place, and then one of them writes."""

from dataclasses import replace

from hgateway_sdk import FreetextContextContent
from hgateway_sdk._shared import Question, Registration

from .records import Request
from .terms import Terms


def earlier_question(registration: Registration) -> Question | None:
    """The tool review that this may ask the text for."""
    is_text = isinstance(registration.content, FreetextContextContent)
    if is_text and registration.runtime.tool_args is not None:
        return replace(registration.question, occurrence=registration.runtime.occurrence - 1)
    return None


def inherited_terms(review: Request) -> Terms | None:
    """People who chose to respond have met the rules, which a text box could not."""
    outcome = review.outcome
    response = outcome.response if outcome and outcome.source in ("human", "admin") else None
    if response and response.get("decision") == "respond":
        return review.terms.but(required=1, ttl=None, default_response=None, grants=None)
    return None
