import codecs
import json
import re
from pathlib import Path

import pytest

from hgateway_present.text import duration
from hgateway_routing.rules.agents import Watch, key_hash
from hgateway_sdk._shared import parse_duration
from hgateway_server.config.reload import Configuration
from hgateway_server.config.schema import AgentSection, RuleSection
from hgateway_server.config.settings import Settings, load_settings
from hgateway_server.errors import StartupError
from tests.support.admin import EXAMPLE, configured, write
from tests.support.harness import ADMIN_TOKEN
from tests.support.servers import AGENT_KEY, ROOT

AGENT = "agents:\n  billing:\n    keys: [{env: BILLING_KEY}]\n"
SERVED = AGENT + "    langgraph: {url: 'http://127.0.0.1:1'}\n"
RULE = "rules:\n  - name: r\n    when: true\n"


@pytest.fixture(autouse=True)
def _billing_key(monkeypatch):
    monkeypatch.setenv("BILLING_KEY", "billing-key")


def refusal(text=None):
    with pytest.raises(StartupError) as refused:
        configured(text)
    return str(refused.value)


def test_the_example_describes_its_agents(example):
    policy = configured().policy()
    billing = policy.agent_with_key("billing-key")
    assert (billing.name, billing.channels, billing.max_open) == (
        "billing",
        {"ops", "finance"},
        500,
    )
    assert billing.langgraph.url == "http://127.0.0.1:2024"
    assert policy.agent_with_key("support-key").webhook.url.endswith("/hgateway")
    assert policy.agent_with_key("") is None


def test_keys_come_from_the_environment_from_dotenv_and_from_hashes():
    write("NEXT_KEY=next-key\nBILLING_KEY=overridden\n", ".env")
    hashed = key_hash("old-key").upper()
    keys = f"[{{env: BILLING_KEY}}, {{env: NEXT_KEY}}, {{sha256: {hashed}}}]"
    agent = configured(f"agents: {{billing: {{keys: {keys}}}}}").policy().agents["billing"]
    assert agent.key_hashes == set(map(key_hash, ["billing-key", "next-key", "old-key"]))


def test_the_environments_agent_works_beside_a_file_of_rules():
    policy = configured(RULE + "    channels: ops\n").policy()
    assert policy.agent_with_key(AGENT_KEY).name == "default"
    assert policy.rules[0].primary == ("#ops",)


def test_the_file_can_add_to_the_environments_agent(monkeypatch):
    monkeypatch.setenv("HGATEWAY_LANGGRAPH_URL", "http://127.0.0.1:1")
    agent = configured("agents: {default: {watch: true}}").policy().agent_with_key(AGENT_KEY)
    assert (agent.watch, agent.langgraph.url) == (Watch(), "http://127.0.0.1:1")


@pytest.mark.parametrize(
    ("written", "watch"),
    [
        ("true", Watch()),
        ("false", None),
        ("{every: 500ms}", Watch(0.5)),
        ("{approve: true, reject: false}", Watch(answers=(True, False))),
        ("{approve: [{a: 1.5}], reject: null}", Watch(answers=([{"a": 1.5}], None))),
        ("{approve: 'yes', reject: ' no'}", Watch(answers=("yes", " no"))),
    ],
)
def test_watch_takes_any_json_for_its_answers(written, watch):
    assert configured(f"{SERVED}    watch: {written}\n").policy().agents["billing"].watch == watch


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("# nothing yet\n", 1, "empty"),
        ("- a\n", 1, "must be a mapping"),
        ("rules:\n", 1, "has no value"),
        ("rule: []\n", 1, "Did you mean rules?"),
        ("rules: []\nrules: []\n", 2, 'duplicate key "rules"'),
        ("rules: []\n---\nrules: []\n", 2, "another document"),
        ("rules: &a [*a]\n", 1, "contains itself"),
        ("agents:\n\tbilling: {}\n", 2, "tab"),
        ("agents:\n  billing:\n    keys:\n      - env:\xa0A_KEY\n", 4, "no-break space"),
        ("```yaml\nrules: []\n```\n", 1, "Markdown fence"),
        (RULE + "    <<: {users: a@b.c}\n    ttl: 1h\n    ttl: 2h\n", 6, 'duplicate key "ttl"'),
        (RULE + "    <<: 3\n", 4, "expected a mapping"),
        (RULE + "    decide: {values: {[a]: 1}}\n", 4, "brackets in a key"),
        ("&a {<<: *a}\n", 1, "Write it out plainly"),
        (RULE + "    decide: {decision: no}\n", 4, 'or "no" for the word'),
        (RULE + "    decide: {values: {confirmed: no}}\n", 4, "Write false"),
        (SERVED + "    watch: {approve: {confirmed: yes}, reject: 0}\n", 5, "Write true"),
        (AGENT + "    max_open: 0b1\n", 4, "ambiguous"),
        (AGENT + "    channels: ops.\n", 4, "one channel"),
        ("agents:\n  billing: {}\n", 2, "has no keys"),
        (AGENT + "    channels: #ops\n", 4, 'Write "#ops"'),
        (AGENT + "    channels:\n      - '#a'\n      - #ops\n", 6, 'Write "#ops"'),
        (AGENT + "    channels: [#ops]\n", 4, 'Write "#ops"'),
        (AGENT + "    channels: ['#a', #ops]\n    max_open: 1\n", 4, 'Write "#ops"'),
        (AGENT + "    channels: [\n      '#a',\n      #ops,\n    ]\n", 6, 'Write "#ops"'),
        (AGENT + "    channels: finance #ops\n", 4, 'Write "#ops"'),
        (AGENT + "    channels:\n      #ops\n", 4, "# needs quotes"),
        (AGENT + "    channels: \u201c#ops\u201d\n", 4, "straight quotes"),
        (AGENT + "    channels: '#a, #b'\n", 4, "one channel"),
        (AGENT + "    channels: null\n", 4, "is null"),
        (AGENT + "    channels: [no]\n", 4, 'or "no" for the word'),
        (AGENT + "    max_open: 010\n", 4, "ambiguous"),
        (AGENT + "    max_open: true\n", 4, "valid integer"),
        (AGENT + "    watch: true\n", 4, "needs a server"),
        (SERVED + "    watch: {approve: true}\n", 5, "both approve and reject"),
        (SERVED + "    watch: {approve: yes, reject: no}\n", 5, "Write true"),
        (SERVED + "    watch: {approve: 1, reject: 1}\n", 5, "Make them differ"),
        (SERVED + "    webhook: {url: 'http://a', secret: {env: BILLING_KEY}}\n", 5, "Keep one"),
        (AGENT + "    webhook: {url: 'http://a', secret: {env: BILLING_KEY}}\n", 4, "whsec_"),
        (AGENT + "    langgraph: {url: 'localhost:2024'}\n", 4, "http://"),
        (AGENT + "  other: {keys: [{env: BILLING_KEY}]}\n", 4, "belongs to agent billing"),
        (AGENT + f"  other: {{keys: [{{sha256: {key_hash(AGENT_KEY)}}}]}}\n", 4, "agent default"),
        (AGENT + f"  other: {{keys: [{{sha256: {key_hash(ADMIN_TOKEN)}}}]}}\n", 4, "the admin"),
        (AGENT + f"  other: {{keys: [{{sha256: {key_hash('')}}}]}}\n", 4, "empty key"),
        (AGENT + "  other: {keys: [{env: NOT_SET}]}\n", 4, "NOT_SET, which is not set"),
        (RULE, 2, "does nothing"),
        (RULE + "    approvers:\n      groups: [@leads]\n", 5, 'Write "@leads"'),
        (RULE + "    approvers:\n      groups: @leads\n", 5, 'Write "@leads"'),
        (RULE + "    approvers:\n      users: ['@leads']\n", 5, "an email or a Slack ID"),
        (RULE + "    approvers: {users: [], required: 2}\n", 4, "names nobody"),
        (RULE + "    approvers:\n      users: a@b.c\n      required: 2\n", 6, "more than the"),
        (RULE + "    aprovers: {required: 2}\n", 4, "Did you mean approvers?"),
        (RULE + "    remind_every: 1:30\n", 4, "1h30m"),
        (RULE + "    remind_every: 30\n", 4, "with a unit"),
        (RULE + "    ttl: 30m\n", 4, "needs a default_response"),
        (RULE + "    default_response: {decision: reject}\n", 4, "needs a ttl"),
        (RULE + "    ttl: 1h\n    on_expiry: forward-to-secondary-responder\n", 5, "secondary_"),
        (RULE + "    decide: {decison: reject}\n", 4, "is no response"),
        (RULE + "    decide: {decision: approve}\n    channels: ops\n", 5, "beside decide"),
        (RULE + "    users: a@b.c\n  - {name: r, when: true, users: a@b.c}\n", 5, "is taken"),
        ("rules:\n  - name: r\n    decide: {decision: approve}\n", 2, "when is missing"),
        ("rules:\n  - name: r\n    when: stat.amount > 1\n", 3, "undeclared reference"),
        ("rules:\n  - name: r\n    when: key\n", 3, "true or false"),
        ("rules:\n  - name: r\n    when: ! state.safe\n", 3, "single quotes"),
        ('rules:\n  - name: r\n    when: "a" == key\n', 3, "single quotes"),
    ],
)
def test_a_mistake_is_refused_with_its_line_and_cause(text, line, cause):
    assert re.search(rf"^hgateway.yml:{line}: .*{re.escape(cause)}", refusal(text), re.MULTILINE)


@pytest.mark.parametrize(
    "written",
    [
        "keys: [sk-live-123]",
        "keys: sk-live-123",
        "keys: sk-live-123\n    keys: sk-live-456",
        "keys: [{env: sk-live-123}]",
        "keys: [{sha256: sk-live-123}]",
        "keys: ['sk-live-123]",
        "langgraph: {url: 'http://a', api_key: sk-live-123}",
        "langgraph: {url: 'http://user:sk-live-123'}",
        "webhook: {url: 'http://a', secret: sk-live-123}",
    ],
)
def test_a_secret_in_the_file_is_refused_and_not_echoed(written):
    assert "sk-live" not in refusal(f"agents:\n  billing:\n    {written}\n")


def test_the_admin_token_may_not_be_the_agents_key():
    with pytest.raises(StartupError, match="answer its own questions"):
        Configuration(load_settings(hgateway_agent_api_key="one", hgateway_admin_token="one"))


def test_a_file_that_was_asked_for_or_is_misnamed_is_never_ignored(monkeypatch):
    write("rules: []", "hgateway.yaml")
    assert "Rename it" in refusal()
    monkeypatch.setenv("HGATEWAY_CONFIG", "elsewhere.yml")
    assert "elsewhere.yml cannot be read" in refusal()


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: f"{text}# again\n...\n".encode(),
        lambda text: text.replace("\n", " \t\n").encode(),
        lambda text: f"---\n{text}".replace("rules:\n", "rules: #ours\n  #todo\n").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "utf-16-be", "cr", "ended twice", "trailing blanks", "comments"],
)
def test_the_way_a_file_was_saved_does_not_change_it(example, saved):
    clean = configured().policy()
    Path("hgateway.yml").write_bytes(saved(EXAMPLE.read_text()))
    assert configured().policy() == clean


def test_another_encoding_is_refused_with_its_line():
    Path("hgateway.yml").write_bytes("rules: []\n# café\n".encode("cp1252"))
    assert refusal().startswith("hgateway.yml:2: this is not UTF-8")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-01-01", "2024-01-01"),
        ("2024-01-01 10:00:00", "2024-01-01 10:00:00"),
        ("[1e3, +1, 1.50, True, tRue, NULL, ~]", [1000.0, 1, 1.5, True, True, None, None]),
        ("[y, n, =, <<, a:b, 'no', '010']", ["y", "n", "=", "<<", "a:b", "no", "010"]),
        ("{1: a, 1.0: b, true: c, no: d}", {"1": "a", "1.0": "b", "true": "c", "no": "d"}),
        ("{<<: [{a: 1}, {a: 2, b: 2, c: 2}], c: 3}", {"a": 1, "b": 2, "c": 3}),
        ("{'<<': {a: 1}}", {"a": 1}),
        (">\n        a \t\n        b\n\n        c", "a b\nc\n"),
        ("|\n        a  \n        #b", "a\n#b\n"),
    ],
)
def test_a_value_means_what_it_did_in_the_first_release(written, meant):
    text = f"{SERVED}    watch:\n      reject: 0\n      approve: {written}\n"
    approve, _ = configured(text).policy().agents["billing"].watch.answers
    assert json.dumps(approve, sort_keys=True) == json.dumps(meant, sort_keys=True)


def test_names_that_look_like_numbers_or_dates_are_text():
    policy = configured("""
        agents: {007: {keys: {env: BILLING_KEY}}}
        rules: [{name: 2024-01-01, when: true, channels: "no"}]
        """).policy()
    assert policy.agent_with_key("billing-key").name == "007"
    assert (policy.rules[0].name, policy.rules[0].primary) == ("2024-01-01", ("#no",))


@pytest.mark.parametrize(
    ("word", "meant"), [("yes", True), ("On", True), ("no", False), ("OFF", False)]
)
def test_yes_and_no_are_booleans_in_boolean_fields(word, meant):
    policy = configured(f"""{SERVED}    watch: {word}
rules:
  - {{name: a, when: {word}, decide: {{confirmed: {word}}}}}
  - {{name: b, when: true, ttl: 1h, default_response: {{confirmed: {word}}}}}
""").policy()
    decides, expires = policy.rules
    assert bool(policy.agents["billing"].watch) is meant
    assert decides.when.source == str(meant).lower()
    assert decides.decision["confirmed"] is expires.default_response["confirmed"] is meant
    assert decides.refuses is not meant


def test_a_rule_can_be_named_in_any_words():
    policy = configured("rules: [{name: Gros remboursements ≥ 1000 €, when: true, users: a@b.c}]")
    assert policy.policy().rules[0].name == "Gros remboursements ≥ 1000 €"


def test_anchors_share_settings_between_rules():
    policy = configured("""
        rules:
          - &strict {name: a, when: true, approvers: {groups: "@Leads"}}
          - {<<: *strict, name: b}
        """).policy()
    assert [(rule.name, rule.approver_list.groups) for rule in policy.rules] == [
        ("a", ("leads",)),
        ("b", ("leads",)),
    ]


@pytest.mark.parametrize(("text", "seconds"), [("45s", 45), ("1h30m", 5400), ("7d", 604800)])
def test_durations_are_read_and_written_alike(text, seconds):
    assert (parse_duration(text), duration(seconds, "compact")) == (seconds, text)


@pytest.mark.parametrize(("text", "seconds"), [("25", 25), ("0.5", 0.5), ("500ms", 0.5)])
def test_a_bare_number_is_seconds_where_that_is_allowed(text, seconds):
    assert parse_duration(text, bare_seconds=True) == seconds


def test_every_variable_and_key_is_documented():
    pages = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("configuration", "rules"))
    names = [*map(str.upper, Settings.model_fields), *AgentSection.model_fields]
    assert [name for name in (*names, *RuleSection.model_fields) if f"`{name}`" not in pages] == []
