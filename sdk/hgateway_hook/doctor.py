"""Checking the whole path: the saved key, the gateway, and each hook as its host runs it."""

import json
import os
import re
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from .client import HookClient
from .errors import HookError
from .hosts import CODEX, HOSTS, CodingHost
from .install import MARGIN_SECONDS, codex_features, host_settings, installed_hook
from .saved import saved_settings, settings_file

_TRIAL = {"command": "echo hgateway-hook doctor"}
_WAIT = re.compile(r"--wait (\d+)")
_VERDICTS = {"allow": "allows", "deny": "refuses", "pending": "asks a person about"}


def doctor() -> bool:
    """Print a line for each check, and return whether all passed."""
    if not (_check("Settings", _settings) and _check("Gateway", _gateway)):
        return False
    hosts = [host for host in HOSTS.values() if _may_have_hook(host)]
    if not hosts:
        print("FAIL  No host's own settings have the hook; run `hgateway-hook install HOST`")
    passed = [_check(host.title, partial(_hook, host)) for host in hosts]
    return bool(passed) and all(passed)


def _check(name: str, check: Callable[[], str]) -> bool:
    try:
        print(f"ok    {name}: {check()}")
    except HookError as error:
        print(f"FAIL  {name}: {error}")
        return False
    return True


def _settings() -> str:
    saved_settings()
    if settings_file().stat().st_mode & 0o077:
        raise HookError(f"others can read the key; run `chmod 600 {settings_file()}`")
    return str(settings_file())


def _gateway() -> str:
    verdict = _trial_verdict(os.urandom(8).hex())
    return f"{saved_settings().url} takes the key, and {verdict} `{_TRIAL['command']}`"


def _trial_verdict(session: str) -> str:
    """Ask about the trial command, and withdraw its card if it has one."""
    client, folder = HookClient(saved_settings()), str(Path.cwd())
    call = {"tool": "shell", "args": _TRIAL, "cwd": folder, "workspace": folder, "masked": []}
    status = client.send("POST", "calls", call | {"session": session, "attempt": session})
    if status.get("verdict") not in _VERDICTS:
        raise HookError("the reply is not a gateway's verdict; check the address")
    if status["verdict"] == "pending":
        client.send("DELETE", f"hitl/{status['id']}")
    return _VERDICTS[status["verdict"]]


def _may_have_hook(host: CodingHost) -> bool:
    try:
        return bool(installed_hook(host))
    except HookError:
        return b"hgateway" in host.settings_file.read_bytes()


def _hook(host: CodingHost) -> str:
    hook, again = installed_hook(host) or {}, f"run `hgateway-hook install {host.name}` again"
    if switch := _switched_off_by(host, hook["command"]):
        raise HookError(f"its setting `{switch}` switches the hook off; remove that")
    wait = _WAIT.search(hook["command"])
    if not wait or hook.get("timeout", 0) < (int(wait[1]) + MARGIN_SECONDS) * host.timeout_units:
        raise HookError(f"it would time out and run the tool while the hook waits; {again}")
    command, session, folder = (
        _WAIT.sub("--wait 0", hook["command"]),
        os.urandom(8).hex(),
        Path.cwd(),
    )
    shared = {"session_id": session, "cwd": str(folder), "workspace_roots": [str(folder)]}
    shell = next(name for name, ours in host.tools.items() if ours == "shell")
    _start(command, shared | {"hook_event_name": host.prompt[0]})
    call = {"hook_event_name": host.before, "tool_name": shell, "tool_input": _TRIAL}
    if (trial := _start(command, shared | call)).returncode:
        raise HookError(f"the hook failed ({' '.join(trial.stderr.split())}); {again}")
    _trial_verdict(session)
    if _start(command, None).returncode != 2:
        raise HookError(f"a failure of the hook would not stop the tool; {again}")
    works = "the hook gets verdicts, and refuses when it fails"
    if host is not CODEX:
        return works
    sees_all = codex_features().get("unified_exec_tty") is False
    typing = "" if sees_all else " It cannot see typed input: set `unified_exec_tty = false`."
    return f"{works}. Check in `/hooks` that Codex trusts it.{typing}"


def _switched_off_by(host: CodingHost, command: str) -> str | None:
    settings = host_settings(host)
    config = settings.get("hooksConfig", {})
    switches = {
        "disableAllHooks": settings.get("disableAllHooks"),
        "hooksConfig.enabled": config.get("enabled") is False,
        "hooksConfig.disabled": command in config.get("disabled", ()),
        "features.hooks": host is CODEX and codex_features().get("hooks") is False,
    }
    return next((name for name, is_off in switches.items() if is_off), None)


def _start(command: str, event: dict[str, Any] | None) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"CLAUDE_PROJECT_DIR": str(Path.cwd())}
    return subprocess.run(
        command,
        shell=True,
        input=json.dumps(event),
        env=environment,
        capture_output=True,
        text=True,
    )
