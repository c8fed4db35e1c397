"""Starting a server only to ask what tools it has."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial

from .._errors import HGatewayError
from .child import Lines, started, without_secrets
from .messages import Message, answered_id, encoded, from_server
from .tools import NotListed, Tool, listed, own_request

# `npx` and `uvx` may have to download the server first.
PATIENCE_SECONDS = 60

_CLIENT = {"name": "hgateway", "version": "1"}
_HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT}
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": _CLIENT,
}


async def tools_of(command: Sequence[str], environment: Mapping[str, str]) -> list[Tool]:
    """Start a server and list its tools, in either revision of MCP. Raises `HGatewayError`."""
    async with started(command, without_secrets(environment)) as child:
        ask = partial(_ask, child.lines)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if shakes_hands := "result" in await ask(own_request("initialize", _HANDSHAKE)):
                    child.lines.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
                return [each async for each in listed(ask, {} if shakes_hands else _ENVELOPE)]
        except (HGatewayError, TimeoutError) as error:
            why = str(error) or f"it did not reply within {PATIENCE_SECONDS} s"
            raise HGatewayError(
                f"{command[0]} listed no tools: {why}; check that it is an MCP server for stdio"
            ) from None


async def _ask(server: Lines, request: Message) -> Message:
    server.write(encoded(request))
    while line := await server.read():
        if answered_id(response := from_server(line)) == request["id"]:
            return response
    raise NotListed("it ended without a reply")
