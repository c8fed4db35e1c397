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
async def redis(server):
    async with connected(load_settings(redis_url=f"{server.url}?max_connections=1")) as redis:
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
        failed = [batches.call("ECHO", "late") for _ in range(600)]
        errors = await asyncio.gather(*failed, return_exceptions=True)
    finally:
        connection.socket_timeout = 30
        server.process.send_signal(signal.SIGCONT)

    assert len(set(errors)) == 1 and isinstance(errors[0], RedisError)
    assert await batches.call("ECHO", "next") == "next"


async def test_a_batch_is_sent_again_if_its_connection_was_closed(server, batches):
    await batches.call("PING")
    server.client.client_kill_filter(_type="normal", skipme=True)

    assert await batches.call("ECHO", "again") == "again"


async def test_a_busy_connection_is_shared_with_other_commands(redis, batches):
    async def keep_busy():
        while True:
            batches.call("PING").cancel()
            await asyncio.sleep(0)

    busy = asyncio.create_task(keep_busy())
    await batches.call("PING")

    assert await redis.echo("other") == "other"
    busy.cancel()
    await batches.call("PING")


async def test_a_connection_in_use_is_replaced_after_a_failover(server, redis, batches):
    before = await batches.call("CLIENT", "ID")
    blocked = batches.call("BLPOP", "list", 0)

    async def is_blocked():
        return server.client.info("clients")["blocked_clients"]

    await eventually(is_blocked)
    await Replication(redis, "replicated")._reconnect()
    after = batches.call("CLIENT", "ID")
    server.client.rpush("list", "x")

    assert await blocked == ["list", "x"] and await after != before
