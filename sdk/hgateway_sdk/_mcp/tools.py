"""What a server says of its tools."""

import asyncio
import math
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .._errors import HGatewayError
from .._gate.schemas import folded
from .messages import Message, part

Ask = Callable[[Message], Awaitable[Message]]
"""Sends the server a request of the relay's own, and returns the response."""

LIST = "tools/list"
FRESH_SECONDS = 60
LISTING_SECONDS = 20
RELISTING_SECONDS = 5

_MOST_PAGES = 100
_MOST_TOOLS = 10_000
_MOST_HINTS = 19
_ENVELOPE = tuple(
    f"io.modelcontextprotocol/{name}"
    for name in ("protocolVersion", "clientInfo", "clientCapabilities")
)


class NotListed(HGatewayError):
    """A server did not list its tools. The message is a clause."""


@dataclass(frozen=True)
class Tool:
    """A tool as it is listed. One that is not has only a name: rules take it for destructive."""

    name: str
    description: str | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    schema: Message = field(default_factory=dict)
    output_schema: Message = field(default_factory=dict)


class Tools:
    """A server's tools, learnt from the client's listings or else from the relay's own."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Tool, float]] = {}
        self._listed_at = self._silent_at = -math.inf
        self._listing = asyncio.Lock()

    def learn(self, response: Message) -> None:
        if len(self._known) > _MOST_TOOLS:
            self.forget()
        self._known |= {tool.name: (tool, time.monotonic()) for tool in _tools_in(response)}

    def forget(self) -> None:
        self._known, self._listed_at = {}, -math.inf

    async def find(self, call: Message, ask: Ask) -> Tool:
        """Return the tool that a server might run for this call, which may be spelt otherwise.

        Raises `NotListed`, since without its schema nobody knows what the tool would get.
        """
        name = call["params"]["name"]
        try:
            await self._refresh(name, part(call, "params", "_meta"), ask)
        except NotListed:
            if not self._fresh(name):
                raise
        if name in self._known:
            # An old claim to be harmless is dropped. An old schema still holds.
            return self._fresh(name) or replace(self._known[name][0], annotations={})
        alike = (tool for tool, _ in self._known.values() if folded(tool.name) == folded(name))
        return next(alike, Tool(name))

    def _fresh(self, name: str) -> Tool | None:
        tool, learnt_at = self._known.get(name, (None, -math.inf))
        return tool if time.monotonic() - learnt_at <= FRESH_SECONDS else None

    async def _refresh(self, name: str, meta: Message, ask: Ask) -> None:
        now, is_known = time.monotonic(), name in self._known
        if self._fresh(name) or (is_known and now - self._silent_at < FRESH_SECONDS):
            return
        seconds = RELISTING_SECONDS if is_known else LISTING_SECONDS
        try:
            async with asyncio.timeout(seconds), self._listing:
                if self._fresh(name) or self._listed_at > now:
                    return
                began = time.monotonic()
                async for tool in listed(ask, {key: meta[key] for key in _ENVELOPE if key in meta}):
                    self._known[tool.name] = tool, time.monotonic()
                self._listed_at = began
        except TimeoutError:
            # A server that does one thing at a time is only busy, and its tools are as they were.
            self._silent_at = now
            if name not in self._known:
                raise NotListed(f"the server did not answer {LIST} within {seconds} s") from None


async def listed(ask: Ask, meta: Message) -> AsyncIterator[Tool]:
    """Yield a server's tools, from every page. Raises `NotListed`.

    `meta` is what the 2026 revision has in place of a handshake.
    """
    params: Message = {"_meta": meta} if meta else {}
    has_had_empty = False
    for _ in range(_MOST_PAGES):
        response = await ask(own_request(LIST, params))
        cursor = part(response, "result").get("nextCursor")
        # An empty cursor is a cursor. A server that meant "no more" by it fails, or starts again.
        if "result" not in response and params.get("cursor") != "":
            why = str(part(response, "error").get("message"))[:200]
            raise NotListed(f"the server answered {LIST} with {why!r}")
        for tool in _tools_in(response):
            yield tool
        if cursor is None or (cursor == "" and has_had_empty):
            return
        params, has_had_empty = params | {"cursor": cursor}, has_had_empty or cursor == ""
    raise NotListed(f"the server's list goes on past {_MOST_PAGES} pages")


def own_request(method: str, params: Message) -> Message:
    return {"jsonrpc": "2.0", "id": f"hgateway-{uuid.uuid4()}", "method": method, "params": params}


def _tools_in(response: Message) -> Iterator[Tool]:
    entries = part(response, "result").get("tools")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and isinstance(name := entry.get("name"), str):
            about = entry.get("description")
            about = about if isinstance(about, str) else None
            schemas = part(entry, "inputSchema"), part(entry, "outputSchema")
            yield Tool(name, about, _hints(part(entry, "annotations")), *schemas)


def _hints(given: Message) -> dict[str, Any]:
    """Keep the hints that the gateway takes, so that an odd one does not block its tool."""
    names = [name for name in given if name.isidentifier() and len(name) < 100]
    hints = {name: given[name] for name in names[:_MOST_HINTS] if isinstance(given[name], bool)}
    if isinstance(title := given.get("title"), str) and title.isprintable():
        hints["title"] = title[:200]
    return hints
