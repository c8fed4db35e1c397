"""Threads that wait with no card open: each is asked again where that is safe, or alerted on.

The job runs in the thread's lane, so no answer is delivered to the thread meanwhile.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from hgateway_sdk._shared import Reason, marked_request, raised_by_task

from ...errors import AgentUnreachable, ThreadBusy, ThreadGone
from ...jobs.alerts import QUIET_SECONDS, Alerts
from ...jobs.queues import DONE, Next, Queues
from ...jobs.schedule import Job, inspection_job
from ...requests.queries import Queries
from ...requests.records import Request
from ...rules.agents import Agent, Policy
from ...store.commit import Store
from ...store.keyspace import Keyspace
from .client import Interrupt, Servers, Snapshot, Thread
from .interrupts import WatchedInterrupts
from .runs import Run, asking_again
from .users import Users

log = structlog.get_logger()

GRACE_SECONDS = 3.0
"""How long a thread must hold still. Whoever updates or stops one often runs it straight after."""

_UNREACHABLE_SECONDS = 30.0
_MOST_UPDATES = 20


@dataclass
class Stalls:
    _keyspace: Keyspace
    _store: Store
    _queries: Queries
    _queues: Queues
    _alerts: Alerts
    _servers: Servers
    _users: Users
    _interrupts: WatchedInterrupts
    _policy: Callable[[], Policy]

    async def inspect(self, job: Job) -> Next:
        name, _, thread_id = job.lane.partition("/")
        agent = self._policy().agents.get(name)
        if not (agent and agent.langgraph) or await self._queries.open_on_thread(name, thread_id):
            return DONE
        in_lane = await self._store.get_all(await self._queries.in_lane(job))
        if any(each.delivery and each.delivery.is_under_way for each in in_lane):
            return Next(retry=GRACE_SECONDS)
        try:
            return await self._inspect(job, agent, self._servers.thread(agent.langgraph, thread_id))
        except ThreadBusy:
            return Next(retry=GRACE_SECONDS)
        except ThreadGone:
            return DONE
        except AgentUnreachable as error:
            log.warning("thread_unread", thread_id=thread_id, error=str(error))
            return Next(retry=_UNREACHABLE_SECONDS)

    async def _inspect(self, job: Job, agent: Agent, thread: Thread) -> Next:
        latest, snapshot = await thread.at_rest()
        await alert_of_unlisted(self._alerts, agent, thread.id, snapshot)
        if not snapshot.waits_after(latest):
            return DONE
        seen = _fingerprint(latest, snapshot)
        if job.request_id != seen:
            again = inspection_job(agent.name, thread.id, seen)
            await self._queues.schedule(again, after=GRACE_SECONDS)
        elif snapshot.interrupts:
            for interrupt in snapshot.interrupts:
                if why := await self._why_unasked(agent, thread, latest, interrupt, snapshot):
                    problem = waits(thread.id, f"in {interrupt.node}", why)
                    await self._alerts.once(agent.name, problem, (thread.id, interrupt.identity))
        elif latest and await self._may_ask_again(agent, thread, snapshot):
            await self._users.start(agent, thread, latest, asking_again(latest))
            log.info("asked_again", agent=agent.name, thread_id=thread.id)
            # To see whether it does ask.
            return Next(retry=GRACE_SECONDS)
        else:
            cause = "Its state was updated" if snapshot.is_update else "It is at a breakpoint"
            nodes = ", ".join(dict.fromkeys(name for name, _ in snapshot.steps))
            why = f"{cause}. To let it go on, run it with no input."
            problem = waits(thread.id, f"before {nodes[:100]}", why)
            await self._alerts.once(agent.name, problem, (thread.id, snapshot.checkpoint_id))
        return DONE

    async def _why_unasked(
        self, agent: Agent, thread: Thread, run: Run | None, interrupt: Interrupt, state: Snapshot
    ) -> str | None:
        """Say why an interrupt has no card. `None` if a card or another alert sees to it."""
        if run is None:
            return "It has no run to resume, as after a copy. Run it with no input."
        requests = await self._requests(agent, thread, interrupt, state)
        if any(map(_has_alerted, requests)) or not interrupt.is_sure(run):
            return None
        for request in requests:
            if request.state == "withdrawn":
                by_person = request.outcome and request.outcome.source == "human"
                closed = "refused" if by_person else "withdrawn"
                return (
                    f"Request {request.id} was {closed}. Resume it yourself, or give it new input."
                )
        if agent.watch and interrupt.is_foreign:
            return None
        if interrupt.is_foreign:
            return "The gateway was not asked. Resume it yourself, or set `watch` for the agent."
        return "The gateway has no open request for its question. Run it with no input."

    async def _may_ask_again(self, agent: Agent, thread: Thread, snapshot: Snapshot) -> bool:
        """Whether an update dropped our questions, and the next step is only to ask them."""
        before = await _before_updates(thread, snapshot)
        if before is None or not _only_asks(before) or before.steps != snapshot.steps:
            return False
        for interrupt in before.interrupts:
            requests = await self._requests(agent, thread, interrupt, before)
            is_ours = requests or self._interrupts.would_ask(agent, interrupt, before)
            # With the new state the node may not ask, and would then act against the answer.
            if not is_ours or any(map(_was_stopped, requests)):
                return False
        # Never twice, even if a try seems lost: a late one could run past where the first stopped.
        key = self._keyspace.key("asked_again", agent.name, thread.id, snapshot.checkpoint_id)
        return bool(await self._keyspace.redis.set(key, "", nx=True, ex=QUIET_SECONDS))

    async def _requests(
        self, agent: Agent, thread: Thread, interrupt: Interrupt, snapshot: Snapshot
    ) -> list[Request]:
        if request_id := marked_request(interrupt.value):
            found = await self._store.get_all([request_id])
            return [e for e in found if (e.agent, e.thread_id) == (agent.name, thread.id)]
        return await self._interrupts.made_for(agent, thread.id, interrupt, snapshot)


def waits(thread_id: str, where: str, why: str) -> str:
    return f"Thread {thread_id} waits {where}, with no card for that. {why}"


async def alert_of_unlisted(alerts: Alerts, agent: Agent, thread_id: str, state: Snapshot) -> None:
    """Alert once of each interrupt that the thread's state leaves out, so that no card can fit."""
    why = "The server does not show its question. Resume it yourself, or give it new input."
    for task_id in state.unlisted_tasks:
        problem = waits(thread_id, "in a node that Command(goto=...) sent it to", why)
        await alerts.once(agent.name, problem, (thread_id, task_id))


async def _before_updates(thread: Thread, snapshot: Snapshot) -> Snapshot | None:
    """Find the pause that `update_state` has done away with, if that is what happened."""
    for _ in range(_MOST_UPDATES):
        if not (snapshot.is_update and snapshot.parent_id):
            return None
        snapshot = await thread.snapshot(snapshot.parent_id)
        if snapshot.interrupts:
            return snapshot
    return None


def _only_asks(paused: Snapshot) -> bool:
    """Say whether the step only asks. An update reruns its finished tasks and subgraphs too."""
    return paused.tasks == {each.task_id for each in paused.interrupts} and all(
        raised_by_task(each.id, f"{each.node}:{each.task_id}") and not each.task_failed
        for each in paused.interrupts
    )


def _was_stopped(request: Request) -> bool:
    code = request.outcome and request.outcome.reason_code
    return request.is_overruled or (request.state == "withdrawn" and code != Reason.STATE_UPDATED)


def _has_alerted(request: Request) -> bool:
    delivery = request.delivery
    return request.is_not_to_resume or (delivery is not None and delivery.state == "failed")


def _fingerprint(latest: Run | None, snapshot: Snapshot) -> str:
    place = snapshot.checkpoint_id, latest and latest["run_id"]
    return "seen_" + hashlib.sha256(repr(place).encode()).hexdigest()[:16]
