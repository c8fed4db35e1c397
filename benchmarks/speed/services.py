"""The servers under test, each a process of its own on loopback, behind one interface."""

import base64
import json
import os
import sys
import tempfile
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import httpx
from prometheus_client.parser import text_string_to_metric_families
from redis.asyncio import Redis

from hgateway_sandbox import Sandbox
from hgateway_server.manifest import manifest
from tests.support.harness import ADMIN_TOKEN, REGISTER, body
from tests.support.replicas import Replica
from tests.support.servers import (
    AGENT_KEY,
    BIN,
    DURABLE,
    ROOT,
    child,
    free_port,
    gateway_settings,
    redis_server,
    wait_until_up,
)

PROMPT = "Refund order 1042? The parcel arrived damaged, and the photos match the courier's report."
STATE = {"order": 1042, "amount": 120.5, "currency": "EUR"}
UNLIMITED = {"agents": {"default": {"rate_limit": {"count": 10**7, "per": "1m"}}}}
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}


_TEMPLATE = body(PROMPT, state=STATE)


def question(channel="#ops", seconds=86400, prompt=PROMPT):
    """Return a register body, cheaply: the load generator shares the machine with the gateway."""
    ttl = {"seconds": seconds, "on_expiry": "default-response", "default_response": REJECT}
    return {
        **_TEMPLATE,
        "content": {**_TEMPLATE["content"], "prompt": prompt},
        "runtime": {**_TEMPLATE["runtime"], "thread_id": str(uuid.uuid4())},
        "features": {"routing": {"primary": {"channels": [channel]}}, "ttl": ttl},
    }


class Service:
    def __init__(self, session, url):
        self.session, self.url = session, url

    async def call(self, method, path, token=AGENT_KEY, **options):
        headers = {"Authorization": f"Bearer {token}"}
        async with self.session.request(
            method, self.url + path, headers=headers, **options
        ) as reply:
            reply.raise_for_status()
            return await reply.json()

    async def register(self, wire=None):
        return (await self.call("POST", REGISTER, json=wire or question()))["hitl_instance_id"]


class Gateway(Service):
    def __init__(self, session, replica, slack, redis):
        super().__init__(session, replica.url)
        self.replica, self.slack, self.redis = replica, slack, redis

    async def wait(self, request_id, seconds=30):
        status = await self.call("GET", f"/api/v1/sdk/hitl/{request_id}?wait={seconds}")
        return status["response"]

    async def posted(self):
        """Register a request, and wait until its card can be clicked."""
        request_id = await self.register(question(prompt=(prompt := f"Refund {uuid.uuid4()}?")))
        self._card = await self.slack.wait_for_message("#ops", prompt, within=60)
        return request_id

    async def answer(self, _):
        await self.slack.person("ana").click(self._card, "Approve")

    async def restart(self, **settings):
        self.replica.process.terminate()
        await self.replica.process.wait()
        self.replica.settings |= settings
        await self.replica.start()
        await self.slack.wait_for_socket()

    async def metric(self, name, **labels):
        async with self.session.get(f"{self.url}/metrics") as reply:
            families = text_string_to_metric_families(await reply.text())
        samples = (each for family in families for each in family.samples if each.name == name)
        return sum(each.value for each in samples if labels.items() <= each.labels.items())


class Peer(Service):
    async def register(self):
        task = {
            "task": PROMPT,
            "payload": STATE,
            "payload_schema": {"type": "object"},
            "response_schema": {"type": "object"},
            "timeout_seconds": 86400,
            "idempotency_key": str(uuid.uuid4()),
        }
        return (await self.call("POST", "/api/tasks", ADMIN_TOKEN, json=task))["id"]

    posted = register

    async def wait(self, task):
        return (await self.call("GET", f"/api/tasks/{task}/poll", ADMIN_TOKEN))["response"]

    async def answer(self, task):
        path = f"/api/tasks/{task}/complete"
        await self.call("POST", path, ADMIN_TOKEN, json={"response": APPROVE})


@asynccontextmanager
async def _workplace():
    # In the checkout, because the system's temporary folder may be in memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir=ROOT / ".bench") as folder:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            yield Path(folder), session


def _await_server(process, url, log):
    wait_until_up(process, lambda: httpx.get(url), httpx.HTTPError, log)


@asynccontextmanager
async def gateway(config=None, program=BIN / "hgateway", **overrides):
    """`hgateway serve` with its defaults, a Redis of its own and a sandbox for Slack."""
    async with _workplace() as (folder, session), Sandbox(manifest()) as slack:
        if config:
            (folder / "hgateway.yml").write_text(json.dumps(config))
        with redis_server(folder, *DURABLE) as redis_url:
            settings = {
                **gateway_settings(slack, redis_url),
                "hgateway_admin_token": ADMIN_TOKEN,
            }
            async with (
                Replica(settings | overrides, folder, (program, "serve")) as replica,
                Redis.from_url(redis_url, decode_responses=True) as redis,
            ):
                await slack.wait_for_socket()
                yield Gateway(session, replica, slack, redis)


@asynccontextmanager
async def bare():
    async with _workplace() as (folder, session):
        port, log, script = free_port(), folder / "log", Path(__file__).with_name("bare.py")
        with (
            redis_server(folder, *DURABLE) as redis_url,
            child([sys.executable, script, str(port), redis_url], log) as process,
        ):
            _await_server(process, url := f"http://127.0.0.1:{port}", log)
            yield Service(session, url)


@asynccontextmanager
async def peer(program):
    """`awaithumans serve` with its defaults, which keep tasks in SQLite."""
    async with _workplace() as (folder, session):
        port, log = free_port(), folder / "log"
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "AWAITHUMANS_PAYLOAD_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode(),
            "AWAITHUMANS_DB_PATH": str(folder / "tasks.db"),
            "AWAITHUMANS_ADMIN_API_TOKEN": ADMIN_TOKEN,
        }
        command = [program, "serve", "--host", "127.0.0.1", "--port", str(port)]
        with child(command, log, cwd=folder, env=env) as process:
            _await_server(process, url := f"http://127.0.0.1:{port}", log)
            yield Peer(session, url)
