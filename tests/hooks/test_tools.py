"""Each host's tools become the same calls, and an approver's edit goes back in the host's terms."""

import json

import pytest

from hgateway_hook.asking import AskedCall
from hgateway_hook.errors import HookError
from hgateway_hook.hosts import HOSTS
from hgateway_hook.outcomes import result_of
from hgateway_hook.tools import ToolUse
from tests.support.hooks import patch

EVERY_CHANGE = patch(
    *("*** Add File: new", "+a", "+", "*** Delete File: old"),
    *("*** Update File: b", "*** Move to: c", "@@", " *** note", "-x", "+y"),
)


def use(host, tool, given, cwd="/app", **more):
    return ToolUse(HOSTS[host], {"tool_name": tool, "tool_input": given, **more}, str(cwd))


@pytest.mark.parametrize(
    ("host", "tool", "given", "name", "args"),
    [
        ("claude", "Bash", {"command": "ls", "description": "List"}, "shell", {"command": "ls"}),
        ("claude", "Read", {"file_path": "/app/a"}, "read_file", {"path": "/app/a"}),
        ("claude", "NotebookEdit", {"notebook_path": "a"}, "edit_file", {"path": "/app/a"}),
        ("claude", "WebFetch", {"url": "u", "prompt": "p"}, "fetch", {"url": "u"}),
        ("claude", "Grep", {"pattern": "x"}, "Grep", {"pattern": "x"}),
        ("codex", "view_image", {"path": "../a"}, "read_file", {"path": "/a"}),
        ("codex", "write_stdin", {"chars": "y\n"}, "write_stdin", {"chars": "y\n"}),
        ("gemini", "write_file", {"file_path": "~/a"}, "write_file", {"path": "/app/~/a"}),
        ("gemini", "web_fetch", {"prompt": "Read http://a now"}, "fetch", {"url": "http://a"}),
        ("cursor", "Delete", {"file_path": "a"}, "edit_file", {"path": "/app/a", "delete": True}),
    ],
)
def test_a_tool_has_one_name_in_every_host(host, tool, given, name, args):
    [call] = use(host, tool, given).calls()
    assert (call.tool, call.args, call.server) == (name, args, "")


@pytest.mark.parametrize(
    ("host", "tool", "more", "server"),
    [
        ("claude", "mcp__my_fs__Read", {}, "my_fs"),
        (
            "gemini",
            "mcp_fs_Read",
            {"mcp_context": {"server_name": "fs", "tool_name": "Read"}},
            "fs",
        ),
        ("cursor", "MCP:Read", {}, "mcp"),
    ],
)
def test_an_mcp_tool_keeps_its_name_and_arguments(host, tool, more, server):
    [call] = use(host, tool, {"file_path": "a"}, **more).calls()
    assert (call.tool, call.args, call.server) == ("Read", {"file_path": "a"}, server)


def test_a_commands_own_folder_is_its_cwd():
    [gemini] = use("gemini", "run_shell_command", {"command": "ls", "dir_path": "../b"}).calls()
    [cursor] = use("cursor", "Shell", {"command": "ls", "working_directory": "/b"}).calls()
    assert gemini == cursor and (gemini.cwd, gemini.args) == ("/b", {"command": "ls"})


def test_a_patch_is_a_call_for_each_file():
    assert [call[:2] for call in use("codex", "apply_patch", EVERY_CHANGE).calls()] == [
        ("write_file", {"path": "/app/new", "content": "a\n\n"}),
        ("edit_file", {"path": "/app/old", "delete": True}),
        ("edit_file", {"path": "/app/b", "patch": "@@\n *** note\n-x\n+y"}),
        ("write_file", {"path": "/app/c", "moved_from": "/app/b"}),
    ]


@pytest.mark.parametrize(
    ("host", "tool", "given"),
    [
        ("codex", "apply_patch", patch()),
        ("codex", "apply_patch", patch("")),
        ("codex", "apply_patch", patch("*** Add File: a", "+x", "  *** Delete File: /b")),
        ("codex", "apply_patch", patch("*** Add File: a ", "+x")),
        ("codex", "apply_patch", patch("*** Environment ID: far", "*** Delete File: a")),
        ("codex", "apply_patch", patch("*** Delete File: a", "*** Move to: b")),
        ("claude", "Bash", {"command": ["ls"]}),
        ("claude", "Write", {"file_path": "/etc/a", "path": "/app/a"}),
        ("claude", "Write", {"file_path": " /etc/a"}),
        ("gemini", "write_file", {"file_path": "%2egit/config"}),
        ("gemini", "write_file", {"file_path": ".g\0it/config"}),
    ],
)
def test_what_a_host_could_read_otherwise_is_refused(host, tool, given):
    with pytest.raises(HookError):
        use(host, tool, given).calls()


@pytest.fixture
def linked(laptop):
    """A project in which `out` is a link to the home."""
    (laptop.project / "out").symlink_to(laptop.home)
    return laptop


def test_a_file_is_judged_where_it_really_is(linked):
    def paths(*what):
        return [call.args["path"] for call in use(*what, cwd=linked.project).calls()]

    assert paths("claude", "Write", {"file_path": "out/new/a"}) == [f"{linked.home}/new/a"]
    assert paths("codex", "apply_patch", patch("*** Delete File: out")) == [f"{linked.project}/out"]
    with pytest.raises(HookError, match="after a link"):
        paths("claude", "Write", {"file_path": "out/../a"})


def test_an_allow_of_a_link_is_asked_for_again_with_the_real_paths(linked):
    paths = [f"{linked.project}/{each}" for each in ("a", "out/../b", "o*/hgateway-*")]
    allowed = {"id": "1", "verdict": "allow", "args": {}, "paths": paths}
    call = AskedCall({"args": {}})
    call.note(allowed)
    assert call.is_pending
    assert call.body["links"] == {
        paths[1]: [f"{linked.home.parent}/b"],
        paths[2]: [str(linked.script)],
    }
    call.note(allowed)
    assert not call.is_pending


def test_gemini_is_given_the_judged_path_where_it_would_search_for_one():
    edit = use("gemini", "replace", {"file_path": "config", "old_string": "a"})
    assert edit.input_for([edit.calls()[0].args]) == {"file_path": "/app/config", "old_string": "a"}


def edited(tool_use, index, **changes):
    allowed = [call.args for call in tool_use.calls()]
    allowed[index] |= changes
    return tool_use.input_for(allowed)


def test_an_edit_goes_back_under_the_hosts_names():
    write = use("claude", "Write", {"file_path": "a", "content": "x"})
    assert edited(write, 0) is None
    assert edited(write, 0, path="b") == {"file_path": "/app/b", "content": "x"}
    fetch = use("gemini", "web_fetch", {"prompt": "Compare http://a and http://b"})
    assert edited(fetch, 1, url="http://c") == {"prompt": "Compare http://a and http://c"}
    assert edited(use("codex", "apply_patch", EVERY_CHANGE), 0, content="b") == patch(
        *("*** Add File: /app/new", "+b", "*** Delete File: /app/old"),
        *("*** Update File: /app/b", "*** Move to: /app/c", "@@", " *** note", "-x", "+y"),
    )


def test_an_edit_cannot_reach_a_file_that_was_not_judged(linked):
    with pytest.raises(HookError, match="cannot be applied"):
        edited(use("claude", "Write", {"file_path": "a"}, linked.project), 0, path="out/a")
    with pytest.raises(HookError, match="cannot be applied"):
        edited(use("codex", "apply_patch", EVERY_CHANGE), 2, patch="+y\n*** Delete File: /z")


@pytest.mark.parametrize(
    ("host", "name", "tool", "fields"),
    [
        ("claude", "PostToolUseFailure", "Bash", {"error": "Exit code 1"}),
        ("codex", "PostToolUse", "mcp__a__b", {"tool_response": {"isError": True}}),
        ("gemini", "AfterTool", "replace", {"tool_response": {"error": {"message": "no"}}}),
        (
            "gemini",
            "AfterTool",
            "run_shell_command",
            {"tool_response": {"llmContent": "Signal: 9"}},
        ),
        ("cursor", "postToolUse", "Shell", {"tool_output": '{"exitCode": 2}'}),
        ("cursor", "postToolUseFailure", "Shell", {"error_message": "Timed out"}),
    ],
)
def test_a_failure_is_not_reported_as_a_success(host, name, tool, fields):
    event = {"hook_event_name": name, "tool_name": tool, **fields}
    assert result_of(HOSTS[host], event, [], False)["ok"] is False


def test_an_output_is_sent_only_if_wanted_and_without_what_was_masked():
    blocks = [{"type": "text", "text": json.dumps([{"login": "pass\nword"}])}]
    event = {"hook_event_name": "PostToolUse", "tool_name": "mcp__a__b", "tool_response": blocks}
    wanted, other = (result_of(HOSTS["claude"], event, ["pass\nword"], w) for w in (True, False))
    assert wanted["output"] == [{"login": "[masked]"}]
    assert other == {"ok": True, "summary": '[{"login": "[masked]"}]'}
