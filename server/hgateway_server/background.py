"""Running a replica's endless tasks, and stopping the replica if one of them dies."""

import asyncio
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any

import structlog

from .errors import TaskDied

log = structlog.get_logger()


class Background:
    """Runs tasks. If one ends early, sets `stopping`, and leaving the stack raises `TaskDied`."""

    def __init__(self, stack: AsyncExitStack, stopping: asyncio.Event) -> None:
        self._stack = stack
        self._stopping = stopping
        self.dead: list[str] = []
        # First in, so that all else has been drained by the time it raises.
        stack.callback(self._raise_if_any_died)

    def start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        """Run a task until the stack is unwound to here. Its loop must check `cancelled()`."""
        task = asyncio.create_task(work, name=name)
        task.add_done_callback(self._died)
        self._stack.push_async_callback(self._stop, task)

    def _died(self, task: asyncio.Task[None]) -> None:
        error = None if task.cancelled() else task.exception()
        log.error("background_task_died", task=task.get_name(), exc_info=error)
        self.dead.append(task.get_name())
        self._stopping.set()

    async def _stop(self, task: asyncio.Task[None]) -> None:
        task.remove_done_callback(self._died)
        task.cancel()
        await asyncio.wait([task])

    def _raise_if_any_died(self) -> None:
        if self.dead:
            raise TaskDied(
                f"Stopped, because the task for {self.dead[0]} died. The log has the cause, under "
                "background_task_died. Start the gateway again: its work is kept in Redis."
            )
