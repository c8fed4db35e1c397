"""The routes that operators call."""

import hmac
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, SecretStr

from hgateway_routing.core import Core
from hgateway_routing.errors import UnknownRequest, WrongState
from hgateway_routing.policy.agents import key_hash
from hgateway_routing.request import events
from hgateway_routing.request.indexes import stage
from hgateway_routing.request.records import Request
from hgateway_routing.store.statistics import statistics_of

from . import bodies
from .bodies import ADMIN_ROOT, REQUEST_ID
from .common import ApiError, bearer_token, json_body, parse, reply

log = structlog.get_logger()

_REQUEST = f"{ADMIN_ROOT}/requests/{{id:{REQUEST_ID}}}"


class AdminApi:
    def __init__(self, core: Core, token: SecretStr) -> None:
        self._core = core
        self._token_hash = key_hash(token.get_secret_value())

    def routes(self) -> list[web.RouteDef]:
        reads = {
            f"{ADMIN_ROOT}/requests": self._list,
            _REQUEST: self._show,
            f"{ADMIN_ROOT}/audit": self._audit,
            f"{ADMIN_ROOT}/stats": self._stats,
        }
        writes = {
            f"{_REQUEST}/answer": self._answer,
            f"{_REQUEST}/withdraw": self._withdraw,
            f"{_REQUEST}/retry": self._retry,
        }
        return [
            *(web.get(path, self._guarded(read), allow_head=False) for path, read in reads.items()),
            *(web.post(path, self._guarded(write)) for path, write in writes.items()),
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def guarded(call: web.Request) -> web.StreamResponse:
            # Hashes are compared, so that not even the token's length shows in the timing.
            if hmac.compare_digest(key_hash(bearer_token(call)), self._token_hash):
                return await handler(call)
            message = (
                "The admin token is missing or wrong. Send the gateway's HGATEWAY_ADMIN_TOKEN."
            )
            raise ApiError(401, "unauthorized", message)

        return guarded

    async def _list(self, call: web.Request) -> web.Response:
        query = parse(bodies.ListQuery, dict(call.query))
        found: list[bodies.RequestSummary] = []
        cursor = None
        async for request, place in self._listed(query):
            if len(found) == query.limit:
                return reply(bodies.RequestPage(requests=found, next_cursor=cursor))
            found.append(bodies.RequestSummary.of(request))
            cursor = place
        return reply(bodies.RequestPage(requests=found, next_cursor=None))

    async def _listed(self, query: bodies.ListQuery) -> AsyncIterator[tuple[Request, str]]:
        """Requests, each with the cursor that leads past it."""
        time, _, request_id = (query.cursor or "inf:").partition(":")
        async for times in self._core.queries.before(query.stage, float(time), request_id):
            for request in await self._core.store.get_all(list(times)):
                is_wanted = query.admits(request.agent, request.question.hitl_key)
                if is_wanted and stage(request) == query.stage:
                    yield request, f"{times[request.id]!r}:{request.id}"

    async def _show(self, call: web.Request) -> web.Response:
        return await self._detail(await self._core.store.get(call.match_info["id"]))

    async def _answer(self, call: web.Request) -> web.Response:
        given = parse(bodies.AdminAnswer, await json_body(call))
        answered = events.AdminAnswered(given.response, given.comment, given.admin)
        return await self._apply(call, answered)

    async def _withdraw(self, call: web.Request) -> web.Response:
        given = parse(bodies.AdminWithdrawal, await json_body(call, optional=True))
        return await self._apply(call, events.Withdrawn("admin", given.reason, given.admin))

    async def _retry(self, call: web.Request) -> web.Response:
        given = parse(bodies.AdminRetry, await json_body(call, optional=True))
        return await self._apply(call, events.DeliveryRetried(given.admin))

    async def _apply(self, call: web.Request, event: events.Event) -> web.Response:
        step = await self._core.store.apply(call.match_info["id"], event)
        if step.denial:
            raise WrongState(step.denial)
        return await self._detail(step.request)

    async def _detail(self, request: Request) -> web.Response:
        graph_state = await self._core.store.graph_state(request.id)
        return reply(bodies.RequestDetail.with_state(request, graph_state))

    async def _stats(self, call: web.Request) -> web.Response:
        audit = await self._events(parse(bodies.TimeRange, dict(call.query)))
        return reply(bodies.Statistics(keys=await statistics_of(audit)))

    async def _audit(self, call: web.Request) -> web.StreamResponse:
        query = parse(bodies.AuditQuery, dict(call.query))
        audit = await self._events(query, query.request)
        export = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        await export.prepare(call)
        count = 0
        try:
            async for entry in audit:
                await export.write(_line(bodies.AuditEvent.model_validate(entry)))
                count += 1
            await export.write(_line(bodies.AuditEnd(events=count)))
        except Exception as error:
            # The status has been sent. Hanging up in mid-body is the only way left to say no.
            log.warning("audit_export_cut_short", events=count, error=type(error).__name__)
            if call.transport:
                call.transport.close()
        with suppress(ConnectionError):
            await export.write_eof()
        return export

    async def _events(
        self, times: bodies.TimeRange, request_id: str | None = None
    ) -> AsyncIterator[dict[str, Any]]:
        """Raises what it can before the first event, while an error can still be sent."""
        queries = self._core.queries
        # The present is the latest end, or a busy gateway's export would never finish.
        since = times.since.timestamp() if times.since else 0
        until = await self._core.keyspace.now() + 0.001
        until = min(until, times.until.timestamp()) if times.until else until
        history = await queries.history(request_id) if request_id else None
        if request_id and not history:
            raise UnknownRequest(request_id)

        async def candidates() -> AsyncIterator[dict[str, Any]]:
            for entry in history or ():
                yield entry
            if history is None:
                # An event is committed a moment after its `at`.
                async for entry in queries.audit(since - 1, until + 60):
                    yield entry

        return (
            entry
            async for entry in candidates()
            if since <= entry["at"] < until and times.admits(entry["agent"], entry["key"])
        )


def _line(body: BaseModel) -> bytes:
    return body.model_dump_json().encode() + b"\n"
