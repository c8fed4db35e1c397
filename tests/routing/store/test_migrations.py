"""The start-up migration, on what the first release stored."""

import asyncio
import itertools
import json

import pytest
from redis.asyncio import Redis

from hgateway_routing.jobs.queues import DONE, Queues
from hgateway_routing.requests.queries import Queries
from hgateway_routing.requests.status import status_of
from hgateway_routing.rules.agents import Policy
from hgateway_routing.store import migrations
from hgateway_routing.store.commit import Store
from hgateway_routing.store.keyspace import Keyspace
from tests.routing.store.snapshots import DATA, KEPT, dump, restore
from tests.support.servers import redis_server

SNAPSHOT = json.loads((DATA / "stored-1.json").read_text())
IDS = {name: each["meaning"]["id"] for name, each in SNAPSHOT["requests"].items()}


@pytest.fixture
async def keyspace(redis_url, redis_prefix, monkeypatch):
    monkeypatch.setattr(migrations, "_PAGE", 5)
    async with Redis.from_url(redis_url, decode_responses=True, protocol=2) as redis:
        await put_back(keyspace := Keyspace(redis, f"{redis_prefix}-old"))
        yield keyspace
        await redis.delete(*await redis.keys(keyspace.key("*")))


async def put_back(keyspace):
    await keyspace.redis.delete("none", *await keyspace.redis.keys(keyspace.key("*")))
    keys = {keyspace.key(key.partition(":")[2]): each for key, each in SNAPSHOT["keys"].items()}
    await restore(keyspace.redis, keys)


async def migrate(keyspace):
    await migrations.migrate(keyspace, KEPT, Policy({}))


async def contents(keyspace):
    """Without what depends on the time of the migration."""
    found = await dump(keyspace.redis, keyspace.key("*"))
    del found[keyspace.key("migrations")]
    return {key: each | {"expires_in_ms": "expires_in_ms" in each} for key, each in found.items()}


async def test_it_ends_the_same_if_killed_repeated_or_run_by_several(keyspace, monkeypatch):
    await migrate(keyspace)
    expected = await contents(keyspace)

    await put_back(keyspace)
    await asyncio.gather(*(migrate(Keyspace(keyspace.redis, keyspace.prefix[1:-2])) for _ in "abc"))
    assert await contents(keyspace) == expected

    await keyspace.redis.delete(keyspace.key("migrations"))
    await migrate(keyspace)
    assert await contents(keyspace) == expected

    await put_back(keyspace)
    execute, kills = keyspace.redis.execute_command, 0

    async def doomed(*command, **options):
        reply = await execute(*command, **options)
        if next(commands) == kills:
            raise InterruptedError
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(keyspace.redis, "execute_command", doomed)
        for kills in itertools.count(1):  # noqa: B007
            commands = itertools.count()
            try:
                await migrate(keyspace)
                break
            except InterruptedError:
                continue
    assert kills > 10
    assert await contents(keyspace) == expected


async def test_it_ends_the_same_on_a_full_redis(tmp_path):
    with redis_server(tmp_path) as url:
        async with Redis.from_url(url, decode_responses=True, protocol=2) as redis:
            found = []
            for limit in (0, 1):
                await put_back(keyspace := Keyspace(redis, "old"))
                await redis.config_set("maxmemory", limit)
                await migrate(keyspace)
                found.append(await contents(keyspace))
    assert found[0] == found[1]


async def test_every_job_is_kept_in_a_lane_of_its_agent(keyspace):
    stored = [
        name.replace("alarm", "log_alert").replace("announce", "post_alert")
        for key, each in SNAPSHOT["keys"].items()
        if key.startswith(("{hgateway}:lane:clock", "{hgateway}:lane:slack"))
        for name, due in each["zset"].items()
        if due < 2e12
    ]
    await migrate(keyspace)

    queues, run = Queues(keyspace, 600), []
    for queue in ("clock", "slack"):
        while leases := (await queues.claim(queue, 100))[0]:
            run += [(lease.owner, lease.job.name) for lease in leases]
            await asyncio.gather(*(queues.finish(lease, DONE) for lease in leases))
    assert sorted(run) == sorted(("shop", name) for name in stored)


async def test_stale_entries_and_unread_indexes_go(keyspace):
    redis, key, closed = keyspace.redis, keyspace.key, IDS["delivered"]
    stale = {
        "waiting:C9": f"a\nb\nc\n{closed}",
        "unposted:gone": "0\nhitl_gone",
        "list:pending:key:delivered": closed,
        "list:pending": closed,
        "waiting": closed,
    }
    for index, member in stale.items():
        await redis.zadd(key(index), {member: 0})
    await redis.zadd(key("stage:finished"), {IDS["to-push"]: 0})

    await migrate(keyspace)

    assert await redis.exists(*map(key, stale), key("inbox:C00000002")) == 0
    assert await redis.zscore(key("stage:finished"), IDS["to-push"]) is None
    assert IDS["overdue"] in await Queries(keyspace).open_in_channel("C00000002", 100)


@pytest.mark.parametrize(("source", "code"), [("gateway", "thread_gone"), ("admin", None)])
async def test_a_sentence_gets_its_code_and_an_admins_words_never_do(keyspace, source, code):
    key = keyspace.key("request", IDS["withdrawn"])
    record = json.loads(await keyspace.redis.hget(key, "record")) | {"unknown": [1]}
    record["outcome"] |= {"source": source, "comment": "thread not found or not permitted"}
    await keyspace.redis.hset(key, "record", json.dumps(record))

    await migrate(keyspace)

    store = Store(keyspace, KEPT, lambda _: None)
    request = await store.get(IDS["withdrawn"])
    assert (status_of(request).reason_code, request.unknown) == (code, [1])
    assert (await store.get(IDS["superseded"])).delivery.reason_code == "moved_on"
