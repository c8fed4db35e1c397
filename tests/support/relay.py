"""An HTTP relay on loopback that a test can make lose, hold or refuse calls."""

import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web


@dataclass
class Relay:
    url: str = ""
    plan: list[str] = field(default_factory=list)
    """What befalls the next POSTs: `lose_request`, `lose_reply` or a status such as `503`."""
    posts: list[tuple[str, bytes]] = field(default_factory=list)
    last_post_at: float = 0


@asynccontextmanager
async def relay_to(target):
    relay = Relay()

    async def forward(call):
        data, fate = await call.read(), None
        if call.method == "POST" and call.path.endswith("/runs"):
            relay.posts.append((call.path, data))
            relay.last_post_at = time.perf_counter()
            fate = relay.plan.pop(0) if relay.plan else None
        if fate and fate.isdigit():
            return web.Response(status=int(fate))
        if fate != "lose_request":
            headers = {"Content-Type": "application/json"}
            async with session.request(
                call.method, target + call.path_qs, data=data, headers=headers
            ) as reply:
                response = web.json_response(body=await reply.read(), status=reply.status)
            if fate != "lose_reply":
                return response
        call.transport.abort()
        return web.Response()

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", forward)
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    async with aiohttp.ClientSession() as session:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        relay.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield relay
        await runner.cleanup()
