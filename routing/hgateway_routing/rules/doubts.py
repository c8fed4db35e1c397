"""Keeping a request on which a rule cannot be evaluated from getting an easier way through.

Such a rule may match or not. The request's terms are held to what each reading would have given.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from hgateway_sdk import HitlContent

from ..requests.base import Response
from ..requests.names import named
from ..requests.terms import ApproverList, Terms
from .intents import says_no
from .rules import Match, only_refusable, with_unmatched


def readings(found: Sequence[Match]) -> Iterator[list[Match]]:
    """Yield the certain matches: alone, and with each doubtful one in turn taken for certain."""
    for supposed in (None, *(each for each in found if each.doubt)):
        taken = [replace(each, doubt=None) for each in found if not each.doubt or each is supposed]
        yield with_unmatched(taken, found[0].facts) if found else taken


def no_easier_than(
    terms: Terms, other: Terms, content: HitlContent[Any], default_channel: str | None
) -> Terms:
    """Tighten a card's terms, so that nobody can approve who could not under the other terms."""
    if other.decision is not None:
        if not _holds_back(other.decision, content):
            return terms
        why = f"rule {other.rules[0]} may be meant to stop it, and a rule cannot be evaluated"
        return only_refusable(terms, why)
    # Where a rule lists approvers, they are the safeguard. Otherwise it is who gets the card.
    if other.approver_lists:
        return terms
    ours, theirs = (
        (*(each.primary or filter(None, [default_channel])), *each.secondary)
        for each in (terms, other)
    )
    if not theirs or set(ours) <= set(theirs):
        return terms
    asked = ApproverList(
        users=named(theirs, "@"), groups=named(theirs, "&"), channels=named(theirs, "#")
    )
    return terms.but(approver_lists=tuple(dict.fromkeys((*terms.approver_lists, asked))))


def _holds_back(answer: Response, content: HitlContent[Any]) -> bool:
    """Say whether an answer is a no in the agent's own words, or any choice other than approval."""
    can_approve = any(each.key == "approve" for each in getattr(content, "choices", ()))
    return says_no(answer) or (can_approve and answer.get("decision") != "approve")
