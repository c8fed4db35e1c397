"""Nothing goes ahead, and no stop is acknowledged, that a failover could undo."""

import asyncio
import signal
from contextlib import suppress

import pytest

from hgateway_routing.store import replication
from hgateway_server.config.settings import load_settings
from hgateway_server.doctor.redis import redis_findings
from hgateway_server.redis import upkeep
from tests.routing.allowances.test_grants import allow_for, made, offering
from tests.support.admin import APPROVE, REJECT, Admin, hgateway
from tests.support.callers import Caller, allow, deny
from tests.support.harness import ADMIN_TOKEN, eventually
from tests.support.servers import DURABLE, free_port

pytestmark = pytest.mark.slow

RULES = (
    allow('key == "read"'),
    allow('key == "tip"', "tips") | {"budget": {"per": "1h", "count": 1}},
    deny('key == "drop"'),
    offering('key == "restart"'),
)


class Pair:
    """A primary and its replica behind one address, as a hosted Redis is."""

    def __init__(self, primary, standby):
        self.primary, self.standby, self.current = primary, standby, primary

    async def connect(self, reader, writer):
        async def pipe(source, sink):
            with suppress(ConnectionError):
                while data := await source.read(2**16):
                    sink.write(data)
            sink.close()

        try:
            answers, questions = await asyncio.open_connection("127.0.0.1", self.current.port)
        except ConnectionError:
            writer.close()
            return
        await asyncio.gather(pipe(reader, questions), pipe(answers, writer))

    async def link(self, gateway):
        self.standby.client.replicaof("127.0.0.1", self.primary.port)

        async def is_confirmed():
            return (await gateway.core.keyspace.replication.check()).is_confirmed

        await eventually(is_confirmed)

    async def cut(self):
        assert self.primary.client.publish("sync", "") == 0
        assert self.primary.client.wait(1, 20_000) == 1
        self.standby.client.replicaof("127.0.0.1", free_port())

    def fail_over(self):
        self.standby.client.replicaof("NO", "ONE")
        self.current = self.standby
        self.primary.kill()


@pytest.fixture
async def pair(start_redis, gateway, ruled, monkeypatch):
    monkeypatch.setattr(replication, "WAIT_MILLISECONDS", 400)
    primary = await start_redis("--repl-diskless-sync-delay", "0", "--repl-diskless-sync", "no")
    pair = Pair(primary, await start_redis(*DURABLE))
    async with await asyncio.start_server(pair.connect, "127.0.0.1") as address:
        await ruled(*RULES, redis_url=f"redis://127.0.0.1:{address.sockets[0].getsockname()[1]}")
        await pair.link(gateway)
        yield pair
        await gateway.stop()


def is_held_back(reply):
    return reply.status_code == 503 and "forget-replicas" in reply.json()["message"]


async def operator(gateway, *arguments):
    return await hgateway(*arguments, HGATEWAY_URL=gateway.url, HGATEWAY_ADMIN_TOKEN=ADMIN_TOKEN)


@pytest.mark.parametrize("mishap", ["cut", "frozen"])
async def test_an_approval_is_spent_once_across_a_failover(pair, gateway, mishap):
    call = Caller(gateway)
    await Admin(gateway).post((await call(call_id="c"))["id"], "answer", response=APPROVE)
    if mishap == "cut":
        await pair.cut()
    else:
        await pair.link(gateway)
        pair.standby.process.send_signal(signal.SIGSTOP)

    for _repeat in range(2):
        assert is_held_back(await call.post(call_id="c", attempt="a"))
    pair.standby.process.send_signal(signal.SIGCONT)
    pair.fail_over()

    verdicts = [(await call(call_id="c", attempt=each))["verdict"] for each in "ba"]
    assert sorted(verdicts) == ["allow", "deny"]


async def test_every_go_ahead_and_stop_waits_for_the_link(pair, gateway, slack):
    call, admin = Caller(gateway), Admin(gateway)
    await made(call)
    await allow_for(slack)
    (grant,) = (await admin.get("grants")).json()["grants"]
    fetched, queued, refused = [
        await gateway.ask(delivery=each) for each in ({"fetch": True}, {"queue": "q"}, {})
    ]
    for each in (fetched, queued):
        await admin.post(each, "answer", response=APPROVE)
    await pair.cut()
    http, as_admin = gateway.http, {"Authorization": f"Bearer {ADMIN_TOKEN}"}

    async def everything():
        replies = await asyncio.gather(
            call.post("read", call_id="r"),
            call.post("tip", call_id="t"),
            http.get(f"/api/v1/sdk/hitl/{fetched}"),
            http.delete(f"/api/v1/admin/grants/{grant['id']}", headers=as_admin),
            admin.post(refused, "answer", response=REJECT),
        )
        return [*replies, await http.post("/api/v1/admin/agents/default/pause", headers=as_admin)]

    for _repeat in range(2):
        assert all(map(is_held_back, await everything()))
    assert is_held_back(await http.post("/api/v1/sdk/queues/q/claim"))
    assert (await call("drop"))["verdict"] == "deny"
    assert (await call("other"))["verdict"] == "pending"

    await pair.link(gateway)
    assert all(each.status_code < 500 for each in await everything())


async def test_a_cut_link_is_remembered_until_an_admin_overrides(pair, gateway, slack, monkeypatch):
    assert (await operator(gateway, "redis", "forget-replicas")).status == 2
    await pair.cut()
    await gateway.stop()
    pair.primary.client.save()
    pair.primary.kill()
    await pair.primary.start()
    monkeypatch.setattr(upkeep, "EVERY_SECONDS", 0.05)
    monkeypatch.setattr(upkeep, "CUT_OFF_SECONDS", 0)
    call = Caller(await gateway.start())

    assert is_held_back(await call.post("read"))
    assert await call.audit() == []
    await slack.wait_for_message("#alerts", "no replica that answers")
    findings = await redis_findings(load_settings(**gateway.settings))
    assert ["forget-replicas" in each.remedy for each in findings if each.level == "failure"] == [
        True
    ]

    assert (await operator(gateway, "redis", "forget-replicas")).status == 0
    assert (await call("read"))["verdict"] == "allow"
    assert (await call.audit())[0]["event"] == "replicas_forgotten"


async def test_a_demoted_primary_that_keeps_its_connections_is_left(pair, gateway, monkeypatch):
    call = Caller(gateway)
    await asyncio.gather(*(call("drop") for _ in range(8)))
    pair.standby.client.replicaof("NO", "ONE")
    pair.primary.client.replicaof("127.0.0.1", free_port())
    pair.current = pair.standby

    assert [(await call(tool))["verdict"] for tool in ("drop", "read")] == ["deny", "allow"]
