"""The requests for interrupts that the gateway finds in graphs that know nothing of it."""

from dataclasses import asdict

from hgateway_sdk._content_base import content_to_wire
from hgateway_sdk._drivers.dialogue import MOVED_ON, Ask, Standing, standing
from hgateway_sdk._langgraph.interrupts import shapes
from hgateway_sdk._masking import Masking
from hgateway_sdk._state import outgoing_state
from hgateway_sdk._wire import Question, Registration, Runtime, Status, content_digest

from ..actions.agents import Intake
from ..policy.agents import Agent
from ..request import events
from ..request.records import Request, request_id
from ..store.requests import Store
from .client import Pause, Snapshot


class Watched:
    def __init__(self, store: Store, intake: Intake, masking: Masking) -> None:
        self._store = store
        self._intake = intake
        self._masking = masking

    async def standing(
        self, agent: Agent, thread_id: str, run_id: str, pause: Pause, snapshot: Snapshot
    ) -> Standing | None:
        """Ask what is still to be asked about an interrupt. `None` if its shape is unknown.

        Raises `Unroutable` or `TooManyOpenRequests`.
        """
        stated = agent.watch.answers if agent.watch else None
        value, schema = pause.value, pause.response_schema
        dialogue = shapes.dialogue(value, schema, pause.node, self._masking, stated)
        if dialogue is None:
            return None

        async def look_up(question: Question, ask: Ask) -> Status:
            for request in await self._store.get_all([request_id(agent.name, thread_id, question)]):
                await self._revive(request)
                return request.status()
            where = asdict(question)
            hitl_key, wire = where.pop("hitl_key"), content_to_wire(ask.content)
            state = outgoing_state(snapshot.values, self._masking)
            runtime = Runtime(
                thread_id=thread_id, run_id=run_id, state=state, tool_args=ask.tool_args, **where
            )
            registration = Registration.model_validate(
                {"hitl_key": hitl_key, "content": wire, "runtime": runtime}
            )
            digest = content_digest(wire)
            return (await self._intake.register(agent, registration, digest, watched=True)).status()

        return await standing(dialogue, f"{pause.node}:{pause.task_id}", pause.identity, look_up)

    async def wake(self, standing: Standing) -> None:
        """Have the other answers of a batch learn now that it has been sent."""
        ids = [each.hitl_instance_id for each in standing.requests]
        for request in await self._store.get_all(ids):
            await self._store.apply(request.id, events.Reregistered(request.digest, request.pickup))

    async def _revive(self, request: Request) -> None:
        """The very interrupt that this answer was too late for is showing again."""
        delivery = request.delivery
        if delivery and delivery.state == "superseded" and delivery.reason == MOVED_ON:
            await self._store.apply(request.id, events.AnswerMissed(delivery.round))
