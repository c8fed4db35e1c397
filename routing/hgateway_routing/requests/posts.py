"""Where a request's cards go, as it is forwarded or escalates, and how far each has got."""

from collections.abc import Callable

from ..digests import grouping
from ..errors import Denied
from ..jobs import schedule
from . import events
from .names import readable
from .records import Card, Request
from .transition import Transition

MOST_CARDS = 200

MOST_MEMBERS = 25
"""The largest group that can be a recipient. Slack limits the lookup and message for each."""

Joining = Callable[[str], events.Digested | None]


def forward(step: Transition, event: events.Forwarded) -> None:
    if len(step.request.cards) >= MOST_CARDS:
        step.deny(event.by.id, "forward", Denied("This request has been forwarded too many times."))
    elif step.add_cards([event.to], "forward", forwarded_by=event.by, note=event.note):
        step.record("forwarded", user=event.by.id, to=event.to, note=event.note)
    else:
        step.deny(event.by.id, "forward", Denied("They already have this request."))


def begin_post(step: Transition, event: events.PostBegan) -> None:
    if step.request.cards[event.card].state == "pending":
        _place(step, event.card, event, attempted_at=step.now)


def _place(step: Transition, index: int, event: events.PostBegan, **progress: object) -> None:
    """Give a card its channel, or skip it if it is not needed there."""
    cards = step.request.cards
    served = cards_in_channel(step.request, index, event.channel)
    if not served and step.request.state != "withdrawn":
        whom = {"channel": event.channel, "user": event.user, "mentions": event.mentions or ()}
        step.change_card(index, **whom, **progress)
        if event.mentions is None:
            step.do(schedule.message_job(step.request, "mention", cards[index].to, index))
        return
    step.change_card(index, state="skipped", user=event.user)
    if served and _is_news(step.request, cards[index], cards[served[0]]):
        step.change_card(index, same_channel_as=served[0])
        step.do(schedule.message_job(step.request, "nudge", cards[served[0]].to, index))


def cards_in_channel(request: Request, index: int, channel: str) -> list[int]:
    """List the other cards in a channel, which can be addressed both by name and by ID.

    A digest does not stand in for a forward, whose note is about one request.
    """
    is_forward = request.cards[index].forwarded_by is not None
    return [
        other
        for other, card in enumerate(request.cards)
        if other != index
        and card.channel == channel
        and card.state in ("pending", "posted")
        and not (is_forward and card.in_digest)
    ]


def _is_news(request: Request, card: Card, other: Card) -> bool:
    """Say whether `card` asks the channel of `other` anew, and not twice at once."""
    if request.outcome or card.covers:
        return False
    is_escalation = request.escalated and card.role == "secondary"
    return (is_escalation and card.added_at != other.added_at) or other.covers is not None


def join_digest(step: Transition, event: events.Digested) -> None:
    request, card = step.request, step.request.cards[event.card]
    if grouping.is_waiting(request, card) and grouping.group_key(request, card) == event.group_key:
        step.work |= dict.fromkeys(schedule.post_jobs(request, event.card))
        _join(step, event.card, event)


def start_in_digests(step: Transition, joining: Joining) -> None:
    """Put a new request's cards in the digests that are gathering their like."""
    for index, card in enumerate(step.request.cards):
        if event := joining(grouping.group_key(step.request, card)):
            _join(step, index, event)


def _join(step: Transition, index: int, event: events.Digested) -> None:
    _place(step, index, event, state="posted", in_digest=event.digest, ts=event.ts)
    if (card := step.request.cards[index]).in_digest:
        place = {"channel": event.channel, "ts": event.ts}
        step.record("posted", to=card.to, role=card.role, digest=event.digest, **place)
        step.do(schedule.redraw_job(step.request, index))


def see_card(step: Transition, event: events.CardSeen) -> None:
    cards = step.request.cards
    here = [(index, card) for index, card in enumerate(cards) if card.channel == event.channel]
    if not here or any(card.ts == event.ts for _, card in here):
        return
    index = next((index for index, card in here if card.state == "pending"), len(cards))
    if index == len(cards):
        step.change(cards=(*cards, here[0][1].but(role="duplicate", in_digest=None)))
    step.change_card(index, state="posted", ts=event.ts, attempted_at=None)
    card = step.request.cards[index]
    step.record("posted", to=card.to, role=card.role, channel=card.channel, ts=card.ts)
    if not event.up_to_date:
        step.do(schedule.redraw_job(step.request, index))


def move_channel(step: Transition, event: events.ChannelMoved) -> None:
    for index, card in enumerate(step.request.cards):
        if card.channel == event.old_id:
            step.change_card(index, channel=event.new_id)


def fail_card(step: Transition, event: events.CardFailed) -> None:
    request, card = step.request, step.request.cards[event.card]
    if card.state == "failed":
        return
    step.change_card(event.card, state="failed")
    step.record("card_failed", to=card.to, reason=event.reason)
    step.alert(_failed(card) + event.reason)
    if card.forwarded_by and card.state == "pending":
        forwarder = f"@{card.forwarded_by.id.lower()}"
        step.do(schedule.message_job(request, "tell_forwarder", forwarder, event.card))
    is_on_its_way = any(
        each.state in ("pending", "posted") and (request.terms.cover or not each.covers)
        for each in step.request.cards
    )
    if request.outcome or is_on_its_way:
        return
    tried = {each.to for each in request.cards}
    if untried := [to for to in request.terms.secondary if to not in tried]:
        step.record("rerouted", to=step.add_cards(untried, "secondary"))
    elif event.last_resort and event.last_resort not in tried:
        step.record("rerouted", to=step.add_cards([event.last_resort], "alert"))
    else:
        step.alert("It has reached nobody. Answer or withdraw it with `hgateway requests`.")


def why_failed(request: Request, card: Card) -> str:
    """Return the cause that a failed card's alert gives."""
    told = [each for each in request.alerts if each.startswith(_failed(card))]
    return told[-1].removeprefix(_failed(card))


def _failed(card: Card) -> str:
    return f"The card for {readable(card.to) if card.is_for_group else card.to} failed: "


def escalate(step: Transition, *, is_early: bool = False) -> None:
    """Send a request to its secondary recipients. One who has a card is told in its thread."""
    request, terms = step.request, step.request.terms
    if terms.escalates and terms.ttl:
        # Counted from now, so that after an outage the secondary recipients still get their turn.
        # An early escalation brings the default response no nearer.
        ends = max(step.now, request.deadline or 0) + terms.ttl
        step.change(deadline=ends if terms.default_response is not None else None)
    lists = len(terms.approver_lists)
    step.change(escalated=True, is_escalated_early=is_early, lists_at_escalation=lists)
    step.append_cards(Card(to=to, role="secondary") for to in terms.secondary)
    why = all_away(request) if is_early else None
    step.record("escalated", to=list(terms.secondary), reason=why)


def resolve_group(step: Transition, event: events.GroupResolved) -> None:
    request, group = step.request, step.request.cards[event.card]
    if group.state != "pending":
        return
    if len(request.cards) + len(event.members) > MOST_CARDS:
        reason = f"a request can have at most {MOST_CARDS} cards"
        fail_card(step, events.CardFailed(event.card, reason))
        return
    step.change_card(event.card, state="skipped")
    if not request.outcome:
        step.append_cards(
            Card(to=f"@{each.lower()}", role=group.role, user=each, via=group.to)
            for each in event.members
        )
        step.record("group_resolved", group=readable(group.to), users=list(event.members))


def follow_absence(step: Transition, event: events.AbsenceChanged) -> None:
    for index, card in enumerate(step.request.cards):
        if card.covers == event.user and card.cover_ended != (ended := card.user != event.cover):
            step.change_card(index, cover_ended=ended)
    if event.is_away:
        step.do(schedule.route_job(step.request))


def allow_for_absences(step: Transition, event: events.AbsencesFound) -> None:
    request = step.request
    for absent, cover in event.covers.items():
        cards = step.request.cards
        has_one = any(card.user == cover and card.state != "failed" for card in cards)
        is_tried = any(card.user == cover and card.covers for card in cards)
        if not (has_one or is_tried) and len(cards) < MOST_CARDS:
            step.append_cards([Card(to=f"@{cover.lower()}", user=cover, covers=absent)])
            step.record("covered", user=absent, cover=cover)
    if not event.is_everyone_away or event.cards != len(request.cards):
        return
    if request.terms.secondary and not request.escalated:
        escalate(step, is_early=True)
    else:
        step.alert(f"{all_away(request).capitalize()}, and no cover may answer.")


def all_away(request: Request) -> str:
    return f"everyone {'else ' if request.votes else ''}who was asked is away"
