"""The commands that check a gateway's setup. Only those that read its audit need it to run."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from hgateway_routing.findings import Finding

from ..config.settings import load_settings
from ..errors import StartupError
from ..logs import configure_logs
from ..manifest import creation_link, manifest_text
from ..process import run
from .client import AdminClient
from .options import Agent, AsJson, Key, Since, Until, time_range
from .output import print_fields, print_json, printable

commands = typer.Typer()
rules = typer.Typer(help="Check the configuration file, and try its rules.", no_args_is_help=True)
commands.add_typer(rules, name="rules")

_LABELS = {"ok": ("ok  ", "green"), "warning": ("WARN", "yellow"), "failure": ("FAIL", "red")}


@rules.command()
def check(
    secrets: Annotated[
        bool, typer.Option(help="Read the variables that the file names. CI may not have them.")
    ] = True,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 2 on a warning too.")] = False,
    live: Annotated[
        bool, typer.Option("--live", help="Ask the gateway for tools and arguments never used.")
    ] = False,
    since: Since = "30d",
) -> None:
    """Validate the configuration file, look for mistakes in its rules, and say what it holds."""
    from ..config.document import Document
    from ..config.load import NOT_SET
    from ..config.reload import Configuration
    from .rules import described
    from .usage import unused, usage_of

    failures = []

    def warn(finding: Finding) -> None:
        line = printable(f"{finding.fact} {finding.remedy}")
        if finding.level == "failure":
            failures.append(line)
        elif strict:
            failures.append(f"warning: {line}")
        else:
            typer.echo(f"warning: {line}")

    try:
        loaded = Configuration(load_settings(), warn, with_secrets=secrets)
    except StartupError as error:
        hint = "\nTo check the file without its secrets, add --no-secrets."
        raise StartupError(f"{error}{hint if NOT_SET in str(error) else ''}") from None
    policy = loaded.policy()
    if live and policy.rules:
        usage = usage_of(AdminClient(), time_range(since, None))
        for finding in unused(policy, Document(loaded.path), usage):
            warn(finding)
    if failures:
        raise StartupError("\n".join(failures))
    print_fields(described(policy))


@rules.command()
def match(
    file: Annotated[Path, typer.Argument(help="A register body, as JSON.")],
    agent: Annotated[
        str | None, typer.Option(help="Who sends it.", show_default="the only agent")
    ] = None,
    user: Annotated[
        str | None, typer.Option(help="Whose personal key it comes with.", metavar="EMAIL")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show which rules a request would match, and the terms that it would get."""
    from ..config.reload import policy_on_disk
    from .rules import match_body

    settings = load_settings()
    configure_logs(settings)
    policy = policy_on_disk(settings, with_secrets=False)
    result = run(match_body(policy, settings.masking, agent, file, user))
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        print_fields(result.fields())
    if result.refused:
        raise typer.Exit(1)


@rules.command()
def show(name: Annotated[str, typer.Argument(help="A shipped policy, such as coding.")]) -> None:
    """Print a shipped policy, to read it or to start your own from it."""
    from ..config.includes import shipped_policies

    if (path := shipped_policies().get(name)) is None:
        raise typer.BadParameter(f"the policies are {', '.join(shipped_policies())}")
    typer.echo(path.read_text("utf-8"), nl=False)


@rules.command()
def test(
    file: Annotated[Path, typer.Argument(help="A YAML list of {tool, args, expect}.")],
) -> None:
    """Check that the rules give each call in a file the verdict that it expects."""
    from hgateway_routing.calls.preview import Previews

    from ..config.reload import policy_on_disk
    from .cases import CaseFile

    settings = load_settings()
    configure_logs(settings)
    policy = policy_on_disk(settings, with_secrets=False)
    results = run(CaseFile(file, policy, Previews(settings.masking)).run())
    misses = [each for each in results if each]
    for miss in misses:
        typer.echo(printable(miss))
    typer.echo(f"{len(results) - len(misses)} passed, {len(misses)} failed.")
    if misses:
        raise typer.Exit(1)


@rules.command(context_settings={"allow_interspersed_args": False})
def init(
    command: Annotated[list[str], typer.Argument(help="A stdio MCP server, after --.")],
    name: Annotated[
        str | None, typer.Option(help="What rules call it.", show_default="from the command")
    ] = None,
) -> None:
    """List an MCP server's tools, and print starter rules for a person to review."""
    from hgateway_sdk._shared import mcp

    from .starter_rules import starter_rules

    if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise typer.BadParameter("--name must be one word of letters, digits, - . and _")
    typer.echo(run(starter_rules(name or mcp.name_for(command), command, os.environ)))


@rules.command()
def replay(
    file: Annotated[Path, typer.Argument(help="A candidate for hgateway.yml.")],
    since: Since = "30d",
    until: Until = None,
    agent: Agent = None,
    key: Key = None,
    beside: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Add the candidate's rules to this file's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a candidate file over past decisions, and say what it would have changed."""
    from hgateway_routing.audit.decisions import Decision
    from hgateway_routing.rules.learning.replay import Replay

    from .replay import candidate, print_report

    client = AdminClient()
    agents = [each["name"] for each in client.get("agents")["agents"]]
    trial = Replay(candidate(load_settings(), file, beside, agents))
    only = {"agent": agent, "key": key, **time_range(since, until)}
    for line in client.stream("decisions", with_state=trial.reads_state, **only):
        if "id" in line:
            trial.add(Decision.model_validate(line))
    if as_json:
        print_json(trial.finish().model_dump(mode="json"))
    else:
        print_report(trial.finish())


@rules.command()
def suggest(
    since: Since = "30d",
    until: Until = None,
    agent: Agent = None,
    key: Key = None,
    as_json: AsJson = False,
) -> None:
    """Print rules for what people always approve, with the evidence. Nothing is changed."""
    from hgateway_routing.rules.learning.suggestions import Suggestions

    (end,) = AdminClient().stream("suggestions", agent=agent, key=key, **time_range(since, until))
    found = Suggestions.model_validate(end)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        typer.echo(found.as_yaml(), nl=False)


@commands.command()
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


@commands.command()
def manifest(
    url: Annotated[
        str | None, typer.Option(help="The gateway's public address, for HTTP mode.")
    ] = None,
) -> None:
    """Print the manifest to create the Slack app from and, on stderr, a link that does it."""
    text = manifest_text(url)
    typer.echo(text, nl=False)
    typer.echo(f"\nOr create the app in one click:\n{creation_link(text)}", err=True)
