import pytest

from hgateway_routing.errors import Forbidden, LookupFailed
from hgateway_routing.people.roles import operator_in_slack
from hgateway_routing.rules.agents import key_hash
from hgateway_server.api.admin import routes
from hgateway_server.errors import StartupError
from tests.support.admin import APPROVE, bearer, configured, hgateway, write
from tests.support.harness import ADMIN_TOKEN, eventually
from tests.support.servers import AGENT_KEY

FILE = f"""
operators:
  - name: books
    role: auditor
    users: [ana@example.com, ben@example.com, gus@example.com, olga@example.com]
    keys: {{sha256: "{key_hash("auditor-key")}"}}
  - {{name: on-call, role: operator, groups: sre, keys: {{sha256: "{key_hash("operator-key")}"}}}}
  - {{name: cho, role: admin, keys: {{sha256: "{key_hash("admin-key")}"}}}}
"""
ADMINS = {"admin-key", ADMIN_TOKEN}
OPERATORS = {"operator-key", *ADMINS}
READERS = {"auditor-key", *OPERATORS}
# Whatever else changes something is for operators.
ADMINS_ONLY = {"adminAnswer", "adminPurge", "adminForgetReplicas", "adminDropCalls"}


@pytest.fixture
async def gateway(idle_gateway):
    write(FILE)
    return await idle_gateway.start(hgateway_archive="audit")


async def send(gateway, key, request_id, action, **given):
    path = f"/api/v1/admin/requests/{request_id}/{action}"
    return await gateway.http.post(path, json=given, headers=bearer(key))


async def test_every_route_admits_its_roles_and_no_others(gateway):
    assert [route.name for route in routes.table if not route.needs] == []
    for route in routes.table:
        writers = ADMINS if route.name in ADMINS_ONLY else OPERATORS
        admitted = READERS if route.method == "GET" else writers
        path = route.path.replace("{", "").replace("}", "")
        for key in (*READERS, AGENT_KEY, "stranger", None):
            headers = bearer(key) if key else {"Authorization": ""}
            status = (await gateway.http.request(route.method, path, headers=headers)).status_code
            expected = (
                (200, 400, 404, 422) if key in admitted else (403,) if key in READERS else (401,)
            )
            assert status in expected, (route.name, key)


async def test_only_an_admin_gives_up_an_archive(gateway):
    for key, status in (("operator-key", 403), ("admin-key", 200)):
        path, given = "/api/v1/admin/audit/seal", {"new_archive": True}
        assert (
            await gateway.http.post(path, json=given, headers=bearer(key))
        ).status_code == status


async def test_an_operators_key_is_no_agents_key(gateway):
    reply = await gateway.http.get("/api/v1/sdk/hitl/any", headers=bearer("admin-key"))
    assert reply.status_code == 401


async def test_the_audit_names_the_key_and_not_whom_it_claims_to_be(gateway):
    request_id = await gateway.ask()
    await send(gateway, "operator-key", request_id, "withdraw", admin="ana")
    closed = next(e for e in await gateway.core.queries.history(request_id) if "responders" in e)
    verified_by = f"key {key_hash('operator-key')[:8]}"
    assert closed["responders"] == [
        {"id": "on-call", "name": "on-call", "verified_by": verified_by}
    ]


async def test_a_pause_by_a_key_is_told_from_one_that_only_claims_its_name(gateway):
    for key, action in (("operator-key", "pause"), (ADMIN_TOKEN, "unpause")):
        path = f"/api/v1/admin/agents/default/{action}"
        await gateway.http.post(path, json={"admin": "on-call"}, headers=bearer(key))
    events = [(e["user"], e.get("verified_by")) async for e in gateway.core.audit.events()]
    assert events == [("on-call", f"key {key_hash('operator-key')[:8]}"), ("on-call", None)]


async def test_an_override_needs_an_admin_and_a_reason(gateway, monkeypatch):
    request_id = await gateway.ask(approvers={"users": ["ana@example.com"]})
    for key, comment, code in (
        ("operator-key", "Ana is away", "forbidden"),
        ("admin-key", None, "reason_needed"),
        ("admin-key", " \n", "reason_needed"),
    ):
        reply = await send(gateway, key, request_id, "answer", response=APPROVE, comment=comment)
        assert reply.json()["code"] == code
    assert (await gateway.status(request_id))["state"] == "pending"

    monkeypatch.setenv("HGATEWAY_ADMIN_TOKEN", "admin-key")
    done = await hgateway("requests", "answer", request_id, "approve", "--reason", "Ana is away")
    assert done.status == 0
    resolution = (await gateway.status(request_id))["resolution"]
    assert (resolution["source"], resolution["responders"]) == ("admin", ["cho"])


async def test_the_command_says_which_role_it_takes(gateway, monkeypatch):
    monkeypatch.setenv("HGATEWAY_ADMIN_TOKEN", "auditor-key")
    refused = await hgateway("requests", "withdraw", await gateway.ask())
    assert refused.status == 2
    assert "books has the role auditor, and it takes an operator to withdraw" in refused.err


async def test_the_actions_check_the_role_whoever_calls_them(gateway):
    actions, request_id = gateway.core.operators, await gateway.ask()
    auditor, operator = actions.with_key("auditor-key"), actions.with_key("operator-key")
    for action in (
        actions.withdraw(request_id, auditor, None),
        actions.retry(request_id, auditor),
        actions.dismiss(request_id, auditor, None),
        actions.override(request_id, operator, APPROVE, "Why not"),
        actions.purge(None, None, operator),
    ):
        with pytest.raises(Forbidden):
            await action


async def test_keys_need_no_admin_token_and_go_with_their_entry(idle_gateway):
    write(FILE)
    gateway = await idle_gateway.start(hgateway_admin_token=None)

    async def status(key="auditor-key"):
        return (await gateway.http.get("/api/v1/admin/agents", headers=bearer(key))).status_code

    async def is_off():
        return await status() == 404

    assert (await status(), await status(ADMIN_TOKEN)) == (200, 401)
    write("operators: []")
    await eventually(is_off)


async def test_people_have_their_highest_role_and_none_if_slack_cannot_say(gateway, slack):
    slack.add_user("gil", guest=True)
    slack.add_user("olga", deleted=True)
    slack.add_group("sre", ["ben", "gil"])

    async def role(name):
        core, user_id = gateway.core, slack.user(name).id
        operator = await operator_in_slack(
            core.policy().operators, core.directory_for_clicks, user_id
        )
        return operator and operator.role

    expected = {"ana": "auditor", "ben": "operator", "gus": "auditor"}
    for name in ("ana", "ben", "cho", "gus", "gil", "olga"):
        assert await role(name) == expected.get(name), name
    slack.faults.add("usergroups.users.list", error="internal_error", times=100)
    with pytest.raises(LookupFailed):
        await role("ben")


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ("{name: a, role: root, users: a@b.c}", "must be 'auditor', 'operator' or 'admin'"),
        ("{name: a, role: admin}", "names nobody"),
        ("{name: a, role: admin, keys: [hunter2]}", "must not be written in this file"),
        (f"{{name: a, role: admin, keys: {{sha256: {key_hash(AGENT_KEY)}}}}}", "agent default"),
        (f"{{name: a, role: auditor, keys: {{sha256: {key_hash(ADMIN_TOKEN)}}}}}", "the admin"),
        ("{name: a, role: admin, groups: x}, {name: a, role: admin, groups: y}", "is taken"),
    ],
)
def test_an_entry_that_cannot_be_right_is_refused(entries, problem):
    with pytest.raises(StartupError, match=problem):
        configured(f"operators: [{entries}]")
