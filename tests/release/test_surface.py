"""Every name, parameter, command, flag and route of the first release is still there."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.servers import ROOT

SURFACE = Path(__file__).with_name("surface.py")
PACKAGES = ("server", "bot", "present", "routing", "sdk", "sandbox")


def printed_by(release, *arguments):
    path = os.pathsep.join(str(release / package) for package in PACKAGES)
    env = {**os.environ, "PYTHONPATH": path}
    return json.loads(subprocess.check_output([sys.executable, *arguments], env=env))


def surface_of(release):
    surface = printed_by(release, SURFACE)
    assert all(Path(file).is_relative_to(release) for file in surface["files"])
    return surface


@pytest.fixture(scope="module")
def surfaces(first_release):
    return surface_of(first_release), surface_of(ROOT)


@pytest.fixture(scope="module")
def first_api(first_release):
    code = "import json, hgateway_server.openapi as api; print(json.dumps(api.document()))"
    return printed_by(first_release, "-c", code)


def operations(document):
    return {
        (method.upper(), path): {(each["in"], each["name"]) for each in operation["parameters"]}
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }


def test_no_name_parameter_command_or_flag_has_gone(surfaces):
    first, today = (set(surface["offers"]) for surface in surfaces)

    assert first >= {
        "hgateway_sdk.ask takes idempotency_key=",
        "hgateway_sdk.Worker.start takes thread_id at position 2",
        "hgateway_sdk.AnswerTimeout is a HGatewayError",
        "hgateway_sdk.Resolution.responders",
        "hgateway_sdk.testing.scripted_answers",
        "hgateway_sdk.utils.serialization.spec_to_wire",
        "hgateway dev --sandbox-port",
        "hgateway rules check",
    }
    assert sorted(first - today) == []


def test_nothing_that_could_be_left_out_has_become_required(surfaces):
    first, today = (surface["demands"] for surface in surfaces)

    assert first["hgateway_sdk.ask"] == ["hitl_key", "content"]
    added = {name: set(today.get(name, ())) - set(required) for name, required in first.items()}
    assert {name: required for name, required in added.items() if required} == {}


async def test_every_route_is_still_described_with_its_parameters(first_api, gateway):
    first = operations(first_api)
    today = operations((await gateway.http.get("/openapi.json")).json())

    assert len(first) == 14
    for route, parameters in first.items():
        assert parameters <= today[route], route


async def test_every_route_is_still_served(first_api, gateway):
    async with httpx.AsyncClient(base_url=gateway.url) as keyless:
        for method, path in operations(first_api):
            reply = await keyless.request(method, path.format(id="1", queue="1"))
            assert reply.status_code == 401, (method, path)
        for path in ("/api/v1/sdk/nothing", "/api/v1/admin/nothing"):
            assert (await keyless.get(path)).status_code == 404
    for path in ("/healthz", "/readyz", "/metrics"):
        assert (await gateway.http.get(path)).status_code == 200, path
