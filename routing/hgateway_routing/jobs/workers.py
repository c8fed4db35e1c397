"""Running one queue's jobs in this process, under leases that outlast no crash."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

import structlog
from redis.exceptions import RedisError

from ..errors import UnknownRequest
from ..people.directory import charged_to
from ..store.signals import Signals, cancelled, wait_for_signal
from .queues import DONE, Lease, Next, Queues
from .schedule import Job, Kind

log = structlog.get_logger()

Handler = Callable[[Job], Awaitable[Next]]

# Commits wake the workers. This poll only bounds the harm of a signal that was lost.
_LONGEST_SLEEP = 5.0
_RETRY_AFTER_BUG = 30.0


class Workers:
    """Runs one queue's jobs. Each agent has its own `slots`, so its hung jobs block no other's."""

    def __init__(
        self,
        queue: str,
        handlers: Mapping[Kind, Handler],
        queues: Queues,
        signals: Signals,
        slots: int = 32,
    ) -> None:
        self.queue = queue
        self._handlers = handlers
        self._queues = queues
        self._signals = signals
        self._slots = slots
        self._running: dict[asyncio.Task[None], str] = {}
        self._claiming: asyncio.Task[float] | None = None

    async def run(self) -> None:
        """Claim jobs until cancelled. Those under way go on until `drain`."""
        with self._signals.on(self.queue) as woken:
            while True:
                self._claiming = asyncio.create_task(self._fill_slots(woken))
                try:
                    # Cancelled, it could leave jobs leased with nobody to run them.
                    wait = await asyncio.shield(self._claiming)
                except RedisError as error:
                    log.warning("claim_failed", queue=self.queue, error=str(error))
                    wait = 0.5
                await wait_for_signal(woken, min(wait, _LONGEST_SLEEP))

    async def drain(self, seconds: float) -> None:
        """Let running jobs end. One that is cut short is claimed again when its lease runs out."""
        if self._claiming:
            await asyncio.wait([self._claiming])
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _fill_slots(self, woken: asyncio.Event) -> float:
        by_owner = Counter(self._running.values())
        leases, wait = await self._queues.claim(self.queue, self._slots, by_owner)
        for lease in leases:
            task = asyncio.create_task(self._work(lease))
            self._running[task] = lease.owner
            task.add_done_callback(self._running.pop)
            task.add_done_callback(lambda _: woken.set())
        return wait

    async def _work(self, lease: Lease) -> None:
        structlog.contextvars.bind_contextvars(request_id=lease.job.request_id)
        try:
            async with asyncio.timeout(self._queues.lease_seconds) as expiry:
                heartbeat = asyncio.create_task(self._keep(lease, expiry))
                try:
                    with charged_to(lease.owner):
                        then = await self._handle(lease.job)
                finally:
                    heartbeat.cancel()
            await self._queues.finish(lease, then)
        except (RedisError, TimeoutError) as error:
            log.warning("lease_lost", job=lease.job.kind, error=repr(error))

    async def _handle(self, job: Job) -> Next:
        try:
            return await self._handlers[job.kind](job)
        except UnknownRequest:
            return DONE
        except RedisError as error:
            log.warning("job_interrupted", job=job.kind, error=str(error))
            return Next(retry=0.5)
        except Exception:
            log.exception("job_crashed", job=job.kind)
            return Next(retry=_RETRY_AFTER_BUG)

    async def _keep(self, lease: Lease, expiry: asyncio.Timeout) -> None:
        """Renew a lease while its job runs.

        A job stops when its lease does, even if Redis cannot be asked: another may have it.
        """
        seconds, loop = self._queues.lease_seconds, asyncio.get_running_loop()
        while not cancelled():
            await asyncio.sleep(seconds / 4)
            asked_at = loop.time()
            with suppress(RedisError):
                renewed = await self._queues.renew(lease)
                if not expiry.expired() and not cancelled():
                    expiry.reschedule(asked_at + seconds if renewed else asked_at)
