"""The commands that read a running gateway's audit."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from ..config.durations import duration_text
from ..errors import StartupError
from ..tables import DECISIONS, EVENTS
from .requests import Agent, AsJson, Key, Since, Until, admin_client, time_range

commands = typer.Typer()


@commands.command()
def audit(
    request_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One request.")] = None,
    since: Since = None,
    until: Until = None,
    agent: Agent = None,
    key: Key = None,
    decisions: Annotated[
        bool, typer.Option("--decisions", help="A row for each decision, not for each event.")
    ] = False,
    where: Annotated[
        str | None, typer.Option(metavar="CEL", help="Only decisions that meet this condition.")
    ] = None,
    with_unevaluated: Annotated[
        bool, typer.Option("--with-unevaluated", help="And those for which it cannot be evaluated.")
    ] = False,
    newest_first: Annotated[bool, typer.Option("--newest-first", help="For decisions.")] = False,
    with_state: Annotated[
        bool, typer.Option("--with-state", help="A decision's whole state, while it is kept.")
    ] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write CSV, not JSON Lines.")] = False,
    output: Annotated[
        Path | None, typer.Option(help="Write this file, which appears only if complete.")
    ] = None,
) -> None:
    """Export the audit, oldest first."""
    from .export import write_file, write_stream

    options = {"where": where, "with_unevaluated": with_unevaluated, "newest_first": newest_first}
    options["with_state"] = with_state
    search = {name: value for name, value in options.items() if value}
    with admin_client() as client:
        if search and not decisions:
            raise StartupError(f"--{next(iter(search)).replace('_', '-')} needs --decisions.")
        only = {"request": request_id, "agent": agent, "key": key, **time_range(since, until)}
        path, table = ("decisions", DECISIONS) if decisions else ("audit", EVENTS)
        lines = _noting_doubts(client.stream(path, **only, **search), with_unevaluated)
        if output:
            write_file(lines, output, as_csv=as_csv, table=table)
        else:
            write_stream(lines, sys.stdout, as_csv=as_csv, table=table)


@commands.command()
def stats(
    since: Since = "30d",
    until: Until = None,
    agent: Agent = None,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Show volume, approval rate and time to answer, for each key."""
    from .output import print_json, print_table

    with admin_client() as client:
        keys = client.get("stats", agent=agent, key=key, **time_range(since, until))["keys"]
    if as_json:
        print_json(keys)
    elif keys:
        counts = ("ASKED", "ANSWERED", "BY RULE", "BY ADMIN", "TIMED OUT", "WITHDRAWN")
        print_table(("AGENT", "KEY", *counts, "APPROVED", "MEDIAN", "P90"), map(_stats_row, keys))
    else:
        typer.echo("Nothing was asked or answered in that time.")


def _noting_doubts(lines: Iterator[dict[str, Any]], are_included: bool) -> Iterator[dict[str, Any]]:
    from .output import printable

    fate = "They are included." if are_included else "Add --with-unevaluated to include them."
    for line in lines:
        if "id" in line:
            yield line
        elif count := line.get("unevaluated"):
            why = printable(line["why_unevaluated"])
            typer.echo(f"--where could not be evaluated for {count:,}: {why}. {fate}", err=True)


def _stats_row(row: dict[str, Any]) -> list[object]:
    counts = ("asked", "answered", "by_rule", "by_admin", "timed_out", "withdrawn")
    rate, times = row["approval_rate"], (row["median_seconds"], row["p90_seconds"])
    return [
        *(row[name] for name in ("agent", "key", *counts)),
        "-" if rate is None else f"{rate:.0%}",
        *("-" if seconds is None else duration_text(seconds) for seconds in times),
    ]
