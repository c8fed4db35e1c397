"""What came of a tool's run, read from each host's event."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .hosts import CODEX, CURSOR, GEMINI, CodingHost, Event

_MASKED = "[masked]"
_MOST_SUMMARY = 4_000
_MOST_OUTPUT_BYTES = 900_000
_TRANSCRIPT_TAIL_BYTES = 4_000_000
_TRANSCRIPT_PAUSES = (0, 0.05, 0.25)
_BACKGROUND = ("run_in_background", "is_background", "backgroundTaskId")
_GEMINI_FAILURE = re.compile(r"^(Exit Code: -?[1-9]|Signal: \w|Command was .*cancelled)", re.M)


def result_of(host: CodingHost, event: Event, hidden: list[str], wants_output: bool) -> Event:
    """Build the result to report, with each of the `hidden` texts masked."""
    ok, output = _outcome(host, event)
    if hidden:
        longest_first = sorted(hidden, key=len, reverse=True)
        output = _masked(output, re.compile("|".join(map(re.escape, longest_first))))
    result: Event = {"ok": ok is not False, "summary": _summary(output)[:_MOST_SUMMARY]}
    if ok is None:
        result |= {"unconfirmed": True, "summary": f"No exit code is known. {result['summary']}"}
    if wants_output and len(json.dumps(output)) <= _MOST_OUTPUT_BYTES:
        result["output"] = output
    return result


def _outcome(host: CodingHost, event: Event) -> tuple[bool | None, Any]:
    """Return whether the tool succeeded, or `None` if the host does not say, and its output."""
    if event["hook_event_name"].endswith("Failure"):
        return False, event.get("error") or event.get("error_message")
    output: Any = (
        _parsed(event.get("tool_output")) if host is CURSOR else event.get("tool_response")
    )
    failed = isinstance(output, dict) and any(
        output.get(sign) for sign in ("isError", "interrupted", "exitCode")
    )
    is_known = not _goes_on(event, output)
    if host is GEMINI:
        failed, output = bool(output.get("error")), output.get("llmContent")
        if event["tool_name"] == "run_shell_command":
            failed = failed or bool(_GEMINI_FAILURE.search(str(output)))
    elif host is CODEX and event["tool_name"] == "apply_patch":
        failed = bool(re.match("Exit code: [1-9]", str(output)))
    elif host is CODEX and event["tool_name"] == "Bash":
        code = _codex_exit_code(event)
        failed, is_known = bool(code), code is not None
    is_mcp = event.get("mcp_context") or event["tool_name"].startswith(("mcp__", "MCP:"))
    return False if failed else is_known or None, _unwrapped(output) if is_mcp else output


def _goes_on(event: Event, output: Any) -> bool:
    """Say whether a command was sent to the background, so that its result only says it began."""
    parts = (each for each in (event.get("tool_input"), output) if isinstance(each, dict))
    return any(each.get(sign) for each in parts for sign in _BACKGROUND)


def _codex_exit_code(event: Event) -> Any:
    """Look up a command's exit code, which Codex puts in its transcript and not in the event."""
    with suppress(OSError), Path(event.get("transcript_path") or "").open("rb") as transcript:
        # Codex writes it in the background.
        for pause in _TRANSCRIPT_PAUSES:
            time.sleep(pause)
            transcript.seek(max(0, transcript.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES))
            for line in reversed(transcript.readlines()):
                with suppress(ValueError, KeyError, TypeError):
                    item = json.loads(line)["payload"]["item"]
                    if item["id"] == event["tool_use_id"]:
                        return item["exit_code"]
    return None


def _unwrapped(result: Any) -> Any:
    """Take an MCP tool's own value out of the blocks that carry it."""
    match result:
        # Python's servers wrap whatever is not an object.
        case {"structuredContent": {"result": value, **rest}} if not rest:
            return _parsed(value)
        case {"structuredContent": value} if value is not None:
            return value
        case {"content": [{"text": text}]} | [{"text": text}]:
            return _parsed(text)
    return _parsed(result)


def _parsed(text: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(text)
    return text


def _masked(value: Any, secrets: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {_masked(name, secrets): _masked(each, secrets) for name, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, secrets) for each in value]
    return secrets.sub(_MASKED, str(value)) if secrets.search(str(value)) else value


def _summary(output: Any) -> str:
    if isinstance(output, dict) and "stdout" in output:
        return "\n".join(str(output[name]) for name in ("stdout", "stderr") if output.get(name))
    if output is None or isinstance(output, str):
        return output or ""
    return json.dumps(output, ensure_ascii=False)
