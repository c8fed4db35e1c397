"""One HTTP request on its way to an MCP server, and the response on its way back."""

import asyncio
import itertools
from contextlib import aclosing

import aiohttp

from hgateway_sdk._shared import mcp

from ..common import ApiError
from . import headers
from .front import HttpFront, NotReached
from .streams import MOST_READ_BYTES, MOST_RESULT_BYTES, Piece, pieces

# aiohttp tells a handler nothing when its client goes.
TICK_SECONDS = 1.0
QUIET_SECONDS = 55
"""How long a held call's reply waits to begin: just below the 60 s of proxies and some clients.

Once begun it cannot have the server's status, nor be JSON, and Python's client takes any JSON body
but only 1 MB in an event.
"""

_TICKS_PER_KEY_CHECK = 10
_MOST_ERROR_BYTES = 64 * 1024
_TURNED_AWAY = (400, 403, 404, 405, 406, 413, 415, 421, 429)
_ENDLESS = (None, "subscriptions/listen")


class RelayedRequest:
    """Relays one request and its response. `message` is empty for a GET or a DELETE."""

    def __init__(self, front: HttpFront, judge: mcp.Judge, message: mcp.Message) -> None:
        self._front, self._judge, self._message = front, judge, message
        self._reply, self._name = front.reply, front.server.name
        self._awaited: mcp.Sent | None = None
        """The request, from when it is sent until its response has come."""
        self._can_resume = False

    async def run(self, body: bytes | None) -> None:
        work = asyncio.create_task(self._relay(body))
        try:
            await self._attend(work)
        finally:
            work.cancel()
            await asyncio.wait([work])
            if (sent := self._awaited) and sent.call_id and self._can_resume:
                await self._judge.defer(sent, "stream", self._front.session, self._front.request_id)
            elif sent:
                self._judge.abandon(sent, "The connection ended before the MCP server replied")

    async def _attend(self, work: asyncio.Task[None]) -> None:
        front, signals = self._front, self._front.shared.core.signals
        for tick in itertools.count(1):
            if (await asyncio.wait([work], timeout=TICK_SECONDS))[0]:
                return work.result()
            if not front.is_wanted():
                raise ApiError(403, "forbidden", f"This key may no longer use {self._name}.")
            if tick % _TICKS_PER_KEY_CHECK == 0:
                await front.require_live_key()
            if signals.closing and self._message.get("method") in _ENDLESS:
                raise ApiError(503, "draining", "The gateway is restarting. Send this again.")
            notice = mcp.progress(self._message, tick) if front.is_holding else None
            if front.is_holding and tick * TICK_SECONDS >= QUIET_SECONDS:
                await self._reply.begin_events()
            await self._reply.keep_alive(notice)
        return None

    async def _relay(self, body: bytes | None) -> None:
        sent = mcp.Sent(self._message)
        if (cancelled := mcp.cancelled_id(self._message)) is not None:
            await self._front.cancel(cancelled)
        elif self._message.get("method") == mcp.CALL:
            if not isinstance(ruling := await self._judge.judge(self._message), mcp.Sent):
                return await self._reply.say(ruling)
            sent, body = ruling, mcp.encoded(ruling.request)
        self._awaited = sent
        try:
            async with await self._front.send(sent, body) as response:
                is_success = response.status < 300
                await (self._pass_on(response) if is_success else self._pass_on_failure(response))
        except NotReached as failure:
            self._awaited = None
            await self._front.give_back(sent, str(failure))
            raise
        except aiohttp.ClientError as error:
            # A write to our own client fails with a ClientError too.
            if self._front.http.transport and not self._can_resume:
                problem = f"The MCP server {self._name} broke off ({type(error).__name__})."
                raise ApiError(502, "mcp_server_failed", problem) from None
        return None

    async def _pass_on(self, response: aiohttp.ClientResponse) -> None:
        await self._reply.begin(response.status, headers.for_client(response.headers))
        is_as_asked = (sent := self._awaited) and sent.call_id and not sent.edits
        most = MOST_RESULT_BYTES if is_as_asked else MOST_READ_BYTES
        async with aclosing(pieces(response, self._front.room, most)) as parts:
            async for piece in parts:
                changed = await self._observe(piece) if piece.is_last else None
                await self._reply.relay(
                    piece.holding(changed) if changed and piece.is_whole else piece
                )

    async def _observe(self, piece: Piece) -> mcp.Message | None:
        front, message = self._front, piece.message()
        if not piece.is_whole and self._message.get("method") == mcp.LIST:
            self._awaited = None  # Its last tool's schema is cut short, and must not be learnt.
        elif (answered := mcp.answered_id(message)) is None:
            self._judge.observe_notice(message)
            self._can_resume |= bool(front.session and piece.is_event and piece.field(b"id:"))
        elif answered == front.request_id and (sent := self._awaited):
            self._awaited = None
            return await self._judge.observe(sent, message)
        elif headers.LAST_EVENT in front.http.headers and (
            sent := await self._judge.deferred("stream", front.session, answered)
        ):
            return await self._judge.observe(sent, message)
        return None

    async def _pass_on_failure(self, response: aiohttp.ClientResponse) -> None:
        body = b""
        while chunk := await response.content.read(_MOST_ERROR_BYTES - len(body)):
            body += chunk
        said = f"The MCP server {self._name} replied {response.status}."
        failure = mcp.error(self._front.request_id, mcp.INTERNAL_ERROR, said)
        told = mcp.from_server(body)
        failure["error"] = mcp.part(told, "error") or failure["error"]
        if sent := self._awaited:
            self._awaited = None
            if self._was_turned_away(response.status, told):
                await self._front.give_back(sent, str(failure["error"].get("message")))
            else:
                failure = await self._judge.observe(sent, failure) or failure
                body = mcp.encoded(failure) if sent.edits else body
        if self._reply.response is not None:
            return await self._reply.say(failure)
        await self._reply.begin(response.status, headers.for_client(response.headers))
        return await self._reply.relay(Piece(body, response.content_type == headers.EVENTS))

    def _was_turned_away(self, status: int, told: mcp.Message) -> bool:
        """Return whether the server certainly did not run the call.

        In the 2026 revision a tool's own error has a status too, but it names its request.
        """
        if status == 404 and self._front.session:
            return True
        return status in _TURNED_AWAY and mcp.answered_id(told) != self._front.request_id
