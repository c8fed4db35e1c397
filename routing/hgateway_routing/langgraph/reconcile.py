"""Reading one thread of a LangGraph server, and making its cards match it."""

from dataclasses import dataclass
from typing import Any

import structlog

from hgateway_sdk._protocol import Reason, marked_request, unregistered

from ..errors import ThreadBusy, ThreadGone, TooManyOpenRequests, Unroutable
from ..policy.agents import Agent
from ..request import events
from ..request.records import Request
from ..store.keyspace import Keyspace
from ..store.queries import Queries
from ..store.requests import Store
from .client import Interrupt, Run, Snapshot, Thread, is_under_way
from .interrupts import WatchedInterrupts
from .resume import Resumer

log = structlog.get_logger()

_QUIET_SECONDS = 30 * 86400


def is_on_server(request: Request) -> bool:
    """An agent with a server can ask from elsewhere too, about threads that the server lacks."""
    return bool(request.run_id) and not (request.pickup.fetch or request.pickup.queue)


@dataclass
class Reconciler:
    _keyspace: Keyspace
    _store: Store
    _queries: Queries
    _resumer: Resumer
    _interrupts: WatchedInterrupts

    async def reconcile(self, agent: Agent, thread_id: str, thread: Thread) -> bool:
        """Returns False if a question is left to ask. Raises `ThreadBusy` or `AgentUnreachable`."""
        # Listed first: a request made after the snapshot would look as if the thread had left it.
        open_ids = await self._queries.open_on_thread(agent.name, thread_id)
        requests = list(filter(is_on_server, await self._store.get_all(open_ids)))
        if not requests and not agent.watch:
            return True
        try:
            latest, snapshot = await _at_rest(thread)
        except ThreadGone:
            for request in requests:
                # The gateway's key may have lost its access, and then no answer would arrive.
                problem = f"It is being withdrawn: {Reason.THREAD_GONE.sentence}."
                await self._store.apply(request.id, events.Alerted(problem))
                await self._withdraw(request, Reason.THREAD_GONE)
            return True
        for request in requests:
            if await self._resumer.has_moved_on(request, snapshot):
                await self._withdraw(request, Reason.MOVED_ON)
        # A resume takes its assistant and context from a run, and a copied thread has none.
        if not agent.watch or latest is None:
            return True
        interrupts = [
            each for each in snapshot.interrupts if _is_foreign(each) and each.is_sure(latest)
        ]
        asked = [await self._ask(agent, thread_id, latest, each, snapshot) for each in interrupts]
        return all(asked)

    async def _ask(
        self, agent: Agent, thread_id: str, run: Run, interrupt: Interrupt, snapshot: Snapshot
    ) -> bool:
        about = {"agent": agent.name, "thread_id": thread_id, "node": interrupt.node}
        try:
            dialogue = await self._interrupts.follow(
                agent, thread_id, run["run_id"], interrupt, snapshot
            )
        except (Unroutable, TooManyOpenRequests) as error:
            await self._log_once("interrupt_not_asked", interrupt, error=str(error), **about)
            return False
        if dialogue is None:
            remedy = "give it a simple response_schema, or none and set watch.approve and .reject"
            await self._log_once("interrupt_unknown", interrupt, remedy=remedy, **about)
        return True

    async def _withdraw(self, request: Request, reason: Reason) -> None:
        await self._store.apply(request.id, events.Withdrawn("gateway", **reason.fields))

    async def _log_once(self, event: str, interrupt: Interrupt, **fields: Any) -> None:
        key = self._keyspace.key("logged", event, interrupt.identity)
        if await self._keyspace.redis.set(key, "", nx=True, ex=_QUIET_SECONDS):
            log.warning(event, **fields)


async def _at_rest(thread: Thread) -> tuple[Run | None, Snapshot]:
    """The latest run and the state that it left. During a run, the state can say anything."""
    runs = await thread.latest_runs()
    if any(map(is_under_way, runs)):
        raise ThreadBusy
    snapshot = await thread.snapshot()
    if [run["run_id"] for run in await thread.latest_runs()] != [run["run_id"] for run in runs]:
        raise ThreadBusy
    return next(iter(runs), None), snapshot


def _is_foreign(interrupt: Interrupt) -> bool:
    return not marked_request(interrupt.value) and not unregistered(interrupt.value)
