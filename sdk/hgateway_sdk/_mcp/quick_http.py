"""The short exchanges of allowed calls, with h11 on the relay's own event loop.

Through httpx and its thread, they cost more than all the rest of a relayed call. Long polls,
proxies, broken connections and compressed replies are still left to it.
"""

import asyncio
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import h11
import httpx
from pydantic_core import to_json

from .._http import MOST_REPLY_BYTES, Http, Reply, retry_after, unreachable
from .._transport import HttpGatewayTransport

_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", re.ASCII)
_MOST_IDLE = 20
_READ_BYTES = 64 * 1024


def quicken(transport: HttpGatewayTransport) -> None:
    """From now on it must be used only on one event loop."""
    url = transport.base_url
    if _PLAIN_URL.fullmatch(url) and (not getproxies() or proxy_bypass(urlsplit(url).netloc)):
        transport._http = _QuickHttp(transport._http)


@dataclass
class _Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection = field(default_factory=lambda: h11.Connection(h11.CLIENT))

    async def is_quiet(self) -> bool:
        """Whatever came unasked, such as a proxy's 408, must not pass for the next reply."""
        try:
            async with asyncio.timeout(0):
                await self.reader.read(1)
        except TimeoutError:
            return not self.http.trailing_data[0]
        return False

    async def exchange(self, url: str, request: h11.Request, body: bytes) -> Reply:
        events = request, h11.Data(body), h11.EndOfMessage()
        self.writer.write(b"".join(self.http.send(each) or b"" for each in events))
        status, headers, content = 0, httpx.Headers(), bytearray()
        while "Content-Encoding" not in headers and len(content) <= MOST_REPLY_BYTES:
            match event := self.http.next_event():
                case h11.NEED_DATA:
                    self.http.receive_data(await self.reader.read(_READ_BYTES))
                case h11.Response():
                    status, headers = event.status_code, httpx.Headers(event.headers)
                case h11.Data():
                    content += event.data
                case h11.EndOfMessage():
                    return Reply(url, status, bytes(content), retry_after(headers))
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
            if await (connection := self._idle.pop()).is_quiet():
                return connection
            connection.writer.close()
        tls, usual_port = (self._tls, 443) if to.scheme == "https" else (None, 80)
        streams = await asyncio.open_connection(to.hostname, to.port or usual_port, ssl=tls)
        return _Connection(*streams)

    def _release(self, connection: _Connection) -> None:
        http = connection.http
        if http.our_state is http.their_state is h11.DONE and len(self._idle) < _MOST_IDLE:
            http.start_next_cycle()
            self._idle.append(connection)
        else:
            connection.writer.close()
