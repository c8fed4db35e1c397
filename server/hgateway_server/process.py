"""Running a command as a process: its event loop, file limit, garbage collector and signals."""

import asyncio
import gc
import resource
import signal
import sys
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import uvloop

T = TypeVar("T")

_ENOUGH_FILES = 65_536


def run(main: Coroutine[Any, Any, T]) -> T:
    _raise_file_limit()
    return uvloop.run(main)


def file_limit() -> int:
    """How many files and sockets this process may have open."""
    return _counted(resource.getrlimit(resource.RLIMIT_NOFILE)[0])


def _raise_file_limit() -> None:
    """Raise the open-file limit. The usual 1,024 is for `select`, which nothing here uses."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if file_limit() < _counted(hard):
        # macOS can refuse less than its hard limit. A limit that stays low is warned of later.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_counted(hard), hard))


def _counted(limit: int) -> int:
    return _ENOUGH_FILES if limit == resource.RLIM_INFINITY else min(limit, _ENOUGH_FILES)


def tune_interpreter() -> None:
    """Set Python up for serving, once all is loaded."""
    # What is loaded by now stays, and calls leave few cycles behind.
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)
    # While a thread is at work, each turn of the event loop waits this long. The default is 5 ms.
    sys.setswitchinterval(0.001)


def stop_signal() -> asyncio.Event:
    """Return an event that Ctrl-C and SIGTERM set from now on, instead of ending the process."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping
