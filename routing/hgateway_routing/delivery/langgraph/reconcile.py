"""Reading one thread of a LangGraph server, and making its cards match it."""

from dataclasses import dataclass

import structlog

from hgateway_sdk._shared import Reason

from ...errors import ThreadGone, TooManyOpenRequests, Unroutable
from ...jobs.alerts import Alerts
from ...jobs.queues import Queues
from ...jobs.schedule import inspection_job
from ...requests import events
from ...requests.queries import Queries
from ...requests.records import Request
from ...rules.agents import Agent
from ...store.commit import Store
from .client import Interrupt, Snapshot, Thread
from .interrupts import WatchedInterrupts
from .resume import Resumer
from .runs import Run
from .stalls import alert_of_unlisted, waits

log = structlog.get_logger()


def is_on_server(request: Request) -> bool:
    """Say whether the request is about a thread of the agent's server, and not from elsewhere."""
    return bool(request.run_id) and not (request.pickup.fetch or request.pickup.queue)


@dataclass
class Reconciler:
    _store: Store
    _queries: Queries
    _queues: Queues
    _alerts: Alerts
    _resumer: Resumer
    _interrupts: WatchedInterrupts

    async def reconcile(self, agent: Agent, thread_id: str, thread: Thread) -> bool:
        """Make a thread's cards match it, and return False if a question is left to ask.

        Raises `ThreadBusy` or `AgentUnreachable`.
        """
        # Listed first: a request made after the snapshot would look as if the thread had left it.
        open_ids = await self._queries.open_on_thread(agent.name, thread_id)
        requests = list(filter(is_on_server, await self._store.get_all(open_ids)))
        if not requests and not agent.watch:
            return True
        try:
            latest, snapshot = await thread.at_rest()
        except ThreadGone:
            for request in requests:
                # The gateway's key may have lost its access, and then no answer would arrive.
                problem = f"It is being withdrawn: {Reason.THREAD_GONE.sentence}."
                await self._store.apply(request.id, events.Alerted(problem))
                await self._withdraw(request, Reason.THREAD_GONE)
            return True
        for request in requests:
            if reason := await self._resumer.why_unwanted(request, snapshot):
                await self._withdraw(request, reason)
        await alert_of_unlisted(self._alerts, agent, thread_id, snapshot)
        if not agent.watch:
            return True
        # A resume takes its assistant and context from a run, and a copied thread has none.
        asked = [
            await self._ask(agent, thread_id, latest, each, snapshot)
            for each in snapshot.interrupts
            if latest and each.is_foreign and each.is_sure(latest)
        ]
        has_card = await self._queries.open_on_thread(agent.name, thread_id)
        if snapshot.waits_after(latest) and all(asked) and not has_card:
            await self._queues.schedule(inspection_job(agent.name, thread_id))
        return all(asked)

    async def _ask(
        self, agent: Agent, thread_id: str, run: Run, interrupt: Interrupt, snapshot: Snapshot
    ) -> bool:
        async def alert(event: str, why: str) -> None:
            problem = waits(thread_id, f"in {interrupt.node}", why)
            if await self._alerts.once(agent.name, problem, (event, thread_id, interrupt.id)):
                log.warning(event, agent=agent.name, thread_id=thread_id, node=interrupt.node)

        try:
            dialogue = await self._interrupts.follow(agent, thread_id, run, interrupt, snapshot)
        except (Unroutable, TooManyOpenRequests) as error:
            await alert("interrupt_not_asked", f"It is asked as soon as it can be: {error}")
            return False
        if dialogue is None:
            await alert(
                "interrupt_unknown",
                "Its interrupt has no known shape. Give it a simple response_schema, "
                "or none and set watch.approve and watch.reject.",
            )
        return True

    async def _withdraw(self, request: Request, reason: Reason) -> None:
        await self._store.apply(request.id, events.Withdrawn("gateway", **reason.fields))
