"""Real servers as child processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import redis

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
AGENT_KEY = "test-agent-key"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until_up(process, probe, errors, log):
    """Poll a starting server, and fail with its log if it dies instead."""
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return probe()
        except errors:
            time.sleep(0.05)
    raise AssertionError(f"{process.args} did not come up:\n{log.read_text()[-4000:]}")


@contextmanager
def child(command, log, **options):
    with log.open("a") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def redis_program():
    return shutil.which("redis-server") or shutil.which("valkey-server") or "redis-server"


@contextmanager
def redis_server(folder, *options):
    port, log = free_port(), folder / "redis.log"
    command = [redis_program(), "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with child(command, log, cwd=folder) as process, redis.Redis("127.0.0.1", port) as client:
        wait_until_up(process, client.ping, redis.ConnectionError, log)
        yield f"redis://127.0.0.1:{port}"


@dataclass(frozen=True)
class LangGraph:
    url: str
    gateway_port: int
    """Where its graphs look for the gateway."""


@contextmanager
def langgraph_server(folder):
    port, gateway_port, log = free_port(), free_port(), folder / "langgraph.log"
    graphs = {}
    for config in [*ROOT.glob("tests/graphs/*.json"), *ROOT.glob("examples/*/langgraph.json")]:
        for name, where in json.loads(config.read_text())["graphs"].items():
            graphs[name] = str(config.parent / where)
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    options = f"--no-browser --no-reload --host 127.0.0.1 --port {port} --n-jobs-per-worker 20"
    env = {
        "PATH": os.environ["PATH"],
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGSMITH_TRACING": "false",
        "HGATEWAY_URL": f"http://127.0.0.1:{gateway_port}",
        "HGATEWAY_AGENT_API_KEY": AGENT_KEY,
        "HGATEWAY_TIMEOUT_SECONDS": "3",
    }
    url = f"http://127.0.0.1:{port}"
    with child([BIN / "langgraph", "dev", *options.split()], log, cwd=folder, env=env) as process:
        wait_until_up(
            process, lambda: httpx.get(f"{url}/ok").raise_for_status(), httpx.HTTPError, log
        )
        yield LangGraph(url, gateway_port)
