"""The commands for personal keys."""

from typing import Annotated, Any

import typer

from .client import AdminClient
from .options import Admin, AsJson
from .output import ago, print_list

commands = typer.Typer(help="List and revoke people's own keys.", no_args_is_help=True)

_USER = typer.Option(help="The person's email or Slack ID.", metavar="EMAIL")


@commands.command("list")
def list_keys(user: Annotated[str | None, _USER] = None, as_json: AsJson = False) -> None:
    """List the personal keys that have not ended."""
    found = AdminClient().get("keys", user=user)["keys"]
    headings = ("USER", "AGENT", "KEY'S SHA-256", "EXPIRES", "LAST USED", "STOPPED")
    print_list(found, headings, _row, "There is no personal key.", as_json)


@commands.command()
def revoke(user: Annotated[str, _USER], admin: Admin = None) -> None:
    """End all of a person's keys now, and withdraw their open requests."""
    count = AdminClient().post("keys/revoke", user=user, admin=admin)["revoked"]
    typer.echo(f"Revoked {count} key{'s' * (count != 1)} of {user}.")


def _row(key: dict[str, Any]) -> list[str]:
    about = [key["user"], key["agent"], key["fingerprint"], key["expires_at"][:10]]
    return [*about, ago(key["last_seen"]), key["stopped"] or "-"]
