"""The messages that are not cards."""

from collections.abc import Sequence

from hgateway_present import status as story
from hgateway_present.lines import excerpt, line
from hgateway_present.text import escape, mention
from hgateway_routing.jobs.alerts import GATEWAY, Alert, Tally
from hgateway_routing.requests.records import Card, Request

from ..blockkit.blocks import Message, context, plain, section


def reminder(request: Request, mentions: Sequence[str] = ()) -> Message:
    """For a card's thread."""
    text = "🔔 Still waiting for an answer."
    if request.votes:
        # Not by name, which would ping the very people who have answered.
        text += f" It needs {request.terms.required} people to agree; {len(request.votes)} voted."
    if deadline := story.deadline(request):
        text += f" {deadline}."
    return calling(text, mentions)


def nudge(request: Request, card: Card, mentions: Sequence[str]) -> Message:
    """In place of a second card, for the thread of the first."""
    why = story.arrival(request, card) or "🔔 This has now been sent to you too"
    message = calling(f"{why}.", mentions)
    note = excerpt([line(card.note, kind="quote")], 700) if card.note else []
    return Message(message.text, message.blocks + note)


def calling(text: str, mentions: Sequence[str]) -> Message:
    """A reply in a thread notifies only those whom it mentions."""
    text = "\n".join(filter(None, (text, story.waiting_for(mentions))))
    return Message(text, [section(text)])


def alert(request: Request, problem: str) -> Message:
    """For the alert channel, whose members may not be allowed to see the content."""
    text = f"🚨 *A request needs attention.* {escape(problem, 500)}"
    return _signed(text, f"{request.id} · {story.origin(request)} · thread {request.thread_id}")


def agent_alert(alert: Alert) -> Message:
    who = "The gateway" if alert.agent == GATEWAY else "An agent"
    return _signed(f"🚨 *{who} needs attention.* {escape(alert.problem, 500)}", alert.agent)


def summary(tally: Tally) -> Message:
    count = f"{tally.unposted:,} more alert{'s' * (tally.unposted != 1)}"
    text = f"🚨 *{count} like this.* {escape(tally.problem, 500)}"
    return _signed(text, f"{tally.agent} · The log has each one, with its request")


def forward_failed(request: Request, card: Card, cause: str) -> Message:
    """For the person who forwarded it, who has seen the content."""
    text = (
        f"⚠️ *Your forward to {mention(card.to)} did not arrive*: {escape(cause, 200)}. "
        f"It was about “{escape(' '.join(request.content.prompt.split()), 150)}”"
    )
    return _signed(text, f"{request.id} · {story.origin(request)}")


def _signed(text: str, names: str) -> Message:
    return Message(f"{text}\n{escape(names, 250)}", [section(text), context(plain(names, 500))])
