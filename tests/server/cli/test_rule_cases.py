"""`rules test` and `rules check --live`. Every way to try a call gives a real call's verdict."""

import json

import pytest

from hgateway_routing.requests.terms import Terms
from tests.server.console.support import Browser, start
from tests.support.admin import hgateway, write
from tests.support.callers import Caller
from tests.support.harness import ADMIN_TOKEN

RULES = """
rules:
  - {name: small, when: key == "refund" && values.amount < 100, decide: {decision: approve},
     budget: {sum: values.amount, at_most: 50, per: 1h}}
  - {name: reads, when: key == "look" && call.annotations.readOnlyHint, decide: {decision: approve}}
  - {name: home, when: 'key == "save" && inside(values.path, call.workspace)',
     decide: {decision: approve}}
  - {name: login, when: key == "login" && values.password != "x", decide: {decision: approve}}
  - {name: drops, when: key == "drop", decide: {decision: reject}}
  - {name: new, when: key == "look", decide: {decision: reject}, observe: true}
"""
WHERE = {"cwd": "/srv/app/src", "workspace": "/srv/app"}
CALLS = [
    ({"tool": "refund", "args": {"amount": 5}}, "allow"),
    ({"tool": "refund", "args": {"amount": 60}}, "ask"),
    ({"tool": "look", "args": {}, "annotations": {"readOnlyHint": True}}, "allow"),
    ({"tool": "look", "args": {}}, "ask"),
    ({"tool": "save", "args": {"path": "../a"}, **WHERE}, "allow"),
    ({"tool": "save", "args": {"path": "../../a"}, **WHERE}, "ask"),
    ({"tool": "login", "args": {"password": "hunter2-hunter2"}}, "ask"),
    ({"tool": "drop", "args": {}}, "deny"),
]
SHOWN = {"allow": "Approves Nobody", "deny": "Refuses Nobody", "ask": "It would go to"}


async def run(cases, rules=RULES):
    write(rules)
    write(cases, "cases.yml")
    return await hgateway("rules", "test", "cases.yml")


async def test_each_can_try_a_call_with_a_persons_key(idle_gateway):
    rules = """
agents: {default: {people: true}}
rules: [{name: anas, when: call.user == "ana@example.com", decide: {decision: approve}}]
"""
    cases = "[{tool: t, user: Ana@example.com, expect: allow}, {tool: t, expect: ask}]"
    assert (await run(cases, rules)).status == 0
    write('{"tool": "t", "args": {}}', "call.json")
    matched = await hgateway("rules", "match", "call.json", "--user", "ben@example.com", "--json")
    assert json.loads(matched.out)["terms"]["primary"] == ["@ben@example.com"]

    browser = Browser(await start(idle_gateway, rules))
    await browser.sign_in("audrey")
    entries = {"Tool": "t", "Whose personal key": "ana@example.com"}
    page = await (await browser.get("/console/rules")).press("Try it", entries)
    assert SHOWN["allow"] in page.text


async def test_match_test_the_trial_and_a_real_call_agree(idle_gateway):
    call = Caller(await start(idle_gateway, RULES, hgateway_default_channel="#ops"))
    browser = Browser(call.gateway)
    await browser.sign_in("audrey")
    write(json.dumps([body | {"expect": verdict} for body, verdict in CALLS]), "cases.yml")

    async def tried(body):
        form = {k: v if isinstance(v, str) else json.dumps(v) for k, v in body.items()}
        return (await (await browser.get("/console/rules")).press("Try it", **form)).text

    assert (await hgateway("rules", "test", "cases.yml")).out == "8 passed, 0 failed.\n"
    for body, verdict in CALLS:
        write(json.dumps(body), "call.json")
        match = await hgateway(
            "rules", "match", "call.json", "--json", HGATEWAY_DEFAULT_CHANNEL="a"
        )
        assert Terms(**json.loads(match.out)["terms"]).verdict == verdict, body
        assert SHOWN[verdict] in await tried(body), body
        assert (await call(**body))["verdict"].replace("pending", "ask") == verdict, body
    assert "With the observed rules: Would deny new" in await tried(CALLS[2][0])
    assert "small is spent" in await tried({"tool": "refund", "args": {"amount": 46}})
    overview = await browser.get("/console/overview")
    assert "What would have happened" in overview.text
    (link,) = overview.root.findall('.//section[@aria-labelledby="observed"]//a')
    assert link.text == "2" and "Would deny" in (await browser.get(link.get("href"))).text
    await browser.http.aclose()


async def test_a_miss_gives_its_line_and_the_rule():
    ran = await run("""
        - {tool: drop, expect: deny}
        - {name: big ones, tool: refund, args: {amount: 60}, expect: allow}
        - {tool: look, annotations: {readOnlyHint: true}, expect: allow, would: allow}
    """)

    assert ran.status == 1
    big, look, total = ran.out.splitlines()
    assert big.startswith("cases.yml:2: [1] big ones: expect allow, but got ask")
    assert "budget of rule small" in big and "would allow, but got deny (rule new)" in look
    assert total == "1 passed, 2 failed."


async def test_a_case_has_a_time_and_a_session_and_needs_no_secret():
    rules = """
        agents:
          support: {keys: {env: NOT_SET}, session: true, calls: {mode: observe}}
        rules:
          - name: mail
            when: now.getHours("Europe/Berlin") < 17 && said(values.to) && ran("send") < 1
            decide: {decision: approve}
          - {name: numbers, when: key == "n" && values.name == 7, decide: {decision: reject}}
    """
    cases = """
        - &sent
          tool: send
          args: {to: ana@acme.example}
          at: 2031-01-31T15:59:00Z
          said: Write to ana@acme.example
          expect: allow
        - {<<: *sent, at: 2031-01-31 17:00+01:00, expect: ask}
        - {<<: *sent, said: [Write to Ana], expect: ask}
        - {<<: *sent, before: [send], expect: ask}
        - {tool: "n", args: {name: 8}, expect: ask}
    """
    assert (await run(cases, rules)).out == "5 passed, 0 failed.\n"


@pytest.mark.parametrize(
    ("cases", "problem"),
    [
        ("", ":1: the file is empty. List cases"),
        ("[]", ":1: the file is no list of cases"),
        ("- {tool: a, expect: ask}\n- {tool: a, expected: ask}", ":2: [1].expected is not a known"),
        ("- tool: a\n  expect: approve", ":2: [0].expect must be 'allow', 'deny' or 'ask'"),
        ("- {tool: a, expect: ask, at: noon}", "[0].at must be a time"),
        ("- {tool: a, expect: ask, agent: b}", "[0].agent must say who calls, as one of: default"),
        ("- {tool: a, expect: ask, said: hello}", "[0].said needs a session"),
        ("- {tool: ' ', expect: ask}", "[0] is no call (tool:"),
    ],
)
async def test_a_bad_file_is_refused_with_its_line(cases, problem):
    ran = await run(cases)

    assert (ran.status, ran.out) == (2, "")
    assert problem in ran.err


async def test_live_names_what_no_agent_has_used(ruled):
    call = Caller(
        await ruled({"name": "a", "when": 'key == "look"', "decide": {"decision": "approve"}})
    )
    await call("look", {"customer": {"email": "a"}, "note": None})
    await call("refund", {"amount": 5})
    write("""
        include: [coding]
        rules:
          - {name: a, when: key == "refnud" && values.ammount > 5, channels: ops}
          - {name: b, when: key == "look" && values.customer.emial == "", channels: ops}
          - {name: c, when: key == "look" && values.amount > 5, channels: ops}
          - {name: d, when: key != "look" && values.amount > 5 && has(values.note.x), channels: ops}
    """)
    gateway = {"HGATEWAY_URL": call.gateway.url, "HGATEWAY_ADMIN_TOKEN": ADMIN_TOKEN}

    ran = await hgateway("rules", "check", "--live", "--no-secrets", **gateway)

    assert ran.status == 0, ran.err
    warnings = [line.partition(".when ")[2] for line in ran.out.splitlines()]
    assert [each for each in warnings if each.startswith(("names", "reads"))] == [
        'names the tool "refnud", which no agent has used. Did you mean refund?',
        "reads values.ammount, which no call of refund has had. Did you mean values.amount?",
        "reads values.customer.emial, which no call of look has had. "
        "Did you mean values.customer.email?",
        "reads values.amount, which no call of look has had. Check its spelling.",
    ]
