"""The servers of a run, and the killing of them."""

import asyncio
import json
import os
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import redis

from tests.support.servers import (
    AGENT_KEY,
    BIN,
    LangGraph,
    child,
    free_port,
    redis_program,
    wait_until_up,
)

from .script import SHAPES

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


class RedisProcess:
    """A Redis that can be killed, and started again on the same port and files."""

    def __init__(self, folder, *options, port=None, **client):
        """`client` holds what a `redis.Redis` needs to be let in."""
        self.port = port or free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port, retry=None, **client)
        where = ["--bind", "127.0.0.1", "--port", str(self.port)]
        # Later options win, and a configuration file has to come first.
        files = [each for each in options if isinstance(each, Path)][:1] * ("--sentinel" in options)
        rest = [each for each in options if each not in files]
        self._command = [redis_program(), *files, *where, *rest]
        self._folder, self._stack = folder / f"redis-{self.port}", ExitStack()
        self._folder.mkdir()

    async def __aenter__(self):
        return await self.start()

    async def __aexit__(self, *_):
        self.kill()
        self.client.close()

    async def start(self):
        log = self._folder / "redis.log"
        self.process = self._stack.enter_context(child(self._command, log, cwd=self._folder))
        ping = self.client.ping
        await asyncio.to_thread(wait_until_up, self.process, ping, redis.ConnectionError, log)
        return self

    def kill(self):
        self._stack.close()


@contextmanager
def graph_server(folder):
    """`langgraph dev` with the chaos graphs, many workers, and no log line for each call."""
    port, gateway_port, log = free_port(), free_port(), folder / "langgraph.log"
    graphs = {shape: f"{Path(__file__).with_name('graphs.py')}:{shape}" for shape in SHAPES}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    options = "--no-browser --no-reload --allow-blocking --n-jobs-per-worker 30 --host 127.0.0.1"
    env = {
        "PATH": os.environ["PATH"],
        "LANGGRAPH_CLI_NO_ANALYTICS": "1",
        "LANGGRAPH_NO_VERSION_CHECK": "true",
        "LANGGRAPH_DISABLE_FILE_PERSISTENCE": "true",
        "LANGSMITH_TRACING": "false",
        "LOG_LEVEL": "WARNING",
        "HGATEWAY_URL": f"http://127.0.0.1:{gateway_port}",
        "HGATEWAY_AGENT_API_KEY": AGENT_KEY,
        "HGATEWAY_TIMEOUT_SECONDS": "3",
    }
    command = [BIN / "langgraph", "dev", *options.split(), "--port", str(port)]
    url = f"http://127.0.0.1:{port}"
    with child(command, log, cwd=folder, env=env) as process:
        wait_until_up(
            process, lambda: httpx.get(f"{url}/ok").raise_for_status(), httpx.HTTPError, log
        )
        yield LangGraph(url, gateway_port)


async def havoc(dice, pause, replicas, store, injected, is_over):
    """Kill and restart until the run is over, and until each kind of process has been killed."""
    while True:
        for count, kills_redis in dice.sample([(1, False), (2, False), (0, True), (1, True)], 4):
            await asyncio.sleep(dice.uniform(0.5, 1.5) * pause)
            victims = dice.sample(replicas, count)
            for replica in victims:
                await replica.kill()
                injected["replica: kill -9"] += 1
            if kills_redis:
                store.kill()
                injected["Redis: kill -9"] += 1
                await asyncio.sleep(dice.uniform(0.1, 1.5))
                await store.start()
            await asyncio.gather(*(replica.start() for replica in victims))
            if is_over() and injected["Redis: kill -9"] and injected["replica: kill -9"]:
                return
