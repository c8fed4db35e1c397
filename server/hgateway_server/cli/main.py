"""The `hgateway` application, with the commands that set up, start and check a gateway."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from .. import VERSION
from ..config.reload import DEFAULT_PATH
from ..config.settings import Settings, load_settings
from ..errors import StartupError, TaskDied
from ..logs import configure_logs
from ..manifest import creation_link, manifest_text
from ..process import run, stop_signal, tune_interpreter
from . import agents, audit, requests, rules
from .client import AdminClient
from .options import Admin
from .output import printable

_LABELS = {"ok": ("ok  ", "green"), "warning": ("WARN", "yellow"), "failure": ("FAIL", "red")}


class _PlainErrors(TyperGroup):
    """Ends any command that fails in an expected way with its message, and no traceback."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        # `audit` takes a request's id, so it cannot be a group: `audit seal` is one name.
        if (name := " ".join(args[:2])) in self.commands:
            args = [name, *args[2:]]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (StartupError, TaskDied) as error:
            typer.echo(f"hgateway: {error}".replace("\n", "\nhgateway: "), err=True)
            raise typer.Exit(2 if isinstance(error, StartupError) else 1) from None


# Rich tracebacks print local variables, and with them tokens.
app = typer.Typer(
    cls=_PlainErrors,
    help="Agents ask, people answer in Slack, graphs resume.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
redis = typer.Typer(help="Look after Redis.", no_args_is_help=True)
app.add_typer(rules.commands, name="rules")
app.add_typer(requests.commands, name="requests")
app.add_typer(audit.commands)
app.add_typer(agents.commands)
app.add_typer(redis, name="redis")

Port = Annotated[int | None, typer.Option(help="The gateway's port.", show_default="$PORT or 3000")]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"hgateway {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = None,
) -> None:
    """Run the gateway against Slack."""
    # Imported here and below, so that the admin commands do not wait for the server to load.
    from ..gateway import running

    async def main(settings: Settings) -> None:
        stopping = stop_signal()
        async with running(settings, host, stopping=stopping):
            tune_interpreter()
            await stopping.wait()

    run(main(_prepare(port)))


@app.command()
def dev(
    port: Port = None,
    sandbox_port: Annotated[int, typer.Option(help="The page's port.", show_default="any")] = 0,
) -> None:
    """Run the gateway with a local stand-in for Slack. Nothing is kept when it stops."""
    from ..dev.gateway import DEV_KEY, dev_gateway

    async def main(settings: Settings) -> None:
        stopping = stop_signal()
        key = "<the one you have set>" if settings.hgateway_agent_api_key else DEV_KEY
        async with dev_gateway(
            settings, sandbox_port, stopping=stopping, with_console=True
        ) as local:
            typer.echo(
                f"\nYour team's view: {local.slack.page_url}\n{local.console_advice}\n\n"
                "For your agent:\n"
                f"  export HGATEWAY_URL={local.url}\n  export HGATEWAY_AGENT_API_KEY={key}\n"
            )
            if (path := settings.hgateway_config or DEFAULT_PATH).exists():
                typer.echo(f"That key is the agent `default`. Those in {path} use their own.\n")
            await stopping.wait()

    run(main(_prepare(port)))


@app.command()
def demo(
    auto: Annotated[bool, typer.Option("--auto", help="Click through it, and exit.")] = False,
    on_call: Annotated[
        bool, typer.Option("--on-call", help="Show a grant and a burst instead.")
    ] = False,
) -> None:
    """Run `dev` with two sample agents: one settles a refund, and one obeys a planted mail."""
    from ..dev.demo import run_demo

    if not run(run_demo(auto=auto, is_on_call=on_call)):
        typer.echo("hgateway: the agent did not end with the answers it was given.", err=True)
        raise typer.Exit(1)


@app.command()
def doctor(
    validate_cards: Annotated[
        bool, typer.Option("--validate-cards", help="Have Slack check a card of every type.")
    ] = False,
    post: Annotated[
        str | None, typer.Option(metavar="CHANNEL", help="Post a test card in this channel.")
    ] = None,
    installed: Annotated[
        Path | None,
        typer.Option("--manifest", help="The installed app's manifest, to check its events."),
    ] = None,
) -> None:
    """Check Slack, Redis and each agent's server, and say how to fix what is wrong."""
    from ..doctor.checks import examine

    async def main() -> int:
        failures = 0
        async for finding in examine(load_settings(), validate_cards, post, installed):
            label, colour = _LABELS[finding.level]
            typer.echo(f"{typer.style(label, fg=colour)}  {printable(finding.fact)}")
            if finding.remedy:
                typer.echo(f"      {printable(finding.remedy)}")
            failures += finding.level == "failure"
        return failures

    if failures := run(main()):
        typer.echo(f"\n{failures} to fix.")
        raise typer.Exit(1)


@app.command()
def manifest(
    url: Annotated[
        str | None, typer.Option(help="The gateway's public address, for HTTP mode.")
    ] = None,
) -> None:
    """Print the manifest to create the Slack app from and, on stderr, a link that does it."""
    text = manifest_text(url)
    typer.echo(text, nl=False)
    typer.echo(f"\nOr create the app in one click:\n{creation_link(text)}", err=True)


@redis.command()
def forget_replicas(admin: Admin = None) -> None:
    """Stop waiting for replicas of Redis that are gone for good. Never promote one afterwards."""
    AdminClient().post("redis/forget-replicas", admin=admin)
    typer.echo("Go-aheads no longer wait for a replica, until Redis has one again.")


def _prepare(port: int | None) -> Settings:
    settings = load_settings() if port is None else load_settings(port=port)
    configure_logs(settings)
    return settings
