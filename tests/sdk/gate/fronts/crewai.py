"""The documented CrewAI recipe. One process serves every case, since CrewAI is slow to import."""

import atexit
import functools
import json
import os
import subprocess
import tempfile

import pytest

from tests.sdk.gate.front import NESTS, PARALLEL, VALIDATOR, Front
from tests.sdk.gate.tools import LOG
from tests.support.runners import in_thread
from tests.support.servers import ROOT

PYTHON = ROOT / ".venv/crewai/bin/python"
OFFLINE = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "NO_PROXY": "*",
}


@functools.cache
def crew():
    home = tempfile.TemporaryDirectory()
    process = subprocess.Popen(
        [PYTHON, "-m", "tests.sdk.gate.crew"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        cwd=home.name,
        env=OFFLINE | {"HOME": home.name, "PYTHONPATH": str(ROOT)},
    )
    atexit.register(home.cleanup)
    atexit.register(process.kill)
    return process


def ask(turn):
    print(json.dumps(turn), file=crew().stdin, flush=True)
    return json.loads(crew().stdout.readline())


class CrewAI(Front):
    async def start(self, *rules):
        if not PYTHON.with_name("crewai").exists():
            pytest.skip("`make test` installs CrewAI")
        gateway = await super().start(*rules)
        # A case's clock should not run while CrewAI is imported.
        await self.run()
        return gateway

    async def run(self, *calls, nested=False):
        ours = {k: v for k, v in os.environ.items() if k.startswith(("HGATEWAY_", LOG))}
        turn = {"calls": calls, "nested": nested, "is_async": "async" in self.name}
        try:
            return await in_thread(ask, turn | {"environment": ours})
        except BaseException:
            crew().kill()
            crew.cache_clear()
            raise


FRONTS = [CrewAI(name, VALIDATOR, PARALLEL, NESTS) for name in ("crewai-sync", "crewai-async")]
