"""An agent named `shop` that takes its outcomes by webhook."""

import asyncio
import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from standardwebhooks import Webhook

from tests.support.servers import AGENT_KEY

SECRET = "whsec_" + base64.b64encode(b"a secret of thirty-two bytes ....").decode()


@pytest.fixture
async def receiver(idle_gateway, tmp_path, monkeypatch):
    """Replies with `statuses` in turn, then 204, and queues what it could verify."""

    async def receive(call):
        payload = Webhook(SECRET).verify(await call.read(), dict(call.headers))
        server.received.put_nowait((call.headers["webhook-id"], payload))
        return web.Response(status=server.statuses.pop(0) if server.statuses else 204)

    app = web.Application()
    app.router.add_post("/hook", receive)
    async with TestServer(app, host="127.0.0.1") as server:
        server.received, server.statuses = asyncio.Queue(), []
        monkeypatch.setenv("SHOP_KEY", AGENT_KEY)
        monkeypatch.setenv("SHOP_SECRET", SECRET)
        (tmp_path / "hgateway.yml").write_text(
            "agents:\n  shop:\n    keys: [{env: SHOP_KEY}]\n"
            f"    webhook: {{url: '{server.make_url('/hook')}', secret: {{env: SHOP_SECRET}}}}\n"
        )
        await idle_gateway.start(hgateway_agent_api_key=None)
        yield server
