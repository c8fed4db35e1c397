"""The gateway's side of `mcp.Judge`: verdicts, reports and calls to the MCP server."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import aiohttp
import structlog
from aiohttp import web
from redis.exceptions import RedisError

from hgateway_routing.core import Core
from hgateway_routing.errors import RoutingError
from hgateway_routing.rules.agents import Agent, McpServer, key_hash
from hgateway_routing.store.signals import wait_for_signal
from hgateway_routing.threads import off_loop_if
from hgateway_sdk import HGatewayError, Verdict
from hgateway_sdk._shared import (
    BadArguments,
    CallBody,
    CallStatus,
    Masking,
    OutgoingCall,
    ResultBody,
    ToolCall,
    first_of,
    invalid,
    mcp,
    sendable,
)

from ..admission import Admission
from ..common import ApiError, bearer_token, explain, parse
from . import headers
from .streams import ClientReply, Room, pieces

log = structlog.get_logger()

T = TypeVar("T")

_GONE = "its client had cancelled it, or gone"


class NotReached(ApiError):
    """The server certainly did not act on a request."""

    def __init__(self, server: McpServer, clause: str) -> None:
        message = f"The MCP server {server.name} {clause} in hgateway.yml."
        super().__init__(502, "mcp_server_failed", message)


@dataclass(frozen=True)
class RelayContext:
    """What all of a replica's relayed requests share."""

    core: Core
    admission: Admission
    masking: Masking
    client: aiohttp.ClientSession


@dataclass
class HttpFront:
    """Serves `mcp.Judge` for one HTTP request."""

    shared: RelayContext
    http: web.Request
    reply: ClientReply
    agent: Agent
    server: McpServer
    is_holding: bool = False
    is_large: bool = False
    request_id: mcp.Id | None = None
    reports: list[asyncio.Task[None]] = field(default_factory=list)
    _began: float = field(default_factory=time.monotonic)
    _is_cancelled: bool = False

    @property
    def session(self) -> str | None:
        return self.http.headers.get(headers.SESSION)

    @property
    def room(self) -> Room:
        return partial(self.shared.admission.buffering, self.agent.scope)

    @property
    def _turn(self) -> asyncio.Semaphore:
        return self.shared.admission.turn(self.agent.name, to_ask=False)

    def is_wanted(self) -> bool:
        """Whether the client is still there, and may still use this server."""
        policy = self.shared.core.policy()
        server = policy.mcp_servers.get(self.server.name)
        is_allowed = server and self.agent.name in server.agents
        is_there = self.http.transport is not None and not self._is_cancelled
        has_key = self.agent.owner or policy.agent_with_key(bearer_token(self.http))
        return bool(is_there and is_allowed and has_key)

    async def require_live_key(self) -> None:
        """Raise `KeyRefused` if this request came with a personal key that has ended since."""
        if self.agent.owner:
            await self.shared.core.keys.agent_with(bearer_token(self.http))

    async def require_own_session(self) -> None:
        """Keep a person's MCP session to them. The server sees one client, and cannot."""
        core, agents = self.shared.core, self.shared.core.policy().agents
        is_shared = any(agents[name].people for name in self.server.agents & agents.keys())
        if self.session and is_shared:
            holder = await core.relays.bound_to(self._session_name(self.session))
            if holder != (self.agent.scope if self.agent.owner else None):
                raise _no_such_session()

    def _session_name(self, session: str) -> str:
        return f"session:{key_hash(f'{self.server.url} {session}')[:32]}"

    async def compute(self, work: Callable[..., T], *inputs: object) -> T:
        """Do work that grows with the request's body, without holding up other requests."""
        return await off_loop_if(self.is_large, work, *inputs)

    async def send(self, sent: mcp.Sent, body: bytes | None) -> aiohttp.ClientResponse:
        """Send to the configured address, with nothing of the client's URL. Raises `NotReached`."""
        try:
            response = await self.shared.client.request(
                self.http.method,
                self.server.url,
                data=body,
                headers=headers.for_server(self.http.headers, self.server, sent),
                allow_redirects=False,
            )
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise NotReached(self.server, "cannot be reached; check its url") from None
        if 300 <= response.status < 400:
            response.release()
            raise NotReached(self.server, "redirects; put its new url")
        # Passed on, a 401 would have the client look for credentials of its own.
        if response.status == 401:
            response.release()
            raise NotReached(self.server, "refused the gateway; check its headers")
        if self.agent.owner and not self.session and (new := response.headers.get(headers.SESSION)):
            try:
                await self.shared.core.relays.bind(self._session_name(new), self.agent.scope)
            except RedisError:
                response.release()
                raise
        return response

    async def give_back(self, sent: mcp.Sent, why: str) -> None:
        """Leave the approval of a call that the server did not run for a repeat to collect."""
        if sent.call_id and sent.is_under_way:
            self.report(sent.call_id, False, why)
        elif sent.call_id:
            await self._give_back(sent.call_id, sent.attempt, why)

    async def _give_back(self, call_id: str, attempt: str, why: str) -> None:
        try:
            async with self._turn:
                await self.shared.core.calls.give_back(self.agent, call_id, attempt, _as_text(why))
        except (RoutingError, RedisError) as error:
            log.warning("approval_not_kept", request=call_id, error=str(explain(error)))

    async def cancel(self, request_id: mcp.Id) -> None:
        async with self._turn:
            await self.shared.core.relays.cancel(self._naming(request_id), self.server.hold)

    async def verdict(self, call: ToolCall, seconds: float) -> Verdict:
        if self.agent.session:
            # The scope lets a client that connects again find its request.
            session = self.http.headers.get(headers.CONVERSATION) or self.session
            call = replace(call, session=session, scope="mcp")
        try:
            key = bearer_token(self.http)
            outgoing = await self.compute(OutgoingCall, call, self.shared.masking, key)
        except BadArguments as problem:
            return invalid(str(problem))
        with _as_unchecked():
            status = await self._status(await self.compute(parse, CallBody, outgoing.body), seconds)
            verdict = await self.compute(outgoing.verdict, status)
            if verdict and (await self._was_cancelled() or not self.is_wanted()):
                verdict = invalid(_GONE)
        if status.verdict == "allow" and not verdict:
            self.report(status.id, False, verdict.reason or "")
        return verdict

    async def _status(self, body: CallBody, seconds: float) -> CallStatus:
        core, agent = self.shared.core, self.agent
        # An approval is for one address, even if its name is given to another meanwhile.
        # Some addresses hold a token, and this is stored.
        front = f"mcp {key_hash(self.server.url)[:16]}"
        try:
            async with self.shared.admission.turn(agent.name):
                status = await core.calls.judge(agent, body, self.is_wanted, front)
        except RoutingError as error:
            await core.activity.note_refusal(agent.name, body.tool, None, str(error))
            raise
        if status.verdict != "pending" or not seconds:
            return status

        async def until_cancelled() -> CallStatus:
            with core.signals.on(self._naming(self.request_id)) as woken:
                while not await self._was_cancelled():
                    await wait_for_signal(woken, seconds)
            return status

        self.is_holding = True
        try:
            waiting = core.calls.wait(agent, status.id, body.attempt, seconds, self.is_wanted)
            status = await first_of(waiting, until_cancelled())
            await self.require_live_key()
            return status
        finally:
            self.is_holding = False

    async def _was_cancelled(self) -> bool:
        """Whether the client has cancelled this call. A cancel may arrive before its call.

        With no session, a cancel that is older than the call is another client's.
        """
        async with self._turn:
            age = await self.shared.core.relays.cancelled_ago(self._naming(self.request_id))
        if age is not None and (self.session or age <= time.monotonic() - self._began):
            self._is_cancelled = True
        return self._is_cancelled

    def _naming(self, request_id: mcp.Id | None) -> str:
        return self.shared.core.relays.name(
            self.agent.scope, self.server.name, self.session, request_id
        )

    def report(self, call_id: str, ok: bool, summary: str) -> None:
        self.reports.append(asyncio.create_task(self._report(call_id, ok, summary)))

    async def report_output(self, sent: mcp.Sent, ok: bool, summary: str, output: object) -> None:
        masking = self.shared.masking.knowing(sent.secrets)
        masked = await asyncio.to_thread(sendable, output, masking)
        # The result is stored even if the client goes meanwhile.
        self.reports.append(asyncio.create_task(self._report(sent.call_id, ok, summary, masked)))
        await asyncio.shield(self.reports[-1])

    async def _report(self, call_id: str, ok: bool, summary: str, output: object = None) -> None:
        result = ResultBody(ok=ok, summary=_as_text(summary), output=output)
        try:
            async with self._turn:
                await self.shared.core.calls.report(self.agent, call_id, result)
        except (RoutingError, RedisError) as error:
            log.warning("not_reported", request=call_id, error=str(explain(error)))

    async def ask(self, request: mcp.Message) -> mcp.Message:
        try:
            async with (
                await self.send(mcp.Sent(request), mcp.encoded(request)) as response,
                aclosing(pieces(response, self.room)) as parts,
            ):
                if response.status == 404 and self.session:
                    raise _no_such_session()
                async for piece in parts:
                    message = piece.message() if piece.is_whole else {}
                    if mcp.answered_id(message) == request["id"]:
                        return message
            return {"error": {"message": f"status {response.status}"}}
        except aiohttp.ClientError as error:
            return {"error": {"message": type(error).__name__}}

    async def remember(self, name: str, value: str, seconds: int) -> None:
        # The server has answered, and its client is not to lose that for want of Redis.
        try:
            await self.shared.core.relays.put(name, value, seconds)
        except RedisError as error:
            log.warning("mcp_not_remembered", server=self.server.name, error=str(error))

    async def take(self, name: str) -> str | None:
        try:
            return await self.shared.core.relays.take(name)
        except RedisError:
            return None


def _no_such_session() -> ApiError:
    # This status is what has a client start a new session.
    return ApiError(404, "not_found", "Session not found. Start a new one.")


def _as_text(said: str) -> str:
    return said.encode(errors="replace").decode()


@contextmanager
def _as_unchecked() -> Iterator[None]:
    try:
        yield
    except (RoutingError, RedisError, ApiError) as error:
        raise HGatewayError(str(explain(error)).rstrip(".")) from error
