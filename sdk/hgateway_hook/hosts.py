"""Each coding agent's dialect: where its hooks go, what it calls things, and how it is answered."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Event = dict[str, Any]


class HookDecision(NamedTuple):
    """What becomes of a tool call. `reason` tells the model of a refusal or an edit."""

    allowed: bool
    reason: str = ""
    new_input: dict[str, Any] | None = None
    skips_prompt: bool = False


class CodingHost(NamedTuple):
    """One coding agent. `tools` gives our name for each of its own that has one."""

    name: str
    title: str
    file: str
    before: str
    after: tuple[str, ...]
    prompt: tuple[str, ...]
    tools: dict[str, str]
    answer: Callable[[HookDecision], Event | None]
    next_step: str
    folder_variable: str = ""
    cwd_arguments: tuple[str, ...] = ()
    fail_closed: tuple[tuple[str, object], ...] = ()
    timeout_units: int = 1
    allows_comments: bool = False
    expands_home: bool = False
    tell_afterwards: Callable[[str], Event] | None = None

    @property
    def settings_file(self) -> Path:
        default = Path.home() / self.file
        folder = os.environ.get(self.folder_variable)
        return Path(folder, default.name) if folder else default


def _claude_answer(decision: HookDecision) -> Event | None:
    output: Event = {"hookEventName": "PreToolUse"}
    if not decision.allowed:
        output |= {"permissionDecision": "deny", "permissionDecisionReason": decision.reason}
    elif decision.new_input or decision.skips_prompt:
        # `allow` skips Claude's own prompt, and an edit is documented only beside a decision.
        output["permissionDecision"] = "allow" if decision.skips_prompt else "ask"
    else:
        return None
    if decision.new_input:
        output |= {"updatedInput": decision.new_input, "additionalContext": decision.reason}
    return {"hookSpecificOutput": output}


def _codex_answer(decision: HookDecision) -> Event:
    # Codex takes `allow` only with an edit, and runs the tool on `ask` or any unknown field.
    return _claude_answer(decision._replace(skips_prompt=bool(decision.new_input))) or {}


def _gemini_answer(decision: HookDecision) -> Event:
    if not decision.allowed:
        return {"decision": "deny", "reason": decision.reason}
    # The input is whole: Gemini documents a merge, but replaces it.
    edit = {"hookEventName": "BeforeTool", "tool_input": decision.new_input}
    return {"hookSpecificOutput": edit} if decision.new_input else {}


def _cursor_answer(decision: HookDecision) -> Event:
    told = {"agent_message": decision.reason, "user_message": decision.reason}
    if not decision.allowed:
        return {"permission": "deny", **told}
    if decision.new_input:
        return {"permission": "allow", "updated_input": decision.new_input, **told}
    return {"permission": "allow"} if decision.skips_prompt else {}


CLAUDE = CodingHost(
    name="claude",
    title="Claude Code",
    file=".claude/settings.json",
    folder_variable="CLAUDE_CONFIG_DIR",
    before="PreToolUse",
    after=("PostToolUse", "PostToolUseFailure"),
    prompt=("UserPromptSubmit",),
    tools={
        "Bash": "shell",
        "Read": "read_file",
        "Write": "write_file",
        "Edit": "edit_file",
        "MultiEdit": "edit_file",
        "NotebookEdit": "edit_file",
        "WebFetch": "fetch",
    },
    answer=_claude_answer,
    fail_closed=(("onFailure", "block"),),
    expands_home=True,
    next_step="Restart Claude Code. `/hooks` then lists the hook.",
)
CODEX = CodingHost(
    name="codex",
    title="Codex",
    file=".codex/hooks.json",
    folder_variable="CODEX_HOME",
    before="PreToolUse",
    after=("PostToolUse",),
    prompt=("SessionStart", "UserPromptSubmit"),
    tools={"Bash": "shell", "view_image": "read_file", "apply_patch": "patch"},
    answer=_codex_answer,
    next_step="Start Codex, and trust the hooks in `/hooks`. Until then Codex skips them.",
)
GEMINI = CodingHost(
    name="gemini",
    title="Gemini CLI",
    file=".gemini/settings.json",
    before="BeforeTool",
    after=("AfterTool",),
    prompt=("BeforeAgent",),
    tools={
        "run_shell_command": "shell",
        "read_file": "read_file",
        "write_file": "write_file",
        "replace": "edit_file",
        "web_fetch": "fetch",
    },
    answer=_gemini_answer,
    cwd_arguments=("dir_path",),
    timeout_units=1000,
    allows_comments=True,
    tell_afterwards=lambda text: {
        "hookSpecificOutput": {"hookEventName": "AfterTool", "additionalContext": text}
    },
    next_step="Restart Gemini CLI, and trust your project's folder. `/hooks` then lists the hook.",
)
CURSOR = CodingHost(
    name="cursor",
    title="Cursor",
    file=".cursor/hooks.json",
    before="preToolUse",
    after=("postToolUse", "postToolUseFailure"),
    prompt=("beforeSubmitPrompt",),
    tools={
        "Shell": "shell",
        "Read": "read_file",
        "Write": "write_file",
        "Edit": "edit_file",
        "StrReplace": "edit_file",
        "Delete": "delete",
        "WebFetch": "fetch",
    },
    answer=_cursor_answer,
    # It documents the first, and sends the second.
    cwd_arguments=("working_directory", "cwd"),
    fail_closed=(("failClosed", True),),
    allows_comments=True,
    expands_home=True,
    tell_afterwards=lambda text: {"additional_context": text},
    next_step="Restart Cursor. Its settings then list the hook under Hooks.",
)
HOSTS = {host.name: host for host in (CLAUDE, CODEX, GEMINI, CURSOR)}
