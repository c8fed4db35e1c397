"""Running the TypeScript client, as `make typescript` has built it."""

import asyncio
import json
import os

import pytest

from tests.support.servers import ROOT

PACKAGE = ROOT / "sdk/typescript"
_IMPORTS = 'import { CallDenied, gate, guard, session } from "hgateway-agent";'


def built(name):
    if not (path := PACKAGE / "build" / name).exists():
        assert not os.environ.get("CI"), f"{path} was not built"
        pytest.skip("`make typescript` builds the TypeScript client")
    return path


async def script(body, **environment):
    """Run the body of an async function that has the client's names, and return its result."""
    source = f"{_IMPORTS} console.log(JSON.stringify(await (async () => {{ {body} }})()));"
    process = await asyncio.create_subprocess_exec(
        *("node", "--input-type=module", "--eval", source),
        stdout=asyncio.subprocess.PIPE,
        cwd=PACKAGE,
        env=os.environ | environment,
    )
    try:
        return json.loads((await process.communicate())[0])
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
