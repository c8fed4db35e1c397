"""The sorted sets that a request is listed in. They follow from the record alone."""

from typing import Literal

from ..digests import grouping as digests
from ..people import inbox_ranges as waiting
from .records import Request

Stage = Literal["pending", "undelivered", "failed", "finished"]

# Later than any deadline, so that requests without one sort last, oldest first.
_NO_HURRY = 1e10
# Further apart than any two times.
_HEAD_START = {"urgent": 1e11, "normal": 0, "low": -1e11}


def stage(request: Request) -> Stage:
    """Only finished requests ever expire."""
    if request.outcome is None:
        return "pending"
    if request.delivery is None or request.delivery.state in ("delivered", "superseded"):
        return "finished"
    if request.delivery.state == "failed":
        return "finished" if request.delivery.dismissed else "failed"
    return "undelivered"


def listed_at(request: Request) -> float:
    """Its place in its stage."""
    return request.outcome.at if request.outcome else request.created_at


def entries(request: Request | None) -> dict[tuple[str, str], float]:
    """The score of each (index, member) that stands for this request."""
    if request is None:
        return {}
    if request.outcome:
        found = {(f"stage:{stage(request)}", request.id): listed_at(request)}
        if request.grant and not request.grant.ended:
            found["grants", f"{request.agent}\n{request.question.hitl_key}\n{request.id}"] = 0
        return found | digests.entries(request)
    urgency = request.deadline or _NO_HURRY + request.created_at
    urgency -= _HEAD_START[request.terms.priority]
    return {
        **digests.entries(request),
        **waiting.entries(request),
        ("stage:pending", request.id): listed_at(request),
        # Equal scores sort by member, so a thread's requests are one range.
        (f"open:{request.agent}", f"{request.thread_id}\n{request.id}"): 0,
        # Version 0.1 reads its inboxes from these. Here they find the requests of a channel.
        **{
            (f"inbox:{card.user or card.channel}", request.id): urgency
            for card in request.cards
            if card.state == "posted"
        },
        **{
            (f"unposted:{request.agent}", f"{index}\n{request.id}"): card.added_at
            or request.created_at
            for index, card in enumerate(request.cards)
            if card.state == "pending"
        },
    }
