"""Giving, using and ending a grant. It is stored on its request, and its uses in a counter."""

from collections.abc import Sequence

from ..errors import Denied
from ..jobs import schedule
from ..requests import events
from ..requests.names import grant_id
from ..requests.records import Outcome, Request, Vote
from ..requests.terms import Charge, Grant, GrantUse, Scope
from ..requests.transition import Transition


def counter_of(request_id: str) -> str:
    return f"grant:{request_id}"


def use_of(origin: Request) -> tuple[GrantUse, Charge]:
    givers = origin.outcome.responders if origin.outcome else ()
    return GrantUse(id=grant_id(origin.id), givers=givers), Charge(counter=counter_of(origin.id))


def give_grant(step: Transition, agreeing: Sequence[Vote]) -> None:
    """Give a grant if all whose approval was needed have offered one: as much as all allow."""
    offer, scopes = step.request.terms.grants, [each.scope for each in agreeing if each.scope]
    if offer is None or len(scopes) < len(agreeing):
        return
    scope = Scope(
        seconds=min(offer.up_to, *(each.seconds for each in scopes)),
        free=tuple(key for key in scopes[0].free if all(key in each.free for each in scopes)),
        in_session=any(each.in_session for each in scopes),
    )
    grant = Grant(scope=scope, until=step.now + scope.seconds, uses=offer.uses)
    step.change(grant=grant)
    step.record(
        "grant_given",
        grant=use_of(step.request)[0].model_dump(),
        **grant.model_dump(exclude={"used", "ended"}),
    )
    step.do(schedule.grant_job(step.request.agent, step.request.id, "settle"))


def approve_by_grant(step: Transition, event: events.Granted) -> None:
    """Approve an open request under a grant, unless people have begun to answer it."""
    request = step.request
    if not (request.outcome or request.votes) and request.terms == event.checked_under:
        step.charges = (event.charge,)
        step.close(by_grant(event.use, step.now))


def by_grant(use: GrantUse, now: float) -> Outcome:
    response = {"decision": "approve"}
    return Outcome(source="policy", at=now, response=response, comment=use.id, grant=use)


def count_uses(step: Transition, event: events.GrantCounted) -> None:
    if (grant := step.request.grant) and event.used > grant.used:
        step.change(grant=grant.but(used=event.used))
        if event.used >= grant.uses:
            end_grant(step, events.GrantEnded("its uses have run out"))


def expire_grant(step: Transition) -> None:
    if (grant := step.request.grant) and grant.until <= step.now:
        end_grant(step, events.GrantEnded("its time has run out"))


def end_grant(step: Transition, event: events.GrantEnded) -> None:
    if (grant := step.request.grant) is None:
        step.denial = Denied("There is no such grant.")
    elif not grant.ended:
        step.change(grant=grant.but(ended=event.why, revoked_by=event.by))
        name = "grant_revoked" if event.by else "grant_ended"
        who = {"user": event.by.id, "verified_by": event.by.verified_by} if event.by else {}
        step.record(name, grant={"id": grant_id(step.request.id)}, reason=event.why, **who)
