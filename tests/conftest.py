"""Real Redis, real Bolt and a real LangGraph server. Only Slack is stood in for."""

import os

import pytest
from hypothesis import HealthCheck, settings

from hgateway_sandbox import Sandbox
from hgateway_server.manifest import manifest
from tests.support.harness import Harness
from tests.support.servers import langgraph_server, redis_server

pytest_plugins = ["tests.support.webhooks"]

# httpx would send even loopback calls to a proxy.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch, tmp_path):
    """A developer's own settings, or their `.env`, must not point a test at anything real."""
    for name in list(os.environ):
        if name.startswith(("HGATEWAY_", "SLACK_", "REDIS_", "LANGSMITH_", "LANGCHAIN_", "PORT")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as url:
        yield url


@pytest.fixture(scope="session")
def langgraph(tmp_path_factory):
    """A `langgraph dev` server with the test graphs and the example project's."""
    with langgraph_server(tmp_path_factory.mktemp("langgraph")) as server:
        yield server


@pytest.fixture
async def slack():
    async with Sandbox(manifest()) as sandbox:
        yield sandbox


@pytest.fixture
async def idle_gateway(slack, redis_url, monkeypatch):
    """A gateway that the test starts itself, with `await idle_gateway.start(**settings)`."""
    harness = Harness(slack, redis_url, monkeypatch)
    yield harness
    await harness.close()


@pytest.fixture
async def gateway(idle_gateway):
    """A running gateway in Socket Mode. The SDK in this process is pointed at it."""
    return await idle_gateway.start()
