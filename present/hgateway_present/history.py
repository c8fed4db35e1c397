"""A request's audit events, each as a sentence."""

from dataclasses import replace
from itertools import groupby
from typing import Any

from hgateway_bot.blockkit.blocks import Block
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.records import Request

from . import status as story
from .lines import in_full, line
from .sentences import Sentence
from .text import escape, mention, series, when

_SENTENCES = {
    "registered": "The agent asked",
    "reminded": "A reminder was sent",
    "content_differed": "The agent asked again with different content; the card was not changed",
    "tightened": "Stricter rules came to apply",
    "answer_read": "The agent read the answer",
    "answer_unread": "The agent skipped the question",
    "answer_unconfirmed": "The agent did not confirm that it read the answer",
    "answer_changed": "The agent went ahead with changed content",
    "answer_revised": "The content changed, so the agent asked again",
    "call_collected": "The agent collected the answer",
    "call_returned": "The call did not reach its tool, so the approval was kept",
    "call_expired": "The approval expired, as the agent had not collected it",
    "call_stopped": "A new rule refused the call, so it could no longer be collected",
    "call_unreported": "The agent reported no result in time",
    "grant_given": "Like requests were allowed for a time",
    "grant_ended": "The grant ended",
    "grant_revoked": "The grant ended",
    "default_withheld": "The default response was dropped, as the agent is paused",
    "reply": "The agent replied to a question",
    "no_reply": "A question got no reply",
    "delivery_sent": "The answer was sent to the agent",
    "delivery_delivered": "The agent resumed",
    "delivery_waiting": "The answer is waiting for the agent",
    "delivery_superseded": "The answer could not be used",
    "delivery_failed": "Delivering the answer failed",
    "delivery_repeated": "The agent asked again, so the answer was sent again",
    "delivery_retried": "An admin had the answer sent again",
}
_SOURCES = {"timeout": "the deadline", "policy": "a rule", "admin": "an admin"}


def blocks(request: Request, events: list[dict[str, Any]]) -> list[Block]:
    shown = []
    for event in rows(events):
        said = told(request, event)
        shown += replace(said, before=f"{when(event['at'])} · {said.before}").blocks(small=True)
        if words := remark(event):
            shown += in_full([line(words, kind="quote")])
    return shown


def rows(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A run of reminders is one row, at the time of the last."""
    shown: list[dict[str, Any]] = []
    for are_reminders, group in groupby(events, lambda each: each["event"] == "reminded"):
        run = list(group)
        shown += [run[-1] | {"reminders": len(run)}] if are_reminders else run
    return shown


def told(request: Request, event: dict[str, Any]) -> Sentence:
    cause = event.get("reason") or event.get("problem")
    if cause and event["event"] == "refused":
        # These are the words that the person got, so they say "you".
        return Sentence(_sentence(event), "", f" and told “{escape(cause, 400)}”")
    response = event.get("response") if event["event"] in ("voted", "resolved") else None
    return Sentence(
        _sentence(event),
        "" if response is None else story.verdict(request, response),
        f": {escape(cause, 400)}" if cause else "",
    )


def remark(event: dict[str, Any]) -> str | None:
    """What a person or the agent wrote with it."""
    return event.get("comment") or event.get("note") or event.get("summary")


def _sentence(event: dict[str, Any]) -> str:
    """Up to the response, where the event has one."""
    match event:
        case {"event": "bulk_answer", "user": user, "among": among}:
            return f"<@{user}> answered it in a list, with {among} ticked"
        case {"event": "posted", "to": to, "channel": channel}:
            how = "Added to a digest for" if "digest" in event else "Posted to"
            return f"{how} {mention(to) if to.startswith('@') else f'<#{channel}>'}"
        case {"event": "reminded", "reminders": count} if count > 1:
            return f"The last of {count:,} reminders was sent"
        case {"event": "result", "ok": ok}:
            return f"The agent reported that it {'ran' if ok else 'failed'}"
        case {"event": "card_failed", "to": to}:
            return f"Could not be posted to {mention(to)}"
        case {"event": "escalated" | "rerouted" as name, "to": places}:
            return f"{name.capitalize()} to {series(list(map(mention, places))) or 'nobody new'}"
        case {"event": "forwarded", "user": user, "to": to}:
            return f"<@{user}> forwarded it to <{to.upper()}>"
        case {"event": "question", "user": user}:
            return f"<@{user}> asked the agent a question"
        case {"event": "voted", "user": user}:
            verb = "proposed" if event.get("proposes") else "voted"
            place = f", as cover for <@{event['covers']}>," if "covers" in event else ""
            return f"<@{user}>{place} {verb} "
        case {"event": "group_resolved", "group": group, "users": users}:
            return f"{escape(group, 60)} stood for {series([f'<@{each}>' for each in users])}"
        case {"event": "covered", "user": user, "cover": cover}:
            return f"<@{user}> is away, so it went to their cover, <@{cover}>"
        case {"event": "refused", "user": user}:
            return f"{mention(f'@{user}')} was turned away"
        case {"event": "resolved", "grant": {"givers": givers}}:
            return f"Settled by a grant from {series([f'<@{each}>' for each in _ids(givers)])}: "
        case {"event": "resolved", "source": source}:
            people = story.people(map(Responder.model_validate, event.get("responders", ())))
            return f"Settled by {_SOURCES.get(source, people)}: "
        case {"event": "withdrawn", "source": "human", "responders": [{"id": user}]}:
            return f"<@{user}> refused it"
        case _:
            name = event["event"]
            return _SENTENCES.get(name) or escape(name.replace("_", " ").capitalize())


def _ids(people: list[dict[str, str]]) -> list[str]:
    return [each["id"] for each in people]
