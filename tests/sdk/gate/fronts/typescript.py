"""The TypeScript client's `guard` and `gated`. One Node process serves every case."""

import asyncio
import atexit
import functools
import json
import os
import signal
import subprocess

from pydantic import TypeAdapter

from tests.sdk.gate.front import IN_PLACE, NESTS, PARALLEL, VALIDATOR, Front
from tests.sdk.gate.tools import LOG, TOOLS
from tests.support.node import built
from tests.support.runners import in_thread

SCHEMAS = {tool.__name__: TypeAdapter(tool).json_schema() for tool in TOOLS}


@functools.cache
def node():
    process = subprocess.Popen(
        ["node", built("table.js")], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    atexit.register(process.kill)
    return process


def ask(turn):
    print(json.dumps(turn), file=node().stdin, flush=True)
    return json.loads(node().stdout.readline())


class TypeScript(Front):
    async def start(self, *rules):
        node()
        return await super().start(*rules)

    async def run(self, *calls, nested=False):
        ours = {k: v for k, v in os.environ.items() if k.startswith(("HGATEWAY_", LOG))}
        turn = {"front": self.name.removeprefix("typescript-"), "calls": calls, "nested": nested}
        told = in_thread(ask, turn | {"schemas": SCHEMAS, "environment": ours})
        try:
            return await asyncio.shield(told)
        except asyncio.CancelledError:
            node().send_signal(signal.SIGUSR2)
            await told
            raise


FRONTS = [
    TypeScript("typescript-guard", VALIDATOR, PARALLEL, IN_PLACE),
    TypeScript("typescript-ai6", VALIDATOR, PARALLEL, IN_PLACE, NESTS),
    TypeScript("typescript-ai7", VALIDATOR, PARALLEL, IN_PLACE, NESTS),
    TypeScript("typescript-json-schema", PARALLEL, IN_PLACE),
]
