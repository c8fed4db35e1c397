"""Running a graph in this process through all of its questions."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from ._cascade import FeatureKeywords, Features, Layer, layer
from ._drivers.api import GatewayApi
from ._drivers.hosting import Host, awaiting, blocking
from ._drivers.invocation import Invocation
from ._drivers.neograph import NeoGraphRun, is_engine
from ._errors import NotAsked
from ._langgraph.thread import GraphThread, Setup, on_thread, resume_pair
from ._wire import Pickup


def run(
    graph: Any,
    input: Any,
    config: Mapping[str, Any] | None = None,
    *,
    context: Any = None,
    resume_with: Mapping[str, Any] | None = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> Any:
    """Invoke a LangGraph graph or a NeoGraph engine, wait for its answers, and return its result.

    Features given here are the defaults of its questions. `resume_with` states what a plain
    `interrupt()` of unknown shape returns on `"approve"` and on `"reject"`. Raises `NotAsked`,
    `GatewayUnreachable` or `RequestWithdrawn` if no answer can come, and leaves the graph paused.

    result = hg.run(graph, {"build": 412}, channels="#ops")
    """
    return blocking(_Run(graph, input, config, context, resume_with, layer(features, flat)).drive)


async def arun(
    graph: Any,
    input: Any,
    config: Mapping[str, Any] | None = None,
    *,
    context: Any = None,
    resume_with: Mapping[str, Any] | None = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> Any:
    """The same as `run`, for async code.

    result = await hg.arun(graph, {"build": 412}, channels="#ops")
    """
    call = _Run(graph, input, config, context, resume_with, layer(features, flat))
    return await call.drive(awaiting)


@dataclass(frozen=True)
class _Run:
    graph: Any
    input: Any
    config: Mapping[str, Any] | None
    context: Any
    resume_with: Mapping[str, Any] | None
    features: Layer

    async def drive(self, host: Host) -> Any:
        invocation = Invocation(Pickup(fetch=True), self.features)
        api = GatewayApi()
        if is_engine(self.graph):
            if (self.config, self.context, self.resume_with) != (None, None, None):
                raise TypeError(
                    "config, context and resume_with are for LangGraph; "
                    "a NeoGraph engine takes only its RunConfig"
                )
            return await NeoGraphRun(self.graph, self.input, invocation, host, api).to_its_end()
        return await self._to_its_end(GraphThread(self._setup(invocation), host, api))

    def _setup(self, invocation: Invocation) -> Setup:
        configs = self.config, getattr(self.graph, "config", None)
        given = ((each or {}).get("configurable", {}).get("thread_id") for each in configs)
        thread_id = next((each for each in given if each is not None), str(uuid.uuid4()))
        config = on_thread(self.config, thread_id)
        options = {"context": self.context}
        return Setup(self.graph, config, options, invocation, resume_pair(self.resume_with))

    async def _to_its_end(self, thread: GraphThread) -> Any:
        is_new_input = self.graph.checkpointer and self.input is not None
        if is_new_input:
            # New input drops the thread's open questions, so their cards are to close.
            await thread.ask_all(await thread.state())
        result = await thread.start(self.input)
        if not self.graph.checkpointer:
            if _is_paused(result):
                raise NotAsked(
                    "the graph paused, but has no checkpointer to resume from; "
                    "compile it with one, such as InMemorySaver()"
                )
            return result
        if is_new_input:
            await thread.requests.abandon(
                but=(await thread.ask_all(await thread.state())).dialogues
            )
        while (state := await thread.state()).interrupts:
            interrupts = await thread.ask_all(state)
            if asked := interrupts.ready:
                # Asking may have waited out an outage, and a stale resume is not harmless.
                if await thread.still_shows(asked):
                    result = await thread.resume(asked, {})
                    await thread.requests.confirm(asked.dialogue.requests)
            else:
                interrupts.raise_any_problem()
                await thread.requests.keep_only(interrupts.dialogues)
                await thread.requests.wait(interrupts.dialogues)
        await thread.requests.abandon()
        if state.next:
            raise NotAsked(
                f"the graph stopped before {state.next[0]!r} without a question; "
                "use interrupt() in place of a breakpoint, and run a thread in one place at a time"
            )
        # If other code has answered and finished the thread, this only reads its result.
        return await thread.carry_on({}) if _is_paused(result) else result


def _is_paused(result: Any) -> bool:
    return isinstance(result, Mapping) and "__interrupt__" in result
