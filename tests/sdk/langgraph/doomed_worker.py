"""A worker on SQLite that is killed at the point named by its argument, if it gets there."""

import os
import signal
import sys
import threading
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import hgateway_sdk as hg
from hgateway_sdk._client.api import GatewayApi


def reach(point):
    with Path("trace").open("a") as trace:
        print(point, file=trace)
    if point in sys.argv[1:]:
        os.kill(os.getpid(), signal.SIGKILL)


@hg.hitl_node
def review(state):
    decision = hg.raise_approval("ship", "Ship?")["decision"]
    reach("review")
    return {"shipped": decision}


def ship(state):
    reach("ship")
    return state


def announce(state):
    return {**state, "told": [interrupt("Tell staff?"), interrupt("Tell customers?")]}


def finish(state):
    reach("finish")
    return state


def build(checkpointer):
    inner = StateGraph(dict).add_node(announce).add_edge(START, "announce").compile()
    builder = StateGraph(dict).add_sequence([review, ship, ("announcing", inner), finish])
    return builder.add_edge(START, "review").compile(checkpointer)


def worker(checkpointer):
    resume_with = {"approve": "yes", "reject": "no"}
    return hg.Worker(build(checkpointer), "ship", resume_with=resume_with, channels="#ops")


class Saver(SqliteSaver):
    """Dies between a step's writes and its checkpoint, or a subgraph's pause and its parent's."""

    has_written = threading.Event()

    def put(self, config, *checkpoint):
        if "saving" in sys.argv[1:] and self.has_written.wait(30):
            reach("saving")
        return super().put(config, *checkpoint)

    def put_writes(self, config, writes, *task):
        is_of_parent = not config["configurable"]["checkpoint_ns"]
        if is_of_parent and "Tell customers?" in repr(writes):
            reach("bubbling")
        super().put_writes(config, writes, *task)
        self.has_written.set()


if __name__ == "__main__":
    register, confirm = GatewayApi.register, GatewayApi.confirm

    async def registering(link, wire):
        if wire["content"]["prompt"] == "Tell staff?":
            reach("registering")
        return await register(link, wire)

    async def confirming(link, *receipt):
        reach("confirming")
        await confirm(link, *receipt)

    GatewayApi.register, GatewayApi.confirm = registering, confirming
    with Saver.from_conn_string("threads.sqlite") as saver:
        worker(saver).serve()
