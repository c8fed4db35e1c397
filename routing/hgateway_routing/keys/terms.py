"""Who is asked about a request that was made with a personal key."""

from collections.abc import Sequence

from ..errors import Unroutable
from ..requests.base import Owner
from ..requests.terms import ApproverList, Terms
from ..rules.rules import Match, routing_rules


def for_owner(
    terms: Terms, found: Sequence[Match], owner: Owner, default_channel: str | None
) -> Terms:
    """Keep a card to its key's owner, unless a rule names recipients or asks for someone else."""
    if terms.decision is not None or routing_rules(found):
        return terms
    alone = ApproverList.of(owner)
    if listed := [to for each in terms.approver_lists if each != alone for to in each.addresses]:
        return terms.but(primary=tuple(dict.fromkeys((*terms.primary, *listed))))
    if terms.required > 1 or owner.is_among(terms.requesters):
        if default_channel is None:
            problem = "a rule asks for someone besides the key's owner, but names nobody"
            raise Unroutable({"rules": f"{problem}. Give it channels, users or approvers"})
        return terms.but(primary=(*terms.primary, default_channel))
    if terms.secondary:
        terms = terms.but(notes=(*terms.notes, "It goes no further than the key's owner."))
    if terms.escalates:
        # With nobody to forward to, the default response must not come any sooner.
        terms = terms.but(ttl=2 * terms.ttl if terms.ttl and terms.default_response else None)
    return terms.but(approver_lists=(alone,), secondary=(), escalates=False, cover=False)
