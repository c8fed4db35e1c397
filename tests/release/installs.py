"""Running `agent.py` on a chosen copy of the SDK."""

import asyncio
import json
import os
import sys
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tests.support.agents import output
from tests.support.servers import NO_TELEMETRY, ROOT

AGENT = Path(__file__).with_name("agent.py")


@dataclass(frozen=True)
class Install:
    folder: Path
    """Where `hgateway_sdk` is. It is searched before the interpreter's own packages."""
    python: tuple[str, ...] = (sys.executable,)

    @asynccontextmanager
    async def running(self, name):
        env = {**os.environ, **NO_TELEMETRY, "PYTHONPATH": str(self.folder)}
        process = await asyncio.create_subprocess_exec(
            *self.python, AGENT, name, env=env, stdout=asyncio.subprocess.PIPE
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    async def result(self, process):
        printed = json.loads(await output(process))
        assert printed["sdk"] == str(self.folder)
        return printed["result"]

    async def run(self, name):
        async with self.running(name) as process:
            return await self.result(process)


TODAY = Install(ROOT / "sdk")
