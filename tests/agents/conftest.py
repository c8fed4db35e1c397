import asyncio

import pytest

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
