"""The gateway as a process of its own, which a test can signal and kill."""

import asyncio
import os
import signal
import sys
from contextlib import asynccontextmanager, suppress

import httpx

from tests.support.harness import eventually
from tests.support.servers import BIN, ROOT, free_port

DOOMED = (sys.executable, ROOT / "tests/support/doomed.py")


def environment(settings):
    """`Settings` fields as the variables that a user would set."""
    given = {name.upper(): str(value) for name, value in settings.items() if value is not None}
    return {"PATH": os.environ["PATH"], **given}


class Replica:
    def __init__(self, settings, folder, command=(BIN / "hgateway", "serve")):
        self.settings = {**settings, "port": settings.get("port") or free_port()}
        self.url = f"http://127.0.0.1:{self.settings['port']}"
        self.log = folder / f"replica-{self.settings['port']}.log"
        self.process = None
        self._command = command
        self._folder = folder

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        await self.kill()

    async def start(self, **variables):
        with self.log.open("a") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self._command,
                env=environment(self.settings) | variables,
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        async with httpx.AsyncClient() as http:

            async def is_ready():
                assert self.process.returncode is None, self.log.read_text()
                with suppress(httpx.HTTPError):
                    return (await http.get(f"{self.url}/readyz")).is_success

            await eventually(is_ready, within=90)
        return self

    async def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()


@asynccontextmanager
async def killed_at(step, gateway, folder):
    """Swap the gateway for a process that must die at `step`, and then start it again."""
    await gateway.stop()
    gateway.settings["hgateway_lease_seconds"] = 1
    doomed = Replica(gateway.settings, folder, DOOMED)
    await doomed.start(DIE_AT=step)
    try:
        await gateway.slack.wait_for_socket()
        yield
        assert await asyncio.wait_for(doomed.process.wait(), 60) == -signal.SIGKILL
    finally:
        await doomed.kill()
    await gateway.start()
