"""Adding the hook to a host's own settings, and taking it out, with all else left as it is."""

import json
import os
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import jsonc
from .errors import HookError
from .hosts import CODEX, CURSOR, HOSTS, CodingHost
from .saved import write_whole

MARGIN_SECONDS = 30
"""How much longer than the hook's own wait the host's timeout is."""

_REPORT_SECONDS = 15
_OURS = re.compile(rf"hgateway[-_]hook\S* run ({'|'.join(HOSTS)})\b")
_NO_TERMINALS = (
    "unified_exec_tty = false  # hgateway-hook cannot see what is typed into a terminal\n"
)


def hook_entries(host: CodingHost, wait: int) -> dict[str, dict[str, Any]]:
    """Build the entry for each of a host's events."""
    # With -E and -P, neither PYTHONPATH nor a file in the project can replace a module.
    run = shlex.join([sys.executable, "-E", "-P", os.path.abspath(sys.argv[0]), "run", host.name])

    def entry(seconds: int, otherwise: str, **more: object) -> dict[str, Any]:
        hook = {
            "command": f"{run} --wait {seconds} || {otherwise}",
            "timeout": (seconds + MARGIN_SECONDS) * host.timeout_units,
            **more,
        }
        return hook if host is CURSOR else {"hooks": [{"type": "command", **hook}]}

    # Codex and Gemini heed exit code 2 only with text, and a killed process prints none.
    refuse = "! echo 'hgateway-hook stopped this call.' >&2 || exit 2"
    others = {name: entry(_REPORT_SECONDS, "true") for name in (*host.prompt, *host.after)}
    return {host.before: entry(wait, refuse, **dict(host.fail_closed)), **others}


def with_hook(host: CodingHost, wait: int) -> str:
    """Return the text of the host's settings with the hook in it, once."""
    text, entries = _read(host), hook_entries(host, wait)
    hooks = _parsed(host, text).get("hooks", {})
    is_current = all(entry in hooks.get(name, ()) for name, entry in entries.items())
    if not (is_current and len([*_our_hooks(hooks)]) == len(entries)):
        text = _without_hook(host, text)
        for name, entry in entries.items():
            text = _with_default(host, text, (), "hooks", {})
            text = _with_default(host, text, ("hooks",), name, [])
            text = jsonc.appended(text, ("hooks", name), entry)
    return _with_default(host, text, (), "version", 1) if host is CURSOR else text


def add_hook(host: CodingHost, text: str) -> None:
    """Write the settings that `with_hook` returned."""
    _write(host.settings_file, text)
    if host is CODEX:
        _switch_off_terminals()


def remove_hook(host: CodingHost) -> None:
    if (rest := _without_hook(host, text := _read(host))) != text:
        _write(host.settings_file, rest)
    if host is CODEX and _NO_TERMINALS in (config := _text_of(codex_config_file())):
        config = config.replace(f"features.{_NO_TERMINALS}", "").replace(_NO_TERMINALS, "")
        _write(codex_config_file(), config)


def host_settings(host: CodingHost) -> dict[str, Any]:
    return _parsed(host, _read(host))


def installed_hook(host: CodingHost) -> dict[str, Any] | None:
    """Find the entry that gates a host's tools."""
    found = _our_hooks(host_settings(host).get("hooks", {}))
    return next((hook for route, hook in found if route[1] == host.before), None)


def codex_config_file() -> Path:
    return CODEX.settings_file.with_name("config.toml")


def codex_features() -> dict[str, Any]:
    try:
        return dict(tomllib.loads(_text_of(codex_config_file())).get("features", {}))
    except ValueError as error:
        raise HookError(f"{codex_config_file()} is not valid TOML ({error}); mend it") from None


def _switch_off_terminals() -> None:
    """Keep Codex from typing into a running command, unless the user has chosen to let it."""
    if "unified_exec_tty" in codex_features():
        return
    text = _text_of(codex_config_file())
    if table := re.search(r"^[ \t]*\[ *features *\].*\n", text, re.M):
        text = text[: table.end()] + _NO_TERMINALS + text[table.end() :]
    else:
        text = f"features.{_NO_TERMINALS}{text}"
    try:
        tomllib.loads(text)
    except ValueError:
        remedy = f"add `unified_exec_tty = false` to the features in {codex_config_file()}"
        raise HookError(f"the hook is installed, but cannot see typed input; {remedy}") from None
    _write(codex_config_file(), text)


def _our_hooks(hooks: dict[str, Any]) -> Iterator[tuple[jsonc.Route, dict[str, Any]]]:
    for name, entries in hooks.items():
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            group = entry.get("hooks") if isinstance(entry, dict) else None
            for position, hook in enumerate(group or [entry]):
                if isinstance(hook, dict) and _OURS.search(str(hook.get("command"))):
                    within = ("hooks", position) if group and len(group) > 1 else ()
                    yield ("hooks", name, index, *within), hook


def _without_hook(host: CodingHost, text: str) -> str:
    while found := next(_our_hooks(_parsed(host, text).get("hooks", {})), None):
        text, event = jsonc.removed(text, found[0]), found[0][1]
        if not _parsed(host, text)["hooks"][event]:
            text = jsonc.removed(text, ("hooks", event))
        if not _parsed(host, text)["hooks"]:
            text = jsonc.removed(text, ("hooks",))
    return text


def _with_default(host: CodingHost, text: str, route: tuple[str, ...], key: str, value: Any) -> str:
    parent = _parsed(host, text)
    for step in route:
        parent = parent[step]
    return text if key in parent else jsonc.appended(text, route, value, key)


def _parsed(host: CodingHost, text: str) -> dict[str, Any]:
    try:
        plain = jsonc.without_comments(text) if host.allows_comments else text.lstrip("\ufeff")
        settings = json.loads(plain)
        if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
            raise ValueError("it and its `hooks` must be objects")
        for name in (host.before, *host.after, *host.prompt):
            if not isinstance(settings.get("hooks", {}).get(name, []), list):
                raise ValueError(f"`{name}` must be a list")
    except ValueError as error:
        raise HookError(f"{host.settings_file} is not valid ({error}); mend it first") from None
    return settings


def _read(host: CodingHost) -> str:
    text = _text_of(host.settings_file)
    return text if jsonc.without_comments(text).strip() else f"{text}\n{{}}\n".lstrip()


def _text_of(path: Path) -> str:
    try:
        return path.read_bytes().decode() if path.exists() else ""
    except UnicodeDecodeError:
        raise HookError(f"{path} is not UTF-8; save it as that") from None


def _write(path: Path, text: str) -> None:
    # Many people link their settings to a repository.
    path = path.resolve()
    write_whole(path, text, path.stat().st_mode & 0o777 if path.exists() else 0o600)
