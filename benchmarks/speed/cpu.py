"""The CPU time that each kind of call costs, here and in another installation of hgateway.

Unlike a rate, it changes little when the machine is busy. Redis and the client are not counted.
"""

import asyncio
import os
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.support.servers import AGENT_KEY, BIN

from . import calls, relays, services
from .figures import Figure, Sample

CLIENTS, CALLS_EACH = 32, 15
ECHO = {"name": "echo", "when": 'key == "echo"', "decide": {"decision": "approve"}}
RULES = {**calls.RULES, "rules": [*calls.RULES["rules"], ECHO]}


async def figures(baseline, rounds):
    """Measure the installations in turn. `baseline` is the folder with the other's commands."""
    folders = {"hgateway": BIN} | ({"baseline": baseline.absolute()} if baseline else {})
    async with AsyncExitStack() as stack:
        loads = {name: await _loads(folder, stack) for name, folder in folders.items()}
        found = []
        for measure in loads["hgateway"]:
            samples = [Sample(name, []) for name in loads]
            for sample in samples:
                await cost(*loads[sample.label][measure])
            for sample in samples * rounds:
                sample.values.append(await cost(*loads[sample.label][measure]))
            ratio = f"{samples[0].median / samples[1].median:.2f} times" if baseline else ""
            found.append(Figure(f"CPU for {measure}, ms", samples, ratio, "none", None))
        return found


async def _loads(folder, stack):
    """Start an installation. For each measure, return its load and the processes that bear it."""
    gateway = await stack.enter_async_context(services.gateway(RULES, folder / "hgateway"))
    relay = [str(folder / "hgateway-mcp"), "--"]
    env = {"HGATEWAY_URL": gateway.url, "HGATEWAY_AGENT_API_KEY": AGENT_KEY}
    server = StdioServerParameters(command=relay[0], args=["--", *relays.SERVER], env=env)
    client = await stack.enter_async_context(Client(server))
    await client.list_tools()

    async def relayed():
        return len(await relays.in_a_row(client))

    pid = gateway.replica.process.pid
    # Registrations come last, since their cards keep the gateway at work afterwards.
    return {
        "an allowed call": (lambda: _at_once(calls.Calling(gateway)), pid),
        "a call within a budget": (lambda: _at_once(calls.Calling(gateway, "git_commit")), pid),
        "an allowed MCP call, relay and gateway": (relayed, pid, relays.child_pid(relay)),
        "a registration": (lambda: _at_once(gateway), pid),
    }


async def _at_once(service):
    async def client():
        for _ in range(CALLS_EACH):
            await service.register()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return CLIENTS * CALLS_EACH


async def cost(load, *pids):
    before = sum(map(_cpu_milliseconds, pids))
    count = await load()
    return (sum(map(_cpu_milliseconds, pids)) - before) / count


def _cpu_milliseconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) * 1000 / os.sysconf("SC_CLK_TCK")
