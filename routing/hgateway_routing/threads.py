"""Keeping long work from holding up the event loop: in a thread, or in short slices."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any, TypeVar

from .steps import in_step

T = TypeVar("T")

# More threads would finish no sooner under the GIL, and the loop would wait for each in turn.
# Masking a body can take seconds, so the rules, which a click may wait for, have their own.
_BODIES, _RULES = ThreadPoolExecutor(1, "bodies"), ThreadPoolExecutor(1, "rules")
# The audit's files have one too. Each thread keeps the memory that it has once needed.
_FILES = ThreadPoolExecutor(1, "files")
_MOST_VALUES, _MOST_CHARACTERS = 1000, 50_000
_MOST_PARSED, _LARGE = 1000, [None] * _MOST_VALUES

# A click takes some twenty turns of the loop, and may wait this long at each.
_SLICE_SECONDS = 0.00025


async def off_loop_if(is_large: object, work: Callable[..., T], *args: Any) -> T:
    """Parse or mask a large body in a thread, and a small one as a step of its own."""
    if is_large:
        return await asyncio.get_running_loop().run_in_executor(_BODIES, work, *args)
    await in_step()
    return work(*args)


async def on_file_thread(work: Callable[..., T], *args: Any) -> T:
    """Pack or unpack one of the audit's files, one at a time."""
    return await asyncio.get_running_loop().run_in_executor(_FILES, work, *args)


async def off_loop(data: object, work: Callable[..., T], *args: Any) -> T:
    """Return `work(*args)`, from a thread if `data`, which the work goes through, is large.

    Otherwise the work is a step of its own.
    """
    if not _is_small(data):
        return await asyncio.get_running_loop().run_in_executor(_RULES, work, *args)
    await in_step()
    return work(*args)


def as_parsed(data: object) -> object:
    """Return what to give `off_loop` for data that is parsed, which is far slower than a scan."""
    return data if _is_small(data, _MOST_PARSED) else _LARGE


def _is_small(data: object, most_characters: int = _MOST_CHARACTERS) -> bool:
    values, characters = [data], 0
    for each in values:
        if isinstance(each, (dict, list)):
            if len(values) + len(each) > _MOST_VALUES:
                return False
            values += (*each, *each.values()) if isinstance(each, dict) else each
        elif isinstance(each, str):
            characters += len(each)
    return characters <= most_characters


class TimeSlice:
    """Lets a long loop share the event loop: await it at every step, and it yields when due."""

    def __init__(self) -> None:
        self._until = perf_counter() + _SLICE_SECONDS

    async def __call__(self) -> None:
        if perf_counter() > self._until:
            await asyncio.sleep(0)
            self._until = perf_counter() + _SLICE_SECONDS
