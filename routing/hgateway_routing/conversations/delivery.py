"""Getting people's questions to their agent, by push, poll or claim, and taking its replies."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Protocol

import structlog

from hgateway_sdk import QuestionedRequest
from hgateway_sdk._shared import AgentReply, Masking, NextQuestion, summarised

from ..delivery.pickup import Pickups
from ..errors import AgentUnreachable, Denied
from ..jobs.queues import DONE, Lease, Next, Queues
from ..jobs.schedule import Job, question_queue
from ..requests import events
from ..requests.records import Request
from ..rules.agents import Agent, Policy
from ..store.commit import Store
from .lifecycle import REPLY_SECONDS
from .records import Exchange

log = structlog.get_logger()

RETRY_SECONDS = 3.0
OFFERED_AGAIN_SECONDS = REPLY_SECONDS / 2
"""A question that a worker took goes to the next after this long, in case the first has died."""


class QuestionSender(Protocol):
    async def explain(self, asked: QuestionedRequest, agent: Agent) -> str | None:
        """Send a question, and return the reply if it comes this way. Raises `AgentUnreachable`."""


@dataclass
class Questions:
    """Hands people's questions to agents. To an agent, another's request does not exist."""

    _store: Store
    _pickups: Pickups
    _queues: Queues
    _policy: Callable[[], Policy]
    _masking: Masking

    async def fetch(self, agent: Agent, request_id: str, after: int, wait: float) -> NextQuestion:
        """Wait until a question later than `after` is open, the request closes, or time is up."""

        async def look(request: Request) -> tuple[NextQuestion, bool]:
            waiting = [e for e in request.exchanges[after:] if e.due and e.is_fetched]
            told = await self._told(request, waiting[0]) if waiting else None
            is_open = request.outcome is None
            return NextQuestion(is_open=is_open, next=told), bool(told) or not is_open

        return await self._pickups.poll(agent, request_id, wait, look)

    async def claim(
        self, agent: Agent, name: str, wait: float, is_wanted: Callable[[], bool]
    ) -> NextQuestion:
        """Hand a question to one of a queue's workers."""

        async def take(lease: Lease) -> QuestionedRequest | None:
            asked = await self._waiting(lease.job)
            await self._queues.finish(lease, Next(retry=OFFERED_AGAIN_SECONDS) if asked else DONE)
            return asked

        queue = question_queue(agent.scope, name)
        asked = await self._pickups.poll_queue(agent, queue, wait, is_wanted, take)
        return NextQuestion(is_open=True, next=asked)

    async def reply(self, agent: Agent, request_id: str, reply: AgentReply) -> None:
        """Take an agent's reply. Raises `Denied` if it is for no question, or comes too late."""
        await self._pickups.own(agent, request_id)
        text = summarised(reply.text, self._masking).strip()
        await self._store.attempt(request_id, events.AgentReplied(reply.question_id, text))

    async def push(self, explainers: Sequence[QuestionSender], job: Job) -> Next:
        """Send a question to its agent, again and again until its time is up."""
        request = await self._store.get(job.request_id)
        agent, asked = self._policy().agents.get(request.agent), await self._waiting(job)
        if not (agent and asked):
            return DONE
        try:
            for explainer in explainers:
                text = await asyncio.wait_for(explainer.explain(asked, agent), REPLY_SECONDS)
                if text is not None:
                    # The request may have closed meanwhile.
                    with suppress(Denied):
                        reply = AgentReply(text=text, question_id=job.index)
                        await self.reply(agent, request.id, reply)
        except TimeoutError:
            log.warning("question_undelivered", agent=agent.name, error="it took too long")
        except AgentUnreachable as error:
            log.warning("question_undelivered", agent=agent.name, error=str(error))
            if _may_pass(error):
                return Next(retry=RETRY_SECONDS)
            await self._store.apply(request.id, events.AgentReplied(job.index, "", str(error)))
        return DONE

    async def _waiting(self, job: Job) -> QuestionedRequest | None:
        for request in await self._store.get_all([job.request_id]):
            if (exchange := request.exchanges[job.index - 1]).due:
                return await self._told(request, exchange)
        return None

    async def _told(self, request: Request, exchange: Exchange) -> QuestionedRequest:
        state, turns = await asyncio.gather(
            self._store.graph_state(request.id), self._store.conversation(request)
        )
        *earlier, turn = turns[: exchange.number]
        return QuestionedRequest(
            hitl_instance_id=request.id,
            hitl_key=request.question.hitl_key,
            thread_id=request.thread_id,
            content=request.wire,
            state=state,
            question_id=turn.number,
            question=turn.question,
            asked_by={"id": turn.asker.id, "name": turn.asker.name},
            reply_by=datetime.fromtimestamp(exchange.due or 0, UTC),
            earlier=[{"question": each.question, "reply": each.reply} for each in earlier],
        )


def _may_pass(error: AgentUnreachable) -> bool:
    """Say whether a retry could help. A person is waiting, so other failures are told at once."""
    return error.status is None or error.status in (408, 429) or error.status >= 500
