"""The messages that are not cards."""

from hgateway_routing.records import Request

from . import story
from .blocks import Message, context, plain, section
from .text import escape


def reminder(request: Request) -> Message:
    """For a card's thread."""
    text = "🔔 Still waiting for an answer."
    if request.votes:
        voters = story.people(vote.responder for vote in request.votes)
        text += f" It needs {request.terms.required} people to agree; so far {voters} answered."
    if deadline := story.deadline(request):
        text += f" {deadline}."
    return Message(text, [section(text)])


def alert(request: Request, problem: str) -> Message:
    """For the alert channel, whose members may not be allowed to see the content."""
    text = f"🚨 *A request needs attention.* {escape(problem, 500)}"
    names = f"{request.id} · {story.origin(request)}"
    return Message(f"{text}\n{escape(names, 300)}", [section(text), context(plain(names, 400))])
