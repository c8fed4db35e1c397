"""Printing what agents and people wrote, so that it stays text."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..tables import printable as printable


@contextmanager
def progress_line() -> Iterator[Callable[[float], None]]:
    """On standard error: redrawn in a terminal, and a line every few seconds in a log."""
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
    """A line for each field that has a value, and for each item of a list."""
    width = max(map(len, fields), default=0)
    for name, value in fields.items():
        for index, item in enumerate(value if isinstance(value, list) else [value]):
            text = json.dumps(item, ensure_ascii=False) if isinstance(item, dict) else item
            if item not in (None, "", {}):
                typer.echo(f"{'' if index else name:{width}}  {printable(text)}")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No cell is folded or cut to fit the window, so an id can always be copied."""
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console(width=10_000, file=sys.stdout)
    with console.capture() as drawn:
        console.print(table)
    typer.echo("\n".join(line.rstrip() for line in drawn.get().splitlines()))
