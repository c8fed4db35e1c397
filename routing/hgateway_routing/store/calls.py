"""What calls keep in Redis besides their records: rules' outright answers, and attempts."""

import math
import time
from typing import Any

from pydantic_core import to_json

from hgateway_sdk._protocol import is_refusal

from ..errors import Denied, UnknownRequest
from ..policy.agents import Agent
from . import admission
from .keyspace import Keyspace
from .queries import DECIDED, ENTRY
from .retention import Retention
from .statistics import counts_for

MOST_ATTEMPTS = 200


class CallStore:
    def __init__(self, keyspace: Keyspace, retention: Retention) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._retention = retention
        self._decide = keyspace.script("_lanes", "_counts", "_memory", "admit", "decide")
        self._result = keyspace.script("result")

    async def decide(self, agent: Agent, event: dict[str, Any], unless: str) -> str | None:
        """Audit a rule's answer, and return the call's id. Raises `TooManyOpenRequests`.

        Does neither if the call `unless` has had a request, or if it allows a paused agent's.
        """
        kept, asking = int(self._retention.audit * 1000), admission.asking_for(unless, agent, False)
        counts = to_json(counts_for([event | {"at": time.time()}], self._retention))
        allowed = "" if is_refusal(event["response"]) else agent.name
        found = await self._decide(
            to_json(event), kept, self._key("attempts", unless), allowed, counts, asking
        )
        if isinstance(found, list):
            raise admission.refusal(agent, *found)
        return None if found == "SUPERSEDED" else f"{DECIDED}{found}"

    async def add_result(self, agent: Agent, call_id: str, result: dict[str, Any]) -> None:
        entry = call_id.removeprefix(DECIDED)
        event = to_json({"request": call_id, "agent": agent.name, "event": "result", **result})
        kept = math.ceil(self._retention.audit) + 60
        found = ENTRY.fullmatch(entry) and await self._result(entry, agent.name, event, kept)
        if found == "DENIED":
            raise Denied("This call was denied, so it has no result.")
        if found != "COMMITTED":
            raise UnknownRequest(call_id)

    async def attempts(self, identity: str) -> dict[str, str]:
        """The request that each of a call's latest attempts is attached to, newest first."""
        entries = await self._redis.lrange(self._key("attempts", identity), 0, -1)
        pairs = (entry.partition(" ") for entry in entries)
        found: dict[str, str] = {}
        for request_id, _, attempt in pairs:
            found.setdefault(attempt, request_id)
        return found

    async def attach(self, identity: str, attempt: str, request_id: str) -> None:
        key = self._key("attempts", identity)
        async with self._redis.pipeline() as pipeline:
            pipeline.lpush(key, f"{request_id} {attempt}").ltrim(key, 0, MOST_ATTEMPTS - 1)
            await pipeline.expire(key, math.ceil(self._retention.finished)).execute()
