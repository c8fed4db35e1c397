"""Raising, logging and grouping alerts.

Each alert is a log line and a count. It is also a post, unless several like it lately were.
"""

import math
import re
from dataclasses import dataclass

import structlog
from pydantic import Field

from ..delivery.lifecycle import without_agents_words
from ..errors import UnknownRequest
from ..metrics import Metrics
from ..requests.base import Record
from ..requests.names import short_hash
from ..requests.records import Request
from ..store.commit import Store
from ..store.keyspace import Keyspace
from .queues import DONE, Next, Once, Queues
from .schedule import Job, alert_jobs, summary_job

log = structlog.get_logger()

QUIET_SECONDS = 30 * 86400
GATEWAY = "(gateway)"
"""Stands for the agent in an alert about the gateway itself."""
SUMMARY_SECONDS = 300
POSTED_ALIKE = 3

# What differs from one request to the next: a thread's name, and any word with a digit, unless it
# is a recipient.
_PARTICULARS = re.compile(r"(?<=[Tt]hread )\S+|(?<!\S)(?![#@])\S*\d\S*")


class Alert(Record):
    """A problem for operators to see to, with the request that it is about, if any."""

    agent: str
    problem: str
    request: Request | None = Field(default=None, exclude=True)
    is_notice: bool = False
    """Whether it is only for the record, and nothing is wrong."""


class AlertGroup(Record):
    """An agent's recent alerts that read alike. `problem` is the latest's."""

    agent: str
    problem: str = ""
    posted: tuple[str, ...] = ()
    unposted: int = 0
    latest: str = ""


@dataclass
class Alerts:
    """Raises alerts, and serves the jobs that log and post them."""

    _keyspace: Keyspace
    _store: Store
    _queues: Queues
    _metrics: Metrics

    async def once(self, agent: str, problem: str, about: tuple[str, ...]) -> bool:
        """Raise an alert that has no request, unless one `about` the same was lately raised."""
        return await self._raise(Alert(agent=agent, problem=problem), about)

    async def notice(self, words: str, about: tuple[str, ...]) -> bool:
        """Post something for the record in the alert channel, once as `once` does."""
        return await self._raise(Alert(agent=GATEWAY, problem=words, is_notice=True), about)

    async def _raise(self, alert: Alert, about: tuple[str, ...]) -> bool:
        alert_id = f"alert_{short_hash([alert.agent, *about])}"
        once = Once(self._keyspace.key("alert", alert_id), alert.model_dump_json(), QUIET_SECONDS)
        log_it, post_it = alert_jobs(alert.agent, alert_id)
        jobs = [post_it] if alert.is_notice else [log_it, post_it]
        return await self._queues.schedule(*jobs, once=once)

    async def get(self, job: Job) -> Alert:
        """Load the alert that a job is for. Raises `UnknownRequest` if it has expired."""
        if job.request_id.startswith("alert_"):
            return Alert.model_validate_json(await self._stored("alert", job.request_id))
        request = await self._store.get(job.request_id)
        return Alert(agent=request.agent, problem=request.alerts[job.index], request=request)

    async def log(self, job: Job) -> Next:
        """Write an alert to the log, and count it in the metrics."""
        alert = await self.get(job)
        log.error("alert", agent=alert.agent, problem=without_agents_words(alert.problem))
        self._metrics.alerts.labels(alert.agent).inc()
        return DONE

    async def is_left_to_summary(self, job: Job, alert: Alert) -> bool:
        """Count an alert, and return whether a summary is to stand in for its post.

        All jobs that call this share one lease, so none races.
        """
        agent, problem = alert.agent, alert.problem
        group_id = short_hash([agent, _PARTICULARS.sub("", without_agents_words(problem))])
        redis, key = self._keyspace.redis, self._keyspace.key("tally", group_id)
        stored = await redis.get(key)
        group = AlertGroup.model_validate_json(stored) if stored else AlertGroup(agent=agent)
        if job.name in (*group.posted, group.latest):
            return job.name == group.latest
        if len(group.posted) < POSTED_ALIKE:
            group = group.but(posted=(*group.posted, job.name))
            await redis.set(key, group.model_dump_json(), ex=math.ceil(SUMMARY_SECONDS))
            return False
        if not group.unposted:
            await self._queues.schedule(summary_job(agent, group_id), after=SUMMARY_SECONDS)
        group = group.but(problem=problem, unposted=group.unposted + 1, latest=job.name)
        await redis.set(key, group.model_dump_json(), ex=QUIET_SECONDS)
        return True

    async def group(self, group_id: str) -> AlertGroup:
        return AlertGroup.model_validate_json(await self._stored("tally", group_id))

    async def start_over(self, group_id: str) -> None:
        await self._keyspace.redis.delete(self._keyspace.key("tally", group_id))

    async def _stored(self, kind: str, name: str) -> str | bytes:
        stored = await self._keyspace.redis.get(self._keyspace.key(kind, name))
        if stored is None:
            raise UnknownRequest(name)
        return stored
