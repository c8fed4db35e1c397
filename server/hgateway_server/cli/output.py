"""Printing what agents and people wrote, so that it stays text."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

# Control characters move the cursor or set the clipboard, and direction marks reorder a line.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: object) -> str:
    """One line, with anything that a terminal would act on spelled as JSON spells it."""
    return _UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], str(text))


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
