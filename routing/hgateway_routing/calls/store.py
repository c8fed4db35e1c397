"""What calls keep in Redis besides their records: rules' outright answers, markers, attempts."""

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic_core import to_json

from hgateway_sdk._shared import is_refusal

from ..allowances.store import spent_by
from ..audit.events import DECIDED, RESULT_SECONDS, call_entry
from ..audit.log import AuditLog
from ..audit.statistics import counts_for
from ..errors import Denied, SessionMoved, UnknownRequest
from ..requests.terms import Charge
from ..rules.agents import Agent
from ..store import admission
from ..store.keyspace import Keyspace, Retention
from .markers import Marker, marker_name

MOST_ATTEMPTS = 200

_READ_BY_RESULT = {"seq", "agent", "owner", "key", "event", "response", "marker"}


class CallStore:
    def __init__(self, keyspace: Keyspace, retention: Retention, audit: AuditLog) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._retention = retention
        self._audit = audit
        shared = "jobs/_lanes", "store/_expiry", "calls/_markers", "audit/_stream"
        self._decide = keyspace.script(
            *shared,
            "audit/_counts",
            "allowances/_allowances",
            "sessions/_sessions",
            "store/_memory",
            "store/admit",
            "calls/decide",
        )
        self._result = keyspace.script(
            *shared, "audit/_positions", "sessions/_sessions", "calls/result"
        )
        self._marker = keyspace.script(*shared, "calls/marker")

    async def decide(
        self,
        agent: Agent,
        event: dict[str, Any],
        unless: str,
        marked: tuple[str, Marker] | None = None,
        may_retry: bool = True,
        session: dict[str, Any] | None = None,
        charges: Sequence[Charge] = (),
    ) -> str | None:
        """Audit a rule's answer, and return the call's id. Raises `TooManyOpenRequests`.

        Does neither if the call `unless` has had a request, or if it allows what a pause or a
        budget holds back. The id in `marked` must not be spent, and an answer that allows the
        call leaves that marker under it. With a `session` plan, it may raise `SessionMoved`.
        """
        name, marker = (marker_name(marked[0]), str(marked[1])) if marked else ("", "")
        asking = admission.asking_for(
            unless, agent, is_open=False, marker=name, may_retry=may_retry
        )
        counts = to_json(counts_for([event | {"at": time.time()}], self._retention))
        if is_refusal(event["response"]):
            spending, name, marker = b"", "", ""
        else:
            spending = to_json(spent_by(agent.name, charges))
        plan = [to_json(session | {"id_prefix": DECIDED})] if session else []
        attempts = self._key("attempts", unless)
        found = await self._decide(
            to_json(event), marker, attempts, spending, counts, asking, name, *plan
        )
        if found == "SESSION_MOVED":
            raise SessionMoved
        if isinstance(found, list):
            raise admission.refusal(agent, *found)
        return None if found == "SUPERSEDED" else f"{DECIDED}{found}"

    async def marker(self, request_id: str) -> Marker | None:
        found = await self._marker(marker_name(request_id))
        return Marker.parse(found) if found else None

    async def add_result(self, agent: Agent, call_id: str, result: dict[str, Any]) -> None:
        if not (entry := call_entry(call_id)):
            raise UnknownRequest(call_id)
        event = to_json({"request": call_id, "agent": agent.name, "event": "result", **result})
        kept = math.ceil(self._retention.audit) + 60
        add = partial(self._result, entry, agent.scope, event, kept, int(result["ok"]))
        owner = link.owner if (link := agent.link_to("")) else ""
        found = await add("", RESULT_SECONDS * 1000, owner)
        if found == "SEALED" and (call := await self._audit.sealed_call(call_id)):
            needed = {name: call[name] for name in call.keys() & _READ_BY_RESULT}
            found = await add(to_json(needed), RESULT_SECONDS * 1000, owner)
        if found == "DENIED":
            raise Denied("This call was denied, so it has no result.")
        if found != "COMMITTED":
            raise UnknownRequest(call_id)

    async def attempts(self, identity: str) -> dict[str, str]:
        """Map each of a call's latest attempts to its request, newest first."""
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
