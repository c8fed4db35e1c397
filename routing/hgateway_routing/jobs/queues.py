"""Claiming and finishing the jobs that commits have scheduled."""

import json
import math
import secrets
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import structlog

from ..store.keyspace import Keyspace
from .schedule import Job

log = structlog.get_logger()

_UNREADABLE_SECONDS = 60


@dataclass(frozen=True)
class Lease:
    """A claimed job, with the token that proves the claim."""

    job: Job
    token: str
    owner: str = ""
    """The agent whose share of the workers it takes up."""


@dataclass(frozen=True)
class Pace:
    """A lane's speed limit: a job every `interval` seconds, after a first `burst`."""

    interval: float = 0
    burst: int = 1


UNPACED = Pace()


@dataclass(frozen=True)
class Next:
    """What follows a job. Times are in seconds."""

    retry: float | None = None
    """Run the job again this much later. With 0 it keeps its place at the front of its lane."""
    rest: float = 0
    """Run nothing in its lane for this long."""
    pace: Pace = UNPACED
    keeps_turn: bool = False
    """Stay first among the agents that share the lane."""


DONE = Next()


@dataclass(frozen=True)
class Once:
    """A key that is set together with some jobs. While it lasts, they are not scheduled again."""

    key: str
    value: str
    seconds: int


class Queues:
    def __init__(self, keyspace: Keyspace, lease_seconds: float) -> None:
        self.lease_seconds = lease_seconds
        self._keyspace = keyspace
        self._claim = keyspace.script("jobs/_lanes", "jobs/claim")
        self._renew = keyspace.script("jobs/_lanes", "jobs/renew")
        self._finish = keyspace.script("jobs/_lanes", "jobs/finish")
        self._schedule = keyspace.script("jobs/_lanes", "jobs/schedule")

    async def schedule(self, *jobs: Job, after: float = 0, once: Once | None = None) -> bool:
        """Schedule jobs that follow from no commit. Returns False if `once` held them back."""
        listed = [{"queue": job.queue, "lane": job.lane, "name": job.name} for job in jobs]
        plan = {"jobs": listed, "after": _ms(after)} | ({"once": asdict(once)} if once else {})
        return bool(await self._schedule(json.dumps(plan)) == "SCHEDULED")

    async def claim(
        self, queue: str, most: int, running: Mapping[str, int] | None = None
    ) -> tuple[list[Lease], float]:
        """Lease jobs that are due, each from its own lane. Also returns the seconds until more are.

        Each owner gets up to `most`, less those that are `running` for it.
        """
        token, leases = secrets.token_hex(8), []
        limits = _ms(self.lease_seconds), most, json.dumps(running or {})
        wait, *claimed = await self._claim(queue, token, *limits)
        for owner, lane, name in claimed:
            try:
                leases.append(Lease(Job.named(queue, lane, name), token, owner))
            except ValueError:
                # Raising would end each replica in turn. It may be a later release's, so it stays.
                log.error("job_unreadable", queue=queue, lane=lane, job=name)
                await self._finish(queue, lane, token, name, _ms(_UNREADABLE_SECONDS), 0, 0, 1)
        return leases, math.inf if wait < 0 else wait / 1000

    async def renew(self, lease: Lease) -> bool:
        job = lease.job
        result = await self._renew(job.queue, job.lane, lease.token, _ms(self.lease_seconds))
        return bool(result == "RENEWED")

    async def finish(self, lease: Lease, then: Next) -> None:
        job, retry = lease.job, -1 if then.retry is None else _ms(then.retry)
        timing = retry, _ms(then.rest), _ms(then.pace.interval), then.pace.burst
        await self._finish(
            job.queue, job.lane, lease.token, job.name, *timing, int(then.keeps_turn)
        )

    async def overdue(self, job: Job) -> float:
        """Return for how many seconds a job's lane has had work due, with nobody holding it."""
        due = await self._keyspace.redis.zscore(self._keyspace.key("queue", job.queue), job.lane)
        return 0.0 if due is None else max(0.0, await self._keyspace.now() - float(due) / 1000)

    async def lag(self, queue: str) -> float:
        """Return for how many seconds the most overdue lane that is free to run has waited."""
        key = self._keyspace.key("queue", queue)
        # Scores below a second mark interrupted jobs, and are no times.
        head = await self._keyspace.redis.zrangebyscore(key, 1000, "+inf", 0, 1, withscores=True)
        return max(0.0, await self._keyspace.now() - float(head[0][1]) / 1000) if head else 0.0


def backoff(age: float, least: float, most: float) -> float:
    """Return a wait in proportion to how long something has dragged on. It needs no counter."""
    return min(max(age / 4, least), most)


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
