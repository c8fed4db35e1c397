"""Finding rules that ask a session what it can never know."""

from collections.abc import Iterator

from hgateway_routing.findings import Finding, failure, warning
from hgateway_routing.rules.agents import Policy
from hgateway_routing.rules.cel.mistakes import choose, quoted
from hgateway_routing.rules.conditions import Expression
from hgateway_routing.rules.rules import Rule
from hgateway_routing.sessions.answers import SESSION_FUNCTIONS

_KEEP_SESSIONS = "Add `session: true` to the agent's entry"


def session_mistakes(rule: Rule, expression: Expression, policy: Policy) -> Iterator[Finding]:
    """Check one of a rule's expressions against the agents that the rule can apply to."""
    if not (used := sorted(expression.calls & SESSION_FUNCTIONS)):
        return
    agents = [
        a for a in policy.agents.values() if rule.when.by_labels({"agent": a.name}) is not False
    ]
    kept = [each.session for each in agents if each.session]
    if not kept:
        fact = f"uses {used[0]}(), but no agent that it applies to has a session"
        yield failure(fact, f"{_KEEP_SESSIONS}.")
        return
    if without := [each.name for each in agents if not each.session]:
        fact = f"uses {used[0]}(), but also applies to {', '.join(without)}, with no session"
        yield warning(fact, f'{_KEEP_SESSIONS}, or start with agent == "NAME" &&.')
    trusted = sorted({tool for each in kept for tool in each.trust})
    for node in expression.root.nodes():
        tool = node.args[-1].text if node.op == "known" and node.args[1:] else None
        if tool is not None and tool not in trusted:
            fact = f"asks what {quoted(tool)} vouched for, but session.trust has no such tool"
            yield failure(fact, choose(tool, trusted) if trusted else "Add it there.")


def tools_named(expression: Expression) -> Iterator[str]:
    """List the tools that an expression counts, or takes as vouching for a value."""
    for node in expression.root.nodes():
        names_tool = node.op in ("ran", "succeeded") or (node.op == "known" and node.args[1:])
        if names_tool and (tool := node.args[-1].text):
            yield tool
