"""The documented CrewAI recipe: its wrapper alone, and in a real crew before a release."""

import asyncio
import atexit
import functools
import json
import os
import re
import subprocess
import tempfile

import pytest
from pydantic import ValidationError, validate_call

import hgateway_sdk as hg
from tests.sdk.gate.front import NESTS, PARALLEL, VALIDATOR, Front
from tests.sdk.gate.fronts.guard import awaitable
from tests.sdk.gate.tools import LOG, TOOLS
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
    """Start one process for every case, since CrewAI is slow to import."""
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
    marks = (pytest.mark.release,)

    async def start(self, *rules):
        if not PYTHON.with_name("crewai").exists():
            pytest.skip("`make release-check` installs CrewAI")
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


def documented_wrapper():
    page, names = (ROOT / "docs/frameworks.md").read_text(), {}
    source = re.search(r"^def errors_as_text.*?\n(?=\S)", page, re.S | re.M)[0]
    exec(source, {"asyncio": asyncio, "functools": functools}, names)
    return names["errors_as_text"]


class Wrapper(Front):
    """The recipe's `errors_as_text` around an async tool, with pydantic's validation above it."""

    async def run(self, *calls):
        wrap, tools = documented_wrapper(), {each.__name__: each for each in TOOLS}

        def call(name, args):
            try:
                return validate_call(wrap(hg.guard(awaitable(tools[name]))))(**args)
            except ValidationError as error:
                return str(error)

        return await asyncio.gather(*(in_thread(call, *each) for each in calls))


FRONTS = [
    Wrapper("crewai-wrapper", VALIDATOR, PARALLEL),
    CrewAI("crewai-sync", VALIDATOR, PARALLEL, NESTS),
    CrewAI("crewai-async", VALIDATOR, PARALLEL, NESTS),
]
