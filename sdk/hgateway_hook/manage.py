"""The commands that a person runs: `install`, `uninstall` and `doctor`."""

import argparse
import getpass
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress

from .client import network_variables
from .doctor import doctor
from .errors import HookError
from .hosts import HOSTS, CodingHost
from .install import add_hook, hook_entries, installed_hook, remove_hook, with_hook
from .saved import HookSettings, notes_folder, save_settings, saved_settings, settings_file

_MOST_WAIT_SECONDS = 24 * 3600


def manage() -> None:
    options = _parser().parse_args()
    try:
        if options.command == "install":
            _install(HOSTS[options.host], options)
        elif options.command == "uninstall":
            _uninstall(HOSTS[options.host])
        elif not doctor():
            sys.exit(1)
    except (HookError, OSError) as error:
        sys.exit(f"hgateway-hook: {error}.")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "hgateway-hook", description="Put a coding agent's tool calls under your gateway's rules."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    install = commands.add_parser("install", help="add the hook to a host, and save the key")
    install.add_argument("host", choices=HOSTS)
    install.add_argument(
        "--wait",
        type=int,
        default=3600,
        metavar="SECONDS",
        help="how long a call waits for a person before the model is told to repeat it (3600)",
    )
    install.add_argument(
        "--skip-prompts",
        action="store_true",
        help="skip the host's own prompt where a rule allows a call (Claude Code and Cursor)",
    )
    install.add_argument(
        "--skip-server",
        action="append",
        metavar="NAME",
        help="leave alone an MCP server that the gateway already gates; may be repeated",
    )
    install.add_argument(
        "--managed",
        action="store_true",
        help="only save the key, and print the hooks for a company's managed settings",
    )
    uninstall = commands.add_parser("uninstall", help="take the hook out of a host")
    uninstall.add_argument("host", choices=HOSTS)
    commands.add_parser("doctor", help="check the key, the gateway and each installed hook")
    return parser


def _install(host: CodingHost, options: argparse.Namespace) -> None:
    if os.name != "posix":
        raise HookError("the hook needs a POSIX shell; on Windows, use WSL")
    if not 0 <= options.wait <= _MOST_WAIT_SECONDS:
        raise HookError(f"--wait takes 0 to {_MOST_WAIT_SECONDS} seconds")
    # First, so that nothing is asked or saved if the host's file cannot be read.
    text = None if options.managed else with_hook(host, options.wait)
    save_settings(_chosen_settings(host, options))
    if text is None:
        hooks = {name: [entry] for name, entry in hook_entries(host, options.wait).items()}
        print(json.dumps({"hooks": hooks}, indent=2))
        return
    add_hook(host, text)
    print(f"Added the hook to {host.settings_file}, and saved the key in {settings_file()}.")
    print(host.next_step)
    print("`hgateway-hook doctor` checks the whole path.")


def _chosen_settings(host: CodingHost, options: argparse.Namespace) -> HookSettings:
    """Take each setting from the environment, or else from the last install, or else ask."""
    last = HookSettings("", "", "deny", {}, [], [])
    with suppress(HookError):
        last = saved_settings()
    url = _value("HGATEWAY_URL", last.url, input).rstrip("/")
    if not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", url):
        raise HookError("HGATEWAY_URL must be an address such as https://gateway.example.com")
    # One gateway's key is never sent to another.
    key = _value("HGATEWAY_AGENT_API_KEY", last.key if url == last.url else "", _hidden_input)
    if not re.fullmatch("[ -~]+", key):
        raise HookError("HGATEWAY_AGENT_API_KEY has a character that no key has; copy it again")
    on_outage = os.environ.get("HGATEWAY_ON_OUTAGE") or last.on_outage
    if on_outage not in ("allow", "deny"):
        raise HookError("HGATEWAY_ON_OUTAGE must be `deny` or `allow`")
    skip_prompts = [name for name in last.skip_prompts if name != host.name]
    skip_prompts += [host.name] if options.skip_prompts else []
    skip_servers = last.skip_servers if options.skip_server is None else options.skip_server
    skip_servers = [name for name in skip_servers if name]
    return HookSettings(url, key, on_outage, network_variables(), skip_prompts, skip_servers)


def _value(name: str, saved: str, ask: Callable[[str], str]) -> str:
    with suppress(EOFError):
        if value := (os.environ.get(name) or saved or ask(f"{name}: ")).strip():
            return value
    raise HookError(f"{name} is needed; set it, or type it when asked")


def _hidden_input(prompt: str) -> str:
    return getpass.getpass(prompt) if sys.stdin.isatty() else input(prompt)


def _uninstall(host: CodingHost) -> None:
    remove_hook(host)
    print(f"The hook is out of {host.settings_file}. Restart {host.title}.")
    # A file that cannot be read may still hold a hook that needs the key.
    with suppress(HookError):
        if settings_file().exists() and not any(map(installed_hook, HOSTS.values())):
            settings_file().unlink()
            shutil.rmtree(notes_folder(), ignore_errors=True)
            print("No host has it now, so the saved key is deleted too.")
