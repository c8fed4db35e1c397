"""The command's entry point, and `run`, which a host starts for each event.

Every host runs the tool if its hook crashes or times out. So each failure here becomes a refusal.
"""

import json
import os
import sys
import threading
import time
from typing import NoReturn

from .client import REPLY_SECONDS
from .errors import HookError
from .events import after_tool, before_tool, on_prompt
from .hosts import CLAUDE, CURSOR, HOSTS, CodingHost, Event, HookDecision

# Below the shortest of the hosts' default timeouts, for a hook that was set up by hand.
_DEFAULT_WAIT_SECONDS = 40
_GRACE_SECONDS = REPLY_SECONDS + 2
_BLOCK = 2
_answering = threading.Lock()


def main() -> None:
    match sys.argv[1:]:
        case ["run", name] if name in HOSTS:
            _run(HOSTS[name], _DEFAULT_WAIT_SECONDS)
        case ["run", name, "--wait", seconds] if name in HOSTS and seconds.isdecimal():
            _run(HOSTS[name], int(seconds))
        case _:
            from .manage import manage

            manage()


def _run(host: CodingHost, wait: int) -> NoReturn:
    deadline = time.monotonic() + wait
    # A thread, because a signal does not interrupt a stuck name lookup.
    threading.Timer(wait + _GRACE_SECONDS, _refuse, [host, "it ran out of time"]).start()
    try:
        event = _read_event()
        if host is CLAUDE and "cursor_version" in event:
            host = _under_cursor()
        name = event.get("hook_event_name")
        if name in (*host.after, *host.prompt):
            _finish(_observe(host, event))
        if name != host.before:
            raise HookError(f"{host.title} has no event {name!r} that it handles")
        _finish(host.answer(before_tool(host, event, deadline)))
    except BaseException as error:
        _refuse(host, _explained(error))


def _read_event() -> Event:
    try:
        return {**json.loads(sys.stdin.buffer.read())}
    except (ValueError, TypeError):
        raise HookError("the event is not a JSON object") from None


def _under_cursor() -> CodingHost:
    """Cursor also runs Claude Code's hooks. Leave the call to Cursor's own, if there is one."""
    from .install import installed_hook

    if installed_hook(CURSOR):
        _finish({})
    return CURSOR


def _observe(host: CodingHost, event: Event) -> Event | None:
    """Handle a prompt or a result. A failure stops nothing: the session only knows less."""
    try:
        if event["hook_event_name"] in host.after:
            return after_tool(host, event)
        on_prompt(host, event)
    except Exception as error:
        print(f"hgateway-hook: {_explained(error)}.", file=sys.stderr)
    if host is CURSOR and event["hook_event_name"] in host.prompt:
        return {"continue": True}
    return None if host is CLAUDE else {}


def _explained(error: BaseException) -> str:
    return str(error) if isinstance(error, HookError) else f"{type(error).__name__}: {error}"


def _refuse(host: CodingHost, cause: str) -> NoReturn:
    reason = f"This call was not run, because hgateway-hook could not check it: {cause}."
    _finish(host.answer(HookDecision(False, reason)), reason)


def _finish(answer: Event | None, failure: str = "") -> NoReturn:
    """Print the one answer, and end at once."""
    status = _BLOCK
    with _answering:
        try:
            if failure:
                print(failure, file=sys.stderr, flush=True)
            if answer is not None:
                print(json.dumps(answer), flush=True)
            status = _BLOCK if failure else 0
        finally:
            os._exit(status)
