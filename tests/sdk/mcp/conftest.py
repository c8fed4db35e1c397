from contextlib import AsyncExitStack

import pytest
import yaml

from hgateway_server.api.mcp import exchange
from tests.sdk.mcp.fronts import SERVER_SECRET, HttpClient, StdioClient, Upstream


@pytest.fixture
async def upstream():
    server = await Upstream().start()
    yield server
    await server.close()


@pytest.fixture
def long_hold(monkeypatch):
    """A call that is held over HTTP is at once treated as one that has been held for long."""
    monkeypatch.setattr(exchange, "QUIET_SECONDS", 0)


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SERVER_SECRET)

    def configure(url, *rules, others=None, **server):
        headers = {"Authorization": {"env": "SHOP_TOKEN"}}
        shop = {"url": url, "headers": headers, "agents": ["default"], **server}
        config = {"agents": others or {}, "mcp_servers": {"shop": shop}, "rules": list(rules)}
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump(config))

    return configure


@pytest.fixture
def serve(idle_gateway, configure):
    """Starts a gateway with these rules, that has the server at this address as `shop`."""

    async def serve(*what, **more):
        configure(*what, **more)
        return await idle_gateway.start(hgateway_default_channel="#ops")

    return serve


@pytest.fixture
def http(upstream, serve):
    async def start(*rules, **server):
        return HttpClient(await serve(upstream.url, *rules, **server), upstream)

    return start


@pytest.fixture
async def stdio(upstream, serve, tmp_path):
    async def start(*rules, hold="50s", gateway=None, log="received", **variables):
        client = StdioClient(gateway or await serve(upstream.url, *rules))
        await client.start(tmp_path / log, "--hold", hold, **variables)
        stack.push_async_callback(client.close)
        return client

    async with AsyncExitStack() as stack:
        yield start


@pytest.fixture(params=["stdio", "http"])
def front(request, stdio, http):
    """Starts a gateway with these rules, and returns a client of one front or the other."""
    return stdio if request.param == "stdio" else http
