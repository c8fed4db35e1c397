"""Requests in Redis. Every change is one compare-and-set of a whole transition."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from hgateway_sdk._shared import CallContent, content_from_wire, content_to_wire

from ..allowances import store as allowances
from ..audit.statistics import counts_for
from ..calls.markers import marker_for, marker_name
from ..conversations.lifecycle import Turn, turns
from ..digests.gathering import Gathering
from ..digests.grouping import category_index
from ..errors import SessionMoved, UnknownRequest, UnreadableRecord
from ..requests import indexes, lifecycle
from ..requests.events import Event
from ..requests.records import FORMAT, Request
from ..requests.transition import Transition
from ..rules.agents import Agent
from ..rules.facts import Facts, stored_facts, with_large_values
from ..sessions.store import SessionStore, session_plan
from ..steps import in_step
from . import admission
from .keyspace import Keyspace, Retention

RECENT_DECISIONS = 20

Command = tuple[object, ...]
"""A Redis command and its arguments."""


@dataclass(frozen=True)
class Loaded:
    """A request as it stood at `now`."""

    request: Request
    version: int
    now: float


class Store:
    """Loads requests, and commits their transitions."""

    def __init__(
        self,
        keyspace: Keyspace,
        retention: Retention,
        observe: Callable[[Transition], None],
        sessions: SessionStore | None = None,
    ) -> None:
        self._sessions = sessions
        self._keyspace = keyspace
        self._retention = retention
        self._observe = observe
        self.replication = keyspace.replication
        self.gathering = Gathering()
        self._load = keyspace.script("store/load")
        shared = (
            "jobs/_lanes",
            "store/_expiry",
            "audit/_stream",
            "audit/_counts",
            "allowances/_allowances",
            "calls/_markers",
            "sessions/_sessions",
        )
        self._commit = keyspace.script(*shared, "store/commit")
        self._create = keyspace.script(*shared, "store/_memory", "store/admit", "store/commit")

    async def load_all(self, ids: Sequence[str]) -> tuple[list[Loaded], float]:
        """Load those of the requests that exist, and the time. Raises `UnreadableRecord`."""
        found, now = await self._read(ids)
        for request_id, loaded in found.items():
            if loaded is None:
                raise UnreadableRecord(request_id)
        return list(filter(None, map(found.get, ids))), now

    async def load(self, request_id: str) -> Loaded:
        found, _ = await self.load_all([request_id])
        if not found:
            raise UnknownRequest(request_id)
        return found[0]

    async def load_to_deliver(self, request_id: str) -> Loaded:
        """Load a request, with an outcome only once a replica of Redis has it.

        Even a refusal waits, since its resume may carry the go-aheads of the same batch.
        """
        return await self.replication.confirmed(
            lambda: self.load(request_id), lambda loaded: loaded.request.outcome
        )

    async def get(self, request_id: str) -> Request:
        return (await self.load(request_id)).request

    async def get_all(self, ids: Sequence[str]) -> list[Request]:
        return [each.request for each in (await self.load_all(ids))[0]]

    async def get_readable(self, ids: Sequence[str]) -> dict[str, Request | None]:
        """Load requests for a list, which no record must break: an unreadable one is `None`."""
        found, _ = await self._read(ids)
        return {id: each.request if each else None for id, each in found.items()}

    async def load_readable(self, ids: Sequence[str]) -> dict[str, Loaded]:
        return {id: each for id, each in (await self._read(ids))[0].items() if each}

    async def _read(self, ids: Sequence[str]) -> tuple[dict[str, Loaded | None], float]:
        (seconds, microseconds), *found = await self._load(*ids)
        now = int(seconds) + int(microseconds) / 1e6
        parsed = ((id, _parse(*stored), int(version)) for id, version, *stored in found)
        return {id: Loaded(r, version, now) if r else None for id, r, version in parsed}, now

    async def graph_state(self, request_id: str) -> Any:
        stored = await self._keyspace.redis.get(self._keyspace.key("state", request_id))
        return from_json(stored) if stored else {}

    async def facts(self, request: Request) -> Facts:
        """Load all that rules read of a request. Raises `UnknownRequest`."""
        facts = stored_facts(request, await self.graph_state(request.id))
        if self._sessions and (answers := await self._sessions.answers_for(request)):
            facts["session"] = answers
        large = await self._large(request)
        return with_large_values(facts, **large) if large else facts

    async def large_values(self, request: Request) -> dict[str, Any]:
        """Load the whole of each argument that a call's card abridges. Raises `UnknownRequest`."""
        return dict((await self._large(request)).get("values", {}))

    async def _large(self, request: Request) -> Any:
        if not getattr(request.content, "large", None):
            return {}
        redis: Any = self._keyspace.redis
        if stored := await redis.hget(self._keyspace.key("request", request.id), "large"):
            return from_json(stored)
        raise UnknownRequest(request.id)

    async def conversation(self, request: Request) -> list[Turn]:
        redis: Any = self._keyspace.redis
        key = self._keyspace.key("messages", request.id)
        return turns(request, await redis.hgetall(key) if request.exchanges else {})

    async def create(self, request: Request, state: Any, agent: Agent | None) -> Request | None:
        """Store a new request within the agent's limits, or else the default ones.

        Returns `None` if it was there already. Raises `TooManyOpenRequests` or `Withheld`.
        """
        await in_step()
        step = lifecycle.opened(request, self.gathering.joining)
        agent = agent or Agent(request.agent)
        content = request.wire | {"tool_args": request.tool_args, "evidence": step.request.evidence}
        if request.earlier_content:
            content["earlier"] = content_to_wire(request.earlier_content)
        is_open = not step.request.outcome
        marker = marker_name(request.id) if request.call and request.call.is_named else ""
        asking = admission.asking_for(request.id, agent, is_open=is_open, marker=marker)
        arguments = await self._arguments(step, 0, _as_json(content), _as_json(state))
        large = [_as_json(request.large_values)] if request.large_values else []
        result = await self._create(*arguments, asking, *large)
        if isinstance(result, list):
            raise admission.refusal(agent, *result)
        if isinstance(result, int):
            raise allowances.withheld(step.charges, result)
        if result == "SESSION_MOVED":
            raise SessionMoved
        if result == "DIGEST_CLOSED":
            self.gathering.clear()
            return await self.create(request, state, agent)
        if result != "COMMITTED":
            return None
        self._observe(step)
        await in_step()
        return step.request

    async def apply(self, subject: str | Loaded, event: Event) -> Transition:
        """Apply an event to the request as it is now, however many others are doing the same.

        Pass a `Loaded` only if it was read when the event came: its time is taken for the event's.
        """
        loaded = await self.load(subject) if isinstance(subject, str) else subject
        is_paused = False
        while True:
            step = lifecycle.apply(loaded.request, event, loaded.now, is_paused=is_paused)
            if step.is_empty:
                return step
            result = await self._commit(*await self._arguments(step, loaded.version))
            if result == "COMMITTED":
                self._observe(step)
                return step
            if isinstance(result, int) and step.charges:
                raise allowances.withheld(step.charges, result)
            if result == "SESSION_MOVED":
                raise SessionMoved
            is_paused |= result == 0
            loaded = await self.load(loaded.request.id)

    async def attempt(self, subject: str | Loaded, event: Event) -> Request:
        """Apply an event for someone who is to be told if it is not accepted. Raises `Denied`."""
        # A failover must not reopen what they have stopped.
        step = await self.replication.confirmed(
            lambda: self.apply(subject, event), lambda step: step.request.is_stopped
        )
        if step.denial:
            raise step.denial
        return step.request

    async def _arguments(
        self, step: Transition, version: int, content: bytes = b"", state: bytes = b""
    ) -> tuple[bytes | str, ...]:
        """Return what `commit.lua` takes."""
        await in_step()
        record = "" if step.request is step.before else serialize(step.request, bool(step.before))
        commands = self.indexing(step.before, step.request) + self._conversing(step)
        commands += allowances.grant_counting(step, self._keyspace)
        if step.request.outcome:
            commands += [*self._expiry(step), *self._closing(step)]
        words = [[*map(str, command)] for command in commands]
        await in_step()
        return to_json(self._plan(step, version)), record, content, state, to_json(words)

    def _plan(self, step: Transition, version: int) -> dict[str, Any]:
        request = step.request
        about = {
            "at": round(step.now, 3),
            "request": request.id,
            "agent": request.agent,
            "key": request.question.hitl_key,
        }
        events = [about | event for event in step.audit]
        counts = counts_for(events, self._retention)
        return ({"counts": counts} if counts else {}) | {
            "id": request.id,
            "version": version,
            **allowances.spending(step),
            **_marking(step),
            **session_plan(step),
            **_first_digests(step),
            "audit": [to_json(event).decode() for event in events],
            "audit_retention": int(self._retention.audit * 1000),
            "jobs": [
                {"queue": job.queue, "lane": job.lane, "name": job.name, "priority": job.priority}
                | ({} if due is None else {"due": str(_milliseconds(due, step.now))})
                for job, due in step.work.items()
            ],
        }

    def indexing(self, before: Request | None, after: Request) -> list[Command]:
        """Return the commands that bring the indexes from one state of a request to the next."""
        old, new = indexes.entries(before), indexes.entries(after)
        prefix = self._keyspace.prefix
        commands: list[Command] = [
            ("ZREM", prefix + index, member) for index, member in old.keys() - new.keys()
        ]
        for (index, member), score in new.items():
            if old.get((index, member)) != score:
                commands.append(("ZADD", prefix + index, score, member))
                if index.startswith(indexes.EXPIRING):
                    commands.append(("EXPIRE", prefix + index, math.ceil(self._retention.finished)))
        return commands

    def _conversing(self, step: Transition) -> list[Command]:
        """Store new words, and wake the agent if it polls for them."""
        key, request_id = self._keyspace.key, step.request.id
        stored: list[Command] = [
            ("HSET", key("messages", request_id), name, text) for name, text in step.words.items()
        ]
        return stored and [*stored, ("PUBLISH", key("signals"), request_id)]

    def _expiry(self, step: Transition) -> list[Command]:
        key, kept = self._keyspace.key, self._retention
        lifetimes = dict.fromkeys(("request", "content", "state"), kept.finished)
        lifetimes["history"] = kept.audit
        if step.request.exchanges:
            lifetimes["messages"] = kept.finished
        was, becomes = (
            each is not None and indexes.stage(each) == "finished"
            for each in (step.before, step.request)
        )
        if was == becomes:
            return []
        if was:
            return [("PERSIST", key(part, step.request.id)) for part in lifetimes]
        return [
            *(
                ("ZREMRANGEBYSCORE", key(index), "-inf", step.now - kept.finished)
                for index in indexes.of_stage(step.request)
            ),
            *(
                ("PEXPIRE", key(part, step.request.id), math.ceil(seconds * 1000))
                for part, seconds in lifetimes.items()
            ),
        ]

    def _closing(self, step: Transition) -> list[Command]:
        """Wake whoever waits for the outcome, and note it among its responders' decisions."""
        request, key = step.request, self._keyspace.key
        if request.outcome is None or (step.before and step.before.outcome):
            return []
        commands: list[Command] = [("PUBLISH", key("signals"), request.id)]
        for responder in request.outcome.responders if request.outcome.source == "human" else ():
            decisions = key("decisions", responder.id)
            commands += [
                ("LPUSH", decisions, request.id),
                ("LTRIM", decisions, 0, RECENT_DECISIONS - 1),
                ("EXPIRE", decisions, math.ceil(self._retention.finished)),
            ]
        return commands


def _marking(step: Transition) -> dict[str, Any]:
    if (marker := marker_for(step.request)) == marker_for(step.before) or marker is None:
        return {}
    return {"marker": [marker_name(step.request.id), str(marker)]}


def _first_digests(step: Transition) -> dict[str, Any]:
    """Name the indexes of the digests that a new request starts in, which must still be open."""
    cards = () if step.before else step.request.cards
    found = [category_index(card.in_digest, "open") for card in cards if card.in_digest]
    return {"digests": found} if found else {}


def _milliseconds(due: float, now: float) -> int:
    """Round a due time: down if it has come, and up if not, so that no timer is early."""
    return math.ceil(due * 1000) if due > now else math.floor(due * 1000)


def _as_json(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="strings")


def serialize(request: Request, must_check: bool = True) -> str:
    """Return a request's record as it is stored."""
    fields = request.model_dump(mode="json", exclude_defaults=True)
    if must_check:
        # An event's values go in unchecked, and a record that cannot be read back is lost for good.
        Request.model_validate({**fields, "content": request.content})
    return to_json({"format": FORMAT, **fields}).decode()


def _parse(record: str, content: str) -> Request | None:
    """Parse a stored request. Returns `None` for a later format, or a value unknown to us."""
    with suppress(ValueError, KeyError, TypeError):
        if (fields := from_json(record))["format"] <= FORMAT:
            wire = from_json(content)
            fields["evidence"] = wire.pop("evidence", None)
            kind = CallContent if "call" in fields else None
            fields |= {"content": content_from_wire(wire, kind), "tool_args": wire.get("tool_args")}
            if "earlier" in wire:
                fields["earlier_content"] = content_from_wire(wire["earlier"])
            return Request.model_validate(fields)
    return None
