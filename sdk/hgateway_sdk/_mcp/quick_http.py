"""The short exchanges of allowed calls, with h11 on the relay's own event loop.

Through httpx and its thread, they cost more than all the rest of a relayed call. Long polls,
proxies, broken connections and compressed replies are still left to it.
"""

import asyncio
import re
from typing import Any
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import h11
from pydantic_core import to_json

from .._http import MOST_REPLY_BYTES, Http, Reply, seconds_in, unreachable
from .._transport import HttpGatewayTransport

_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", re.ASCII)
_MOST_IDLE = 20


def quicken(transport: HttpGatewayTransport) -> None:
    """From now on it must be used only on one event loop."""
    url = transport.base_url
    if _PLAIN_URL.fullmatch(url) and (not getproxies() or proxy_bypass(urlsplit(url).netloc)):
        transport._http = _QuickHttp(transport._http)


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self.http, self._has_data = h11.Connection(h11.CLIENT), asyncio.Event()

    def connection_made(self, transport: Any) -> None:
        self.transport: asyncio.Transport = transport

    def data_received(self, data: bytes) -> None:
        if self.http.our_state is h11.IDLE:
            # What comes unasked, such as a proxy's 408, must not pass for the next reply.
            self.transport.abort()
        else:
            self.http.receive_data(data)
            self._has_data.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.http.receive_data(b"")
        self._has_data.set()

    @property
    def is_reusable(self) -> bool:
        http = self.http
        return http.our_state is http.their_state is h11.DONE and not any(http.trailing_data)

    async def exchange(self, url: str, request: h11.Request, body: bytes) -> Reply:
        events = request, h11.Data(body), h11.EndOfMessage()
        self.transport.write(b"".join(self.http.send(each) or b"" for each in events))
        status, headers, content = 0, dict[bytes, bytes](), bytearray()
        while b"content-encoding" not in headers and len(content) <= MOST_REPLY_BYTES:
            match event := self.http.next_event():
                case h11.NEED_DATA:
                    self._has_data.clear()
                    await self._has_data.wait()
                case h11.Response():
                    status, headers = event.status_code, dict(event.headers)
                case h11.Data():
                    content += event.data
                case h11.EndOfMessage():
                    wait = seconds_in(headers.get(b"retry-after", b"").decode())
                    return Reply(url, status, bytes(content), wait)
                case _:
                    break
        raise h11.RemoteProtocolError("not a plain reply")


class _QuickHttp(Http):
    def __init__(self, usual: Http) -> None:
        self._tls, self._clients = usual._tls, usual._clients
        self._idle: list[_Connection] = []

    def send(self, method: str, url: str, key: str, seconds: float, **parts: Any) -> Any:
        if method != "POST" or any(parts["params"].values()):
            return super().send(method, url, key, seconds, **parts)
        return asyncio.create_task(self._post(url, key, seconds, parts))

    async def _post(self, url: str, key: str, seconds: float, parts: dict[str, Any]) -> Reply:
        try:
            async with asyncio.timeout(seconds):
                return await self._try(url, key, to_json(parts["json"]))
        except TimeoutError:
            raise unreachable(url, f"did not reply within {round(seconds, 1):g} s") from None
        except (OSError, ValueError, h11.ProtocolError):
            pass
        # Repeats are safe. Not in the handler, since h11's error can quote the key.
        return await asyncio.wrap_future(super().send("POST", url, key, seconds, **parts))

    async def _try(self, url: str, key: str, body: bytes) -> Reply:
        to = urlsplit(url)
        headers = {
            "Host": to.netloc,
            "Authorization": f"Bearer {key}",
            "User-Agent": "hgateway-mcp",
            "Accept-Encoding": "identity",
            "Content-Type": "application/json",
            "Content-Length": str(len(body)),
        }
        request = h11.Request(method="POST", target=to.path, headers=list(headers.items()))
        connection = await self._connection(to)
        try:
            return await connection.exchange(url, request, body)
        finally:
            self._release(connection)

    async def _connection(self, to: SplitResult) -> _Connection:
        while self._idle:
            if not (connection := self._idle.pop()).transport.is_closing():
                return connection
        tls, usual_port = (self._tls, 443) if to.scheme == "https" else (None, 80)
        _, connection = await asyncio.get_running_loop().create_connection(
            _Connection, str(to.hostname), to.port or usual_port, ssl=tls
        )
        return connection

    def _release(self, connection: _Connection) -> None:
        if connection.is_reusable and len(self._idle) < _MOST_IDLE:
            connection.http.start_next_cycle()
            self._idle.append(connection)
        else:
            connection.transport.close()
