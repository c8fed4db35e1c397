import pytest

from tests.agents.conftest import background, client  # noqa: F401
from tests.binding.conftest import ruled, runner, world  # noqa: F401
from tests.calls.support import Caller
from tests.support.harness import Harness


@pytest.fixture
def start(ruled):  # noqa: F811
    """Start a gateway with these rules, and return an agent that speaks HTTP to it."""

    async def start(*rules, **calls):
        return Caller(await ruled(*rules, agent={"calls": calls} if calls else None))

    return start


@pytest.fixture
async def replica(idle_gateway, slack, redis_url, monkeypatch):
    """Start a second gateway on the same data."""
    other = Harness(slack, redis_url, monkeypatch)

    async def replica():
        return Caller(await other.start(**idle_gateway.settings | {"port": 0}))

    yield replica
    await other.close()
