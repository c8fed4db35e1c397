"""Sending script calls to Redis in batches, which share a round trip and so an fsync."""

import asyncio
from collections import deque
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ResponseError

_FULL_BYTES = 1024 * 1024
_LEAD_SECONDS = 0.05


class _Call(NamedTuple):
    command: bytes
    reply: asyncio.Future[Any]


class Batches:
    """Sends one batch after another. What is called meanwhile makes up the next.

    One sender leads at a time, and only briefly, so a slow batch or a dead connection holds up
    no other. redis-py's pipeline would do, but it costs several times as much for each command.
    """

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool: Any = pool
        self._waiting = deque[_Call]()
        self._senders: set[asyncio.Task[None]] = set()
        self._leader: asyncio.Task[None] | None = None

    def call(self, *command: Any) -> asyncio.Future[Any]:
        """Queue a command of texts, bytes and numbers, which must be safe to repeat."""
        call = _Call(pack_command(command), asyncio.get_running_loop().create_future())
        self._waiting.append(call)
        if self._leader is None:
            self._start_leader()
        return call.reply

    def _start_leader(self) -> None:
        self._leader = asyncio.create_task(self._lead())
        self._senders.add(self._leader)
        self._leader.add_done_callback(self._senders.discard)

    def _end_lead(self, sender: object) -> None:
        if self._leader is sender:
            self._leader = None
            if self._waiting:
                self._start_leader()

    async def _lead(self) -> None:
        sender, batch = self._leader, self._next_batch()
        timer = asyncio.get_running_loop().call_later(_LEAD_SECONDS, self._end_lead, sender)
        try:
            connection = await self._pool.get_connection()
            try:
                while batch:
                    _settle(batch, await _replies(connection, batch))
                    goes_on = self._leader is sender and not connection.should_reconnect()
                    batch = self._next_batch() if goes_on else []
            finally:
                await self._pool.release(connection)
        except Exception as error:
            _settle(batch, [error] * len(batch))
        timer.cancel()
        self._end_lead(sender)

    def _next_batch(self) -> list[_Call]:
        batch, size = [], 0
        while self._waiting and size < _FULL_BYTES:
            if not (call := self._waiting.popleft()).reply.cancelled():
                batch.append(call)
                size += len(call.command)
        return batch


async def _replies(connection: AbstractConnection, batch: list[_Call]) -> list[Any]:
    """Send a batch, and again if the connection breaks. A command's error is its reply."""

    async def exchange() -> list[Any]:
        await connection.send_packed_command(b"".join([call.command for call in batch]))
        replies = []
        for _ in batch:
            try:
                replies.append(await connection.read_response())
            except ResponseError as error:
                replies.append(error)
        return replies

    return await connection.retry.call_with_retry(exchange, lambda _: connection.disconnect())


def _settle(batch: list[_Call], replies: list[Any]) -> None:
    for call, reply in zip(batch, replies, strict=True):
        if call.reply.cancelled():
            continue
        if isinstance(reply, Exception):
            call.reply.set_exception(reply)
        else:
            call.reply.set_result(reply)
