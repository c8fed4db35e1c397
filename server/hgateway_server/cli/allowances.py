"""The commands for what goes ahead unasked: grants, and the switch that stops it all."""

import json
from typing import Annotated, Any
from urllib.parse import quote

import typer

from .requests import Admin, AsJson, Id, admin_client, login

commands = typer.Typer()
grants = typer.Typer(
    help="List and revoke what people have allowed for a time.", no_args_is_help=True
)
commands.add_typer(grants, name="grants")

AgentName = Annotated[str, typer.Argument(metavar="AGENT")]
Reason = Annotated[str | None, typer.Option(help="Why, for the audit.")]


@grants.command("list")
def list_grants(as_json: AsJson = False) -> None:
    """List the grants in force, newest first."""
    from .output import print_json, print_table

    with admin_client() as client:
        found = client.get("grants")["grants"]
    if as_json:
        print_json(found)
    elif found:
        print_table(("ID", "AGENT", "KEY", "GIVEN BY", "UNTIL", "USED", "ALLOWS"), map(_row, found))
    else:
        typer.echo("No grant is in force.")


@grants.command()
def revoke(grant_id: Id, admin: Admin = None) -> None:
    """End a grant now."""
    with admin_client() as client:
        grant = client.delete(f"grants/{quote(grant_id, safe='')}", admin=admin or login())
    typer.echo(f"{grant['id']} has ended: {grant['ended']}.")


@commands.command()
def pause(agent: AgentName, reason: Reason = None, admin: Admin = None) -> None:
    """Let no rule, grant or default approve anything for an agent. People still can."""
    _switch(agent, "pause", reason, admin)
    typer.echo(f"{agent} is paused: only people approve for it. `hgateway unpause` ends that.")


@commands.command()
def unpause(agent: AgentName, reason: Reason = None, admin: Admin = None) -> None:
    """Let rules, grants and defaults approve for an agent again."""
    _switch(agent, "unpause", reason, admin)
    typer.echo(f"Rules, grants and defaults can approve for {agent} again.")


def _switch(agent: str, action: str, reason: str | None, admin: str | None) -> None:
    with admin_client() as client:
        client.post(
            f"agents/{quote(agent, safe='')}/{action}", reason=reason, admin=admin or login()
        )


def _row(grant: dict[str, Any]) -> list[str]:
    allows = [f"any {name}" for name in grant["free"]]
    allows += [f"{name}={json.dumps(value)[:40]}" for name, value in grant["values"].items()]
    allows += [f"in session {grant['session']}"] if grant["session"] else []
    givers = ", ".join(each["name"] for each in grant["givers"])
    until, used = f"{grant['until'][:19]}Z", f"{grant['used']} of {grant['uses']}"
    return [grant["id"], grant["agent"], grant["key"], givers, until, used, ", ".join(allows)]
