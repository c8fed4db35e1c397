"""The short exchanges of allowed calls, on the relay's own event loop.

Through httpx and its thread, they cost more than all the rest of a relayed call. Long polls,
proxies, broken connections and any reply that is not plain are still left to it.
"""

import asyncio
import re
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic_core import to_json

from .._http import Http, Reply, unreachable
from .._transport import HttpGatewayTransport

_PLAIN_URL = re.compile(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", re.ASCII)
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,6})\r\n")
_RETRY_AFTER = re.compile(rb"\r\nretry-after: *(\d{1,6})\r\n")
_MOST_IDLE = 20

_Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def quicken(transport: HttpGatewayTransport) -> None:
    """From now on it must be used only on one event loop."""
    url = transport.base_url
    if _PLAIN_URL.fullmatch(url) and (not getproxies() or proxy_bypass(urlsplit(url).netloc)):
        transport._http = _QuickHttp(transport._http)


class _QuickHttp(Http):
    def __init__(self, usual: Http) -> None:
        self._tls, self._clients = usual._tls, usual._clients
        self._idle: list[_Connection] = []
        self._is_understood = True

    def send(self, method: str, url: str, key: str, seconds: float, **parts: Any) -> Any:
        if method != "POST" or any(parts["params"].values()) or not self._is_understood:
            return super().send(method, url, key, seconds, **parts)
        return asyncio.create_task(self._post(url, key, seconds, parts))

    async def _post(self, url: str, key: str, seconds: float, parts: dict[str, Any]) -> Reply:
        try:
            async with asyncio.timeout(seconds):
                return await self._try(url, key, to_json(parts["json"]))
        except TimeoutError:
            raise unreachable(url, f"did not reply within {round(seconds, 1):g} s") from None
        except (OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            # Repeats are safe.
            return await asyncio.wrap_future(super().send("POST", url, key, seconds, **parts))

    async def _try(self, url: str, key: str, body: bytes) -> Reply:
        to = urlsplit(url)
        reader, writer = await self._connection(to.scheme == "https", to.hostname, to.port)
        head = (
            f"POST {to.path} HTTP/1.1\r\nHost: {to.netloc}\r\nAuthorization: Bearer {key}\r\n"
            "User-Agent: hgateway-mcp\r\nAccept-Encoding: identity\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        is_reusable = False
        try:
            writer.write(head.encode() + body)
            got = (await reader.readuntil(b"\r\n\r\n")).lower()
            length, later = _LENGTH.search(got), _RETRY_AFTER.search(got)
            if not (length and got.startswith(b"http/1.1 ")) or b"-encoding:" in got:
                self._is_understood = False
                raise ValueError("not a plain reply")
            content = await reader.readexactly(int(length[1]))
            is_reusable = b"\r\nconnection: close" not in got and len(self._idle) < _MOST_IDLE
            return Reply(url, int(got[9:12]), content, int(later[1]) if later else None)
        finally:
            if is_reusable:
                self._idle.append((reader, writer))
            else:
                writer.close()

    async def _connection(self, is_tls: bool, host: str | None, port: int | None) -> _Connection:
        while self._idle:
            reader, writer = self._idle.pop()
            if not reader.at_eof():
                return reader, writer
            writer.close()
        tls, usual_port = (self._tls, 443) if is_tls else (None, 80)
        return await asyncio.open_connection(host, port or usual_port, ssl=tls)
