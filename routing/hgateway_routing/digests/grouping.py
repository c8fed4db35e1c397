"""Digests: one message in place of the cards of many like requests.

A digest has no record. It is the requests whose cards name it, which are indexed by category.
"""

import hashlib
import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

from pydantic_core import to_json

from ..requests.records import Card, Request

Category = Literal[
    "open", "closed", "answered", "refused", "timed_out", "withdrawn", "troubled", "granting"
]
CATEGORIES: tuple[Category, ...] = get_args(Category)

OF_CLOSED_REQUESTS = ("like:", "digested:")
"""How the indexes start that can hold closed requests."""

_BAD_READINGS = ("revised", "changed", "unread", "unconfirmed")


def group_key(request: Request, card: Card) -> str:
    """Return a hash that is equal for cards that may share a digest. It covers the priority."""
    terms = to_json(request.terms.stored, exclude={"notes"}).decode()
    kind = request.agent, request.question.hitl_key, type(request.content).__name__, terms
    return _hash(*kind, card.to, card.role, *filter(None, (card.via, card.covers)))


def is_waiting(request: Request, card: Card) -> bool:
    """Whether a digest may take this card. A forward is a person's doing, and keeps its own."""
    is_unsent = card.state == "pending" and not (card.attempted_at or card.is_for_group)
    return is_unsent and not card.forwarded_by and request.state != "withdrawn"


def waiting_list(key: str) -> str:
    return f"like:{key}"


def category_index(digest_id: str, category: Category) -> str:
    return f"{'digest' if category == 'open' else 'digested'}:{digest_id}:{category}"


def entries(request: Request) -> dict[tuple[str, str], float]:
    found = {}
    for index, card in enumerate(request.cards):
        if is_waiting(request, card):
            entry = waiting_list(group_key(request, card)), f"{index}\n{request.id}"
            found[entry] = request.created_at
        elif card.in_digest and card.state == "posted":
            for category in _categories(request):
                found[category_index(card.in_digest, category), request.id] = request.created_at
    return found


def as_shown(request: Request) -> str:
    """Return a hash of all that a person who ticked the request has relied on."""
    terms = request.terms.model_dump_json(exclude_defaults=True)
    return _hash(request.digest, request.last_digest, request.created_at, terms)


def _categories(request: Request) -> Iterator[Category]:
    if (outcome := request.outcome) is None:
        yield "open"
        return
    yield "closed"
    if outcome.source == "timeout":
        yield "timed_out"
    elif outcome.response is None:
        yield "refused" if outcome.source == "human" else "withdrawn"
    else:
        yield "refused" if request.is_refused else "answered"
    if _is_troubled(request):
        yield "troubled"
    if request.grant and not request.grant.ended:
        yield "granting"


def _is_troubled(request: Request) -> bool:
    """Whether a card of its own would show that something went wrong after the answer."""
    call, delivery = request.call, request.delivery
    if delivery is None or (call and request.is_refused):
        return False
    return (
        delivery.state in ("superseded", "failed")
        or delivery.reading in _BAD_READINGS
        or request.may_use_other_content
        or (request.result is not None and not request.result.ok)
        or (call is not None and call.state in ("uncollected", "unreported"))
    )


@lru_cache(256, typed=True)
def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]
