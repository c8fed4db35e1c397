"""A Redis that is unsuitable, full, evicting or crashing."""

import asyncio
import os
import re
import resource
import signal

import pytest
from redis.exceptions import OutOfMemoryError
from structlog.testing import capture_logs

from hgateway_routing.store.migrations import migrate
from hgateway_server.config.settings import load_settings
from hgateway_server.doctor.redis import redis_findings
from hgateway_server.errors import StartupError
from hgateway_server.redis import checks, memory
from tests.server.console import support as console
from tests.support.admin import bearer
from tests.support.callers import Caller, allow
from tests.support.harness import ADMIN_TOKEN

pytestmark = pytest.mark.slow

MIB = 2**20
ONE_TIP = allow('key == "tip"', "tips") | {"budget": {"per": "1h", "count": 1}}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ("--maxmemory-policy allkeys-lfu", "maxmemory-policy noeviction"),
        ("--maxmemory-policy allkeys-lru --rename-command INFO a", "maxmemory-policy noeviction"),
        ("--rename-command INFO a --rename-command GETDEL b", "Use Redis 6.2"),
    ],
)
async def test_an_unsuitable_redis_stops_the_start(start_redis, gateway, options, remedy):
    server = await start_redis(*options.split())
    with pytest.raises(StartupError, match=remedy):
        await gateway.start(redis_url=server.url)
    assert server.client.dbsize() == 0


def test_versions_are_compared_as_numbers():
    levels = [checks.version(each).level for each in ("5.9.9", "6.0.14", "6.2.0", "10.0.0")]
    assert levels == ["failure", "failure", "ok", "ok"]


async def test_eviction_forgets_no_budget_marker_or_quota(start_redis, gateway, ruled):
    server = await start_redis("--maxmemory-policy", "volatile-lru")
    with capture_logs() as logs:
        await ruled(ONE_TIP, allow('key == "read"'), redis_url=server.url)
    assert any("append-only" in each.get("problem", "") for each in logs)
    call, keys = Caller(gateway), gateway.core.keyspace
    assert [(await call(each, call_id=each))["verdict"] for each in ("tip", "read")] == [
        "allow"
    ] * 2

    server.client.config_set("maxmemory", 1)
    assert (await call.post("tip")).status_code == 503
    assert server.client.info()["evicted_keys"]
    server.client.config_set("maxmemory", 0)

    assert await keys.redis.get(keys.key("spent:requests:default")) == "2"
    assert (await call("tip", attempt="b"))["verdict"] == "pending"
    assert (await call("read", call_id="read", attempt="b"))["code"] == "spent"


async def test_counters_lose_their_old_ttl_and_are_deleted_when_due(gateway):
    core = (await gateway.start()).core
    redis, key = core.keyspace.redis, core.keyspace.key
    names = ["budget:a", "budgets", "grant:b", "markers:1:", "spent:bytes:c"]
    for name in names:
        await redis.set(key(name), 1, ex=1000)
    await redis.hdel(key("migrations"), "lasting-counters")

    await migrate(core.keyspace, core.retention, core.policy())

    assert [await redis.ttl(key(name)) for name in names] == [-1] * 5
    await redis.zincrby(key("expiries"), -1_000_001, names[0])
    await core.space.expire_counters()
    assert [await redis.exists(key(name)) for name in names] == [0, 1, 1, 1, 1]


async def test_operators_can_act_on_a_full_redis(start_redis, gateway):
    server = await start_redis()
    await console.start(gateway, redis_url=server.url)
    request_id = await console.call(gateway, "refund", amount=1)
    await gateway.slack.wait_for_message("#ops", "refund")
    server.client.config_set("maxmemory", 1)
    with pytest.raises(OutOfMemoryError):
        await gateway.core.keyspace.script("audit/seen")("default", "key", 1)
    await gateway.stop()
    await gateway.start()

    assert (await gateway.http.get("/readyz")).json()["status"] == "degraded"
    for verb, paused in (("pause", ["default"]), ("unpause", [])):
        path = f"/api/v1/admin/agents/default/{verb}"
        assert (await gateway.http.post(path, headers=bearer(ADMIN_TOKEN))).is_success
        assert list(await gateway.core.allowances.paused()) == paused
    browser = console.Browser(gateway)
    async with browser.http:
        home = await browser.sign_in("ada")
        links = {each.get("href") for each in home.root.iterfind(".//nav//a")}
        assert len(links) > 3
        for link in (*links, f"/console/requests/{request_id}"):
            assert (await browser.get(link)).status == 200, link


@pytest.mark.parametrize(
    ("group", "files"),
    [
        ("0::/", {"memory.max": 600 * MIB}),
        ("0::/pod/app", {"pod/memory.max": 600 * MIB, "pod/app/memory.max": "max"}),
        ("4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 600 * MIB}),
    ],
)
def test_the_limit_follows_the_container(tmp_path, group, files):
    given = {f"sys/fs/cgroup/{name}": each for name, each in files.items()}
    for name, text in {"proc/self/cgroup": group, **given}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.default_limit(tmp_path) == 172 * MIB


def test_the_limit_follows_a_ulimit(tmp_path, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (600 * MIB, -1))
    assert memory.default_limit(tmp_path) == 172 * MIB


async def test_the_private_redis_has_a_limit_and_its_crash_is_told(gateway, slack):
    await gateway.start(redis_url=None, hgateway_redis_memory="64MiB")
    info = await gateway.core.keyspace.redis.info()
    assert info["maxmemory"] == 64 * MIB

    os.kill(info["process_id"], signal.SIGKILL)

    await slack.wait_for_message("#alerts", "HGATEWAY_REDIS_MEMORY", within=60)
    *_, crashed = await redis_findings(load_settings(**gateway.settings))
    assert crashed.level == "warning" and re.search("crashed .* 1 in all", crashed.fact)


async def test_results_that_are_sent_again_add_nothing_to_the_audit(ruled):
    gateway = await ruled(allow("true"), agent={"rate_limit": {"count": 10000, "per": "1m"}})
    core, call = gateway.core, Caller(gateway)
    await call()
    (event,) = await call.audit()
    store, agent = core.calls._calls, core.policy().agents["default"]
    ids = await asyncio.gather(*(store.decide(agent, event, "none") for _ in range(2500)))
    sizes = []
    for _round in range(2):
        await asyncio.gather(*(store.add_result(agent, each, {"ok": True}) for each in ids))
        sizes.append(await core.keyspace.redis.xlen(core.keyspace.key("audit")))
    assert sizes == [5001, 5001]
