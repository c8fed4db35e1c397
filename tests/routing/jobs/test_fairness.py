"""One agent's load delays no other's cards or answers, and is reported."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hgateway_routing.jobs import backlog
from hgateway_routing.people.cache import Cache
from hgateway_routing.requests import events
from tests.support.harness import REGISTER, body, eventually
from tests.support.pacing import shut
from tests.support.servers import AGENT_KEY
from tests.support.webhooks import SECRET

QUIET_KEY = "the-key-of-the-quiet-agent"


@pytest.fixture
async def hooks():
    """The noisy agent's webhook hangs until it is `released`."""

    async def receive(call):
        server.calls[call.match_info["agent"]].put_nowait(call.headers["webhook-id"])
        if call.match_info["agent"] == "noisy":
            await released.wait()
        return web.Response(status=204)

    app, released = web.Application(), asyncio.Event()
    app.router.add_post("/{agent}", receive)
    async with TestServer(app, host="127.0.0.1") as server:
        server.calls = {"noisy": asyncio.Queue(), "quiet": asyncio.Queue()}
        yield server
        released.set()


@pytest.fixture
def two_agents(idle_gateway, hooks, tmp_path, monkeypatch):
    for name, value in {"NOISY": AGENT_KEY, "QUIET": QUIET_KEY, "SECRET": SECRET}.items():
        monkeypatch.setenv(name, value)
    agents = {
        name: {
            "keys": [{"env": name.upper()}],
            "webhook": {"url": str(hooks.make_url(f"/{name}")), "secret": {"env": "SECRET"}},
        }
        for name in ("noisy", "quiet")
    }
    (tmp_path / "hgateway.yml").write_text(json.dumps({"agents": agents}))
    idle_gateway.settings["hgateway_agent_api_key"] = None
    return idle_gateway


async def quiet_asks(gateway, **options):
    headers = {"Authorization": f"Bearer {QUIET_KEY}"}
    reply = await gateway.http.post(REGISTER, json=body("A quiet one?", **options), headers=headers)
    return reply.json()["hitl_instance_id"]


async def scraped(gateway, name, agent):
    await gateway.http.get("/metrics")
    return gateway.core.metrics.registry.get_sample_value(f"hgateway_{name}", {"agent": agent})


async def test_a_card_goes_ahead_of_another_agents_backlog(two_agents, slack):
    slack._limits.speed = 4
    gateway = await two_agents.start()
    await asyncio.gather(*(gateway.ask(key=f"unlike-{n}") for n in range(60)))

    await quiet_asks(gateway)
    before = len(slack.messages("#ops"))
    card = await slack.wait_for_message("#ops", "A quiet one?")

    assert slack.messages("#ops").index(card) <= before + 2 < 60


async def test_an_agent_that_names_many_people_leaves_another_its_lookups(two_agents, slack):
    slack.enforce_rate_limits = True
    gateway = await two_agents.start()
    people = [slack.add_user(f"person-{n}").email for n in range(40)]
    await asyncio.gather(*(gateway.ask(channels=(), users=[email]) for email in people))
    await slack.until(lambda: sum(c.method == "chat.postMessage" for c in slack.calls) >= 20)
    # Its card for Ana has to wait, and that must not hold up the lane to her.
    await gateway.ask("A noisy one?", channels=(), users=["ana@example.com"])

    await quiet_asks(gateway, channels=(), users=["ana@example.com"])

    await slack.wait_for_message("@ana", "A quiet one?")


async def test_checks_of_approvers_that_hang_hold_up_no_other_agents(
    two_agents, slack, monkeypatch
):
    gateway, hanging = await two_agents.start(), asyncio.Event()
    members, released = gateway.core.directory.group_members, asyncio.Event()

    async def slow_for_leads(name):
        if name == "finance-leads":
            hanging.set()
            await released.wait()
        return await members(name)

    monkeypatch.setattr(gateway.core.directory, "group_members", slow_for_leads)
    await gateway.ask(approvers={"groups": ["finance-leads"]})
    await hanging.wait()

    request_id = await quiet_asks(gateway, approvers={"users": ["nobody@example.com"]})

    await slack.wait_for_message("#alerts", request_id)
    released.set()


async def test_lookups_are_divided_so_that_some_are_left(gateway):
    cache = Cache(gateway.core.keyspace)

    async def got(agent):
        return [await cache.spend("emails", agent, 25, 60) for _ in range(30)].count(0)

    assert [await got(agent) for agent in "abcd"] == [20, 4, 1, 0]
    assert 0 < await cache.spend("emails", "a", 25, 60) <= 60


@pytest.mark.slow
async def test_deliveries_that_hang_hold_up_no_other_agents(two_agents, hooks):
    gateway = await two_agents.start()
    approve = events.AdminAnswered({"decision": "approve"})
    for request_id in await asyncio.gather(*(gateway.ask() for _ in range(100))):
        await gateway.core.store.apply(request_id, approve)
    for _ in range(32):
        await hooks.calls["noisy"].get()

    await gateway.core.store.apply(request_id := await quiet_asks(gateway), approve)

    assert await hooks.calls["quiet"].get() == request_id
    assert hooks.calls["noisy"].empty()


async def test_each_agents_backlog_is_exported(two_agents, slack):
    gateway = await two_agents.start()
    await shut(gateway, "#ops")
    ids = [await gateway.ask(channels=["#ops", "#general"]) for _ in range(3)]
    await gateway.core.store.apply(ids[0], events.Withdrawn("agent"))

    async def only_ops_is_left():
        return await scraped(gateway, "unposted_cards", "noisy") == 2

    await eventually(only_ops_is_left)
    assert await scraped(gateway, "unposted_age_seconds", "noisy") > 0
    assert await scraped(gateway, "unposted_cards", "quiet") == 0


async def test_a_backlog_raises_one_alert(two_agents, slack, monkeypatch):
    monkeypatch.setattr(backlog, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr(backlog, "LATE_SECONDS", 0)
    gateway = await two_agents.start()
    await shut(gateway, "#ops")

    await gateway.ask()

    assert "noisy" in (await slack.wait_for_message("#alerts", "waiting to be posted: 1")).text
    await gateway.core.backlog.check()
    keys = gateway.core.keyspace
    assert len(await keys.redis.keys(keys.key("alert", "alert_*"))) == 1
