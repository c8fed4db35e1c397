"""The admin routes for grants, and for pausing an agent."""

from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from hgateway_routing.allowances.limits import arguments
from hgateway_routing.people.roles import Operator
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.names import grant_id
from hgateway_routing.requests.records import Request

from .bodies import ADMIN_ROOT, ByAdmin
from .common import ApiError
from .routes import HttpCall, Routes

routes = Routes(ADMIN_ROOT, "adminToken")


class GrantSummary(BaseModel):
    id: str
    request: str = Field(description="The request that it came from.")
    agent: str
    key: str
    server: str | None
    session: str | None = Field(description="Set if it covers this session alone.")
    values: dict[str, Any] = Field(description="The arguments that must be the same.")
    free: list[str]
    rules: list[str]
    givers: list[Responder]
    until: datetime
    uses: int
    used: int
    ended: str | None

    @classmethod
    def of(cls, origin: Request) -> Self:
        grant, offer = origin.grant, origin.terms.grants
        assert grant and offer and origin.outcome
        return cls(
            id=grant_id(origin.id),
            request=origin.id,
            agent=origin.agent,
            key=origin.question.hitl_key,
            server=origin.call.server or None if origin.call else None,
            session=origin.thread_id if grant.scope.in_session else None,
            values={k: v for k, v in arguments(origin).items() if k not in grant.scope.free},
            free=list(grant.scope.free),
            rules=list(offer.by),
            givers=list(origin.outcome.responders),
            until=datetime.fromtimestamp(grant.until, UTC),
            uses=grant.uses,
            used=grant.used,
            ended=grant.ended,
        )


class Grants(BaseModel):
    grants: list[GrantSummary]


class Pausing(ByAdmin):
    reason: Annotated[str, Field(max_length=500)] | None = None


class Paused(BaseModel):
    agent: str
    paused: bool


@routes("adminGrants", "GET /grants", needs="read")
async def _grants(call: HttpCall[Operator]) -> Grants:
    """List the grants in force."""
    return Grants(grants=list(map(GrantSummary.of, await call.core.grants.live())))


@routes("adminRevoke", "DELETE /grants/{id}", needs="revoke")
async def _revoke(call: HttpCall[Operator], query: ByAdmin) -> GrantSummary:
    """Revoke a grant."""
    by = call.caller.calling_itself(query.admin)
    return GrantSummary.of(await call.core.grants.revoke_as_operator(call.id, by))


@routes("adminPause", "POST /agents/{agent}/pause", needs="pause")
async def _pause(call: HttpCall[Operator], body: Pausing) -> Paused:
    """Let no rule, grant or default approve anything for an agent."""
    return await _set(call, body, is_paused=True)


@routes("adminUnpause", "POST /agents/{agent}/unpause", needs="pause")
async def _unpause(call: HttpCall[Operator], body: Pausing) -> Paused:
    """End a pause."""
    return await _set(call, body, is_paused=False)


async def _set(call: HttpCall[Operator], body: Pausing, *, is_paused: bool) -> Paused:
    agent, known = call.http.match_info["agent"], call.core.policy().agents
    if agent not in known and agent not in await call.core.allowances.paused():
        raise ApiError(404, "not_found", f"There is no such agent. These are: {', '.join(known)}.")
    by = call.caller.calling_itself(body.admin)
    await call.core.grants.set_paused(agent, by, body.reason, is_paused=is_paused)
    return Paused(agent=agent, paused=is_paused)
