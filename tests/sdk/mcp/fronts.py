"""A bare client for each front, with the scripted server behind it."""

import asyncio
import itertools
import json
import os
import sys
from collections import defaultdict
from pathlib import Path

from aiohttp import web

from tests.sdk.mcp import scripted
from tests.support.harness import eventually
from tests.support.servers import BIN

SCRIPTED = [sys.executable, "-S", str(Path(scripted.__file__))]
ACCEPT = {"Accept": "application/json, text/event-stream"}
SERVER_SECRET = "Bearer the-servers-own-secret"


def request(request_id, method, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def cancel(request_id):
    params = {"requestId": request_id}
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}


def said(response):
    return "\n".join(each["text"] for each in response["result"]["content"])


class Client:
    def __init__(self, gateway):
        self.gateway, self._ids = gateway, itertools.count(1000)
        self.notices = asyncio.Queue()

    async def ask(self, method, **params):
        return await self.exchange(request(next(self._ids), method, **params))

    async def call(self, tool="refund", arguments=None, **more):
        arguments = {"amount": 900} if arguments is None else arguments
        return await self.ask("tools/call", name=tool, arguments=arguments, **more)

    async def exchange(self, message):
        return await self.exchange_raw(json.dumps(message).encode(), message["id"])

    def calls(self):
        """The params of each call that reached the server."""
        messages = map(json.loads, self.received())
        return [each["params"] for each in messages if each.get("method") == "tools/call"]

    async def audited(self, event):
        return [each async for each in self.gateway.core.audit.events() if each["event"] == event]

    async def results(self):
        return [
            (each["ok"], each["summary"])
            for each in await eventually(lambda: self.audited("result"))
        ]


class StdioClient(Client):
    async def start(self, log, *options, **variables):
        self._log, self._responses = log, defaultdict(asyncio.Queue)
        self.process = await asyncio.create_subprocess_exec(
            *(BIN / "hgateway-mcp", "--name", "shop", *options, "--", *SCRIPTED, log),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | variables,
            limit=2 * scripted.LARGE,
        )
        self._reading = asyncio.create_task(self._read())
        return self

    async def _read(self):
        async for line in self.process.stdout:
            message = json.loads(line)
            queue = self.notices if "method" in message else self._responses[message.get("id")]
            queue.put_nowait(message)

    async def close(self):
        self.process.stdin.close()
        await self._reading
        return await self.process.wait()

    async def tell(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def exchange_raw(self, data, request_id):
        self.process.stdin.write(data + b"\n")
        return await self._responses[request_id].get()

    def received(self):
        return self._log.read_bytes().split(b"\n")[:-1] if self._log.exists() else []


class Upstream:
    """The scripted server over HTTP. `listing` and, for all else, `handler` take its place."""

    def __init__(self):
        self.requests, self.is_streaming, self.handler = [], False, None
        self.hung_up, self.listing = asyncio.Event(), None

    async def start(self, port=0):
        app = web.Application(client_max_size=scripted.LARGE)
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/mcp"
        return self

    async def close(self):
        await self._runner.cleanup()

    async def _serve(self, http):
        self.requests.append((http, body := await http.read()))
        message = json.loads(body or "{}")
        if self.listing and message.get("method") == "tools/list":
            return self.listing(message)
        if self.handler and message.get("method") != "tools/list":
            return await self.handler(http, message)
        if (response := scripted.response_to(message)) is None:
            if "id" in message or http.method == "GET":
                await (await events(http)).write(b": open\n\n")
                try:
                    await asyncio.Event().wait()
                finally:
                    self.hung_up.set()
            return web.Response(status=202)
        if not self.is_streaming:
            return web.json_response(text=json.dumps(response, indent=1))
        stream = await events(http)
        await stream.write(b"event: message\r\ndata: %b\r\n\r\n" % json.dumps(response).encode())
        return stream


async def events(http):
    await (stream := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(
        http
    )
    return stream


class HttpClient(Client):
    def __init__(self, gateway, upstream):
        super().__init__(gateway)
        self.upstream, self.headers = upstream, {**ACCEPT, "Mcp-Session-Id": "session-1"}

    async def post(self, message, path="/mcp/shop", **headers):
        return await self.gateway.http.post(path, json=message, headers=self.headers | headers)

    async def tell(self, message):
        assert (await self.post(message)).status_code == 202

    async def exchange_raw(self, data, request_id):
        posting = self.gateway.http.stream("POST", "/mcp/shop", content=data, headers=self.headers)
        async with posting as reply:
            if reply.headers["Content-Type"].startswith("application/json"):
                response = json.loads(await reply.aread())
            else:
                async for line in reply.aiter_lines():
                    if line.startswith("data:") and "method" in (response := json.loads(line[5:])):
                        self.notices.put_nowait(response)
        assert response.get("id") == request_id
        return response

    def received(self):
        return [body for _, body in self.upstream.requests if body]
