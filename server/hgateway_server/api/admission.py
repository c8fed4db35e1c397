"""Limiting how much of the agents' work a replica takes on. The rest is told when to retry.

Registrations, large calls, long polls, what is relayed to MCP servers and all other calls have a
limit each, so that a flood of one kind stops no other. Clicks and probes need none.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import prometheus_client
import structlog
from aiohttp import web
from pydantic_core import to_json

from hgateway_routing.core import Core
from hgateway_routing.requests.base import agent_in
from hgateway_routing.rules.agents import Agent
from hgateway_routing.steps import Cohorts
from hgateway_sdk._shared import MAX_BODY_BYTES, MAX_CALL_BYTES

from ..process import file_limit
from .common import Overloaded, bearer_token, explain
from .routes import Gate, HttpCall, Proceed

log = structlog.get_logger()

REGISTRATION_BYTES = 16 * 1024 * 1024
LARGE_CALL_BYTES = 256 * 1024 * 1024
OTHER_BYTES = 16 * 1024 * 1024
RELAYED_BYTES = 256 * 1024 * 1024
MOST_POLLS = 20_000

# What a small body counts as, which bounds their number too.
_LEAST_BYTES = 8 * 1024
_LEAST_OTHER_BYTES = 1024
# A click's calls to Redis queue behind those of this many of each agent's, of either kind.
_AT_WORK = 32
_USUAL_FILE_LIMIT = 4096
_WARN_EVERY_SECONDS = 60
_SHORTEST_PAUSE_SECONDS = 0.1
# Or nginx would hold the blanks back.
_POLL_HEADERS = {"Content-Type": "application/json", "X-Accel-Buffering": "no"}


class Capacity:
    """A bounded resource, of which an agent may hold `ratio` times what it leaves free.

    With a ratio of 1, one busy agent gets half, and two settle at a third each. Each person
    with a personal key counts as an agent, by their scope.
    """

    def __init__(
        self, what: str, size: int, ratio: int, retry_after: int, shed: prometheus_client.Counter
    ) -> None:
        self._what, self._free, self._ratio = what, size, ratio
        self._retry_after, self._shed = retry_after, shed
        self._held: Counter[str] = Counter()
        self._warned_at = -math.inf

    def holding(self, agent: str, amount: int) -> "Hold":
        """Take this much for a `with` block, or raise `Overloaded`."""
        return Hold(self, agent).take(amount)

    def take(self, agent: str, amount: int) -> None:
        if self._held[agent] + amount > self._ratio * (self._free - amount):
            self._note_shed(agent_in(agent))
            raise Overloaded(self._what, self._retry_after)
        self._held[agent] += amount
        self._free -= amount

    def give_back(self, agent: str, amount: int) -> None:
        self._held[agent] -= amount
        self._free += amount

    def _note_shed(self, agent: str) -> None:
        self._shed.labels(agent, self._what).inc()
        if time.monotonic() - self._warned_at > _WARN_EVERY_SECONDS:
            self._warned_at = time.monotonic()
            log.warning("overloaded", agent=agent, shedding=self._what)


class Hold:
    """What one call has taken of a capacity. The end of its `with` block gives that back."""

    def __init__(self, capacity: Capacity, agent: str) -> None:
        self._capacity, self._agent, self._amount = capacity, agent, 0

    def take(self, amount: int) -> Self:
        self._capacity.take(self._agent, amount)
        self._amount += amount
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._capacity.give_back(self._agent, self._amount)


class Admission:
    """Decides whether and when each of an agent's HTTP calls proceeds."""

    def __init__(self, core: Core) -> None:
        shed = prometheus_client.Counter(
            "hgateway_shed",
            "Calls turned away for want of room.",
            ["agent", "what"],
            registry=core.metrics.registry,
        )
        self._registrations = Capacity("registrations", REGISTRATION_BYTES, 1, 1, shed)
        self._large = Capacity("large calls", LARGE_CALL_BYTES, 1, 5, shed)
        self._polls = Capacity("polls", _room_for_polls(), 4, 5, shed)
        self._relayed = Capacity("MCP messages", RELAYED_BYTES, 1, 1, shed)
        self._others = Capacity("other calls", OTHER_BYTES, 1, 1, shed)
        self._cohorts = Cohorts()
        self._at_work = defaultdict[tuple[str, bool], asyncio.Semaphore](
            lambda: asyncio.Semaphore(_AT_WORK)
        )

    def gate(self, route: str) -> Gate:
        """Return the gate for a route. One that is not named here is bounded too."""
        polls = dict.fromkeys(("fetch", "claim", "question", "claimQuestion"), self._poll)
        gates: dict[str, Gate] = {"register": self._register, "call": self._call, **polls}
        return gates.get(route, self._other)

    @contextmanager
    def relaying(self, agent: str, http: web.Request) -> Iterator[Callable[[], object]]:
        """Hold room for a relayed request's body and two sockets. Raises `Overloaded`.

        Yields the `on_large` of `read_body`.
        """
        with (
            self._polls.holding(agent, 2),
            self.buffering(agent, _weight(http)),
            Hold(self._large, agent) as large,
        ):
            yield lambda: large.take(_weight(http, most=MAX_CALL_BYTES))

    def buffering(self, agent: str, size: int) -> Hold:
        return self._relayed.holding(agent, size)

    def turn(self, agent: str, *, to_ask: bool = True) -> asyncio.Semaphore:
        """Return the semaphore for an agent's work. Settling requests has one apart from asking."""
        return self._at_work[agent, to_ask]

    async def _call(self, call: HttpCall[Agent], proceed: Proceed) -> Any:
        with Hold(self._large, call.caller.scope) as large:

            def on_large() -> None:
                large.take(_weight(call.http, most=MAX_CALL_BYTES))

            status = await self._register(call, proceed, MAX_CALL_BYTES, on_large)
            call.drop_body()
            return await self._poll(call, call.then) if call.then else status

    async def _register(
        self,
        call: HttpCall[Agent],
        proceed: Proceed,
        most: int = MAX_BODY_BYTES,
        on_large: Callable[[], object] | None = None,
    ) -> Any:
        agent = call.caller.name
        with self._registrations.holding(call.caller.scope, _weight(call.http)):
            try:
                # Read first, so that a slow sender keeps no other from its turn.
                await call.read(most, on_large)
                async with self.turn(agent):
                    await self._cohorts.start()
                    return await proceed()
            except Exception as error:
                key = _text(call.sent, "hitl_key") or _text(call.sent, "tool")
                thread_id = _thread_id(call.sent) or _text(call.sent, "session")
                async with self.turn(agent):
                    await call.core.activity.note_refusal(
                        agent, key, thread_id, str(explain(error))
                    )
                raise

    async def _other(self, call: HttpCall[Agent], proceed: Proceed) -> Any:
        agent = call.caller.name
        with self._others.holding(call.caller.scope, _weight(call.http, _LEAST_OTHER_BYTES)):
            await call.read()
            async with self.turn(agent, to_ask=False):
                return await proceed()

    async def _poll(self, call: HttpCall[Agent], proceed: Proceed) -> Any:
        if not call.query.wait:
            return await proceed()

        async def poll() -> Any:
            found = await proceed()
            if call.caller.owner:
                # The key may have ended meanwhile.
                await call.core.keys.agent_with(bearer_token(call.http))
            return found

        with self._polls.holding(call.caller.scope, 1):
            if call.query.keep_alive > call.query.wait:
                return await kept_alive(call.http, poll(), every=call.query.wait)
            return await poll()


def _room_for_polls() -> int:
    """Return how many polls may wait. Each has a socket; a quarter of the files are kept back."""
    files = file_limit()
    room = min(files * 3 // 4, MOST_POLLS)
    if files < _USUAL_FILE_LIMIT:
        remedy = "Raise the hard limit: `ulimit -n`, LimitNOFILE or Docker's `--ulimit nofile`."
        log.warning("open_file_limit_low", limit=files, most_polls=room, remedy=remedy)
    return room


def _weight(http: web.Request, least: int = _LEAST_BYTES, most: int = MAX_BODY_BYTES) -> int:
    """Return the bytes that a body counts as: the most, if it is chunked or compressed."""
    if not http.body_exists:
        return least
    if http.content_length is None or "Content-Encoding" in http.headers:
        return most
    return min(max(http.content_length, least), most)


def _thread_id(sent: Any) -> str | None:
    return _text(sent.get("runtime"), "thread_id") if isinstance(sent, dict) else None


def _text(part: Any, name: str) -> str | None:
    """Return a field as text, from a body that has not been validated."""
    value = part.get(name) if isinstance(part, dict) else None
    return str(value) if isinstance(value, str | int) else None


async def kept_alive(http: web.Request, poll: Awaitable[Any], every: float) -> Any:
    """Await a poll, and send a blank every so often so that proxies keep it open.

    Returns the poll's result if it came before the first blank, or else the finished response.
    """
    polling, every = asyncio.ensure_future(poll), max(every, _SHORTEST_PAUSE_SECONDS)
    try:
        await asyncio.wait([polling], timeout=every)
        if polling.done():
            return polling.result()
        response = web.StreamResponse(headers=_POLL_HEADERS)
        with suppress(ConnectionError):
            await response.prepare(http)
            while not polling.done():
                await response.write(b" ")
                await asyncio.wait([polling], timeout=every)
            if isinstance(error := polling.exception(), Exception):
                _break_off(http, error)
            else:
                await response.write_eof(to_json(polling.result()))
        return response
    finally:
        polling.cancel()


def _break_off(http: web.Request, error: Exception) -> None:
    """Hang up after the 200 has been sent. The client polls again, and gets the error then."""
    failure = explain(error)
    cause = error if failure.status == 500 else None
    log.warning("poll_broken_off", route=http.path[:200], code=failure.code, exc_info=cause)
    if http.transport:
        http.transport.abort()
