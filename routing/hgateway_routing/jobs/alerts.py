"""Alerts that belong to no request. Like the others, each is a log line, a count and a post."""

import hashlib
import json
from dataclasses import dataclass

from ..errors import UnknownRequest
from ..request.records import Record
from ..request.schedule import alert_jobs
from ..store.keyspace import Keyspace
from .queues import Once, Queues

QUIET_SECONDS = 30 * 86400
GATEWAY = "(gateway)"
"""Stands for the agent in an alert about the gateway itself."""


class Alert(Record):
    agent: str
    problem: str


@dataclass
class Alerts:
    _keyspace: Keyspace
    _queues: Queues

    async def once(self, agent: str, problem: str, about: tuple[str, ...]) -> bool:
        """Alert, unless any replica lately has about the same thing. Returns whether it did."""
        digest = hashlib.sha256(json.dumps([agent, *about]).encode()).hexdigest()
        alert_id, alert = f"alert_{digest[:24]}", Alert(agent=agent, problem=problem)
        once = Once(self._keyspace.key("alert", alert_id), alert.model_dump_json(), QUIET_SECONDS)
        return await self._queues.schedule(*alert_jobs(alert_id), once=once)

    async def get(self, alert_id: str) -> Alert:
        stored = await self._keyspace.redis.get(self._keyspace.key("alert", alert_id))
        if stored is None:
            raise UnknownRequest(alert_id)
        return Alert.model_validate_json(stored)
