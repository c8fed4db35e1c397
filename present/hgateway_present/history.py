"""A request's audit events, each as a sentence."""

from itertools import groupby
from typing import Any

from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.records import Request

from . import grants, status
from .sentences import Mention, Sentence, addressee, listed, person, say
from .text import one_line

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
    "call_unreported": "The agent reported no result in time",
    "grant_given": "Like requests were allowed for a time",
    "grant_ended": "The grant ended",
    "default_withheld": "The default response was dropped, as the agent is paused",
    "reply": "The agent replied to a question",
    "no_reply": "A question got no reply",
    "delivery_sent": "The answer was sent to the agent",
    "delivery_delivered": "The agent resumed",
    "delivery_waiting": "The answer is waiting for the agent",
    "delivery_superseded": "The answer could not be used",
    "delivery_failed": "Delivering the answer failed",
    "delivery_repeated": "The agent asked again, so the answer was sent again",
}
_SOURCES = {"timeout": "the deadline", "policy": "a rule"}


def rows(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Fold each run of reminders into one event, at the time of the last."""
    shown: list[dict[str, Any]] = []
    for are_reminders, group in groupby(events, lambda each: each["event"] == "reminded"):
        run = list(group)
        shown += [run[-1] | {"reminders": len(run)}] if are_reminders else run
    return shown


def told(request: Request, event: dict[str, Any]) -> Sentence:
    """Say what happened in one event."""
    said, cause = _opening(request, event), event.get("reason") or event.get("problem") or ""
    if event["event"] in ("voted", "resolved") and event.get("response") is not None:
        said += (status.verdict(request, event["response"]),)
    if not cause or event["event"] == "grant_revoked":
        return said
    cause = one_line(cause, 400)
    # A refusal's cause is the words that the person got, so they say "you".
    return said + say(" and told “{}”" if event["event"] == "refused" else ": {}", cause)


def remark(event: dict[str, Any]) -> str | None:
    """Return what a person or the agent wrote with an event."""
    return event.get("comment") or event.get("note") or event.get("summary")


def _actor(event: dict[str, Any]) -> Responder | None:
    """Return the one person or key behind an event."""
    if responders := event.get("responders"):
        return Responder.model_validate(responders[0])
    user = event.get("user")
    return Responder(id=user, name=user, verified_by=event.get("verified_by")) if user else None


def _opening(request: Request, event: dict[str, Any]) -> Sentence:
    """Describe an event, up to its response if it has one."""
    match event:
        case {"event": "bulk_answer", "user": user, "among": among}:
            return say("{} answered it in a list, with {} ticked", person(user), among)
        case {"event": "posted", "to": to, "channel": channel}:
            where = addressee(to) if to.startswith("@") else Mention(f"#{channel}")
            return say("Added to a digest for {}" if "digest" in event else "Posted to {}", where)
        case {"event": "reminded", "reminders": count} if count > 1:
            return say("The last of {} reminders was sent", f"{count:,}")
        case {"event": "result", "ok": ok}:
            return say("The agent reported that it {}", "ran" if ok else "failed")
        case {"event": "card_failed", "to": to}:
            return say("Could not be posted to {}", addressee(to))
        case {"event": "escalated" | "rerouted" as name, "to": to}:
            recipients = listed(list(map(addressee, to)))
            return say("{} to {}", name.capitalize(), recipients or "nobody new")
        case {"event": "forwarded", "user": user, "to": to}:
            return say("{} forwarded it to {}", person(user), Mention(to.upper()))
        case {"event": "question", "user": user}:
            return say("{} asked the agent a question", person(user))
        case {"event": "voted", "user": user}:
            cover = say(", as cover for {},", person(event["covers"])) if "covers" in event else ()
            verb = "proposed" if event.get("proposes") else "voted"
            return say("{}{} {} ", person(user), cover, verb)
        case {"event": "group_resolved", "group": group, "users": users}:
            return say("{} stood for {}", one_line(group, 60), listed(list(map(person, users))))
        case {"event": "covered", "user": user, "cover": to}:
            return say("{} is away, so it went to their cover, {}", person(user), person(to))
        case {"event": "refused", "user": user}:
            return say("{} was turned away", addressee(f"@{user}"))
        case {"event": "resolved", "grant": {"givers": givers}}:
            return say("Settled by a grant from {}: ", listed([person(g["id"]) for g in givers]))
        case {"event": "resolved", "source": "admin"}:
            return say("Settled by {}: ", status.operator(_actor(event)))
        case {"event": "withdrawn", "source": "admin"}:
            return say("Withdrawn by {}", status.operator(_actor(event)))
        case {"event": "withdrawn", "source": "agent" | "gateway" as source}:
            return say("Withdrawn by the {}", source)
        case {"event": "delivery_retried"}:
            by = status.operator(_actor(event))
            return say("Retried by {}, so the answer was {}", by, status.retried(request))
        case {"event": "delivery_dismissed"}:
            return say("The failure was dismissed by {}", status.operator(_actor(event)))
        case {"event": "grant_revoked", "reason": why} if revoker := _actor(event):
            return say("The grant was revoked by {}", grants.revoker(revoker, why))
        case {"event": "call_stopped", "rule": rule}:
            return say("Rule {} refused the call since, so it could no longer be collected", rule)
        case {"event": "resolved", "source": source}:
            people = status.people(map(Responder.model_validate, event.get("responders", ())))
            return say("Settled by {}: ", _SOURCES.get(source, people))
        case {"event": "withdrawn", "source": "human", "responders": [{"id": user}]}:
            return say("{} refused it", person(user))
        case _:
            name = event["event"]
            return say("{}", _SENTENCES.get(name) or name.replace("_", " ").capitalize())
