"""The commands that show what agents have done besides asking."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from ..config.durations import duration_text
from .requests import Agent, AsJson, admin_client, requests

commands = typer.Typer()


@commands.command()
def agents(as_json: AsJson = False) -> None:
    """Show when each agent, and each of its keys, last called the gateway."""
    from .output import print_json, print_table

    with admin_client() as client:
        found = client.get("agents")["agents"]
    if as_json:
        print_json(found)
        return
    rows = (
        (
            agent["name"] + " (paused)" * agent.get("paused", False),
            _ago(agent["last_seen"]),
            key["fingerprint"],
            _ago(key["last_seen"]),
        )
        for agent in found
        for key in agent["keys"] or [{"fingerprint": "-", "last_seen": None}]
    )
    print_table(("AGENT", "LAST SEEN", "KEY'S SHA-256", "LAST USED"), rows)


@requests.command()
def refused(
    agent: Agent = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the latest registrations that the gateway did not accept, newest first."""
    from .output import print_json, print_table

    with admin_client() as client:
        found = client.get("refusals", agent=agent, limit=limit)["refusals"]
    if as_json:
        print_json(found)
    elif found:
        fields = ("agent", "key", "thread_id", "cause")
        rows = ([_ago(each["at"]), *(each[name] or "-" for name in fields)] for each in found)
        print_table(("WHEN", "AGENT", "KEY", "THREAD", "CAUSE"), rows)
    else:
        typer.echo("No registration was refused lately.")


def _ago(moment: str | None) -> str:
    if moment is None:
        return "never"
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    return f"{duration_text(max(0, seconds))} ago"
