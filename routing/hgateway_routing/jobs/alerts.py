"""Alerts that belong to no request, and the summing up of all alerts that are alike.

Each alert is a log line and a count. It is also a post, unless several like it lately were.
"""

import hashlib
import json
import math
import re
from dataclasses import dataclass

from ..delivery.lifecycle import without_agents_words
from ..errors import UnknownRequest
from ..requests.base import Record
from ..store.keyspace import Keyspace
from .queues import Once, Queues
from .schedule import Job, alert_jobs, summary_job

QUIET_SECONDS = 30 * 86400
GATEWAY = "(gateway)"
"""Stands for the agent in an alert about the gateway itself."""
SUMMARY_SECONDS = 300
POSTED_ALIKE = 3

# What differs from one request to the next: a thread's name, and any word with a digit, unless it
# is a recipient.
_PARTICULARS = re.compile(r"(?<=[Tt]hread )\S+|(?<!\S)(?![#@])\S*\d\S*")


class Alert(Record):
    agent: str
    problem: str


class Tally(Record):
    """An agent's recent alerts of one sort. `problem` is the latest's."""

    agent: str
    problem: str = ""
    posted: tuple[str, ...] = ()
    unposted: int = 0
    latest: str = ""


@dataclass
class Alerts:
    _keyspace: Keyspace
    _queues: Queues

    async def once(self, agent: str, problem: str, about: tuple[str, ...]) -> bool:
        """Alert, unless any replica lately has about the same thing. Returns whether it did."""
        alert_id, alert = f"alert_{_digest(agent, *about)}", Alert(agent=agent, problem=problem)
        once = Once(self._keyspace.key("alert", alert_id), alert.model_dump_json(), QUIET_SECONDS)
        return await self._queues.schedule(*alert_jobs(agent, alert_id), once=once)

    async def get(self, alert_id: str) -> Alert:
        return Alert.model_validate_json(await self._stored("alert", alert_id))

    async def is_left_to_summary(self, job: Job, agent: str, problem: str) -> bool:
        """Count the alert that this job would post. All such jobs take turns, so none races."""
        tally_id = _digest(agent, _PARTICULARS.sub("", without_agents_words(problem)))
        redis, key = self._keyspace.redis, self._keyspace.key("tally", tally_id)
        stored = await redis.get(key)
        tally = Tally.model_validate_json(stored) if stored else Tally(agent=agent)
        if job.name in (*tally.posted, tally.latest):
            return job.name == tally.latest
        if len(tally.posted) < POSTED_ALIKE:
            tally = tally.but(posted=(*tally.posted, job.name))
            await redis.set(key, tally.model_dump_json(), ex=math.ceil(SUMMARY_SECONDS))
            return False
        if not tally.unposted:
            await self._queues.schedule(summary_job(agent, tally_id), after=SUMMARY_SECONDS)
        tally = tally.but(problem=problem, unposted=tally.unposted + 1, latest=job.name)
        await redis.set(key, tally.model_dump_json(), ex=QUIET_SECONDS)
        return True

    async def tally(self, tally_id: str) -> Tally:
        return Tally.model_validate_json(await self._stored("tally", tally_id))

    async def start_over(self, tally_id: str) -> None:
        await self._keyspace.redis.delete(self._keyspace.key("tally", tally_id))

    async def _stored(self, kind: str, name: str) -> str | bytes:
        stored = await self._keyspace.redis.get(self._keyspace.key(kind, name))
        if stored is None:
            raise UnknownRequest(name)
        return stored


def _digest(*words: str) -> str:
    return hashlib.sha256(json.dumps(words).encode()).hexdigest()[:24]
