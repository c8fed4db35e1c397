"""A user's home with `hgateway-hook` in it, and the events that each host publishes."""

import asyncio
import json
import os
import sys
import uuid
from dataclasses import dataclass

from hgateway_hook.hosts import HOSTS
from tests.support.servers import AGENT_KEY, ROOT

SHELLS = {"claude": "Bash", "codex": "Bash", "gemini": "run_shell_command", "cursor": "Shell"}
_SCRIPT = "from hgateway_hook.command import main\nmain()\n"


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def answer(self):
        return json.loads(self.out or "{}")

    @property
    def refusal(self):
        """What the model is told, if the tool does not run."""
        match self.answer:
            case (
                {
                    "hookSpecificOutput": {
                        "permissionDecision": "deny",
                        "permissionDecisionReason": why,
                    }
                }
                | {"decision": "deny", "reason": why}
                | {"permission": "deny", "agent_message": why}
            ):
                return why
        return self.err if self.status == 2 else None

    @property
    def new_input(self):
        output = self.answer.get("hookSpecificOutput", self.answer)
        return output.get("updatedInput") or output.get("tool_input") or output.get("updated_input")


class Laptop:
    def __init__(self, folder):
        self.home, self.project = folder.resolve() / "ana's home", folder.resolve() / "project"
        self.home.mkdir()
        self.project.mkdir()
        self.script = self.home / "hgateway-hook"
        self.script.write_text(_SCRIPT)
        self.environment = {"HOME": str(self.home), "PATH": os.environ["PATH"]}
        self.host = None

    async def start(self, *command, given="", **environment):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            *command, **pipes, cwd=self.project, env=self.environment | environment
        )
        try:
            out, err = await process.communicate(given.encode())
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        return Ended(process.returncode, out.decode(), err.decode())

    async def command(self, *arguments, **more):
        return await self.start(sys.executable, self.script, *arguments, **more)

    async def install(self, host, url, *options, **environment):
        environment = {"HGATEWAY_URL": url, "HGATEWAY_AGENT_API_KEY": AGENT_KEY} | environment
        ended = await self.command("install", host, *options, **environment)
        assert ended.status == 0, ended.err
        self.host = HOSTS[host]
        return ended

    def hook(self, name):
        [entry] = json.loads((self.home / self.host.file).read_text())["hooks"][name]
        return entry.get("hooks", [entry])[0]

    async def send(self, name, given, **environment):
        """Run the installed command for an event, as the host would."""
        environment |= {"CLAUDE_PROJECT_DIR": str(self.project)}
        return await self.start("sh", "-c", self.hook(name)["command"], given=given, **environment)

    def payload(self, name, **fields):
        project = str(self.project)
        shared = {"session_id": "s/1", "cwd": project, "tool_use_id": uuid.uuid4().hex}
        if self.host.name == "cursor":
            shared |= {"conversation_id": "s/1", "workspace_roots": [project], "cwd": ""}
            shared |= {"cursor_version": "3.11.25"}
        if self.host.name == "gemini":
            fields.pop("tool_use_id", None)
            del shared["tool_use_id"]
        return json.dumps({"hook_event_name": name, **shared, **fields})

    async def event(self, name, **fields):
        return await self.send(name, self.payload(name, **fields))

    async def prompt(self, text, **fields):
        return await self.event(self.host.prompt[-1], prompt=text, **fields)

    async def use(self, tool, given, **fields):
        return await self.event(self.host.before, tool_name=tool, tool_input=given, **fields)

    async def shell(self, command, **fields):
        return await self.use(SHELLS[self.host.name], {"command": command}, **fields)

    async def printed(self, command, text, **fields):
        """Say that a command succeeded."""
        result = {
            "claude": {"tool_response": {"stdout": text, "stderr": "", "interrupted": False}},
            "codex": {"tool_response": text},
            "gemini": {"tool_response": {"llmContent": f"Output: {text}"}},
            "cursor": {"tool_output": json.dumps({"exitCode": 0, "stdout": text})},
        }[self.host.name]
        use = {"tool_name": SHELLS[self.host.name], "tool_input": {"command": command}}
        return await self.event(self.host.after[0], **use, **result, **fields)


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


REAL_HOSTS = ROOT / "tests/hooks/hosts/node_modules/.bin"
