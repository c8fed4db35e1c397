"""Wake-ups from commits on any replica. They are hints: whoever wakes reads the store."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog
from redis.exceptions import RedisError

from .keyspace import Keyspace

log = structlog.get_logger()

_QUIET_SECONDS = 5.0


class Signals:
    """Wakes those who wait on a topic.

    A topic is a queue's name, for new work, or a request's id, for its outcome or a question.
    """

    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._waiters: defaultdict[str, set[asyncio.Event]] = defaultdict(set)
        self.closing = False

    @contextmanager
    def on(self, topic: str) -> Iterator[asyncio.Event]:
        """Listen for a topic. Enter before reading the store, so that no commit is missed."""
        woken = asyncio.Event()
        self._waiters[topic].add(woken)
        try:
            yield woken
        finally:
            self._waiters[topic].discard(woken)
            if not self._waiters[topic]:
                del self._waiters[topic]

    def close(self) -> None:
        """Tell long polls to return now."""
        self.closing = True
        self._wake(*self._waiters)

    async def run(self) -> None:
        while not cancelled():
            try:
                await self._listen()
            except (RedisError, OSError) as error:
                log.warning("signals_interrupted", error=str(error))
                await asyncio.sleep(0.5)

    async def _listen(self) -> None:
        async with self._keyspace.redis.pubsub() as pubsub:
            await pubsub.subscribe(self._keyspace.key("signals"))
            pinged = False
            while not cancelled():
                message = await pubsub.get_message(timeout=_QUIET_SECONDS)
                if message is None:
                    # A connection that died in a failover can stay open, and silent, for ever.
                    if pinged:
                        raise ConnectionError("Redis did not answer a ping")
                    await pubsub.ping()
                elif message["type"] == "message":
                    self._wake(message["data"])
                elif message["type"] == "subscribe":
                    # Signals sent while we were not subscribed are gone.
                    self._wake(*self._waiters)
                pinged = message is None

    def _wake(self, *topics: str) -> None:
        for topic in topics:
            for woken in self._waiters.get(topic, ()):
                woken.set()


def cancelled() -> bool:
    """Whether the current task has been cancelled.

    Endless loops ask this: on Python 3.11, a Redis call can swallow a task's cancellation.
    """
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0


async def wait_for_signal(woken: asyncio.Event, seconds: float) -> bool:
    """Wait to be woken, but no longer than this, and rearm. Says whether it was woken."""
    if cancelled():
        raise asyncio.CancelledError
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await woken.wait()
    was_woken = woken.is_set()
    woken.clear()
    return was_woken
