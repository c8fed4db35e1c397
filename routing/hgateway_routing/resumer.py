"""Resuming a graph on a LangGraph server with an answer: once, and only at its own question.

Creating a run has no idempotency key. So every run is tagged with its request, and each attempt
starts by looking for that tag. The job's lane keeps other replicas off the thread meanwhile.
"""

from hgateway_sdk._markers import marked_request, outermost_task_id, raised_by_task

from .delivery import Progress
from .errors import ThreadBusy, ThreadGone
from .policy import Agent
from .records import Delivery, Request
from .store import Store
from .threads import Pause, Run, Servers, Snapshot, Thread, is_under_way

_BUSY = Progress("waiting", "the thread stayed busy")
_NOT_PAUSED = Progress("waiting", "the graph did not pause on this question again")
_MOVED_ON = Progress("superseded", "the thread has moved on")


class Resumer:
    def __init__(self, servers: Servers, store: Store) -> None:
        self._servers = servers
        self._store = store

    async def deliver(self, request: Request, agent: Agent) -> Progress | None:
        if agent.langgraph is None or request.delivery is None:
            return None
        thread = self._servers.thread(agent.langgraph, request.thread_id)
        try:
            return await self._advance(request, request.delivery, thread)
        except ThreadBusy:
            return _BUSY
        except ThreadGone:
            if request.delivery.state == "sent":
                return Progress("delivered")
            return Progress("failed", "thread not found or not permitted")

    async def _advance(self, request: Request, delivery: Delivery, thread: Thread) -> Progress:
        runs = await thread.runs(back_to=request.run_id)
        ours = next((run for run in runs if _tags(run).get("hitl_instance_id") == request.id), None)
        if ours and _tags(ours).get("hitl_round", 0) == delivery.round:
            return await self._follow(request, thread, ours, is_latest=ours is runs[0])
        if not runs:
            return _MOVED_ON
        if any(map(is_under_way, runs)):
            return _BUSY
        origin = next((run for run in runs if run["run_id"] == request.run_id), runs[0])
        tags = {"hitl_instance_id": request.id, "hitl_round": delivery.round}
        if ours is runs[0] and ours["status"] != "success":
            # The failed run holds the answer. Sent again, it could answer the node's next question.
            await thread.resume(origin, {}, tags, strict=False)
            return Progress("sent")

        snapshot = await thread.snapshot()
        found = await self._find(request, snapshot)
        if isinstance(found, Pause):
            answer = request.status()
            value = answer.envelope if request.pickup.envelope else None
            resume = value.model_dump(mode="json") if value else answer.response
            await thread.resume(origin, {found.id: resume}, tags, strict=value is None)
            return Progress("sent")
        # A run that started after the listing would have made the snapshot say anything.
        if found is _MOVED_ON and _summary(await thread.runs(request.run_id)) != _summary(runs):
            return _BUSY
        return Progress("delivered") if ours and found is _MOVED_ON else found

    async def _follow(
        self, request: Request, thread: Thread, run: Run, is_latest: bool
    ) -> Progress:
        """This round has been sent. It is never sent again."""
        if is_under_way(run):
            return Progress("sent")
        if run["status"] != "success":
            ending = {"interrupted": "was cancelled", "timeout": "timed out"}.get(run["status"])
            return Progress("failed", f"the agent was resumed, but its run {ending or 'failed'}")
        if is_latest and _marked(request, await thread.snapshot()):
            if request.pickup.envelope:
                return Progress("missed")
            return Progress("failed", "the agent was resumed, but it still asks this question")
        return Progress("delivered")

    async def _find(self, request: Request, snapshot: Snapshot) -> Pause | Progress:
        """The pause to resume, or else why there is none."""
        namespace = request.question.checkpoint_ns
        if pause := _marked(request, snapshot):
            # A failed task lists its interrupt even if answered, and would pass a bare value on.
            is_unsafe = pause.task_failed and not request.pickup.envelope
            return _NOT_PAUSED if is_unsafe else pause
        pause = next((each for each in snapshot.pauses if raised_by_task(each.id, namespace)), None)
        if pause and await self._is_later_question(pause, request):
            return _MOVED_ON
        # The marker is lost when a task replays while the gateway is down. An envelope names
        # its question, so it may go to whatever that task shows instead. A bare value may not.
        if pause and request.pickup.envelope:
            return pause
        # A question can be registered, yet not pause the graph until a sibling is answered.
        is_alive = pause or outermost_task_id(namespace) in snapshot.unfinished_tasks
        return _NOT_PAUSED if is_alive else _MOVED_ON

    async def _is_later_question(self, pause: Pause, request: Request) -> bool:
        """Whether the task got past this question with an answer from somewhere else."""
        other_id = marked_request(pause.value)
        others = await self._store.get_all([other_id] if other_id else [])
        return any(
            other.question.tool_call_id == request.question.tool_call_id
            and other.created_at > request.created_at
            for other in others
        )


def _marked(request: Request, snapshot: Snapshot) -> Pause | None:
    return next(
        (each for each in snapshot.pauses if marked_request(each.value) == request.id), None
    )


def _tags(run: Run) -> Run:
    return run.get("metadata") or {}


def _summary(runs: list[Run]) -> list[tuple[str, str]]:
    return [(run["run_id"], run["status"]) for run in runs]
