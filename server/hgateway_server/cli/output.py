"""Printing what agents and people wrote, so that it stays text."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hgateway_present.text import duration

from ..tables import printable as printable

_CELL_WIDTH = 60


@contextmanager
def progress_line() -> Iterator[Callable[[float], None]]:
    """Yield a function that shows progress on stderr: redrawn in a terminal, or else in lines."""
    is_live = sys.stderr.isatty()
    due, every = time.monotonic() + 1, 0.2 if is_live else 5

    def show(share: float) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + every
            typer.echo(f"Reading the audit: {share:.0%}" + "\r" * is_live, err=True, nl=not is_live)

    try:
        yield show
    finally:
        typer.echo("\x1b[K" * is_live, err=True, nl=False)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_fields(fields: Mapping[str, Any]) -> None:
    """Print a line for each field that has a value, and for each item of a list."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            text = json.dumps(item, ensure_ascii=False) if isinstance(item, dict) else item
            if item not in (None, "", {}):
                typer.echo(f"{'' if index else name:{width}}  {printable(text)}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. No cell is folded or cut to fit the window, so an id can always be copied."""
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=10_000, file=sys.stdout)
    with console.capture() as drawn:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))


def print_list(
    found: Sequence[Any],
    headings: Sequence[str],
    row: Callable[[Any], Sequence[object]],
    if_empty: str,
    as_json: bool,
) -> None:
    """Print what a command found, as JSON or as a table."""
    if as_json:
        print_json(found)
    elif found:
        print_table(headings, map(row, found))
    else:
        typer.echo(if_empty)


def age(moment: str) -> str:
    return duration(max(0, time.time() - datetime.fromisoformat(moment).timestamp()), "compact")


def ago(moment: str | None) -> str:
    return f"{age(moment)} ago" if moment else "never"


def shortened(text: str) -> str:
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."
