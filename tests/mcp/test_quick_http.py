"""The relay's short way to the gateway gives way to httpx wherever it might differ."""

import asyncio

import pytest
from aiohttp import web

import hgateway_sdk as hg
from hgateway_sdk._mcp.quick_http import quicken
from tests.calls.support import allow
from tests.mcp.fronts import said


@pytest.fixture
def post(upstream):
    """Posts to a stand-in, and returns the reply and whether it went the short way."""

    async def post(**query):
        if not transports:
            transports.append(hg.HttpGatewayTransport(upstream.url, "register", 0.5))
            quicken(transports[0])
        sending = transports[0]._send("POST", "calls", "key", json={"a": "é"}, params=query)
        reply = await asyncio.wrap_future(sending)
        seen, body = upstream.requests[-1]
        assert (seen.path, seen.headers["Authorization"]) == ("/mcp/calls", "Bearer key")
        assert body == '{"a":"é"}'.encode()
        return reply, seen.headers["User-Agent"] == "hgateway-mcp"

    transports = []
    yield post
    transports[0].close()


async def busy(http, message):
    return web.json_response({"message": "Later"}, status=429, headers={"Retry-After": "7"})


async def test_both_ways_give_the_same_reply_and_a_wait_takes_the_usual_one(post, upstream):
    upstream.handler = busy
    (quick, was_quick), (usual, was_quick_too) = await post(wait=0), await post(wait=1)

    assert (was_quick, was_quick_too) == (True, False)
    assert quick == usual
    assert quick.retry_after == 7


async def test_a_chunked_reply_is_asked_for_again_and_only_once(post, upstream):
    async def chunked(http, message):
        await (stream := web.StreamResponse()).prepare(http)
        await stream.write(b"{}")
        return stream

    upstream.handler = chunked

    assert [(await post())[0].body for _ in range(2)] == [b"{}", b"{}"]
    assert len(upstream.requests) == 3


async def test_a_late_reply_is_never_taken_for_the_next(post, upstream):
    async def late(http, message):
        await timed_out.wait()
        return web.json_response({"verdict": "allow"})

    upstream.handler, timed_out = late, asyncio.Event()
    with pytest.raises(hg.GatewayUnreachable, match="did not reply"):
        await post()
    timed_out.set()
    upstream.handler = busy

    assert (await post())[0].status == 429


def test_a_proxy_is_not_gone_around(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    transport = hg.HttpGatewayTransport("http://gateway.example", "register", 1)
    usual = transport._http
    quicken(transport)

    assert transport._http is usual


async def test_a_restart_of_the_gateway_fails_no_call(stdio):
    client = await stdio(allow("true"))
    await client.call()
    await client.results()
    await client.gateway.stop()
    await client.gateway.start()

    assert "Ran" in said(await client.call())
