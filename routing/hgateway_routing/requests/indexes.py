"""The sorted sets that a request is listed in. They follow from the record alone.

Nothing repairs them later, so a change to what `entries` returns needs a migration.
"""

from collections.abc import Mapping
from typing import Literal

from ..digests import grouping as digests
from ..people import inbox_ranges as waiting
from .records import Request

Stage = Literal["pending", "undelivered", "failed", "finished"]

EXPIRING = ("list:finished:", *digests.OF_CLOSED_REQUESTS)
"""How the indexes start that hold finished requests, and so have to expire as those do."""


def stage(request: Request) -> Stage:
    """Return the stage that operators see a request in. Only finished requests ever expire."""
    if request.outcome is None:
        return "pending"
    if request.delivery is None or request.delivery.state in ("delivered", "superseded"):
        return "finished"
    if request.delivery.state == "failed":
        return "finished" if request.delivery.dismissed else "failed"
    return "undelivered"


def by_facet(of: Stage, facets: Mapping[str, str]) -> list[str]:
    """Name the indexes of a stage's requests that have this agent, this key or this thread."""
    return [f"list:{of}:{facet}:{value}" for facet, value in facets.items()]


def of_stage(request: Request) -> list[str]:
    """Name the indexes that list a request by time: its stage's, and one for each facet."""
    facets = {"agent": request.agent, "key": request.question.hitl_key, "thread": request.thread_id}
    now_in = stage(request)
    return [f"stage:{now_in}", *by_facet(now_in, facets)]


def entries(request: Request | None) -> dict[tuple[str, str], float]:
    """Return the score of each (index, member) that stands for this request."""
    if request is None:
        return {}
    since = request.outcome.at if request.outcome else request.created_at
    found = {(index, request.id): since for index in of_stage(request)} | digests.entries(request)
    if request.grant and request.outcome and not request.grant.ended:
        found["grants", f"{request.agent}\n{request.question.hitl_key}\n{request.id}"] = 0
    if request.outcome:
        return found
    # Equal scores sort by member, so a thread's requests are one range.
    found[f"open:{request.scope}", f"{request.thread_id}\n{request.id}"] = 0
    for number, card in enumerate(request.cards):
        if card.state == "pending":
            found[f"unposted:{request.agent}", f"{number}\n{request.id}"] = card.added_at or since
    return found | waiting.entries(request)
