"""Following a README: each of its `sh` blocks is typed into a terminal of its own."""

import asyncio
import fcntl
import os
import re
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.harness import eventually
from tests.support.servers import BIN, NO_TELEMETRY

GATEWAY_PORT = 3000


def shell_blocks(readme):
    return re.findall(r"^```sh\n(.*?)^```", readme.read_text(), re.DOTALL | re.MULTILINE)


def langgraph_port(commands):
    """The port of the `langgraph dev` among these commands, if there is one."""
    found = re.search(r"langgraph dev .*--port (\d+)", commands)
    return found and int(found[1])


@contextmanager
def reserved(ports):
    """Wait for other tests to finish with the ports, and fail if anything else holds one."""
    with (Path(tempfile.gettempdir()) / f"hgateway-examples-{os.getuid()}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for port in ports:
            # Binding finds a listener without sending it anything.
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except OSError as error:
                pytest.fail(
                    f"This example needs port {port}, which is taken ({os.strerror(error.errno)}). "
                    "Stop the program that holds it, and run the test again.",
                    pytrace=False,
                )
        yield


class Terminal:
    def __init__(self, commands, folder, logs):
        self.commands = commands
        self._out, self._err = logs.with_suffix(".out"), logs.with_suffix(".err")
        env = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "NO_PROXY": "*", **NO_TELEMETRY}
        with self._out.open("w") as out, self._err.open("w") as err:
            # The trap lets the shell outlive `stop`, and report how its command ended.
            self._shell = subprocess.Popen(
                ["sh", "-ec", f"trap : TERM\n{commands}"],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __str__(self):
        return f"$ {self.commands}{self._out.read_text()[-4000:]}{self._err.read_text()[-4000:]}"

    async def prints(self, pattern):
        async def probe():
            has_ended = self._shell.poll() is not None
            found = re.search(pattern, self._out.read_text() + self._err.read_text())
            assert found or not has_ended, f"It ended without printing {pattern!r}:\n{self}"
            return found

        return await eventually(probe, within=120)

    async def serves(self, url):
        """Wait for a server that says it has this address, so that no other is ever called."""
        await self.prints(re.escape(url))

        async def probe():
            assert self._shell.poll() is None, f"The server ended:\n{self}"
            with suppress(httpx.TransportError):
                return (await http.get(f"{url}/ok")).is_success

        async with httpx.AsyncClient() as http:
            await eventually(probe, within=120)

    async def output(self):
        """What the commands printed, once they have all succeeded."""
        assert await asyncio.to_thread(self._shell.wait, 60) == 0, str(self)
        return self._out.read_text()

    def stop(self):
        os.killpg(self._shell.pid, signal.SIGTERM)

    def close(self):
        # macOS gives a PermissionError for a group whose processes have all ended.
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            self.stop()
            self._shell.wait(15)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._shell.pid, signal.SIGKILL)
        self._shell.wait()
