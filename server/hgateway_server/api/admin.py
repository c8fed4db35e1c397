"""The routes that operators call."""

import hmac
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Self

import structlog
from aiohttp import web
from pydantic import BaseModel, Field, SecretStr

from hgateway_routing.allowances.limits import arguments
from hgateway_routing.audit.activity import fingerprint
from hgateway_routing.audit.decisions import Decision
from hgateway_routing.audit.verifying import verify_log
from hgateway_routing.core import Core
from hgateway_routing.errors import AuditIncomplete
from hgateway_routing.people.roles import TOKEN_HOLDER, Operator
from hgateway_routing.requests.base import Responder
from hgateway_routing.requests.names import grant_id, plain_name
from hgateway_routing.requests.records import Request
from hgateway_routing.rules.agents import key_hash
from hgateway_routing.threads import TimeSlice

from . import bodies
from .bodies import ByAdmin, RequestDetail
from .common import ApiError, bearer_token
from .routes import HttpCall, Model, Routes

log = structlog.get_logger()

routes = Routes(bodies.ADMIN_ROOT, "adminToken")


async def identify(core: Core, token: SecretStr | None, http: web.Request) -> Operator:
    sent = bearer_token(http)
    # Hashes are compared, so that not even the token's length shows in the timing.
    if token and hmac.compare_digest(key_hash(sent), key_hash(token.get_secret_value())):
        return TOKEN_HOLDER
    if operator := core.operators.with_key(sent):
        return operator
    if token is None and not any(entry.key_hashes for entry in core.policy().operators):
        message = (
            "The gateway's admin API is off. Start it with HGATEWAY_ADMIN_TOKEN set, "
            "or give keys to `operators` in hgateway.yml."
        )
        raise ApiError(404, "not_found", message)
    message = (
        "The admin token is missing or wrong. Send the gateway's HGATEWAY_ADMIN_TOKEN, "
        "or an operator's key."
    )
    raise ApiError(401, "unauthorized", message)


@routes("adminList", "GET /requests", needs="read")
async def _list(call: HttpCall[Operator], query: bodies.ListQuery) -> bodies.RequestPage:
    """List requests."""
    page = await call.core.operators.page(query.stage, query.filter, query.limit, query.cursor)
    summaries = [bodies.RequestSummary.of(request) for request in page.requests]
    return bodies.RequestPage(
        requests=summaries, next_cursor=page.next_cursor, unreadable=page.unreadable
    )


@routes("adminShow", "GET /requests/{id}", needs="read")
async def _show(call: HttpCall[Operator]) -> RequestDetail:
    """Show a request."""
    return await _detail(call, await call.core.store.get(call.id))


@routes("adminAnswer", "POST /requests/{id}/answer", needs="override")
async def _answer(call: HttpCall[Operator], body: bodies.AdminAnswer) -> RequestDetail:
    """Override the approvers. With an operator's key, the comment is required."""
    request = await call.core.operators.override(call.id, call.caller, body.response, body.comment)
    return await _detail(call, request)


@routes("adminWithdraw", "POST /requests/{id}/withdraw", needs="withdraw")
async def _withdraw(call: HttpCall[Operator], body: bodies.AdminWithdrawal) -> RequestDetail:
    """Withdraw a request."""
    request = await call.core.operators.withdraw(call.id, call.caller, body.reason)
    return await _detail(call, request)


@routes("adminRetry", "POST /requests/{id}/retry", needs="retry")
async def _retry(call: HttpCall[Operator], body: ByAdmin) -> RequestDetail:
    """Deliver an answer again."""
    return await _detail(call, await call.core.operators.retry(call.id, call.caller))


@routes("adminDismiss", "POST /requests/{id}/dismiss", needs="dismiss")
async def _dismiss(call: HttpCall[Operator], body: bodies.AdminDismissal) -> RequestDetail:
    """Give up on a failed delivery."""
    request = await call.core.operators.dismiss(call.id, call.caller, body.comment)
    return await _detail(call, request)


@routes("adminPurge", "POST /purge", needs="purge")
async def _purge(call: HttpCall[Operator], body: bodies.AdminPurge) -> bodies.Purged:
    """Delete finished requests."""
    purged = await call.core.operators.purge(body.before, body.agent, call.caller)
    return bodies.Purged(purged=purged)


class ReplicasForgotten(BaseModel):
    forgotten: bool = True


@routes("adminForgetReplicas", "POST /redis/forget-replicas", needs="forget replicas")
async def _forget_replicas(call: HttpCall[Operator], body: ByAdmin) -> ReplicasForgotten:
    """Stop waiting for replicas of Redis that are gone for good."""
    await call.core.operators.forget_replicas(call.caller)
    return ReplicasForgotten()


@routes("adminRefusals", "GET /refusals", needs="read")
async def _refusals(call: HttpCall[Operator], query: bodies.RefusalQuery) -> bodies.Refusals:
    """List refused registrations."""
    agents = call.core.policy().agents if query.agent is None else [query.agent]
    return bodies.Refusals(refusals=await call.core.operators.refusals(agents, query.limit))


@routes("adminAgents", "GET /agents", needs="read")
async def _agents(call: HttpCall[Operator]) -> bodies.Agents:
    """Say when each agent and key was last seen."""
    found, paused = [], await call.core.allowances.paused()
    for name, agent in sorted(call.core.policy().agents.items()):
        seen = await call.core.activity.last_seen(name)
        keys = [
            bodies.KeySeen(fingerprint=each, last_seen=seen.get(each))
            for each in sorted(map(fingerprint, agent.key_hashes))
        ]
        latest = max(seen.values(), default=None)
        found.append(
            bodies.AgentSeen(name=name, last_seen=latest, keys=keys, paused=name in paused)
        )
    return bodies.Agents(agents=found)


@routes("adminStats", "GET /stats", needs="read")
async def _stats(call: HttpCall[Operator], query: bodies.TimeRange) -> bodies.Statistics:
    """Count requests and outcomes for each key."""
    keys = await call.core.statistics.between(query.since, query.until, query.filter.admits)
    return bodies.Statistics(keys=keys)


@routes("adminAudit", "GET /audit", streams=bodies.AuditEvent, needs="read")
async def _audit(call: HttpCall[Operator], query: bodies.ExportQuery) -> web.StreamResponse:
    """Export an event a line. The last line is {"complete": true, "events": N}."""
    audit = await call.core.operators.audit(query.filter, query.since, query.until, query.request)

    async def lines() -> AsyncIterator[BaseModel]:
        count = 0
        async for entry in audit:
            if not isinstance(entry, float):
                yield bodies.AuditEvent.model_validate(entry)
                count += 1
            elif query.progress:
                yield bodies.ProgressLine(progress=entry)
        yield bodies.AuditEnd(events=count)

    return await _stream(call, lines())


@routes("adminSeal", "POST /audit/seal", needs="seal")
async def _seal(call: HttpCall[Operator], body: bodies.AdminSeal) -> bodies.Sealed:
    """Archive all that Redis holds of the audit."""
    sealer = call.core.sealer
    head = await (sealer.start_anew(call.caller) if body.new_archive else sealer.seal_all())
    return bodies.Sealed(head=head.head.hash, last_seq=head.last_seq) if head else bodies.Sealed()


@routes("adminVerify", "GET /audit/verify", streams=bodies.VerificationEnd, needs="read")
async def _verify(call: HttpCall[Operator], query: bodies.VerifyQuery) -> web.StreamResponse:
    """Check the archive's chain, and the sequence of all events."""
    steps = verify_log(call.core.audit, query.head)
    return await _stream(call, _progress_then(bodies.VerificationEnd, steps))


@routes("adminDropCalls", "POST /audit/drop-calls", needs="purge")
async def _drop_calls(call: HttpCall[Operator], body: bodies.AdminPurge) -> bodies.Dropped:
    """Delete the events of calls that rules answered outright. Only with no archive."""
    dropped = await call.core.operators.drop_calls(body.before, body.agent, call.caller)
    return bodies.Dropped(events=dropped)


@routes("adminDecisions", "GET /decisions", streams=Decision, needs="read")
async def _decisions(call: HttpCall[Operator], query: bodies.DecisionQuery) -> web.StreamResponse:
    """Export a decision a line, among lines of {"progress": N}. The last has "complete": true."""
    pages = await call.core.decisions.pages(query.search, query.cursor)

    async def lines() -> AsyncIterator[BaseModel]:
        end = bodies.DecisionsEnd()
        async for page in pages:
            for decision in page.decisions:
                yield decision
            end.decisions += len(page.decisions)
            for each in page.unevaluated:
                end.note_unevaluated(each.request, each.unevaluated)
            yield bodies.ProgressLine(progress=page.progress) if page.next_cursor else end

    return await _stream(call, lines())


@routes("adminSuggestions", "GET /suggestions", streams=bodies.SuggestionsEnd, needs="read")
async def _suggestions(call: HttpCall[Operator], query: bodies.TimeRange) -> web.StreamResponse:
    """Suggest rules for what people always approve."""
    steps = call.core.decisions.suggest(query.since, query.until, query.filter)
    return await _stream(call, _progress_then(bodies.SuggestionsEnd, steps))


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
    return GrantSummary.of(await call.core.grants.revoke_as_operator(call.id, call.caller))


@routes("adminPause", "POST /agents/{agent}/pause", needs="pause")
async def _pause(call: HttpCall[Operator], body: Pausing) -> Paused:
    """Let no rule, grant or default approve anything for an agent."""
    return await _set_paused(call, body, is_paused=True)


@routes("adminUnpause", "POST /agents/{agent}/unpause", needs="pause")
async def _unpause(call: HttpCall[Operator], body: Pausing) -> Paused:
    """End a pause."""
    return await _set_paused(call, body, is_paused=False)


async def _set_paused(call: HttpCall[Operator], body: Pausing, *, is_paused: bool) -> Paused:
    agent, known = call.http.match_info["agent"], call.core.policy().agents
    if agent not in known and agent not in await call.core.allowances.paused():
        raise ApiError(404, "not_found", f"There is no such agent. These are: {', '.join(known)}.")
    await call.core.grants.set_paused(agent, call.caller, body.reason, is_paused=is_paused)
    return Paused(agent=agent, paused=is_paused)


@routes("adminKeys", "GET /keys", needs="read")
async def _keys(call: HttpCall[Operator], query: bodies.KeyQuery) -> bodies.KeyList:
    """List the personal keys that have not ended."""
    core, found = call.core, []
    seen = {name: await core.activity.last_seen(name) for name in core.policy().agents}
    for ring in await core.keys.all():
        if query.user is None or ring.owner.is_among([plain_name(query.user)]):
            found += [bodies.KeySummary.of(ring.owner, key, seen) for key in ring.live]
    return bodies.KeyList(keys=found)


@routes("adminRevokeKeys", "POST /keys/revoke", needs="revoke")
async def _revoke_keys(call: HttpCall[Operator], body: bodies.KeyRevocation) -> bodies.Revoked:
    """End all of a person's keys."""
    return bodies.Revoked(revoked=await call.core.keys.revoke(plain_name(body.user), call.caller))


async def _progress_then(end: Model, steps: AsyncIterator[float | BaseModel]) -> AsyncIterator[Any]:
    """Yield a progress line for each number, and the result as the model `end`."""
    async for step in steps:
        if isinstance(step, BaseModel):
            yield end(**vars(step))
        else:
            yield bodies.ProgressLine(progress=step)


async def _stream(call: HttpCall[Operator], lines: AsyncIterator[BaseModel]) -> web.StreamResponse:
    export, pace = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"}), TimeSlice()
    await export.prepare(call.http)
    try:
        async for line in lines:
            await export.write(line.model_dump_json().encode() + b"\n")
            await pace()
    except AuditIncomplete as error:
        log.warning("audit_export_incomplete", route=call.http.path, problem=error.problems[0])
        with suppress(ConnectionError):
            end = bodies.IncompleteEnd(problem=str(error))
            await export.write(end.model_dump_json().encode() + b"\n")
    except Exception as error:
        # The status has been sent. Hanging up in mid-body is the only way left to say no.
        log.warning("audit_export_cut_short", route=call.http.path, error=type(error).__name__)
        if call.http.transport:
            call.http.transport.close()
    with suppress(ConnectionError):
        await export.write_eof()
    return export


async def _detail(call: HttpCall[Operator], request: Request) -> RequestDetail:
    store = call.core.store
    state, large_values = await store.graph_state(request.id), await store.large_values(request)
    return RequestDetail.with_state(request, state, large_values)
