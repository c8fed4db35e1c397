"""Sets up the tests: a real Redis, gateway and LangGraph server, and a stand-in for Slack."""

import copy
import gc
import os
import ssl
import uuid
from collections import Counter

import pytest
import structlog
from hypothesis import HealthCheck, settings

from hgateway_sandbox import Sandbox
from hgateway_server.manifest import manifest
from hgateway_server.process import tune_interpreter
from tests.support.harness import Harness
from tests.support.leaks import fail_on_leaks
from tests.support.pacing import SLACK_SPEED
from tests.support.servers import ROOT, langgraph_server, redis_server

pytest_plugins = ["tests.support.fixtures", "tests.support.webhooks"]

SLOW_FIXTURES = {"langgraph", "runner", "world"}
SLOW_FOLDERS = {
    ROOT / "tests" / each
    for each in (
        "sdk/langgraph",
        "sdk/gate",
        "sdk/mcp",
        "sdk/typescript",
        "server/console",
        "hooks",
        "release",
    )
}
LONGEST_FOLDERS = {ROOT / "tests/examples", ROOT / "tests/chaos"}

# httpx would send even loopback calls to a proxy.
os.environ["NO_PROXY"] = os.environ["no_proxy"] = "*"

# The default draws each logged traceback with colours and local variables, which takes seconds.
_plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
structlog.configure([*structlog.get_config()["processors"][:-1], _plain])

settings.register_profile(
    "release",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    max_examples=100,
)
settings.register_profile("seeded", settings.get_profile("release"), max_examples=30)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Mark as slow the tests of whole agents, MCP and the console, before `-m` selects."""
    for item in items:
        if SLOW_FIXTURES & {*item.fixturenames} or item.path.parent in SLOW_FOLDERS:
            item.add_marker(pytest.mark.slow)
    if hasattr(config, "workerinput"):
        _put_long_files_first(items)


def _put_long_files_first(items):
    """Order the files so that parallel workers end together, on short ones."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (item.path.parent not in LONGEST_FOLDERS, -slow[item.path]))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep the garbage collector off the modules that the tests load, as `hgateway serve` does."""
    gc.disable()
    try:
        return (yield)
    finally:
        tune_interpreter()
        gc.enable()


@pytest.fixture(autouse=True)
def _clean_environment(monkeypatch, tmp_path):
    """Hide a developer's own settings and `.env`, which could point a test at something real."""
    for name in list(os.environ):
        if name.startswith(
            ("HGATEWAY_", "SLACK_", "REDIS_", "LANGSMITH_", "LANGCHAIN_", "PORT", "OTEL_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HGATEWAY_OUTAGE_SECONDS", "0.2")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _certificates_on_demand(monkeypatch):
    """Save each httpx client the 25 ms that it takes to parse a bundle of certificates.

    This is done for each test because importing `neograph_engine` names a bundle.
    """
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", ssl.get_default_verify_paths().openssl_capath)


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
def redis_prefix(redis_url):
    """A prefix of the test's own. The test fails if it leaves a leak under it."""
    name = uuid.uuid4().hex
    yield name
    fail_on_leaks(redis_url, name)


@pytest.fixture(scope="session")
def _manifest():
    return manifest()


@pytest.fixture
async def slack(_manifest):
    async with Sandbox(copy.deepcopy(_manifest)) as sandbox:
        # Slack's limits, on a fast clock. `enforce_rate_limits = True` gives the real one.
        sandbox._limits.speed = SLACK_SPEED
        yield sandbox


@pytest.fixture
async def idle_gateway(slack, redis_url, redis_prefix, monkeypatch):
    """A gateway that the test starts itself, with `await idle_gateway.start(**settings)`."""
    harness = Harness(slack, redis_url, monkeypatch, redis_prefix)
    yield harness
    await harness.close()
    if (chosen := harness.settings["hgateway_redis_prefix"]) != redis_prefix:
        fail_on_leaks(redis_url, chosen)


@pytest.fixture
async def gateway(idle_gateway):
    """A running gateway in Socket Mode. The SDK in this process is pointed at it."""
    return await idle_gateway.start()
