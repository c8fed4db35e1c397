"""Cards for more people than a request started with: by escalation, a group or an absence."""

from ..jobs import schedule
from ..requests import events, posts
from ..requests.names import readable
from ..requests.records import Card, Request
from ..requests.transition import Transition

MOST_MEMBERS = 25
"""Of a group that is a recipient. Each costs a lookup and a message, and Slack limits both."""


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
    if len(request.cards) + len(event.members) > posts.MOST_CARDS:
        reason = f"a request can have at most {posts.MOST_CARDS} cards"
        posts.fail_card(step, events.CardFailed(event.card, reason))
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
        if not (has_one or is_tried) and len(cards) < posts.MOST_CARDS:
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
