"""Resuming a graph's threads from its checkpointer, in any process, as their answers arrive."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any, Unpack

from pydantic import TypeAdapter, ValidationError

from .._cascade import FeatureKeywords, Features, layer
from .._client.api import GatewayApi
from .._client.hosting import Host, awaiting, blocking, first_of
from .._client.http import ConflictReply
from .._drivers.explaining import Explain, Explainer
from .._drivers.invocation import Invocation
from .._wire import Claim, Pickup, QueueName, Status
from .resuming import deliver, was_cut_short
from .thread import GraphThread, Setup, on_thread, resume_pair
from .updates import ask_again, close_dropped

log = logging.getLogger("hgateway_sdk")

Config = Mapping[str, Any]


class Worker:
    """Starts a LangGraph graph's threads and resumes them, with no process waiting in between.

    Every process makes the same `Worker`, on a checkpointer that they share. `queue` names this
    graph among the agent's others. `config` and `context` go to each run of the graph; either may
    be a function of the thread id. `resume_with`, `explain` and features are those of `run`.

    worker = hg.Worker(graph, "refunds", channels="#finance")
    worker.start({"amount": 120}, "order-412")  # returns at the first question
    worker.serve()  # in any number of processes
    """

    def __init__(
        self,
        graph: Any,
        queue: str,
        *,
        config: Config | Callable[[str], Config] | None = None,
        context: Any = None,
        resume_with: Mapping[str, Any] | None = None,
        features: Features = None,
        explain: Explain | None = None,
        **flat: Unpack[FeatureKeywords],
    ) -> None:
        _check(graph, queue)
        self._graph = graph
        self._queue = queue
        self._config = config
        self._context = context
        self._resume_with = resume_pair(resume_with)
        self._explain = explain
        pickup = Pickup(queue=queue, questions=bool(Explainer(explain)))
        self._invocation = Invocation(pickup, layer(features, flat))
        self._stopped: Future[None] = Future()
        # A future that is running cannot be cancelled by one of those who wait for it.
        self._stopped.set_running_or_notify_cancel()

    def start(self, input: Any, thread_id: str) -> Any:
        """Run a thread to its first pause or its end, and return what `invoke` does.

        If this raises or its process dies, call it with `None` as input to go on from there.

        is_waiting = "__interrupt__" in worker.start({"amount": 120}, "order-412")
        """
        return blocking(lambda host: self._start(host, input, thread_id))

    async def astart(self, input: Any, thread_id: str) -> Any:
        """The same as `start`, for async code: `await worker.astart(input, "order-412")`."""
        return await self._start(awaiting, input, thread_id)

    def serve(self) -> None:
        """Resume threads, one at a time, until `stop`. For more at once, call it more often.

        threading.Thread(target=worker.serve).start()
        """
        blocking(self._serve)

    async def aserve(self) -> None:
        """The same as `serve`, for async code: `asyncio.create_task(worker.aserve())`."""
        await self._serve(awaiting)

    def stop(self) -> None:
        """Make every `serve` return once its thread has paused or ended.

        signal.signal(signal.SIGTERM, lambda *_: worker.stop())
        """
        with suppress(InvalidStateError):
            self._stopped.set_result(None)

    async def _start(self, host: Host, input: Any, thread_id: str) -> Any:
        api = GatewayApi()
        thread = self._thread(thread_id, host, api)
        await close_dropped(thread)
        state = await thread.state()
        if input is None and state.interrupts and not was_cut_short(state):
            # Only its cards can be missing. If one is there, a worker may be resuming it now.
            result = {**state.values, "__interrupt__": list(state.interrupts)}
        else:
            if input is not None:
                # New input drops the thread's open questions, so their cards are to close.
                await thread.ask_all(state)
            result = await thread.start(input)
        interrupts = await thread.ask_all(await thread.state())
        interrupts.raise_any_problem()
        await thread.requests.abandon(but=interrupts.dialogues)
        return result

    async def _serve(self, host: Host) -> None:
        stopped = asyncio.wrap_future(self._stopped)
        try:
            api = GatewayApi()
            with Explainer(self._explain, is_async=host is awaiting) as explainer:
                while not self._stopped.done():
                    explainer.serve(self._queue)
                    if claim := await first_of(api.claim(self._queue), asyncio.shield(stopped)):
                        await self._work_on(claim, host, api)
        finally:
            stopped.cancel()

    async def _work_on(self, claim: Claim, host: Host, api: GatewayApi) -> None:
        from langgraph.runtime import RunControl

        thread_id, control = claim.request.thread_id, RunControl()
        try:
            thread = self._thread(thread_id, host, api, control=control)
            await first_of(_deliver(claim.request, thread), self._hold(claim, api))
        except Exception:
            log.exception("resume_failed: on thread %r", thread_id)
        finally:
            # A sync graph cannot be cancelled, but this ends it after the step that it is in.
            control.request_drain()
            await api.release(self._queue, claim)

    async def _hold(self, claim: Claim, api: GatewayApi) -> None:
        """Keep the lease. Returns once it may have passed to another worker."""
        loop, seconds = asyncio.get_running_loop(), claim.lease_seconds
        with suppress(TimeoutError, ConflictReply):
            async with asyncio.timeout(seconds) as expiry:
                while True:
                    await asyncio.sleep(seconds / 4)
                    asked_at = loop.time()
                    await api.renew(self._queue, claim)
                    expiry.reschedule(asked_at + seconds)
        log.warning("lease_lost: thread %r goes on from its checkpoint", claim.request.thread_id)

    def _thread(self, thread_id: str, host: Host, api: GatewayApi, **options: Any) -> GraphThread:
        thread_id = str(thread_id)
        config, context = (
            each(thread_id) if callable(each) else each for each in (self._config, self._context)
        )
        # Each step is saved before the next starts, so a crash repeats one step at most.
        options |= {"context": context, "durability": "sync"}
        config = on_thread(config, thread_id)
        setup = Setup(self._graph, config, options, self._invocation, self._resume_with)
        return GraphThread(setup, host, api)


async def _deliver(answer: Status, thread: GraphThread) -> None:
    if not await ask_again(thread, await thread.state(), answer):
        await deliver(answer, thread)


def _check(graph: Any, queue: str) -> None:
    try:
        TypeAdapter(QueueName).validate_python(queue)
    except ValidationError:
        raise ValueError(
            "queue must be 1 to 64 letters, digits, dots, dashes or underscores, such as 'refunds'"
        ) from None
    if not getattr(graph, "checkpointer", None):
        raise ValueError(
            "a Worker needs a LangGraph graph compiled with a checkpointer that its processes share"
        )
    graphs = [graph, *(each for _, each in graph.get_subgraphs(recurse=True))]
    if any(each.interrupt_before_nodes or each.interrupt_after_nodes for each in graphs):
        raise ValueError(
            "a Worker cannot tell a breakpoint from a crash, and would run past it; "
            "use interrupt() in place of interrupt_before and interrupt_after"
        )
