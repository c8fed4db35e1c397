"""The archive on a real S3 server: SeaweedFS, on loopback."""

import json

import httpx
import obstore
import pytest
from obstore.store import from_url

from hgateway_routing.audit.archive import Archive
from hgateway_routing.audit.chain import file_name
from hgateway_server.config.settings import load_settings
from hgateway_server.doctor.audit import audit_findings
from tests.routing.audit.support import exported, reads, seal, stream
from tests.support.admin import hgateway
from tests.support.servers import child, free_port, wait_until_up

pytestmark = pytest.mark.release

PLACE = "s3://audits/hgateway"
KEYS = {"accessKey": "test-access-key", "secretKey": "test-secret-key"}


@pytest.fixture
def s3(tmp_path_factory, monkeypatch):
    """Start the server, with its address and keys in the environment. Yields its process."""
    folder = tmp_path_factory.mktemp("s3")
    identity = {
        "name": "test",
        "credentials": [KEYS],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    options = ports | {"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "s3.port.iceberg": 0}
    options |= {"dir": folder, "s3.config": "s3.json", "master.telemetry": "false"}
    options |= {"master.volumeSizeLimitMB": 8, "volume.max": 20, "volume.preStopSeconds": 0}
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    variables = {
        "AWS_ENDPOINT": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": KEYS["accessKey"],
        "AWS_SECRET_ACCESS_KEY": KEYS["secretKey"],
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with child(command, log := folder / "log", cwd=folder) as process:
        bucket = f"http://127.0.0.1:{ports['filer.port']}/buckets/audits/"
        wait_until_up(process, lambda: httpx.post(bucket).raise_for_status(), httpx.HTTPError, log)
        wait_until_up(process, lambda: httpx.get(variables["AWS_ENDPOINT"]), httpx.HTTPError, log)
        yield process


async def test_the_audit_is_sealed_read_and_verified_in_a_bucket(s3, archived, slack):
    call = await archived(hgateway_archive=PLACE)
    ids = await reads(call, 12)
    head = (await seal(call)).head.hash
    await call.report(ids[0], summary="late")
    assert len(await stream(call)) == 1
    assert (await exported("--decisions", ids[0]))[0]["result"]["summary"] == "late"
    assert len(await exported()) == 13
    assert not await Archive(PLACE).create(file_name(1), b"another replica's")
    (found,) = await audit_findings(load_settings(**call.gateway.settings))
    assert found.level == "ok"

    verify = "audit", "verify", "--archive", PLACE, "--head", head
    assert (await hgateway(*verify)).status == 0
    refused = await hgateway(*verify, AWS_SECRET_ACCESS_KEY="wrong-secret")
    assert (refused.status, "wrong-secret" in refused.out) == (1, False)
    await obstore.delete_async(from_url(PLACE), file_name(2))
    assert f"{PLACE}/{file_name(2)} is missing" in (await hgateway(*verify)).out

    s3.kill()
    assert "cannot be used" in (await hgateway("audit", "seal")).err
    assert len(await stream(call)) == 1
