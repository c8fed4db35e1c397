"""The commands that work on a running gateway, through its admin API.

They import what prints and calls only when run, so that `serve` does not carry it.
"""

import getpass
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hgateway_routing.requests.indexes import Stage
from hgateway_sdk._shared import parse_duration

from ..api.bodies import LARGEST_PAGE
from ..config.durations import duration_text
from ..config.settings import load_settings
from ..errors import StartupError
from ..process import plain_errors

if TYPE_CHECKING:
    from .client import AdminClient

commands = typer.Typer()
requests = typer.Typer(help="Find requests, settle them and clear them away.", no_args_is_help=True)
commands.add_typer(requests, name="requests")

_TIME = "A date or time in ISO 8601 (UTC unless it says), or how long ago, such as 7d."
_PROMPT_WIDTH = 60

Id = Annotated[str, typer.Argument(metavar="ID")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent's.")]
Key = Annotated[str | None, typer.Option(help="Only those with this hitl_key.")]
Since = Annotated[str | None, typer.Option(metavar="TIME", help=_TIME)]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Up to, not including, this time.")]
Admin = Annotated[
    str | None,
    typer.Option(
        "--as", help="Your name, for the record. A key has its own.", show_default="your login"
    ),
]


@requests.command("list")
def list_requests(
    stage: Annotated[Stage, typer.Option(help="`failed` means that delivery did.")] = "pending",
    agent: Agent = None,
    key: Key = None,
    thread: Annotated[str | None, typer.Option(help="Only this thread's.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List requests, newest first."""
    from .output import print_json, print_table

    found: list[dict[str, Any]] = []
    only = {"stage": stage, "agent": agent, "key": key, "thread": thread}
    cursor, unreadable = None, 0
    with admin_client() as client:
        while len(found) < limit:
            size = min(limit - len(found), LARGEST_PAGE)
            page = client.get("requests", limit=size, cursor=cursor, **only)
            found += page["requests"]
            unreadable += page.get("unreadable", 0)
            if not (cursor := page["next_cursor"]):
                break
    if as_json:
        print_json(found)
    elif found:
        print_table(("ID", "AGENT", "KEY", "STATE", "AGE", "PROMPT"), map(_request_row, found))
    else:
        typer.echo(f"No {stage} requests.")
    if cursor:
        typer.echo("There are more. Raise --limit to see them.", err=True)
    if unreadable:
        typer.echo(f"{unreadable} left out: a newer hgateway stored them. Upgrade it.", err=True)


@requests.command()
def show(request_id: Id, as_json: AsJson = False) -> None:
    """Show all that is known of a request."""
    from .output import print_fields, print_json

    with plain_errors():
        if request_id.startswith("call_"):
            remedy = f"`hgateway audit {request_id}` shows it"
            raise StartupError(f"A rule answered that call, so it has no request. {remedy}.")
    with admin_client() as client:
        detail = client.request(request_id)
    if as_json:
        print_json(detail)
    else:
        print_fields(_without_blanks(detail))


@requests.command()
def answer(
    request_id: Id,
    response: Annotated[
        str, typer.Argument(help="""A choice such as `approve`, or JSON: '{"selected": "eu"}'.""")
    ],
    comment: Annotated[
        str | None, typer.Option("--comment", "--reason", help="Why. An operator's key needs it.")
    ] = None,
    admin: Admin = None,
    as_json: AsJson = False,
) -> None:
    """Answer a request in place of its approvers. The record says that an admin did."""
    with plain_errors():
        given = _response(response)
    _act(request_id, "answer", as_json, response=given, comment=comment, admin=admin or login())


@requests.command()
def withdraw(
    request_id: Id,
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    admin: Admin = None,
    as_json: AsJson = False,
) -> None:
    """Close a request with no answer. Its graph stays paused."""
    _act(request_id, "withdraw", as_json, reason=reason, admin=admin or login())


@requests.command()
def retry(request_id: Id, admin: Admin = None, as_json: AsJson = False) -> None:
    """Deliver an answer that has not reached its agent."""
    _act(request_id, "retry", as_json, admin=admin or login())


@requests.command()
def dismiss(
    request_id: Id,
    comment: Annotated[str | None, typer.Option(help="Why.")] = None,
    admin: Admin = None,
    as_json: AsJson = False,
) -> None:
    """Give up on a failed delivery, so that its request counts as finished."""
    _act(request_id, "dismiss", as_json, comment=comment, admin=admin or login())


@requests.command()
def purge(
    before: Annotated[str, typer.Option(metavar="TIME", help=f"Those closed earlier. {_TIME}")],
    agent: Agent = None,
    admin: Admin = None,
    as_json: AsJson = False,
) -> None:
    """Delete finished requests, to free Redis's memory. Their audit is kept."""
    from .output import print_json

    with admin_client() as client:
        moment = _moment("before", before).isoformat()
        done = client.post("purge", before=moment, agent=agent, admin=admin or login())
    if as_json:
        print_json(done)
    else:
        typer.echo(f"Finished requests purged: {done['purged']:,}.")


@contextmanager
def admin_client() -> Iterator["AdminClient"]:
    from .client import AdminClient

    with plain_errors():
        yield AdminClient(load_settings())


def _act(request_id: str, action: str, as_json: bool, **body: Any) -> None:
    from .output import print_json

    with admin_client() as client:
        detail = client.request(request_id, action, **body)
    if as_json:
        print_json(detail)
    elif action == "dismiss":
        typer.echo(f"{request_id} is finished; its failed delivery is dismissed.")
    else:
        delivery = f"; its delivery is {detail['delivery']['state']}" if detail["delivery"] else ""
        typer.echo(f"{request_id} is {detail['state']}{delivery}.")


def _response(text: str) -> Any:
    if not text.lstrip().startswith("{"):
        return {"decision": text}
    try:
        return json.loads(text)
    except ValueError as error:
        raise StartupError(f"The response is not JSON ({error}). Check its quotes.") from None


def login() -> str | None:
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return None


def time_range(since: str | None, until: str | None) -> dict[str, str]:
    given = {"since": since, "until": until}
    return {name: _moment(name, text).isoformat() for name, text in given.items() if text}


def _moment(option: str, text: str) -> datetime:
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    raise StartupError(f"--{option} takes a time such as 2026-01-31, 2026-01-31T09:30Z or 7d.")


def _request_row(request: dict[str, Any]) -> list[str]:
    age = datetime.now(UTC) - datetime.fromisoformat(request["created_at"])
    prompt = " ".join(request["prompt"].split())
    return [
        *(request[name] for name in ("id", "agent", "key", "state")),
        duration_text(max(0, age.total_seconds())),
        prompt if len(prompt) <= _PROMPT_WIDTH else f"{prompt[: _PROMPT_WIDTH - 3]}...",
    ]


def _without_blanks(detail: dict[str, Any]) -> dict[str, Any]:
    """The gateway's own records are mostly defaults. What the agent sent is left as it is."""

    def tidy(record: dict[str, Any] | None) -> dict[str, Any]:
        return {name: value for name, value in (record or {}).items() if value}

    return detail | {
        **{name: tidy(detail[name]) for name in ("terms", "outcome", "delivery")},
        **{name: list(map(tidy, detail[name])) for name in ("cards", "votes")},
    }
