"""How long `hgateway-hook` takes over a call that a rule allows, from its start to its exit."""

import tempfile
import time
from pathlib import Path
from shlex import quote
from sys import executable

from tests.support.hooks import Laptop

from . import services
from .figures import Figure, Sample

RULES = {
    **services.UNLIMITED,
    "rules": [
        {"name": "lists", "when": 'values.command == "ls"', "decide": {"decision": "approve"}}
    ],
}


async def figures(rounds):
    ours, floor = Sample("hgateway-hook", []), Sample("import json, urllib.request", [])
    with tempfile.TemporaryDirectory() as folder:
        laptop = Laptop(Path(folder))
        async with services.gateway(RULES) as gateway:
            await laptop.install("claude", gateway.url)
            event = laptop.payload("PreToolUse", tool_name="Bash", tool_input={"command": "ls"})
            hook = laptop.hook("PreToolUse")["command"]
            bare = f"{quote(executable)} -c '{floor.label}' || exit 2"
            for _ in range(20 * rounds):
                for sample, command in ((ours, hook), (floor, bare)):
                    began = time.perf_counter()
                    ended = await laptop.start("sh", "-c", command, given=event)
                    sample.values.append(1000 * (time.perf_counter() - began))
                    assert (ended.status, ended.refusal) == (0, None)
    ratio = ours.median / floor.median
    measure = "A coding agent's allowed call, ms"
    return [Figure(measure, [ours, floor], f"{ratio:.2f}x", "at most 1.5x", ratio <= 1.5)]
