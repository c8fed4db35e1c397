"""Trying rules on a running gateway's past decisions, and printing what came of it."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import typer

from hgateway_routing.rules.agents import Agent, Policy
from hgateway_routing.rules.learning.replay import Replayed, Report, ReportSection

from ..config.document import Document
from ..config.lint import lint
from ..config.load import file_policy
from ..config.settings import Settings
from ..errors import StartupError
from .output import print_table, printable, shortened

_MOST_SHOWN = 10


def candidate(settings: Settings, path: Path, beside: Path | None, agents: list[str]) -> Policy:
    """Load the rules to replay, without reading secrets. Raises `StartupError`.

    `agents` are the gateway's, which a file of rules alone may name.
    """
    policy = _loaded(settings, path, agents)
    if beside is None:
        return policy
    base = _loaded(settings, beside, agents)
    if shared := {rule.name for rule in base.rules} & {rule.name for rule in policy.rules}:
        raise StartupError(f"Both files have a rule named {min(shared)}. Rename one.")
    rules = (*base.rules, *policy.rules)
    return replace(base, agents={**policy.agents, **base.agents}, rules=rules)


def print_report(report: Report) -> None:
    typer.echo(f"Replayed {report.replayed:,} decisions.")
    # Every one of these is shown, since any one may be the reason not to use the file.
    _section("Rejections and edits that it would have approved", report.rejections_overruled, None)
    _section("Approvals that it would have refused", report.approvals_overruled)
    _counts("Asks saved", Counter(", ".join(each.rules) for each in report.asks_saved.requests))
    _section("Asks added", report.asks_added)
    _counts("It would have asked", report.would_ask)
    if report.over_budget:
        typer.echo(f"  Of these, {report.over_budget:,} because a budget was spent.")
    _counts("Not replayed", Counter(str(each.note) for each in report.not_replayed.requests))
    if report.notes:
        _counts("Rules that would not have applied as written", report.notes)


def _loaded(settings: Settings, path: Path, agents: list[str]) -> Policy:
    document = Document(path)
    # The token may be an operator's key, and the file is not the one that the gateway runs on.
    policy = file_policy(settings.model_copy(update={"hgateway_admin_token": None}), document, None)
    known = {name: Agent(name) for name in agents} | dict(policy.agents)
    for finding in lint(replace(policy, agents=known), document):
        typer.echo(printable(f"warning: {finding.fact} {finding.remedy}"), err=True)
    return policy


def _section(title: str, group: ReportSection, most: int | None = _MOST_SHOWN) -> None:
    typer.echo(f"\n{title}: {group.count:,}")
    if shown := group.requests[:most]:
        print_table(("  REQUEST", "KEY", "THEN", "RULES", "VALUES"), map(_row, shown))
    if len(shown) < group.count:
        typer.echo(f"  and {group.count - len(shown):,} more, which --json lists")


def _counts(title: str, counts: Counter[str]) -> None:
    typer.echo(f"\n{title}: {counts.total():,}")
    for name, count in counts.most_common(_MOST_SHOWN):
        typer.echo(f"  {count:>7,}  {printable(name)}")
    if len(counts) > _MOST_SHOWN:
        typer.echo("  and others, which --json lists")


def _then(each: Replayed) -> str:
    if each.granted_by:
        return f"approved under a grant from {', '.join(each.granted_by)}"
    by = ", ".join(each.by) or ("a rule" if each.source == "policy" else "the deadline")
    if each.edited_by and each.by != [each.edited_by]:
        return f"edited by {each.edited_by}, {each.verdict} by {by}"
    return f"{'edited' if each.edited else each.verdict} by {by}"


def _row(each: Replayed) -> list[str]:
    values = ", ".join(f"{name}={value}" for name, value in each.values.items())
    rules = ", ".join(each.rules) or "-"
    return [f"  {each.request}", each.key, _then(each), rules, shortened(values)]
