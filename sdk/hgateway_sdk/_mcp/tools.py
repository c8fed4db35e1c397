"""What a server says of its tools."""

import asyncio
import logging
import math
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .messages import Message, folded, part

log = logging.getLogger("hgateway_sdk")

Ask = Callable[[Message], Awaitable[Message]]
"""Sends the server a request of the relay's own, and returns the response."""

LIST = "tools/list"
FRESH_SECONDS = 60
LISTING_SECONDS = 5

_MOST_PAGES = 100
_MOST_TOOLS = 10_000
_MOST_HINTS = 19
_ENVELOPE = tuple(
    f"io.modelcontextprotocol/{name}"
    for name in ("protocolVersion", "clientInfo", "clientCapabilities")
)


class NotListed(Exception):
    """The message is a clause."""


@dataclass(frozen=True)
class Tool:
    """With only a name, it is one that the server has not listed. Rules take it for destructive."""

    name: str
    description: str | None = None
    annotations: dict[str, Any] = field(default_factory=dict)
    schema: Message = field(default_factory=dict)


class Tools:
    """Learnt from the client's listings. A client may call without one, so the relay lists too."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Tool, float]] = {}
        self._listed_at = -math.inf
        self._listing = asyncio.Lock()

    def learn(self, response: Message) -> None:
        if len(self._known) > _MOST_TOOLS:
            self.forget()
        self._known |= {tool.name: (tool, time.monotonic()) for tool in _tools_in(response)}

    def forget(self) -> None:
        self._known, self._listed_at = {}, -math.inf

    async def find(self, call: Message, ask: Ask) -> Tool:
        """The tool that a server might run for this call, which may be spelt otherwise."""
        name = call["params"]["name"]
        if tool := self._fresh(name):
            return tool
        async with self._listing:
            if not self._fresh(name) and time.monotonic() - self._listed_at > FRESH_SECONDS:
                await self._list(part(call, "params", "_meta"), ask)
        if name in self._known:
            # An old claim to be harmless is dropped. An old schema still shows misspellings.
            return self._fresh(name) or replace(self._known[name][0], annotations={})
        alike = (tool for tool, _ in self._known.values() if folded(tool.name) == folded(name))
        return next(alike, Tool(name))

    def _fresh(self, name: str) -> Tool | None:
        tool, learnt_at = self._known.get(name, (None, -math.inf))
        return tool if time.monotonic() - learnt_at <= FRESH_SECONDS else None

    async def _list(self, meta: Message, ask: Ask) -> None:
        began = time.monotonic()
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                async for tool in listed(ask, {key: meta[key] for key in _ENVELOPE if key in meta}):
                    self._known[tool.name] = tool, time.monotonic()
        except NotListed as problem:
            # Only silence is remembered. One client's bad session must not blind the next's call.
            log.warning("tools_not_listed: rules will see no annotations, as %s", problem)
            return
        except TimeoutError:
            log.warning("tools_not_listed: rules will see no annotations, as the server is slow")
        self._listed_at = began


async def listed(ask: Ask, meta: Message) -> AsyncIterator[Tool]:
    """`meta` is what the 2026 revision has in place of a handshake. Raises `NotListed`."""
    params: Message = {"_meta": meta} if meta else {}
    for _ in range(_MOST_PAGES):
        response = await ask(own_request(LIST, params))
        if "result" not in response:
            why = str(part(response, "error").get("message"))[:200]
            raise NotListed(f"the server answered {LIST} with {why!r}")
        for tool in _tools_in(response):
            yield tool
        if not (cursor := part(response, "result").get("nextCursor")):
            return
        params = params | {"cursor": cursor}
    raise NotListed(f"the server's list goes on past {_MOST_PAGES} pages")


def own_request(method: str, params: Message) -> Message:
    return {"jsonrpc": "2.0", "id": f"hgateway-{uuid.uuid4()}", "method": method, "params": params}


def _tools_in(response: Message) -> Iterator[Tool]:
    entries = part(response, "result").get("tools")
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict) and isinstance(name := entry.get("name"), str):
            about = entry.get("description")
            about = about if isinstance(about, str) else None
            yield Tool(name, about, _hints(part(entry, "annotations")), part(entry, "inputSchema"))


def _hints(given: Message) -> dict[str, Any]:
    """Those that the gateway takes. An odd one must not make its tool impossible to call."""
    names = [name for name in given if name.isidentifier() and len(name) < 100]
    hints = {name: given[name] for name in names[:_MOST_HINTS] if isinstance(given[name], bool)}
    if isinstance(title := given.get("title"), str) and title.isprintable():
        hints["title"] = title[:200]
    return hints
