from contextlib import AsyncExitStack

import pytest

from tests.support.servers import RedisProcess


@pytest.fixture
async def start_redis(tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda *options, **client: stack.enter_async_context(
            RedisProcess(tmp_path, *options, **client)
        )


@pytest.fixture
def gateway(start_redis, idle_gateway):
    """Named after `start_redis`, so that it stops before its Redis does."""
    idle_gateway.settings["hgateway_lease_seconds"] = 2
    return idle_gateway
