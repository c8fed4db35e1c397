"""Taking calls through the gateway together, a step at a time.

A whole call's code does not fit the processor's caches, but one step's does. Under load, running
each step for several calls in a row saves far more than the extra turns of the event loop cost.
"""

import asyncio
from collections.abc import Generator
from types import coroutine

# About as many turns as a cohort takes to get to Redis.
_TURNS_APART = 8
# Half of what one agent may have at work, so that one cohort runs while another waits for Redis.
_MOST_IN_COHORT = 16


@coroutine
def in_step() -> Generator[None, None, None]:
    """Wait one turn of the event loop, in which the other calls finish the step before."""
    yield


class Cohorts:
    """Starts the calls that arrive at about the same time together, in the order that they came."""

    def __init__(self) -> None:
        self._waiting: list[asyncio.Future[None]] = []

    def start(self) -> asyncio.Future[None]:
        """Join the next cohort that has room, and return the future of its start."""
        start = asyncio.get_running_loop().create_future()
        self._waiting.append(start)
        if len(self._waiting) == 1:
            self._count_down(_TURNS_APART)
        return start

    def _count_down(self, turns: int) -> None:
        if turns == 0:
            for start in self._waiting[:_MOST_IN_COHORT]:
                if not start.cancelled():
                    start.set_result(None)
            del self._waiting[:_MOST_IN_COHORT]
        if self._waiting:
            asyncio.get_running_loop().call_soon(self._count_down, (turns - 1) % _TURNS_APART)
