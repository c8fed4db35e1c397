"""The commands for Redis."""

import typer

from .client import AdminClient
from .options import Admin

commands = typer.Typer(name="redis", help="Look after Redis.", no_args_is_help=True)


@commands.command()
def forget_replicas(admin: Admin = None) -> None:
    """Stop waiting for replicas of Redis that are gone for good. Never promote one afterwards."""
    AdminClient().post("redis/forget-replicas", admin=admin)
    typer.echo("Go-aheads no longer wait for a replica, until Redis has one again.")
