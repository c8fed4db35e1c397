"""Keeping the order of gated calls in a graph that runs one task at a time.

When a task pauses, LangGraph goes on with the rest of its step. A later call would then overtake
the one that waits for a person.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

from .task import Task

# The first call that has paused in each graph of a run. LangGraph makes a new stream writer for
# each run, so a resume starts with none.
_paused: WeakKeyDictionary[object, dict[str, object]] = WeakKeyDictionary()


@contextmanager
def in_order(task: Task) -> Iterator[None]:
    """Under `max_concurrency=1`, put the block off until the resume if an earlier call paused."""
    from langgraph.config import get_config, get_stream_writer
    from langgraph.errors import GraphInterrupt

    if get_config().get("max_concurrency") != 1:
        yield
        return
    paused = _paused.setdefault(get_stream_writer(), {})
    graph, call = task.checkpoint_ns.rpartition("|")[0], (task.checkpoint_ns, task.tool_call_id)
    if paused.get(graph, call) != call:
        # This asks nothing and saves nothing, so the task starts afresh on the next resume.
        raise GraphInterrupt(())
    try:
        yield
    except GraphInterrupt:
        paused[graph] = call
        raise
