"""Every call in a batch gets its own reply, whatever becomes of the others or the connection."""

import asyncio
import signal

import pytest
from redis.exceptions import RedisError, ResponseError

from hgateway_routing.store.batches import Batches
from hgateway_routing.store.replication import Replication
from hgateway_server.config.settings import load_settings
from hgateway_server.redis.connect import connected
from tests.support.harness import eventually


@pytest.fixture
async def server(start_redis):
    return await start_redis()


@pytest.fixture
async def redis(server, request):
    url = f"{server.url}?max_connections={getattr(request, 'param', 1)}"
    async with connected(load_settings(redis_url=url)) as redis:
        yield redis


@pytest.fixture
def batches(redis):
    return Batches(redis.connection_pool)


async def test_errors_and_cancellations_shift_no_reply(batches):
    calls = [batches.call("ECHO" if n % 7 else "NO-SUCH", f"é\0{n}") for n in range(600)]
    with pytest.raises(UnicodeEncodeError):
        batches.call("ECHO", "\ud800")
    calls[1].cancel()

    replies = await asyncio.gather(*calls, return_exceptions=True)

    assert all(isinstance(each, ResponseError) for each in replies[::7])
    assert all(replies[n] == f"é\0{n}" for n in range(2, 600) if n % 7)


async def test_a_reply_that_comes_too_late_goes_to_no_other_call(server, redis, batches):
    connection = await redis.connection_pool.get_connection()
    connection.socket_timeout = 0.2
    await redis.connection_pool.release(connection)
    server.process.send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(RedisError):
            await batches.call("ECHO", "late")
    finally:
        connection.socket_timeout = 30
        server.process.send_signal(signal.SIGCONT)

    assert await batches.call("ECHO", "next") == "next"


async def test_a_batch_is_sent_again_if_its_connection_was_closed(server, batches):
    await batches.call("PING")
    server.client.client_kill_filter(_type="normal", skipme=True)

    assert await batches.call("ECHO", "again") == "again"


async def test_a_busy_connection_is_shared_with_other_commands(redis, batches):
    async def keep_busy():
        while True:
            batches.call("PING")
            await asyncio.sleep(0)

    busy = asyncio.create_task(keep_busy())
    await batches.call("PING")

    assert await redis.echo("other") == "other"
    busy.cancel()
    await batches.call("PING")


async def stuck(server, batches):
    """Send a command that gets no reply until something is pushed to `list`."""
    blocked = batches.call("BLPOP", "list", 0)

    async def is_blocked():
        return server.client.info("clients")["blocked_clients"]

    await eventually(is_blocked)
    return blocked


@pytest.mark.parametrize("redis", [2], indirect=True)
async def test_a_batch_that_hangs_holds_up_no_later_call(server, batches):
    blocked = await stuck(server, batches)

    assert await batches.call("RPUSH", "list", "x") == 1
    assert await blocked == ["list", "x"]


@pytest.mark.parametrize("redis", [2], indirect=True)
async def test_a_small_call_is_not_sent_behind_a_large_one(batches):
    large, small = batches.call("BLPOP", "list", "k" * 2**20, 0), batches.call("RPUSH", "list", "x")

    assert (await small, await large) == (1, ["list", "x"])


async def test_a_call_that_is_cancelled_while_it_waits_is_not_sent(batches):
    batches.call("INCR", "count").cancel()

    assert await batches.call("GET", "count") is None


async def test_a_connection_in_use_is_replaced_after_a_failover(server, redis, monkeypatch):
    monkeypatch.setattr("hgateway_routing.store.batches._LEAD_SECONDS", 60)
    batches = Batches(redis.connection_pool)
    before = await batches.call("CLIENT", "ID")
    blocked = await stuck(server, batches)
    await Replication(redis, "replicated")._reconnect()
    after = batches.call("CLIENT", "ID")
    server.client.rpush("list", "x")

    assert await blocked == ["list", "x"] and await after != before
