"""Where a request stands, as sentences in mrkdwn."""

from collections.abc import Iterable

from hgateway_routing.request.records import (
    ApproverList,
    Card,
    Outcome,
    Request,
    Responder,
    Response,
    Vote,
)

from ..blockkit.text import escape, mention, series, when
from ..views import view_of

OTHER_CONTENT = (
    "⚠️ *The agent has since asked this with other content or values,* which are not shown here. "
    "It may use those."
)
_READINGS = {
    "revised": "⚠️ *The answer was not used*: the content changed, so the agent has asked again.",
    "changed": "⚠️ *The agent has resumed, but the content changed* after this answer.",
    "unread": "⚠️ *The answer could not be used*: the agent skipped the question, and was stopped.",
    "unconfirmed": "⚠️ The agent has resumed, but *has not confirmed that it read this answer*.",
}


def verdict(request: Request, response: Response) -> str:
    return f"*{escape(view_of(request.content).verdict(response), 100)}*"


def people(responders: Iterable[Responder]) -> str:
    return series([f"<@{each.id}>" for each in responders], most=10)


def ending(request: Request, outcome: Outcome) -> str:
    """What was decided, by whom and when."""
    if outcome.response is None:
        by = "the agent" if outcome.source == "agent" else "the gateway"
        by = "an admin" if outcome.source == "admin" else by
        if outcome.source == "human":
            return f"❌ *Refused* · {people(outcome.responders)} · {when(outcome.at)}"
        return f"🚫 *Withdrawn* by {by} · {when(outcome.at)}"
    icon = "❌" if request.content._is_refusal(outcome.response) else "✅"
    match outcome.source:
        case "timeout":
            icon, by = "⏰", "by default, as nobody answered in time"
        case "policy":
            by = "decided by a rule"
        case "admin":
            by = f"by an admin ({series([escape(each.name, 60) for each in outcome.responders])})"
        case _:
            by = people(outcome.responders)
    by += ", even if the prompt changes" if outcome.waives_prompt else ""
    return f"{icon} {verdict(request, outcome.response)} · {by} · {when(outcome.at)}"


def delivery(request: Request) -> str | None:
    if request.delivery is None:
        return None
    if sentence := _READINGS.get(request.delivery.reading or ""):
        return sentence
    reason = f": {escape(request.delivery.reason, 300)}" if request.delivery.reason else ""
    match request.delivery.state:
        case "waiting":
            return f"Waiting for the agent{reason}"
        case "sent" | "delivered" if request.may_use_other_content:
            return "⚠️ The agent has resumed, but *the content changed* after it was shown."
        case "sent" | "delivered":
            return "The agent has resumed"
        case "superseded":
            return f"⚠️ *The answer could not be used*{reason}."
        case "failed" if request.delivery.was_resumed:
            return f"⚠️ *The agent resumed, then failed*{reason}. It may have acted on the answer."
        case "failed":
            return f"⚠️ *The answer could not be used*{reason}. It is kept; an admin can retry."


def needs_attention(request: Request) -> bool:
    """Whether what became of the answer is more than a footnote."""
    delivery = request.delivery
    return delivery is not None and (
        delivery.state in ("superseded", "failed")
        or delivery.reading in _READINGS
        or request.may_use_other_content
    )


def tally(request: Request, votes: list[Vote]) -> str:
    """For votes that agree with each other."""
    voters = [each.responder for each in votes if each.counts]
    proposers = [each.responder for each in votes if not each.counts]
    parts = (
        f"☑️ *{len(voters)} of {request.terms.required}* for {verdict(request, votes[0].response)}",
        people(voters),
        proposers and f"proposed by {people(proposers)}",
    )
    return " · ".join(part for part in parts if part)


def arrival(request: Request, card: Card) -> str | None:
    """Why a card is here, if this is not where the request was first sent."""
    first = _places(request.terms.primary)
    if card.forwarded_by:
        return f"↪️ Forwarded by {people([card.forwarded_by])}"
    if card.role == "alert":
        return f"🚨 Sent here because it could not be delivered to {first}"
    if card.role == "secondary" and request.escalated:
        return f"⏫ Escalated here: no answer in time from {first}"
    if card.role == "secondary":
        return f"⏫ Sent here because it could not be delivered to {first}"
    return None


def whereabouts(request: Request, card: Card | None) -> list[str]:
    """Where else an open request has gone."""
    sentences = []
    if request.escalated and not (card and card.role == "secondary"):
        sentences.append(f"⏫ Escalated to {_places(request.terms.secondary)}")
    forwards = [each.to for each in request.cards if each.role == "forward"]
    if elsewhere := [to for to in forwards if not card or to != card.to]:
        sentences.append(
            f"↪️ Forwarded to {series([f'<{to.upper()}>' for to in elsewhere], most=3)}"
        )
    return sentences


def restriction(request: Request) -> str | None:
    terms = request.terms
    if terms.only_refusable:
        return f"🔒 It can only be refused, as {escape(terms.only_refusable, 300)}"
    clauses = []
    if terms.approver_lists:
        clauses.append(
            f"Only {', and also in '.join(map(_approver_list, terms.approver_lists[:3]))}"
        )
    if terms.requesters:
        asked = series([mention(f"@{name}") for name in terms.requesters], most=3)
        clauses.append(f"{'not' if clauses else 'Anyone but'} {asked}, who asked,")
    return f"🔒 {', '.join(clauses)} may answer" if clauses else None


def rules(request: Request) -> str | None:
    names = [escape(name, 100) for name in request.terms.rules]
    return f"📜 {'Rules' if names[1:] else 'Rule'} {series(names, most=3)}" if names else None


def progress(request: Request) -> str | None:
    """How near a request that needs several people is to being settled."""
    if request.terms.required == 1:
        return None
    if not request.votes:
        return f"👥 Needs {request.terms.required} people to agree"
    return "👥 One refusal settles it; a vote can be changed"


def deadline(request: Request) -> str | None:
    terms = request.terms
    if request.deadline is None:
        return None
    due = f"Due {when(request.deadline)}"
    if terms.escalates and not request.escalated:
        return f"{due}, then goes to {_places(terms.secondary)}"
    if terms.default_response is None:
        return due
    tap = view_of(request.content).tap_for(terms.default_response)
    default = f"“{escape(tap.label, 40)}”" if tap else "the default answer"
    return f"{due}, then {default} applies"


def origin(request: Request) -> str:
    """Who is asking. This one is plain text."""
    parts = (request.agent, request.node, request.question.hitl_key)
    return " · ".join(part for part in parts if part)


def _places(addresses: Iterable[str]) -> str:
    return series(list(dict.fromkeys(_quietly(to, "a colleague") for to in addresses)), most=3)


def _quietly(address: str, unnamed: str) -> str:
    """A person known only by ID cannot be named without being pinged."""
    return unnamed if (shown := mention(address)).startswith("<@") else shown


def _approver_list(approver_list: ApproverList) -> str:
    users = [mention(f"@{name}") for name in approver_list.users]
    groups = [escape(f"@{name}", 60) for name in approver_list.groups]
    channels = [f"members of {mention(f'#{name}')}" for name in approver_list.channels]
    return series([*users, *groups, *channels], "or")
