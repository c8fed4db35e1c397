"""The Dockerfile's steps, followed in a folder, since the tests have no container engine."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from tests.support.harness import REGISTER, body
from tests.support.replicas import Replica
from tests.support.servers import ROOT, gateway_settings

_LINES = re.sub(r"(?m)^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text()).splitlines()
STEPS = [line.split(maxsplit=1) for line in _LINES if line]
LAST = dict(STEPS)
VARIABLES = dict(each.split("=") for each in shlex.split(LAST["ENV"]))
HEALTH_CHECK = json.loads(LAST["HEALTHCHECK"].partition("CMD")[2])
CONTEXT = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())


def test_the_context_is_the_package_and_nothing_else():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert "\n*\n" in (ROOT / ".dockerignore").read_text()
    assert {*CONTEXT} == {*packages, "README.md", "constraints.txt", "pyproject.toml"}


def test_compose_keeps_the_data_and_checks_what_the_image_does():
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    service = compose["services"]["gateway"]
    mounts = {target: source for source, target, *_ in (v.split(":") for v in service["volumes"])}
    assert mounts[LAST["VOLUME"]] in compose["volumes"] and LAST["WORKDIR"] in mounts
    assert service["environment"].items() <= VARIABLES.items()
    assert VARIABLES["HGATEWAY_DATA_DIR"] == LAST["VOLUME"]
    assert service["ports"][0].endswith(f":{VARIABLES['PORT']}")
    check = [each.replace("int(os.environ['PORT'])", "3000") for each in HEALTH_CHECK]
    assert service["healthcheck"]["test"] == ["CMD", *(each.replace(", os", "") for each in check)]
    user = LAST["USER"].partition(":")[0]
    assert int(user) and any(f"--uid {user}" in words for _, words in STEPS)


def build(root):
    """Follow the steps under `root`, except those that would change the system itself."""

    def moved(text):
        return re.sub(r"(?<![\w/])/(?=src|opt|data|etc/hgateway)", f"{root}/", text)

    for verb, words in STEPS:
        if verb == "COPY":
            (target := root / words.split()[1].lstrip("/")).mkdir(parents=True)
            for name in CONTEXT:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                    ROOT / name, target / name
                )
        elif verb == "RUN" and words.startswith("python"):
            command = moved(words).replace("python", shlex.quote(sys.executable), 1)
            subprocess.run(["sh", "-c", command], check=True, timeout=600)
        elif verb in ("WORKDIR", "VOLUME"):
            (root / words.lstrip("/")).mkdir(parents=True)
    shutil.rmtree(root / "src")
    return {k: moved(v).replace("$PATH", os.environ["PATH"]) for k, v in VARIABLES.items()}


@pytest.mark.release
@pytest.mark.timeout(900)
async def test_the_image_serves_is_healthy_and_keeps_a_request_on_its_volume(
    slack, tmp_path, idle_gateway
):
    variables = await asyncio.to_thread(build, tmp_path)
    command = json.loads(LAST["ENTRYPOINT"]) + json.loads(LAST["CMD"])
    command = [each.replace("0.0.0.0", "127.0.0.1") for each in command]
    folder = tmp_path / LAST["WORKDIR"].lstrip("/")
    replica = Replica(gateway_settings(slack, None), folder, command)
    replica.log, variables["PORT"] = tmp_path / "log", str(replica.settings["port"])
    http = idle_gateway.http

    async def is_healthy():
        check = await asyncio.create_subprocess_exec(*HEALTH_CHECK, env=variables)
        return await check.wait() == 0

    assert not await is_healthy()
    try:
        await replica.start(**variables)
        assert await is_healthy()
        request_id = (await http.post(replica.url + REGISTER, json=body())).json()[
            "hitl_instance_id"
        ]
        replica.process.terminate()
        assert await replica.process.wait() == 0

        await replica.start(**variables)
        status = await http.get(f"{replica.url}/api/v1/sdk/hitl/{request_id}")
        assert status.json()["state"] == "pending"
    finally:
        await replica.kill()
    assert any((tmp_path / "data").iterdir()) and not any(folder.iterdir())
