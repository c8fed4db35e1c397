"""Running a command's coroutine as a process: one clear message on failure, and clean signals."""

import asyncio
import gc
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import typer
import uvloop

from .errors import StartupError

T = TypeVar("T")


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except StartupError as error:
        typer.echo(f"hgateway: {error}".replace("\n", "\nhgateway: "), err=True)
        raise typer.Exit(2) from None


def run(main: Coroutine[Any, Any, T]) -> T:
    with plain_errors():
        return uvloop.run(main)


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
