"""Pushing an outcome to its agent, and retrying until it is there or a day has passed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import structlog

from ..errors import AgentUnreachable
from ..jobs.queues import DONE, Next, backoff
from ..jobs.schedule import Job
from ..metrics import Metrics
from ..requests import events
from ..requests.records import DeliveryState, Request
from ..rules.agents import Agent, Policy
from ..store.commit import Store

log = structlog.get_logger()

PATIENCE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Progress:
    """Where a delivery stands. `missed`: the graph was resumed, yet still asks this question."""

    state: DeliveryState | Literal["missed"]
    reason: str | None = None
    needs_people: bool = False
    """It waits for other answers, which may take any time."""
    reason_code: str | None = None


class DeliveryMethod(Protocol):
    async def deliver(self, request: Request, agent: Agent) -> Progress | None:
        """Take one step that is safe to repeat. `None` means that this is not its to deliver.

        Raises `AgentUnreachable`.
        """


@dataclass
class Dispatcher:
    _store: Store
    _policy: Callable[[], Policy]
    _methods: Sequence[DeliveryMethod]
    _metrics: Metrics

    async def deliver(self, job: Job) -> Next:
        loaded = await self._store.load_to_deliver(job.request_id)
        request, delivery = loaded.request, loaded.request.delivery
        if not request.outcome or (delivery and not delivery.is_under_way):
            return DONE
        age = loaded.now - (delivery.since if delivery else request.outcome.at)
        try:
            progress, wait = await self._step(request), backoff(age, 0.1, 30)
        except AgentUnreachable as error:
            log.warning("agent_unreachable", agent=request.agent, error=str(error))
            self._metrics.delivery_errors.labels(request.agent).inc()
            progress, wait = Progress("waiting", str(error)), backoff(age, 0.5, 300)
        if progress is None:
            return DONE
        is_overdue = age > PATIENCE_SECONDS and not progress.needs_people
        if progress.state in ("waiting", "sent") and is_overdue:
            was_sent = progress.state == "sent" or (delivery and delivery.state == "sent")
            progress = Progress("delivered") if was_sent else Progress("failed", progress.reason)
        await self._note(request, progress)
        return Next(retry=wait) if progress.state in ("waiting", "sent") else DONE

    async def _step(self, request: Request) -> Progress | None:
        agent = self._policy().agents.get(request.agent)
        if agent is None:
            raise AgentUnreachable(f"agent {request.agent} is not in the gateway's configuration")
        for method in self._methods:
            if progress := await method.deliver(request, agent):
                return progress
        return None

    async def _note(self, request: Request, progress: Progress) -> None:
        event: events.Event
        if progress.state == "waiting":
            return
        if request.delivery is None:
            if progress.state != "failed":
                return
            event = events.Alerted(f"The agent was not told of the withdrawal: {progress.reason}")
        elif progress.state == "missed":
            event = events.AnswerMissed(request.delivery.round)
        else:
            event = events.DeliveryMoved(
                progress.state, progress.reason, request.delivery.round, progress.reason_code
            )
        await self._store.apply(request.id, event)
