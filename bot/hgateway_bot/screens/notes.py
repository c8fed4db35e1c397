"""The messages that are not cards."""

from hgateway_routing.request.records import Request

from ..blockkit.blocks import Message, context, plain, section
from ..blockkit.text import escape
from . import story


def reminder(request: Request) -> Message:
    """For a card's thread."""
    text = "🔔 Still waiting for an answer."
    if request.votes:
        # Not by name, which would ping the very people who have answered.
        text += f" It needs {request.terms.required} people to agree; {len(request.votes)} voted."
    if deadline := story.deadline(request):
        text += f" {deadline}."
    return Message(text, [section(text)])


def alert(request: Request, problem: str) -> Message:
    """For the alert channel, whose members may not be allowed to see the content."""
    text = f"🚨 *A request needs attention.* {escape(problem, 500)}"
    names = f"{request.id} · {story.origin(request)}"
    return Message(f"{text}\n{escape(names, 300)}", [section(text), context(plain(names, 400))])
