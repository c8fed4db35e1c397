"""How the file's keys for approvers, edits and a server's headers are read."""

import pytest

from hgateway_server.errors import StartupError
from tests.support.admin import configured

RULE = "rules:\n  - name: r\n    when: true\n    "
SERVER = "agents:\n  default:\n    langgraph:\n      url: http://127.0.0.1:1\n      "


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("A_TOKEN", "Bearer s3cret")


def rule(effect):
    return configured(RULE + effect).policy().rules[0]


@pytest.mark.parametrize("written", ["finance", '"#Finance"', '["#finance", finance]'])
def test_a_channels_members_can_be_the_approvers(written):
    loaded = rule(f"approvers: {{channels: {written}, required: 3}}")
    assert (loaded.approver_list.channels, loaded.required) == (("finance",), 3)


@pytest.mark.parametrize(
    ("more", "outside"),
    [
        ("", False),
        (", outside_requesters: yes", True),
        (", outside_requesters: true", True),
        (", outside_requesters: 'false'", False),
    ],
)
def test_a_requester_needs_no_list(more, outside):
    loaded = rule(f"approvers: {{requester: state.user{more}}}")
    assert (loaded.requester.source, loaded.outside_requesters) == ("state.user", outside)
    assert loaded.approver_list is None
    assert loaded.sets_approvers


@pytest.mark.parametrize(
    ("effect", "keys"),
    [
        ("editable: []", ()),
        ("editable: Amount", ("Amount",)),
        ("editable: [amount, note]", ("amount", "note")),
        ("channels: ops", None),
    ],
)
def test_editable_keys_are_kept_as_written(effect, keys):
    assert rule(effect).editable == keys


def test_headers_are_read_from_variables_and_stay_secret():
    policy = configured(SERVER + "headers: {Authorization: {env: A_TOKEN}}").policy()
    ((name, value),) = policy.agents["default"].langgraph.headers
    assert (name, value.get_secret_value()) == ("authorization", "Bearer s3cret")
    assert "s3cret" not in repr(policy)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (RULE + "approvers:\n      channels: #finance", 'Write "#finance"'),
        (RULE + "approvers: {channels: []}", "names nobody"),
        (RULE + "approvers: {channels: [], requester: state.user}", "names nobody"),
        (RULE + "approvers: {channels: 'a, b'}", "one channel"),
        (RULE + "approvers: {channel: finance}", "Did you mean channels?"),
        (RULE + "approvers: {requester: ana@example.com}", "such as state.requested_by"),
        (RULE + "approvers: {requester: requested_by}", "the variables are"),
        (RULE + "approvers: {requester: [state.a, state.b]}", "Put a list in quotes"),
        (RULE + "approvers: {requester: state.a == 'x'}", "must come out as an email"),
        (RULE + "approvers: {requester: null}", "is null"),
        (RULE + "approvers: {users: a@b.c, outside_requesters: true}", "needs a requester"),
        (RULE + "approvers: {requester: state.a, outside_requesters: maybe}", "boolean"),
        (RULE + "editable:", "has no value"),
        (RULE + "editable: false", "Write [] for none"),
        (RULE + "editable: {amount: true}", "such as [amount]"),
        (RULE + "editable: [true]", "Put it in quotes"),
        (RULE + "decide: {decision: approve}\n    editable: []", "no effect beside decide"),
        (SERVER + "headers: {Authorization: Bearer s3cret}", "Refer to it as {env: NAME}"),
        (SERVER + "headers: ['Authorization: s3cret']", "must be a mapping"),
        (SERVER + "headers: {'Authorization: Bearer s3cret': {env: A_TOKEN}}", "HTTP header"),
        (SERVER + "headers: {Authorization:Bearer s3cret}", "has no value"),
        (SERVER + "headers: {X-A: {env: NOT_SET}}", "NOT_SET, which is not set"),
        (SERVER + "headers: {X-A: {env: A_TOKEN}, x-a: {env: A_TOKEN}}", "same header as X-A"),
        (SERVER + "headers: {X-Hgateway-Acting-For: {env: A_TOKEN}}", "gateway sets itself"),
        (
            SERVER + "api_key: {env: A_TOKEN}\n      headers: {X-Api-Key: {env: A_TOKEN}}",
            "api_key sets too",
        ),
    ],
)
def test_a_refusal_names_the_line_and_the_cause(text, cause):
    with pytest.raises(StartupError) as refused:
        configured(text)
    assert str(refused.value).startswith(f"hgateway.yml:{len(text.splitlines())}: ")
    assert cause in str(refused.value)
    assert "s3cret" not in str(refused.value)
