import asyncio

import pytest
import yaml
from langgraph_sdk import get_client

import hgateway_sdk as hg


@pytest.fixture
async def background():
    """Starts coroutines, and cancels those that are left when the test ends."""
    tasks = []

    def start(coroutine):
        tasks.append(asyncio.ensure_future(coroutine))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture(params=["run", "arun"])
def drive(request, gateway, background):
    """Starts a graph with each of the two, with #ops as its channel."""

    def start(graph, input, config=None, **options):
        options = {"channels": "#ops", **options}
        if request.param == "arun":
            return background(hg.arun(graph, input, config, **options))
        return background(asyncio.to_thread(hg.run, graph, input, config, **options))

    return start


@pytest.fixture
async def client(langgraph):
    """A client of the LangGraph server. A watcher would find other tests' threads, so they go."""
    async with get_client(url=langgraph.url, api_key=None) as client:
        while threads := await client.threads.search(limit=100, select=["thread_id"]):
            await asyncio.gather(*(client.threads.delete(each["thread_id"]) for each in threads))
        yield client


@pytest.fixture
def configure(tmp_path):
    """Writes the gateway's file, for an agent on the server at `url`."""

    def write(url=None, rules=(), **agent):
        agents = {"agents": {"default": {"langgraph": {"url": url}, **agent}}} if url else {}
        config = {**agents, "rules": list(rules)}
        (tmp_path / "hgateway.yml").write_text(yaml.safe_dump(config) + "...\n")

    return write


@pytest.fixture
def watch(idle_gateway, langgraph, client, configure):
    """Starts a gateway that watches the LangGraph server."""

    async def start(stated=None, **options):
        configure(langgraph.url, watch={"every": "100ms", **(stated or {})}, **options)
        return await idle_gateway.start(
            port=langgraph.gateway_port, hgateway_default_channel="#ops"
        )

    return start
