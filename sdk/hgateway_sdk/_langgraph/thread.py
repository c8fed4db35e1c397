"""A thread of an in-process LangGraph graph: what it is paused on, and how to go on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._drivers.dialogue import Standing
from .._drivers.hosting import Host
from .._drivers.invocation import Driver, Offer
from .._drivers.link import Link
from .._drivers.requests import Requests
from .._errors import GatewayUnreachable, HGatewayError, NotAsked
from .interrupts import shapes
from .markers import marked_request, raised_by_task, unregistered


@dataclass(frozen=True)
class Pause:
    """An interrupt, with the requests that answer it. `task` is the outermost one around it."""

    interrupt_id: str
    task: Any
    standing: Standing


@dataclass
class Survey:
    """The interrupts of a thread: asked, not taken by the gateway, or not understood."""

    pauses: list[Pause] = field(default_factory=list)
    untaken: list[HGatewayError] = field(default_factory=list)
    unknown: list[NotAsked] = field(default_factory=list)

    @property
    def ready(self) -> Pause | None:
        return next((each for each in self.pauses if each.standing.is_ready), None)

    @property
    def standings(self) -> list[Standing]:
        return [each.standing for each in self.pauses]

    def shows(self, interrupt_id: str) -> bool:
        return any(each.interrupt_id == interrupt_id for each in self.pauses)

    def raise_any_problem(self) -> None:
        if problems := [*self.untaken, *self.unknown]:
            raise problems[0]


@dataclass(frozen=True)
class Setup:
    """A resume keeps nothing of the call that paused, so each call is given all of this."""

    graph: Any
    config: Mapping[str, Any]
    options: Mapping[str, Any]
    driver: Driver
    stated: tuple[Any, Any] | None


class GraphThread:
    def __init__(self, setup: Setup, host: Host, link: Link) -> None:
        self._setup = setup
        self._graph = setup.graph
        self._host = host
        self._id = str(setup.config["configurable"]["thread_id"])
        self._offers: list[Offer] = []
        self._sent: set[str] = set()
        self.requests = Requests(link, self._id, setup.driver)
        # A pinned checkpoint would fork the thread again on each resume, and a run id is used up.
        configurable = _without(setup.config["configurable"], "checkpoint_id", "checkpoint_map")
        self._latest = {**_without(setup.config, "run_id"), "configurable": configurable}

    async def start(self, input: Any) -> Any:
        return await self._invoke(input, self._setup.config)

    async def carry_on(self, tags: Mapping[str, str], input: Any = None) -> Any:
        """Run from the latest checkpoint. `tags` land in the metadata of those that follow."""
        metadata = {**self._latest.get("metadata", {}), **tags}
        return await self._invoke(input, {**self._latest, "metadata": metadata})

    async def resume(self, pause: Pause, tags: Mapping[str, str]) -> Any:
        """One interrupt at a time: sent together, one bad answer would make the others repeat."""
        from langgraph.types import Command

        async with self.requests.failing(pause.standing.requests):
            ids = {each.hitl_instance_id for each in pause.standing.requests}
            if ids <= self._sent:
                raise HGatewayError(
                    f"{pause.task.name!r} was given its answer but asks again; "
                    "run the gateway's version of the SDK"
                )
            self._sent |= ids
            command: Any = Command(resume={pause.interrupt_id: pause.standing.value})
            return await self.carry_on(tags, command)

    async def state(self) -> Any:
        return await self._host(self._graph.get_state, self._graph.aget_state, self._latest)

    async def still_shows(self, pause: Pause) -> bool:
        return any(each.id == pause.interrupt_id for each in (await self.state()).interrupts)

    async def has_checkpoint(self, tags: Mapping[str, str]) -> bool:
        def plain(**query: Any) -> list[Any]:
            return list(self._graph.get_state_history(self._latest, **query))

        async def awaitable(**query: Any) -> list[Any]:
            return [each async for each in self._graph.aget_state_history(self._latest, **query)]

        return bool(await self._host(plain, awaitable, filter=dict(tags), limit=1))

    async def survey(self, state: Any) -> Survey:
        """Make sure that each interrupt has been asked, and see where it stands."""
        survey = Survey()
        for task in state.tasks:
            for interrupt in task.interrupts:
                try:
                    standings = await self._own(interrupt) or await self._foreign(
                        interrupt, task, state.values
                    )
                except (NotAsked, GatewayUnreachable) as error:
                    survey.untaken.append(type(error)(f"{error}. {self._how_to_go_on}"))
                    continue
                survey.pauses += [Pause(interrupt.id, task, each) for each in standings]
                if not standings:
                    survey.unknown.append(self._unknown(task.name))
        return survey

    async def _invoke(self, input: Any, config: Mapping[str, Any]) -> Any:
        # Every unanswered task runs again, so this call's offers are all that is open.
        self._offers = []
        driver = replace(self._setup.driver, offers=self._offers)
        return await self._host(
            self._graph.invoke,
            self._graph.ainvoke,
            input,
            driver.attached_to(config),
            **self._setup.options,
        )

    async def _own(self, interrupt: Any) -> list[Standing]:
        """The tools of a plain ToolNode share one interrupt, so it can stand for many requests."""
        link = self.requests.link
        offers = [each for each in self._offers if raised_by_task(interrupt.id, each.namespace)]
        marked = marked_request(interrupt.value)
        if wire := unregistered(interrupt.value):
            offers = offers or [Offer(wire)]
        elif not marked and not any(each.fell_back for each in offers):
            return []
        for offer in offers:
            offer.request_id = offer.request_id or await link.register(offer.wire)
        ids = dict.fromkeys([marked, *(each.request_id for each in offers)])
        statuses = [await self.requests.status(each) for each in ids if each]
        return [
            Standing([each], each.envelope and each.envelope.model_dump(mode="json"))
            for each in statuses
        ]

    async def _foreign(self, interrupt: Any, task: Any, values: Any) -> list[Standing]:
        masking = (await self.requests.link.client())._masking
        value, schema = interrupt.value, interrupt.response_schema
        dialogue = shapes.dialogue(value, schema, task.name, masking, self._setup.stated)
        if dialogue is None:
            return []
        identity = shapes.identity(interrupt.id, value, schema)
        namespace = f"{task.name}:{task.id}"
        return [await self.requests.standing(dialogue, namespace, identity, values, {})]

    def _unknown(self, node: str) -> NotAsked:
        return NotAsked(
            f"{node!r} raised an interrupt whose answer cannot be told from its shape; give it a "
            "simple response_schema, or none and pass resume_with={'approve': ..., 'reject': ...}. "
            f"{self._how_to_go_on}"
        )

    @property
    def _how_to_go_on(self) -> str:
        return f"Thread {self._id!r} stays paused; run it with None as input to ask again"


def stated_values(resume_with: Mapping[str, Any] | None) -> tuple[Any, Any] | None:
    if resume_with is None:
        return None
    if not isinstance(resume_with, Mapping) or resume_with.keys() != {"approve", "reject"}:
        raise ValueError("resume_with takes both values, as in {'approve': True, 'reject': False}")
    return resume_with["approve"], resume_with["reject"]


def on_thread(config: Mapping[str, Any] | None, thread_id: object) -> dict[str, Any]:
    config = config or {}
    return {**config, "configurable": {**config.get("configurable", {}), "thread_id": thread_id}}


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}
