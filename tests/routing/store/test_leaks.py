"""The check that follows every test with a gateway can fail, and says what was left."""

import pytest
from redis import Redis

from tests.support.harness import eventually
from tests.support.leaks import fail_on_leaks


@pytest.fixture
def redis(redis_url):
    with Redis.from_url(redis_url, decode_responses=True, protocol=2) as redis:
        yield redis


@pytest.fixture
async def done(gateway, slack):
    """The id of a finished request, beside an open one, on a gateway that has stopped."""
    await gateway.ask("Still open?")
    request_id = await gateway.ask("Done?")
    await slack.wait_for_message("#ops", "Done?")
    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}")
    await gateway.stop()
    return request_id


@pytest.mark.parametrize(
    ("commands", "said"),
    [
        (["SET cache 1"], "cache never expires"),
        (["PERSIST content:ID"], "content:ID never expires, and its request is finished"),
        (["SET state:gone {}"], "state:gone never expires, and its request is missing"),
        (["ZADD stage:pending 1 ID"], "stage:pending lists 'ID', whose request is finished"),
        (["ZADD waiting:C1 1 gone"], "waiting:C1 lists 'gone', whose request is missing"),
        (["ZADD open:default 0 t\nID"], "open:default lists 't\\nID', whose request is finished"),
        (["ZADD queue:slack 1 x"], "queue:slack lists 'x', which has no jobs"),
        (["ZADD lane:slack:x 1 post ID 0"], "lane:slack:x lists 'post ID 0', but is in no queue"),
        (
            ["ZADD queue:clock 1 x", "ZADD lane:clock:x 1 tick ID 0"],
            "lane:clock:x lists 'tick ID 0', whose request is finished",
        ),
        (
            ["ZADD queue:workers/a/b 1 x", "ZADD lane:workers/a/b:x 1 deliver ID 0"],
            "lane:workers/a/b:x lists 'deliver ID 0', whose request is finished",
        ),
    ],
)
def test_each_kind_of_leak_is_named(done, redis, redis_url, redis_prefix, commands, said):
    for command in commands:
        name, key, *arguments = command.replace("ID", done).split(" ", 3)
        redis.execute_command(name, f"{{{redis_prefix}}}:{key}", *arguments)

    with pytest.raises(pytest.fail.Exception) as failure:
        fail_on_leaks(redis_url, redis_prefix)

    assert str(failure.value).splitlines()[1:] == [said.replace("ID", done)]


async def test_a_history_that_a_late_click_starts_again_expires_again(idle_gateway, slack, redis):
    gateway = await idle_gateway.start(hgateway_audit_retention_days=0.05 / 86400)
    request_id = await gateway.ask()
    shown = (await slack.wait_for_message("#ops")).snapshot()
    await gateway.http.delete(f"/api/v1/sdk/hitl/{request_id}")
    history = gateway.core.keyspace.key("history", request_id)

    async def has_expired():
        return not redis.exists(history)

    await eventually(has_expired)
    await slack.person("ana").click(shown, "Approve")
    await slack.person("ana").wait_for_notice()

    assert redis.ttl(history) != -1
