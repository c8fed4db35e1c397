"""Starting real MCP servers, for the official client."""

import asyncio
import os
import socket
from contextlib import asynccontextmanager

import uvicorn
from mcp import StdioServerParameters

from tests.support.servers import BIN


def process(*command, **variables):
    program, *arguments = map(str, command)
    return StdioServerParameters(command=program, args=arguments, env=os.environ | variables)


def relayed(*command, **variables):
    return process(BIN / "hgateway-mcp", "--", *command, **variables)


@asynccontextmanager
async def listening(mcp_server):
    """Yields its address."""
    app = mcp_server.streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server._serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await serving
