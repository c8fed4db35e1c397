"""The LangGraph server of a run, and the killing of the other processes."""

import asyncio
from pathlib import Path

from tests.support.servers import langgraph_server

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
