"""Where a request stands, as sentences in mrkdwn."""

import hashlib
from collections.abc import Collection, Iterable

from hgateway_routing.people.recipients import all_away
from hgateway_routing.requests.base import Responder, Response
from hgateway_routing.requests.records import Card, Outcome, Request, Vote
from hgateway_routing.requests.terms import ApproverList
from hgateway_sdk._shared import identity_in, same

from .sentences import Sentence, survives_mrkdwn
from .text import escape, mention, ping, series, when
from .views import view_of

_READINGS = {
    "revised": (
        "⚠️ *The answer was not used*: the content changed, so the agent has asked again, "
        "on a new card."
    ),
    "changed": "⚠️ *The agent has resumed, but the content changed* after this answer.",
    "unread": "⚠️ *The answer could not be used*: the agent skipped the question, and was stopped.",
    "unconfirmed": (
        "⚠️ The agent has resumed, but *has not confirmed that it read this answer*. "
        "Check what it went on to do."
    ),
}
_CALL_ENDS = {
    "uncollected": "⌛ *Never collected*: the approval has expired, and the call was not run.",
    "unreported": "❔ *No result reported*: the agent collected the approval, and may have run it.",
}


def verdict(request: Request, response: Response) -> str:
    """The agent's own words, so it is for the label of a `Sentence`."""
    return view_of(request.content).verdict(response)


def agreeing(votes: Iterable[Vote]) -> list[list[Vote]]:
    """The votes that agree with each other."""
    groups: list[list[Vote]] = []
    for vote in votes:
        if group := next((each for each in groups if same(each[0].response, vote.response)), None):
            group.append(vote)
        else:
            groups.append([vote])
    return groups


def people(responders: Iterable[Responder]) -> str:
    return series(
        [f"<@{r.id}> for <@{r.covers}>" if r.covers else f"<@{r.id}>" for r in responders], most=10
    )


def waiting_for(mentions: Iterable[str], voters: Collection[str] = ()) -> str | None:
    pings = [ping(each) for each in mentions if each[1:] not in voters]
    return f"👋 Waiting for {series(pings, most=len(pings))}" if pings else None


def ending(request: Request, outcome: Outcome) -> Sentence:
    """What was decided, by whom and when."""
    if outcome.response is None:
        by = "the agent" if outcome.source == "agent" else "the gateway"
        by = "an admin" if outcome.source == "admin" else by
        if outcome.source == "human":
            return Sentence(f"❌ *Refused* · {people(outcome.responders)} · {when(outcome.at)}")
        return Sentence(f"🚫 *Withdrawn* by {by} · {when(outcome.at)}")
    icon = view_of(request.content).icon(outcome.response)
    match outcome.source:
        case "timeout":
            icon, by = "⏰", f"by default, as {_turnout(request)} in time"
        case "policy" if outcome.grant:
            by = f"under a grant from {people(outcome.grant.givers)}"
        case "policy":
            by = "decided by a rule"
        case "admin":
            by = f"by an admin ({series([escape(each.name, 60) for each in outcome.responders])})"
        case _:
            by = people(outcome.responders)
    by += ", even if the prompt changes" if outcome.waives_prompt else ""
    return Sentence(f"{icon} ", verdict(request, outcome.response), f" · {by} · {when(outcome.at)}")


def result(request: Request) -> str | None:
    """How it ended, if the agent has said or a call can say."""
    if request.result:
        return "☑️ *Ran*" if request.result.ok else "💥 *Failed*"
    if request.call and not request.call.attempt and (rule := request.call.refused_by):
        return f"🚫 *Not run*: rule {escape(rule, 100)} has refused it since."
    return _CALL_ENDS.get(request.call.state) if request.call and not request.is_refused else None


def delivery(request: Request) -> str | None:
    if request.delivery is None:
        return None
    if request.call and (request.is_refused or result(request)):
        return "Not run" if request.is_refused else None
    if request.call and request.delivery.state not in ("superseded", "failed"):
        return "Waiting for the agent to run it and report"
    if sentence := _READINGS.get(request.delivery.reading or ""):
        return sentence
    reason = f": {escape(request.delivery.reason, 300)}" if request.delivery.reason else ""
    match request.delivery.state:
        case "waiting" if request.batch and not reason:
            return (
                f"Waiting for the agent, which needs all {request.batch.size} of its batch answered"
            )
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
    if request.call and request.is_refused:
        return False
    return delivery is not None and (
        delivery.state in ("superseded", "failed")
        or delivery.reading in _READINGS
        or request.may_use_other_content
    )


def tally(request: Request, votes: list[Vote]) -> Sentence:
    """For votes that agree with each other."""
    voters = [each.responder for each in votes if each.counts]
    proposers = [each.responder for each in votes if not each.counts]
    givers = [each.responder for each in votes if each.scope]
    names = (
        people(voters),
        f"proposed by {people(proposers)}" if proposers else "",
        f"{people(givers)} would allow like ones too, with *Allow for…*" if givers else "",
    )
    return Sentence(
        f"{'🗳️' if voters else '✏️'} {len(voters)} of {request.terms.required} for ",
        verdict(request, votes[0].response),
        "".join(f" · {each}" for each in names if each),
    )


def arrival(request: Request, card: Card) -> str | None:
    """Why a card is here, if this is not where the request was first sent."""
    first = _places(request.terms.primary)
    if card.forwarded_by:
        return f"↪️ Forwarded by {people([card.forwarded_by])}"
    if card.covers:
        may = "You may answer for them" if request.terms.cover else "No rule lets a cover answer it"
        return f"🌴 Sent to you as cover for <@{card.covers}>, who is away. {may}."
    if card.role == "alert":
        return f"🚨 Sent here because it could not be delivered to {first}"
    if card.role == "secondary" and request.is_escalated_early:
        return f"⏫ Escalated here: {all_away(request)}"
    if card.role == "secondary" and request.escalated:
        return f"⏫ Escalated here: no answer in time from {first}"
    if card.role == "secondary":
        return f"⏫ Sent here because it could not be delivered to {first}"
    return f"👥 Sent to you as a member of {mention(card.via)}" if card.via else None


def whereabouts(request: Request, card: Card | None) -> list[str]:
    """Where else an open request has gone, and where it was meant to go and did not."""
    failed = {each.to for each in request.cards if each.state == "failed"}
    failed -= {each.to for each in request.cards if each.state != "failed"}
    is_news = request.escalated and not (card and card.role == "secondary")
    escalations = request.terms.secondary if is_news else ()
    forwards = [
        f"<{to.upper()}>"
        for to in dict.fromkeys(each.to for each in request.cards if each.role == "forward")
        if not card or to != card.to
    ]
    lost = {f"<{to.upper()}>" for to in failed}
    places = {
        "⏫ Escalated to": _places(to for to in escalations if to not in failed),
        "⚠️ Could not be escalated to": _places(to for to in escalations if to in failed),
        "↪️ Forwarded to": series([to for to in forwards if to not in lost], most=3),
        "⚠️ Could not be forwarded to": series([to for to in forwards if to in lost], most=3),
    }
    return [f"{words} {where}" for words, where in places.items() if where]


def batch_note(request: Request) -> str | None:
    name = batch(request)
    return name and f"🧩 {name}. If approved, it waits until the others are answered too."


def batch(request: Request) -> str | None:
    """The name is the same for the calls of one batch."""
    if request.batch is None:
        return None
    asked_at = request.thread_id, request.question.checkpoint_ns, identity_in(request.question)
    name = hashlib.sha256(repr(asked_at).encode()).hexdigest()[:4]
    return f"Call {request.batch.number} of {request.batch.size} in batch {name}"


def only_refusable(request: Request) -> str | None:
    why = request.terms.only_refusable
    return f"🔒 *It can only be refused,* as {escape(why, 300)}." if why else None


def terms(request: Request, card: Card | None = None) -> list[str]:
    """Who asked, who may answer, and which rules say so."""
    asked = _requesters(request, is_in_channel=card is not None and card.to.startswith("#"))
    return list(filter(None, (asked, _approvers(request), _rules(request), _withheld(request))))


def _withheld(request: Request) -> str | None:
    why = request.terms.withheld
    if request.asked_while_paused and not why:
        return "⏸️ The agent was paused when it asked, so no grant could approve this"
    return f"✋ A rule would allow this, but {escape(why, 300)}" if why else None


def _requesters(request: Request, *, is_in_channel: bool) -> str | None:
    """The agent may choose this name, so it must ping nobody."""
    addresses = [f"@{name}" for name in request.terms.requesters]
    quiet = (_quietly(each, "someone named in Details") for each in addresses)
    asked = series(list(dict.fromkeys(quiet if is_in_channel else map(mention, addresses))), most=3)
    return f"🙋 Requested by {asked}, who may not answer" if asked else None


def _approvers(request: Request) -> str | None:
    lists = ", and also in ".join(map(_approver_list, request.approver_lists[:3]))
    later = [to for each in request.approver_lists if each.backup for to in each.backup.addresses]
    backups = (
        f"; {_places(later)} too, once it escalates" if later and not request.escalated else ""
    )
    covers = ", or their cover," if request.terms.cover else ""
    return f"🔒 Only {lists}{covers} may answer{backups}" if lists else None


def _rules(request: Request) -> str | None:
    names = [escape(name, 100) for name in request.terms.rules]
    return f"📜 {'Rules' if names[1:] else 'Rule'} {series(names, most=3)}" if names else None


def progress(request: Request) -> str | None:
    """How near a request that needs several people is to being settled."""
    if request.terms.required == 1 or request.terms.only_refusable:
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
    is_named = tap and survives_mrkdwn(tap.label, 40)
    default = f"“{escape(tap.label)}”" if tap and is_named else "the default answer"
    return f"{due}, then {default} applies"


def origin(request: Request) -> str:
    """Who is asking. This one is plain text."""
    session = request.call and request.call.session and f"session {request.call.session}"
    parts = (request.agent, request.node, request.question.hitl_key, session)
    return " · ".join(part for part in parts if part)


def _turnout(request: Request) -> str:
    if not request.votes:
        return "nobody answered"
    most = max(sum(each.counts for each in votes) for votes in agreeing(request.votes))
    return f"only {most} of {request.terms.required} agreed" if most else "no approver agreed"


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
