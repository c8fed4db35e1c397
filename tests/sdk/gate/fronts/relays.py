"""`hgateway-mcp` and `/mcp/NAME`, between the official client and the official server."""

import asyncio
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.sdk.gate import mcp_server
from tests.sdk.gate.front import IN_PLACE, PARALLEL, SESSIONS, Front
from tests.sdk.mcp.launching import listening, relayed
from tests.support.harness import eventually
from tests.support.servers import AGENT_KEY

ROOT = Path(__file__).parents[4]


def list_server(url):
    with Path("hgateway.yml").open("a") as config:
        config.write(f"mcp_servers: {{t: {{url: '{url}', agents: [default]}}}}\n")


class Relayed(Front):
    @asynccontextmanager
    async def serving(self, ruled):
        async with super().serving(ruled) as front, AsyncExitStack() as front.stack:
            yield front

    async def connect(self, server):
        """A client must be closed by the task that opened it, so it has one of its own."""
        opened, done = asyncio.Future(), asyncio.Event()

        async def keep():
            async with Client(server) as client:
                opened.set_result(client)
                await done.wait()

        keeping = asyncio.create_task(keep())
        self.stack.push_async_callback(asyncio.wait_for, keeping, None)
        self.stack.callback(done.set)
        await asyncio.wait([opened, keeping], return_when=asyncio.FIRST_COMPLETED)
        self.client = opened.result()

    async def run(self, *calls):
        results = await asyncio.gather(*(self.client.call_tool(*each) for each in calls))
        return ["\n".join(block.text for block in each.content) for each in results]


class Stdio(Relayed):
    async def start(self, *rules, **config):
        gateway = await self.ruled(*rules, **config)
        await self.connect(relayed(sys.executable, "-m", mcp_server.__name__, PYTHONPATH=str(ROOT)))
        return gateway


class Http(Relayed):
    async def start(self, *rules, **config):
        url = await self.stack.enter_async_context(listening(mcp_server.server()))
        gateway = await self.ruled(*rules, **config)
        list_server(url)
        await eventually(lambda: asyncio.to_thread(lambda: gateway.core.policy().mcp_servers))
        headers = {"Authorization": f"Bearer {AGENT_KEY}", "HGateway-Session": "chat"}
        http = httpx2.AsyncClient(headers=headers, timeout=None)
        await self.stack.enter_async_context(http)
        await self.connect(streamable_http_client(f"{gateway.url}/mcp/t", http_client=http))
        return gateway


FRONTS = [
    Stdio("mcp-stdio", PARALLEL, IN_PLACE, SESSIONS),
    Http("mcp-http", PARALLEL, IN_PLACE, SESSIONS),
]
