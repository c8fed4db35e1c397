"""Keeping long work off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

# More threads would finish no sooner under the GIL, and the loop would wait for each in turn.
_THREAD = ThreadPoolExecutor(1, "large-input")


async def off_loop_if(is_large: object, work: Callable[[], T]) -> T:
    """Do work on a large input in a thread. For a small one, the switch would cost more."""
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work) if is_large else work()
