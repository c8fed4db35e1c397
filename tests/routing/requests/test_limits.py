"""How much an agent may ask, and what happens as Redis fills."""

import asyncio
import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from hgateway_routing.errors import OverQuota, RateLimited, StoreNearlyFull
from hgateway_routing.people.roles import TOKEN_HOLDER
from hgateway_routing.rules.agents import Allowance
from hgateway_server.errors import StartupError
from tests.support.admin import APPROVE, REJECT, Admin, configured, hgateway, limit, register
from tests.support.harness import Harness, body, eventually
from tests.support.servers import redis_server

LARGE = {"notes": ["x" * 1000] * 100}


def soon():
    return (datetime.now(UTC) + timedelta(minutes=1)).isoformat()


async def test_the_rate_limit_stops_one_agents_new_questions_and_alerts_once(idle_gateway, slack):
    limit("rate_limit: {count: 3, per: 1h}")
    gateway, wires = await idle_gateway.start(), [body() for _ in range(10)]

    results = await asyncio.gather(*(register(gateway, w) for w in wires), return_exceptions=True)

    refused = [each for each in results if isinstance(each, RateLimited)]
    assert len(refused) == 7
    assert all(3500 < each.retry_after <= 3600 for each in refused)
    assert (await gateway.register(body())).status_code == 429
    known, wire = next(each for each in zip(results, wires, strict=True) if each[0] not in refused)
    assert await register(gateway, wire) == known
    assert await register(gateway, body(), "other")
    await slack.wait_for_message("#alerts", "3 requests that its rate_limit allows")
    assert len(await gateway.core.keyspace.redis.keys(gateway.core.keyspace.key("alert:*"))) == 1


async def test_one_question_sent_many_times_at_once_counts_once(idle_gateway):
    limit("rate_limit: {count: 2, per: 1h}")
    gateway, wire = await idle_gateway.start(), body()
    assert len(set(await asyncio.gather(*(register(gateway, wire) for _ in range(5))))) == 1
    assert await gateway.ask()


async def test_a_limit_lifts_when_its_period_ends_even_if_that_was_shortened(idle_gateway):
    limit("rate_limit: {count: 1, per: 1d}")
    gateway = await idle_gateway.start()
    await gateway.ask()
    limit("rate_limit: {count: 1, per: 1s}")

    async def is_taken():
        return (await gateway.register(body())).is_success

    await eventually(is_taken)


async def test_withdrawing_gives_back_none_of_the_byte_quota(idle_gateway):
    limit("byte_quota: {size: 150KB, per: 1h}")
    gateway = await idle_gateway.start()
    for _ in range(2):
        await Admin(gateway).post(await register(gateway, body(state=LARGE)), "withdraw")

    with pytest.raises(OverQuota, match="150,000 bytes"):
        await register(gateway, body(key="ship", thread_id="t1"), watched=True)

    (noted,) = (await Admin(gateway).get("refusals")).json()["refusals"]
    assert (noted["key"], noted["thread_id"], "byte_quota" in noted["cause"]) == (
        "ship",
        "t1",
        True,
    )
    assert await register(gateway, body(state=LARGE), "other")


def test_the_defaults_take_a_burst_of_ten_thousand_with_large_states():
    agent = configured().policy().agents["default"]
    assert min(agent.rate_limit.most, agent.byte_quota.most // 70_000) >= 10_000


@pytest.mark.parametrize(("size", "most"), [("1.5GB", 1_500_000_000), ("2 MiB", 2 << 20)])
def test_a_quota_is_a_size_with_a_unit(size, most):
    limit(f"byte_quota: {{size: {size}, per: 1h}}")
    assert configured().policy().agents["default"].byte_quota == Allowance(most, 3600)


@pytest.mark.parametrize("size", ["500", '"1,5GB"', "5Mb", "0MB", "true"])
def test_any_other_size_is_refused(size):
    limit(f"byte_quota: {{size: {size}, per: 1h}}")
    with pytest.raises(StartupError, match=r"size.* must be"):
        configured()


@pytest.fixture
async def small(slack, tmp_path, monkeypatch):
    """A gateway on a Redis of 12 MB."""
    limit("max_open: 1000")
    with redis_server(tmp_path, "--maxmemory", "12mb") as url:
        gateway = await Harness(slack, url, monkeypatch).start()
        yield gateway
        await gateway.close()


async def fill(gateway):
    ids = []
    with pytest.raises(StoreNearlyFull):
        for _ in range(200):
            ids.append(await register(gateway, body("Filler?", channels=["#finance"], state=LARGE)))
    return ids


async def fullness(gateway):
    await gateway.core.space.measure()
    return gateway.core.metrics.registry.get_sample_value("hgateway_redis_memory_ratio")


async def test_a_nearly_full_redis_refuses_only_new_requests_until_a_purge(small, slack, admin):
    wire, admin = body("Ship it?"), Admin(small)
    clicked, card = await register(small, wire), await slack.wait_for_message("#ops", "Ship it?")
    kept, *filler = await fill(small)
    assert 0.5 < await fullness(small) < 0.7
    await slack.wait_for_message("#alerts", "hgateway requests purge")

    assert await register(small, wire) == clicked
    await slack.person("ana").click(card, "Approve")
    assert (await small.outcome(clicked))["response"] == APPROVE
    ttl = {"seconds": 0.01, "on_expiry": "default-response", "default_response": REJECT}
    lighter = await register(small, body(ttl=ttl), "other")

    async def timed_out():
        return (await small.core.store.get(lighter)).outcome

    await eventually(timed_out)
    for each in filler:
        assert (await admin.post(each, "withdraw")).is_success

    purged = await hgateway("requests", "purge", "--before", soon(), "--json")

    assert json.loads(purged.out) == {"purged": len(filler)}
    assert await fullness(small) < 0.35
    assert await admin.ids(agent="default") == [kept]
    assert await register(small, body(state=LARGE))


async def test_a_redis_that_is_quite_full_can_still_be_purged(small):
    first, *_ = await fill(small)
    await small.core.keyspace.redis.config_set("maxmemory", "2mb")

    with pytest.raises(StoreNearlyFull):
        await register(small, body(), "other")
    assert (await Admin(small).post(first, "withdraw")).is_success
    assert await small.core.operators.purge(datetime.fromisoformat(soon()), None, TOKEN_HOLDER) == 1
    await small.core.keyspace.redis.config_set("maxmemory", "0")


async def test_a_redis_that_hides_its_memory_takes_requests(slack, tmp_path, monkeypatch):
    with redis_server(tmp_path, "--rename-command", "INFO", "unseen") as url:
        gateway = await Harness(slack, url, monkeypatch).start()
        assert await gateway.ask()
        assert math.isnan(await fullness(gateway))
        await gateway.close()


async def test_an_agent_that_loops_over_receipts_cannot_fill_the_audit(gateway):
    request_id = await gateway.ask(delivery={"fetch": True})
    await Admin(gateway).post(request_id, "answer", response=REJECT)
    path = f"/api/v1/sdk/hitl/{request_id}"

    for reading, outcome in [("read", "failed"), ("unread", "superseded")] * 15:
        assert (await gateway.http.post(f"{path}/read", json={"reading": reading})).is_success
        assert (await gateway.http.post(f"{path}/delivered", json={"outcome": outcome})).is_success

    kinds = [event.partition("_")[0] for event in await gateway.events(request_id)]
    assert (kinds.count("answer"), kinds.count("delivery")) == (20, 2)
    assert (await gateway.core.store.get(request_id)).delivery.reading == "unread"


async def test_a_purge_spares_a_withdrawal_until_its_webhook_is_sent(receiver, idle_gateway):
    gateway, later = idle_gateway, datetime.fromisoformat(soon())
    keyspace, request_id = gateway.core.keyspace, await gateway.ask(thread_id="t")
    await keyspace.redis.set(keyspace.key("hold", "delivery", "shop/t"), "resting", ex=600)
    await Admin(gateway).post(request_id, "withdraw")

    assert await gateway.core.operators.purge(later, None, TOKEN_HOLDER) == 0


async def test_a_purged_call_leaves_no_timer(idle_gateway, admin):
    gateway = await idle_gateway.start(hgateway_default_channel="#ops")
    call = {"tool": "pay", "args": {}, "attempt": "a"}
    request_id = (await gateway.http.post("/api/v1/sdk/calls", json=call)).json()["id"]
    await admin.post(request_id, "answer", response=APPROVE)
    assert (await gateway.http.post("/api/v1/sdk/calls", json=call)).json()["verdict"] == "allow"

    assert await gateway.core.space.purge(float("inf"), None) == 1
    assert not await gateway.core.keyspace.redis.exists(gateway.core.keyspace.key("queue:clock"))


async def test_a_purge_takes_only_what_is_finished_old_enough_and_the_agents(
    idle_gateway, admin, monkeypatch
):
    monkeypatch.setattr("hgateway_routing.store.space._PURGE_PAGE", 2)
    limit("max_open: 1000")
    gateway = await idle_gateway.start()
    fetched = {"delivery": {"fetch": True}}
    pending, undelivered, failed, late = [await gateway.ask(**fetched) for _ in range(4)]
    for each in (undelivered, failed):
        await admin.post(each, "answer", response=APPROVE)
    await gateway.http.post(f"/api/v1/sdk/hitl/{failed}/delivered", json={"outcome": "failed"})
    closed = [await register(gateway, body(), agent) for agent in ["other", "default"] * 3]
    for each in closed:
        await admin.post(each, "withdraw")
    before = datetime.now(UTC)
    await admin.post(late, "withdraw")

    assert await gateway.core.operators.purge(before, "default", TOKEN_HOLDER) == 3

    left = await gateway.core.store.get_all([pending, undelivered, failed, late, *closed])
    assert [each.id for each in left] == [pending, undelivered, failed, late, *closed[::2]]
    assert await admin.ids(stage="finished", agent="default") == [late]
    assert "withdrawn" in await gateway.events(closed[1])
    (purge,) = [each async for each in gateway.core.audit.events() if each["event"] == "purged"]
    assert (purge["agent"], purge["requests"], purge["user"]) == ("default", 3, TOKEN_HOLDER.id)
    assert (await hgateway("audit", "--csv")).out.count('"purged"') == 1
