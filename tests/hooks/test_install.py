"""`install` and `uninstall` change nothing of the user's but the hook."""

import json
import tomllib

import pytest

from hgateway_hook import install
from hgateway_hook.errors import HookError
from hgateway_hook.hosts import CLAUDE, CODEX, GEMINI, HOSTS
from hgateway_hook.jsonc import without_comments

URL = "http://127.0.0.1:1"
COMMENTED = """\
// Mine.
{
\t"url": "https://example.com/*x*/", /* "hooks": {}, */
\t"hooks": {
\t\t"BeforeTool": [
\t\t\t{"hooks": [{"type": "command", "command": "lint é"}]} // Keep, please.
\t\t]
\t} // Last.
}
"""


@pytest.fixture
def saved(laptop, monkeypatch):
    """Write a file in the home that this process takes for its own."""
    monkeypatch.setenv("HOME", str(laptop.home))
    monkeypatch.setattr("sys.argv", [str(laptop.script)])
    for host in (CLAUDE, CODEX):
        monkeypatch.delenv(host.folder_variable, raising=False)

    def saved(name, text):
        (path := laptop.home / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return saved


def add(host, wait=60):
    install.add_hook(host, install.with_hook(host, wait))
    return host.settings_file.read_bytes()


@pytest.mark.parametrize(
    "text",
    [
        COMMENTED,
        "\ufeff" + COMMENTED.replace("\n", "\r\n"),
        '{\n  "a": 1 // b\n}',
        '{"a":[]}',
        "{}",
    ],
)
def test_it_is_safe_to_repeat_and_leaves_no_trace(saved, text):
    path = saved(GEMINI.file, text)
    add(GEMINI, wait=5)
    assert add(GEMINI) == add(GEMINI)
    assert path.read_text().count("--wait 60") == 1 and "--wait 5" not in path.read_text()
    before, after = (json.loads(without_comments(each)) for each in (text, path.read_text()))
    assert after["hooks"]["BeforeTool"][:-1] == before.get("hooks", {}).get("BeforeTool", [])
    install.remove_hook(GEMINI)
    assert path.read_bytes().decode() == text


@pytest.mark.parametrize("text", ['{"a": 1,}', "[]", '{"hooks": {"PreToolUse": {}}}', "{} // no"])
def test_a_file_that_the_host_cannot_read_is_left_alone(saved, text):
    path = saved(CLAUDE.file, text)
    with pytest.raises(HookError, match=r"settings\.json is not valid"):
        add(CLAUDE)
    assert path.read_text() == text


def test_a_linked_file_stays_linked_and_keeps_its_mode(saved):
    real, link = saved("dotfile", ""), saved(CLAUDE.file, "")
    real.chmod(0o640)
    link.unlink()
    link.symlink_to(real)
    assert add(CLAUDE) == real.read_bytes() != b""
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("text", ["", '[tui]\na = "b"', "[features] # x\napps = false\n"])
def test_codex_gets_no_terminal_to_type_into(saved, text):
    config = saved(".codex/config.toml", text)
    assert add(CODEX) == add(CODEX)
    assert tomllib.loads(config.read_text())["features"]["unified_exec_tty"] is False
    install.remove_hook(CODEX)
    assert config.read_text() == text


@pytest.mark.parametrize("host", HOSTS)
async def test_the_host_outwaits_the_hook_and_only_its_owner_reads_the_key(laptop, host):
    typed = await laptop.command("install", host, given=f"{URL}/\nhgk_secret\n")
    assert HOSTS[host].next_step in typed.out and "hgk_secret" not in typed.out + typed.err
    [holder] = [f for f in laptop.home.rglob("*.json") if "hgk_secret" in f.read_text()]
    assert holder.stat().st_mode & 0o777 == 0o600
    laptop.host = HOSTS[host]
    hook = laptop.hook(laptop.host.before)
    assert "--wait 3600 " in hook["command"]
    assert hook["timeout"] == (3_630_000 if host == "gemini" else 3630)
    assert (hook.get("onFailure") == "block") == (host == "claude")
    assert hook.get("failClosed", False) == (host == "cursor")
    await laptop.command("uninstall", host)
    assert not holder.exists()


async def test_a_saved_key_is_not_sent_to_another_gateway(laptop):
    await laptop.install("claude", URL)
    assert (await laptop.command("install", "codex")).status == 0
    moved = await laptop.command("install", "claude", HGATEWAY_URL="http://127.0.0.1:2")
    assert moved.status == 1 and "HGATEWAY_AGENT_API_KEY is needed" in moved.err


async def test_managed_hooks_are_printed_and_not_written(laptop):
    printed = await laptop.install("claude", URL, "--managed")
    assert "PreToolUse" in printed.answer["hooks"] and not (laptop.home / ".claude").exists()
