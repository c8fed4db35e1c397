"""Access that is taken out of the files ends, whether or not the reload is accepted."""

from contextlib import suppress
from pathlib import Path

import pytest

from hgateway_routing.rules.agents import key_hash
from hgateway_server.config.reload import Configuration
from hgateway_server.config.settings import load_settings
from hgateway_server.errors import StartupError
from tests.support.admin import configured, write

ENV = "BILLING_KEY=billing\nROOT_KEY=root\n"
SUPPORT = f"  support: {{keys: [{{sha256: {key_hash('support')}}}]}}\n"
FILE = f"""agents:
  billing:
    keys:
      - env: BILLING_KEY
    calls: {{unmatched: allow}}
{SUPPORT}mcp_servers:
  files: {{url: "http://127.0.0.1:1", agents: [billing, support]}}
operators:
  - {{name: sre, role: admin, users: [ada@example.com], keys: [{{env: ROOT_KEY}}]}}
rules:
  - name: small  # Agreed with finance.
    when: >
      key == "refund" && values.amount < 50
    decide: {{decision: approve}}
  - name: large
    when: key == "refund"
    approvers: {{users: [ana@example.com, ben@example.com], required: 2}}
    grants: {{up_to: 1h}}
...
"""


def access(policy):
    (sre,), (small, large) = policy.operators, policy.rules
    found = {f"key {key}" for key in ("billing", "support") if policy.agent_with_key(key)}
    found |= {f"files {name}" for name in policy.mcp_servers["files"].agents}
    found |= {*large.approver_list.users, *(sre.users if sre.role == "admin" else ())}
    flags = {"key root": sre.key_hashes and sre.role == "admin", "small": small.decision}
    flags |= {"grants": large.grants, "unmatched": policy.agents["billing"].unmatched == "allow"}
    return found | {name for name, is_on in flags.items() if is_on}


def settled(configuration):
    with suppress(StartupError):
        configuration.refresh()
        configuration.refresh()
    return configuration.policy()


@pytest.fixture
def configuration():
    write(ENV, ".env")
    return configured(FILE)


@pytest.mark.parametrize("slip", ["", "rulez: []\n", "oops: [\n"], ids=["alone", "typo", "syntax"])
@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ("", "", set()),
        ("keys:\n      - env: BILLING_KEY", "keys: []", {"key billing"}),
        ("      - env: BILLING_KEY\n", "", {"key billing"}),
        ("- env: BILLING_KEY", "# - env: BILLING_KEY", {"key billing"}),
        ("    keys:\n      - env: BILLING_KEY\n", "", {"key billing"}),
        (SUPPORT, "", {"key support", "files support"}),
        ("[billing, support]", "[billing]", {"files support"}),
        ("[ada@example.com], keys: [{env: ROOT_KEY}]", "[]", {"ada@example.com", "key root"}),
        ("role: admin", "role: auditor", {"ada@example.com", "key root"}),
        (", ben@example.com", "", {"ben@example.com", "grants"}),
        ("decision: approve", "decision: reject, typo: 1", {"small"}),
        ("< 50", "<", {"small"}),
        ("{up_to: 1h}", "{up_to: 0s}", {"grants"}),
        ("unmatched: allow", "unmatched: ask", {"unmatched"}),
    ],
)
def test_what_an_edit_takes_away_is_gone_and_the_rest_stays(configuration, old, new, lost, slip):
    before = access(configuration.policy())
    write(slip + FILE.replace(old, new))
    assert access(settled(configuration)) == before - lost

    write(FILE + "\n")
    assert access(settled(configuration)) == before


@pytest.mark.parametrize("line", [b"", b"BILLING_KEY=\n", b"# caf\xe9\n", b'REDIS_URL="\n'])
@pytest.mark.parametrize("text", [FILE, "", FILE[:20]])
def test_a_key_that_leaves_dotenv_is_revoked(configuration, line, text):
    before = access(configuration.policy())
    write(text)
    Path(".env").write_bytes(b"ROOT_KEY=root\n" + line)
    assert access(settled(configuration)) == before - {"key billing"}


def test_a_refused_file_gives_nothing_and_a_lost_one_brings_nothing_back(configuration):
    write("oops: [\n" + FILE.replace(key_hash("support"), key_hash("new")))
    assert settled(configuration).agent_with_key("new") is None
    Path("hgateway.yml").unlink()
    assert settled(configuration).agent_with_key("support") is None


@pytest.mark.parametrize("text", ["agents: {support: {keys: []}}", "agents: {}", "rules: []"])
def test_the_only_key_can_be_revoked_by_a_good_file(monkeypatch, text):
    monkeypatch.delenv("HGATEWAY_AGENT_API_KEY", raising=False)
    write(f"agents:\n{SUPPORT}")
    configuration = Configuration(load_settings())
    write(text)
    assert [configuration.refresh(), configuration.refresh()] == [False, True]
    assert configuration.policy().agent_with_key("support") is None


@pytest.mark.parametrize("typed", ["0b" + "a" * 62, "1" * 64, "0" * 64, "1" * 61 + "e10"])
def test_hashes_and_names_that_look_like_numbers_load_as_typed(typed):
    policy = configured(f"""
        agents: {{007: {{keys: [{{sha256: {typed}}}], channels: [2024, 0x1f]}}}}
        mcp_servers: {{files: {{url: "http://127.0.0.1:1", agents: 007}}}}
        rules:
          - {{name: 1.10, when: true, approvers: {{groups: 010}}, editable: [1e3]}}
          - {{name: 2, when: true, decide: {{decision: 1}}}}
        """).policy()
    agent, (first, second) = policy.agents["007"], policy.rules
    assert (agent.key_hashes, agent.channels) == ({typed}, {"2024", "0x1f"})
    assert (first.name, first.approver_list.groups, first.editable) == ("1.10", ("010",), ("1e3",))
    assert (second.decision, policy.mcp_servers["files"].agents) == ({"decision": "1"}, {"007"})


def test_a_default_that_approves_ends_with_its_rule():
    configuration = configured(
        "rules: [{name: r, when: true, ttl: 1h, default_response: {decision: approve}}]"
    )
    write("rules:\n")
    (rule,) = settled(configuration).rules
    assert (rule.ttl, rule.default_response) == (None, None)
