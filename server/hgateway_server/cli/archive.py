"""The commands that look after the audit: sealing it, verifying it and making room."""

import re
from typing import Annotated

import typer

from hgateway_routing.audit.archive import Archive
from hgateway_routing.audit.verifying import Verification, verify_archive

from ..config.archive import open_archive
from ..config.settings import archive_place, load_settings
from ..errors import StartupError
from ..process import run
from .client import AdminClient
from .options import TIME_HELP, Admin, Agent, parse_time
from .output import printable, progress_line

commands = typer.Typer()


@commands.command("audit seal")
def seal(
    new_archive: Annotated[
        bool,
        typer.Option(
            "--new-archive", help="Give up a lost archive, for what HGATEWAY_ARCHIVE is now."
        ),
    ] = False,
    admin: Admin = None,
) -> None:
    """Archive all that Redis holds of the audit."""
    done = AdminClient().post("audit/seal", new_archive=new_archive, admin=admin)
    if done["head"]:
        typer.echo(f"Sealed up to event {done['last_seq']}.\nHead: {done['head']}")
    else:
        typer.echo("Nothing is sealed.")


@commands.command("audit verify")
def verify(
    archive: Annotated[
        str | None, typer.Option(metavar="PLACE", help="Check this archive, with no gateway.")
    ] = None,
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="An earlier head, which must be in the chain."),
    ] = None,
) -> None:
    """Check that nothing in the audit is missing or changed. Exits 1 if anything is."""
    if head is not None and not re.fullmatch("[0-9a-f]{64}", head := head.lower()):
        raise StartupError("--head takes the 64 hex digits of a head.")
    if archive is None:
        *_, last = AdminClient().stream("audit/verify", head=head)
        found = Verification.model_validate(last)
    else:
        found = run(_verified(_opened(archive), head))
    for problem in found.problems:
        typer.echo(f"FAILED: {printable(problem)}.")
    if found.files:
        typer.echo(f"Files: {found.files:,}, with events {found.first_seq} to {found.last_seq}.")
    if archive is None:
        typer.echo(f"Events in Redis, checked for gaps only: {found.unsealed:,}.")
    typer.echo(f"Head: {found.head or 'none'}")
    raise typer.Exit(1 if found.problems else 0)


@commands.command("audit drop-calls")
def drop_calls(
    before: Annotated[str, typer.Option(metavar="TIME", help=TIME_HELP)],
    agent: Agent = None,
    admin: Admin = None,
) -> None:
    """With no archive, make room by deleting the calls that rules answered outright."""
    moment = parse_time("before", before).isoformat()
    done = AdminClient().post("audit/drop-calls", before=moment, agent=agent, admin=admin)
    typer.echo(f"Events dropped: {done['events']:,}. People's decisions are all kept.")


def _opened(place: str) -> Archive:
    try:
        archive_place(place)
    except ValueError as error:
        raise StartupError(f"--archive {error}.") from None
    return open_archive(load_settings(), place)


async def _verified(archive: Archive, head: str | None) -> Verification:
    found = Verification()
    with progress_line() as show:
        async for step in verify_archive(archive, head):
            if isinstance(step, Verification):
                found = step
            else:
                show(step)
    if not (found.files or found.problems):
        found.note(f"{archive.place} holds no archive")
    return found
