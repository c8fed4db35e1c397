"""Running a graph in this process through all of its questions."""

import uuid
from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

from .._cascade import FeatureKeywords, Features, Layer, layer
from .._client.api import GatewayApi
from .._client.hosting import Host, awaiting, blocking
from .._drivers.explaining import Explain, ExplainRunner
from .._drivers.requests import Invocation
from .._frameworks.neograph_run import NeoGraphRun, is_engine
from .._langgraph.running import run_to_its_end
from .._langgraph.thread import GraphThread, Setup, on_thread, resume_pair
from .._wire import Pickup


def run(
    graph: Any,
    input: Any,
    config: Mapping[str, Any] | None = None,
    *,
    context: Any = None,
    resume_with: Mapping[str, Any] | None = None,
    features: Features = None,
    explain: Explain | None = None,
    **flat: Unpack[FeatureKeywords],
) -> Any:
    """Invoke a LangGraph graph or a NeoGraph engine, wait for its answers, and return its result.

    Features given here are the defaults of its questions. `resume_with` states what a plain
    `interrupt()` of unknown shape returns on `"approve"` and on `"reject"`. Raises `NotAsked`,
    `GatewayUnreachable` or `RequestWithdrawn` if no answer can come, and leaves the graph paused.
    While it waits, `explain` replies to approvers' questions.

    result = hg.run(graph, {"build": 412}, channels="#ops")
    """
    invocation = _invocation(layer(features, flat), ExplainRunner(explain))
    return blocking(partial(_drive, graph, input, config, context, resume_with, invocation))


async def arun(
    graph: Any,
    input: Any,
    config: Mapping[str, Any] | None = None,
    *,
    context: Any = None,
    resume_with: Mapping[str, Any] | None = None,
    features: Features = None,
    explain: Explain | None = None,
    **flat: Unpack[FeatureKeywords],
) -> Any:
    """The same as `run`, for async code.

    result = await hg.arun(graph, {"build": 412}, channels="#ops")
    """
    invocation = _invocation(layer(features, flat), ExplainRunner(explain, is_async=True))
    return await _drive(graph, input, config, context, resume_with, invocation, awaiting)


def _invocation(features: Layer, explainer: ExplainRunner) -> Invocation:
    return Invocation(Pickup(fetch=True, questions=bool(explainer)), features, explainer)


async def _drive(
    graph: Any,
    input: Any,
    config: Any,
    context: Any,
    resume_with: Any,
    invocation: Invocation,
    host: Host,
) -> Any:
    api = GatewayApi()
    if is_engine(graph):
        if (config, context, resume_with) != (None, None, None):
            raise TypeError(
                "config, context and resume_with are for LangGraph; "
                "a NeoGraph engine takes only its RunConfig"
            )
        with invocation.explainer:
            return await NeoGraphRun(graph, input, invocation, host, api).to_its_end()
    if not hasattr(graph, "checkpointer"):
        raise TypeError(
            f"{type(graph).__name__} cannot be run; give a compiled LangGraph graph or a NeoGraph "
            "engine, or ask with hg.ask"
        )
    configs = config, getattr(graph, "config", None)
    given = ((each or {}).get("configurable", {}).get("thread_id") for each in configs)
    config = on_thread(
        config, next((each for each in given if each is not None), str(uuid.uuid4()))
    )
    setup = Setup(graph, config, {"context": context}, invocation, resume_pair(resume_with))
    with invocation.explainer:
        return await run_to_its_end(GraphThread(setup, host, api), input)
