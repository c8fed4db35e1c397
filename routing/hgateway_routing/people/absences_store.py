"""Who is away, or will be. Each person has at most one absence."""

import math
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from ..jobs.schedule import absence_job
from ..store.keyspace import Keyspace
from .directory import Absence

_STORED = TypeAdapter(Absence)


class AbsenceStore:
    def __init__(self, keyspace: Keyspace) -> None:
        self._keyspace = keyspace
        self._set = keyspace.script("jobs/_lanes", "people/absence")

    async def current(self) -> dict[str, Absence]:
        found, now = await self.unfinished()
        return {user_id: each for user_id, each in found.items() if each.starts <= now}

    async def unfinished(self) -> tuple[dict[str, Absence], float]:
        """Those that have begun or are to come, and the time."""
        redis: Any = self._keyspace.redis
        async with redis.pipeline(transaction=False) as pipeline:
            pipeline.hgetall(self._keyspace.key("absences")).time()
            stored, (seconds, microseconds) = await pipeline.execute()
        now = seconds + microseconds / 1e6
        found = {user_id: _STORED.validate_json(each) for user_id, each in stored.items()}
        return {user_id: each for user_id, each in found.items() if now < each.ends}, now

    async def set(self, user_id: str, absence: Absence | None) -> bool:
        """Whether anything changed. When an absence starts, a job sees to what is open by then."""
        at, job = round(await self._keyspace.now(), 3), absence_job(user_id)
        event = {"at": at, "request": "", "agent": "", "key": "", "user": user_id}
        event |= {"event": "away", **vars(absence)} if absence else {"event": "back"}
        due = str(math.ceil(absence.starts * 1000)) if absence else ""
        plan = {"queue": job.queue, "lane": job.lane, "name": job.name, "due": due}
        stored = to_json(absence) if absence else ""
        return bool(await self._set(user_id, stored, to_json(event), to_json(plan)))
