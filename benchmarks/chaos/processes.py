"""The LangGraph server of a run, the killing of the other processes, and Redis's failover."""

import asyncio
from pathlib import Path

from tests.support.harness import eventually
from tests.support.servers import free_port, langgraph_server

from .script import SHAPES


def graph_server(folder):
    """`langgraph dev` with the chaos graphs, many workers, and no log line for each call."""
    return langgraph_server(
        folder,
        {shape: f"{Path(__file__).with_name('graphs.py')}:{shape}" for shape in SHAPES},
        "--allow-blocking --n-jobs-per-worker 30",
        LANGGRAPH_DISABLE_FILE_PERSISTENCE="true",
        LOG_LEVEL="WARNING",
    )


class Failover:
    """Replaces Redis with a replica that lacks the latest writes. It takes Redis 7."""

    def __init__(self, primary, standby, injected):
        self._primary, self._standby, self._injected = primary, standby, injected

    async def cut(self):
        """Let the replica catch up and the gateway see it, and then break the link."""
        primary = self._primary.client
        primary.config_set("repl-diskless-sync-delay", 0)
        self._standby.client.replicaof("127.0.0.1", self._primary.port)

        async def is_seen():
            return primary.exists("{hgateway}:replicated")

        await eventually(is_seen, within=60)
        # Each of the gateway's replicas looks for itself.
        await asyncio.sleep(1)
        await asyncio.to_thread(lambda: (primary.publish("sync", ""), primary.wait(1, 4000)))
        self._standby.client.replicaof("127.0.0.1", free_port())

    async def promote(self):
        """Give the replica the primary's address, as a hosted Redis does."""
        self._primary.kill()
        self._standby.client.replicaof("NO", "ONE")
        self._standby.client.config_set("port", self._primary.port)
        self._injected["Redis: failover"] += 1


async def kill_at_random(dice, pause, replicas, store, injected, is_over):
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
