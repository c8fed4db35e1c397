"""Running a command's coroutine as a process: one clear message on failure, and clean signals."""

import asyncio
import gc
import resource
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import typer
import uvloop

from .errors import StartupError, TaskDied

T = TypeVar("T")

_ENOUGH_FILES = 65_536


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (StartupError, TaskDied) as error:
        typer.echo(f"hgateway: {error}".replace("\n", "\nhgateway: "), err=True)
        raise typer.Exit(2 if isinstance(error, StartupError) else 1) from None


def run(main: Coroutine[Any, Any, T]) -> T:
    _raise_file_limit()
    with plain_errors():
        return uvloop.run(main)


def file_limit() -> int:
    """How many files and sockets this process may have open."""
    return _counted(resource.getrlimit(resource.RLIMIT_NOFILE)[0])


def _raise_file_limit() -> None:
    """The usual soft limit of 1,024 is there for `select`, which nothing here uses."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if file_limit() < _counted(hard):
        # macOS can refuse less than its hard limit. A limit that stays low is warned of later.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_counted(hard), hard))


def _counted(limit: int) -> int:
    return _ENOUGH_FILES if limit == resource.RLIM_INFINITY else min(limit, _ENOUGH_FILES)


def quieten_collector() -> None:
    """What is loaded by now lives for ever, and what a call allocates is mostly freed by count."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def stop_signal() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM, which from now on no longer end the process by themselves."""
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    return stopping
