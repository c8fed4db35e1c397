"""The relay's short way to the gateway gives way to httpx wherever it might differ."""

import asyncio
import ssl
from contextlib import nullcontext

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

import hgateway_sdk as hg
from hgateway_sdk._mcp.quick_http import quicken
from tests.calls.support import allow
from tests.faults.test_redis_deployments import tls  # noqa: F401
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


async def test_a_reply_in_chunks_is_read_and_its_connection_is_kept(post, upstream):
    async def chunked(http, message):
        ports.add(http.transport.get_extra_info("peername")[1])
        await (stream := web.StreamResponse()).prepare(http)
        await stream.write(b"{")
        await stream.write(b"}")
        return stream

    upstream.handler, ports = chunked, set()

    assert [(await post())[0].body for _ in range(2)] == [b"{}", b"{}"]
    assert (len(upstream.requests), len(ports)) == (2, 1)


async def test_a_reply_that_is_compressed_unasked_is_left_to_httpx(post, upstream):
    async def compressed(http, message):
        (reply := web.json_response({})).enable_compression(web.ContentCoding.gzip)
        return reply

    upstream.handler = compressed
    reply, was_quick = await post()

    assert (reply.body, was_quick) == (b"{}", False)


@pytest.mark.parametrize("is_trusted", [True, False])
async def test_a_gateways_certificate_is_checked(is_trusted, tls, tmp_path, monkeypatch):  # noqa: F811
    async def note(http):
        agents.append(http.headers["User-Agent"])
        return web.json_response({})

    context, agents = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(tls[0], tmp_path / "key.pem")
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", tls[0])
    async with RawTestServer(note, host="127.0.0.1") as plain:
        server = await asyncio.get_running_loop().create_server(
            plain.runner.server, "127.0.0.1", ssl=context
        )
        url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        quicken(transport := hg.HttpGatewayTransport(url, "register", 5))
        with nullcontext() if is_trusted else pytest.raises(hg.GatewayUnreachable, match="CERT"):
            await transport._send("POST", "calls", "key", json={}, params={})
        transport.close()
        server.close()

    assert agents == ["hgateway-mcp"] * is_trusted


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


@pytest.mark.parametrize("pause", [0, 0.01])
async def test_a_reply_that_comes_twice_is_not_taken_for_the_next(pause):
    async def echo_twice(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        reply = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n" + await reader.readexactly(1)
        writer.write(reply if pause else reply * 2)
        await asyncio.sleep(pause)
        writer.write(reply if pause else b"")
        await asyncio.sleep(0.01)
        await written.put(writer)

    written = asyncio.Queue()
    async with await asyncio.start_server(echo_twice, "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        quicken(transport := hg.HttpGatewayTransport(url, "register", 5))
        writers = []
        for number in (1, 2):
            reply = await transport._send("POST", "calls", "key", json=number, params={})
            assert reply.body == b"%d" % number
            writers.append(await written.get())
        for each in writers:
            each.close()
