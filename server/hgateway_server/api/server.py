"""Listening for HTTP."""

import os
from contextlib import AsyncExitStack

from aiohttp import web

from hgateway_sdk._shared import MAX_BODY_BYTES

from ..errors import StartupError
from .common import errors_as_json

DRAIN_SECONDS = 10.0

# How far a connection is read ahead of its handler. Every sender costs this, admitted or not.
_READ_AHEAD_BYTES = 16 * 1024


async def listen(stack: AsyncExitStack, routes: list[web.RouteDef], host: str, port: int) -> str:
    app = web.Application(middlewares=[errors_as_json], client_max_size=MAX_BODY_BYTES)
    app.add_routes(routes)
    runner = web.AppRunner(
        app,
        access_log=None,
        shutdown_timeout=DRAIN_SECONDS,
        read_bufsize=_READ_AHEAD_BYTES,
        # aiohttp would go on inflating a body that has been refused. `read_body` inflates.
        auto_decompress=False,
    )
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    try:
        await web.TCPSite(runner, host, port, backlog=2048).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise StartupError(
            f"Cannot listen on {host}:{port} ({cause}). Choose another --host or --port."
        ) from None
    return f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
