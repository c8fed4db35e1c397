"""Running rules on large values in a worker thread, so that other agents do not wait for them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")

# Below these, going to a thread and back costs about as much as a rule does.
_MOST_VALUES, _MOST_CHARACTERS = 400, 20_000

# Not the default pool, which draws Slack's cards. More threads would only take the GIL more often.
_workers = ThreadPoolExecutor(2, "rules")


async def off_loop(data: object, work: Callable[..., T], *args: Any) -> T:
    """Return `work(*args)`. It runs in a worker if `data`, which the rules will read, is large."""
    if _is_small(data):
        return work(*args)
    loop = asyncio.get_running_loop()
    return await loop.run_in_executor(_workers, copy_context().run, work, *args)


def _is_small(data: object) -> bool:
    values, characters = [data], 0
    for each in values:
        if isinstance(each, dict | list | tuple):
            if len(values) + len(each) > _MOST_VALUES:
                return False
            values += (*each, *each.values()) if isinstance(each, dict) else each
        elif isinstance(each, str):
            characters += len(each)
    return characters <= _MOST_CHARACTERS
