"""Sending script calls to Redis in batches, which share a round trip and so an fsync."""

import asyncio
import math
from functools import partial
from typing import Any

from hiredis import pack_command
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError
from redis.exceptions import TimeoutError as RedisTimeoutError

_MOST_IN_BATCH = 256
# Other commands may be waiting for the connection, and the pool replaces one only once it is back.
_MOST_BATCHES_IN_A_ROW = 16

_Batch = list[tuple[bytes, asyncio.Future[Any]]]


class Batches:
    """Sends one batch at a time. What is called meanwhile makes up the next.

    redis-py's pipeline would do, but it costs several times as much for each command.
    """

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool: Any = pool
        self._waiting: _Batch = []
        self._sender: asyncio.Task[None] | None = None

    def call(self, *command: Any) -> asyncio.Future[Any]:
        """Queue a command that is safe to repeat, and return the future of its reply."""
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((pack_command(command), reply))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return reply

    async def _send_all(self) -> None:
        while self._waiting:
            try:
                connection = await self._pool.get_connection()
                try:
                    await self._send_some(connection)
                finally:
                    await self._pool.release(connection)
            except Exception as error:
                # Those behind the batch would only wait for the same failure.
                self._settle([error] * len(self._waiting))
            # The pool keeps no order, so a command that waits for the connection must get a turn.
            await asyncio.sleep(0)

    async def _send_some(self, connection: Any) -> None:
        for _ in range(_MOST_BATCHES_IN_A_ROW):
            exchange = partial(_exchange, connection, self._waiting[:_MOST_IN_BATCH])
            retry = connection.retry
            self._settle(await retry.call_with_retry(exchange, lambda _: connection.disconnect()))
            if not self._waiting or connection.should_reconnect():
                return

    def _settle(self, replies: list[Any]) -> None:
        """Hand these replies, or errors, to the calls that have waited longest."""
        for (_, future), reply in zip(self._waiting, replies, strict=False):
            if future.cancelled():
                continue
            if isinstance(reply, Exception):
                future.set_exception(reply)
            else:
                future.set_result(reply)
        del self._waiting[: len(replies)]


async def _exchange(connection: AbstractConnection, batch: _Batch) -> list[Any]:
    """Send a batch and read its replies. A connection that fails or times out closes itself."""
    await connection.send_packed_command(b"".join([command for command, _ in batch]))
    try:
        async with asyncio.timeout(connection.socket_timeout):
            return [await _reply(connection) for _ in batch]
    except TimeoutError:
        raise RedisTimeoutError("Timeout reading from Redis") from None


async def _reply(connection: AbstractConnection) -> Any:
    try:
        return await connection.read_response(timeout=math.inf)
    except ResponseError as error:
        return error
