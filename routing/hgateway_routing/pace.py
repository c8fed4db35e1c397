"""Long work that shares its event loop with clicks."""

import asyncio
from time import perf_counter

# A click takes some twenty turns of the loop, and may wait this long at each.
_SLICE_SECONDS = 0.00025


class Pace:
    """`await pace()` at every step of a loop. It gives way only when its time is up."""

    def __init__(self) -> None:
        self._until = perf_counter() + _SLICE_SECONDS

    async def __call__(self) -> None:
        if perf_counter() > self._until:
            await asyncio.sleep(0)
            self._until = perf_counter() + _SLICE_SECONDS
