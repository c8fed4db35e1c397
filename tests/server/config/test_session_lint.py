"""Mistakes in an agent's `session`, and in rules that use it."""

import json

import pytest

from hgateway_server.errors import StartupError
from tests.server.config.test_lint import slips


def file(when, session="{trust: {contacts: output.email}}"):
    agents = f"agents: {{mail: {{keys: [], session: {session}}}, plain: {{keys: []}}}}"
    return f"{agents}\nrules: [{{name: r, when: {json.dumps(when)}, channels: ops}}]"


@pytest.mark.parametrize(
    ("when", "start", "end"),
    [
        ('agent == "plain" && said(values.to)', "failure", "`session: true` to the agent's entry."),
        ('ran("fetch") > 0', "warning", 'start with agent == "NAME" &&.'),
        ('agent == "mail" && known(values.to, "contact")', "failure", "Did you mean contacts?"),
        ('agent == "mail" && known(values.to, "contacts")', "", ""),
    ],
)
def test_a_rule_that_asks_what_no_session_can_know(when, start, end):
    found = slips(file(when))
    assert [e.startswith(start) and e.endswith(end) for e in found] == [True] * bool(start), found


@pytest.mark.parametrize(
    ("session", "problem"),
    [
        ("{always: ['*.acme.example']}", "no wildcards"),
        ("{trust: {contacts: outputs.email}}", "undeclared reference"),
        ("{trust: {contacts: output.ok == true}}", "text, a number or a list"),
        ("{ttl: 8d}", "7d"),
    ],
)
def test_a_setting_that_is_wrong_is_refused_with_its_line(session, problem):
    with pytest.raises(StartupError, match=rf"hgateway.yml:1: .*{problem}"):
        slips(file("true", session))
