"""How inboxes list an open request.

Each channel and person has one sorted set, in the order of its members: `AUDIENCE KIND URGENCY ID`,
a line each. Requests of one audience wait for the same people, so one access check serves for them
all. And those of one audience and kind are a range, which can be counted without being read.
"""

import hashlib
import json
from functools import lru_cache

from pydantic_core import to_json

from ..requests.records import Card, Request
from .quorum import awaited

BY_NAME = "by-name"
"""Stands for groups, and for channels whose ID is not known yet. Every inbox looks there."""

_RANKS = {"urgent": 0, "normal": 1, "low": 2}


def index(conversation: str) -> str:
    return f"waiting:{conversation}"


def conversation(card: Card) -> str:
    return card.user or card.channel or (card.to if card.to.startswith("@") else BY_NAME)


def entries(request: Request) -> dict[tuple[str, str], float]:
    if request.outcome:
        return {}
    kind = _kind(request.agent, request.question.hitl_key)
    member = "\n".join((audience(request), kind, _urgency(request), request.id))
    # A skipped card stands for another card's conversation, unless it is a group's.
    cards = (c for c in request.cards if c.state != "skipped" or c.is_for_group)
    return {(index(conversation(card)), member): 0 for card in cards}


@lru_cache(256)
def _kind(agent: str, key: str) -> str:
    return json.dumps([agent, key])


def _urgency(request: Request) -> str:
    """Return a sort key: priority, then what is overdue, what is due soonest, and the oldest."""
    if request.escalated:
        stage, at = 0, request.created_at
    else:
        stage, at = (1, request.deadline) if request.deadline else (2, request.created_at)
    return f"{_RANKS[request.terms.priority]}{stage}{at:018.6f}"


def audience(request: Request) -> str:
    """Return a hash of all that the access check reads of a request, and of who has voted."""
    terms = request.terms
    lists = [(each.addresses, each.with_backup().addresses) for each in terms.approver_lists]
    who = lists, terms.requesters, terms.guest_lists, terms.cover
    cards = [(c.to, c.role, c.user, c.channel, c.via, c.covers) for c in request.cards]
    votes = sorted((sorted(vote.responder.ids), vote.counts) for vote in request.votes)
    forwards = [(c.to, by.id) for c in request.cards if (by := c.forwarded_by) and by.covers]
    entries = [[terms.approver_lists, awaited(request)]] if request.entries else []
    escalation = request.escalated, request.lists_at_escalation
    read = to_json([who, cards, votes, *escalation, *forwards, *entries])
    return hashlib.sha256(read).hexdigest()[:20]
