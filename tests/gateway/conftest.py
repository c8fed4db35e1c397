import pytest
from langgraph_sdk import get_client

from tests.support.relay import relay_to


@pytest.fixture
async def client(langgraph):
    async with get_client(url=langgraph.url, api_key=None) as client:
        yield client


@pytest.fixture
async def relay(langgraph):
    async with relay_to(langgraph.url) as relay:
        yield relay


@pytest.fixture
async def served(idle_gateway, langgraph, relay):
    """A gateway that the LangGraph server's graphs ask, and that resumes them through `relay`."""
    return await idle_gateway.start(port=langgraph.gateway_port, hgateway_langgraph_url=relay.url)
