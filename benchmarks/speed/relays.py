"""`hgateway-mcp`, with its policy check and audit, against a proxy that has no policy at all."""

import asyncio
import os
import re
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

from mcp import Client, StdioServerParameters

from tests.sdk.mcp import official
from tests.support.harness import eventually
from tests.support.servers import AGENT_KEY, BIN

from . import services
from .figures import Figure, Sample

CALLS_IN_A_ROW = 100

SERVER = [sys.executable, official.__file__]
RELAY = [str(BIN / "hgateway-mcp"), "--"]
RULES = "rules: [{name: echo, when: 'key == \"echo\"', decide: {decision: approve}}]"


async def figures(peer_python, rounds):
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as rules:
        print(RULES, file=rules, flush=True)
        async with services.gateway(hgateway_config=rules.name) as gateway:
            env = {
                "PATH": os.environ["PATH"],
                "HGATEWAY_URL": gateway.url,
                "HGATEWAY_AGENT_API_KEY": AGENT_KEY,
                "FASTMCP_CHECK_FOR_UPDATES": "off",
            }
            proxy = [str(peer_python), str(Path(__file__).with_name("fastmcp_proxy.py"))]
            calls = await _calls(gateway, {"hgateway-mcp": RELAY, "fastmcp": proxy}, env, rounds)
            return [*calls, await _starts(env, 2 * rounds)]


async def _calls(gateway, relays, env, rounds):
    """Time calls in a row, so that a relay pays for what it does after replying."""
    field = relays | {"direct": []}
    times = [Sample(name, []) for name in field]
    async with AsyncExitStack() as stack:
        clients = []
        for program, *arguments in ([*relay, *SERVER] for relay in field.values()):
            server = StdioServerParameters(command=program, args=arguments, env=env)
            clients.append(client := await stack.enter_async_context(Client(server)))
            await client.list_tools()
            await in_a_row(client)
        for _ in range(rounds):
            for sample, client in zip(times, clients, strict=True):
                sample.values.extend(await in_a_row(client))

        async def has_audited_all():
            events = 2 * (rounds + 1) * CALLS_IN_A_ROW
            return await gateway.redis.xlen("{hgateway}:audit") == events

        await eventually(has_audited_all)
        peaks = [Sample(name, [_peak_megabytes(relay)]) for name, relay in relays.items()]
    ratio, peak = times[0].median / times[1].median, peaks[0].median
    result = f"{ratio:.2f} times fastmcp's"
    return [
        Figure("An allowed MCP call, ms", times, result, "1.25 times", ratio <= 1.25),
        Figure("The relay's peak memory, MB", peaks, f"{peak:.0f} MB", "60 MB", peak < 60),
    ]


async def in_a_row(client):
    times = []
    for number in range(CALLS_IN_A_ROW):
        began = time.perf_counter()
        result = await client.call_tool("echo", {"text": str(number)})
        times.append((time.perf_counter() - began) * 1000)
        assert result.content[0].text == str(number), result
    return times


def child_pid(command):
    """Return the id of this process's child whose command has these words."""
    words = "\0".join(command)
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    [pid] = [each for each in children if words in Path(f"/proc/{each}/cmdline").read_text()]
    return pid


def _peak_megabytes(command):
    status = Path(f"/proc/{child_pid(command)}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


async def _starts(env, count):
    """Time the relay's start, until a message has gone through to `cat` and back."""
    sample, pipe = Sample("hgateway-mcp", []), asyncio.subprocess.PIPE
    for _ in range(count):
        began = time.perf_counter()
        relay = await asyncio.create_subprocess_exec(
            *RELAY, "cat", env=env, stdin=pipe, stdout=pipe
        )
        relay.stdin.write(message := b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        assert await relay.stdout.readline() == message
        sample.values.append(time.perf_counter() - began)
        relay.stdin.close()
        await relay.wait()
    return Figure(
        "The relay's start, s", [sample], f"{sample.median:.2f} s", "1 s", sample.median < 1
    )
