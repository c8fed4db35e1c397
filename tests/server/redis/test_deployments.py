"""Redis as it is run in production, and what happens while it is away."""

import asyncio
import signal
import subprocess
from contextlib import suppress
from urllib.parse import quote

import pytest
import redis

from hgateway_routing.store.keyspace import Keyspace
from hgateway_server.config.settings import load_settings
from hgateway_server.errors import StartupError
from hgateway_server.redis.connect import connected
from tests.support.harness import body, eventually
from tests.support.servers import DURABLE, free_port

pytestmark = pytest.mark.slow

PASSWORD = "s3cret/@:+#%"
QUOTED = quote(PASSWORD, safe="")
LOCKED = ("--requirepass", PASSWORD, "--masterauth", PASSWORD, "--repl-diskless-sync-delay", "0")


@pytest.fixture
def tls(tmp_path):
    """The path of a certificate for 127.0.0.1, and the options that serve it on a port."""
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    name = ["-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = ["openssl", *request.split(), *name, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True, timeout=60)

    def on(port):
        files = ("--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)
        return "--port", "0", "--tls-port", str(port), "--tls-auth-clients", "no", *files

    return str(cert), on


async def asked(gateway, slack, prompt="Ship it?"):
    request_id = await gateway.ask(prompt)

    async def is_on_record():
        return "posted" in await gateway.events(request_id)

    await eventually(is_on_record, within=60)
    return request_id, await slack.wait_for_message("#ops", containing=prompt)


async def assert_can_be_answered(gateway, slack, request_id, card):
    async def is_ready():
        return (await gateway.http.get("/readyz")).is_success

    await eventually(is_ready, within=90)
    shown = card.snapshot()

    async def is_taken():
        await slack.person("ana").click(shown, "Approve")
        reply = await gateway.http.get(f"/api/v1/sdk/hitl/{request_id}", params={"wait": 1})
        return reply.json().get("response") == {"decision": "approve"}

    # A pooled connection to a server that has frozen costs one more click.
    await eventually(is_taken, within=60)
    await slack.until(lambda: "Ana" in card.text and "Approve" not in card.buttons, within=60)


async def until(condition):
    async def probe():
        # Sentinel cuts off the clients of a server that it promotes.
        with suppress(redis.ConnectionError):
            return condition()

    await eventually(probe, within=90)


@pytest.mark.parametrize("access", ["password", "acl_user", "tls"])
async def test_a_request_asked_before_a_kill_of_redis_is_answered_after(
    start_redis, gateway, slack, tls, access
):
    port, (cert, tls_on) = free_port(), tls
    options, client, url = LOCKED, {}, f"redis://:{QUOTED}@127.0.0.1:{port}/3"
    if access == "acl_user":
        keys = f"{{{gateway.settings['hgateway_redis_prefix']}}}:*"
        rights = f"on >other ~{keys} &{keys} +@all -@admin -@dangerous"
        options = (*LOCKED, "--user", "gateway", *rights.split())
        url = f"redis://gateway:other@127.0.0.1:{port}"
    elif access == "tls":
        options, client = (*LOCKED, *tls_on(port)), {"ssl": True, "ssl_ca_certs": cert}
        url = f"rediss://:{QUOTED}@127.0.0.1:{port}?ssl_ca_certs={cert}"
    server = await start_redis(*DURABLE, *options, port=port, password=PASSWORD, **client)
    await gateway.start(redis_url=url)
    question = await asked(gateway, slack)

    server.kill()
    await server.start()

    await assert_can_be_answered(gateway, slack, *question)


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("rediss://:wrong-s3cret@127.0.0.1:{port}?ssl_ca_certs={cert}", "password"),
        ("rediss://:{password}@127.0.0.1:{port}", "certificate"),
        ("rediss://:{password}@localhost:{port}?ssl_ca_certs={cert}", "certificate"),
        ("redis://:{password}@127.0.0.1:{port}", "Check REDIS_URL"),
        ("redis+sentinel://:{password}@127.0.0.1:{port}/main?sentinel_password=s3cret", "main"),
        ("redis+sentinel://:{password}@127.0.0.1:{port}", "not valid"),
    ],
)
async def test_a_redis_that_cannot_be_trusted_or_entered_stops_the_start(
    start_redis, gateway, tls, url, reason
):
    port, (cert, tls_on) = free_port(), tls
    client = {"password": PASSWORD, "ssl": True, "ssl_ca_certs": cert}
    await start_redis(*LOCKED, *tls_on(port), port=port, **client)

    with pytest.raises(StartupError, match=reason) as error:
        await gateway.start(redis_url=url.format(port=port, cert=cert, password=QUOTED))

    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize(
    ("scheme", "mishap"),
    [("redis", signal.SIGKILL), ("redis", signal.SIGSTOP), ("rediss", signal.SIGKILL)],
    ids=["killed", "frozen", "killed_over_tls"],
)
async def test_a_request_asked_before_a_failover_is_answered_after(
    start_redis, gateway, slack, tls, tmp_path, scheme, mishap
):
    cert, tls_on = tls

    async def start(*options, password=PASSWORD):
        port, client = free_port(), {}
        if scheme == "rediss":
            options += (*tls_on(port), "--tls-replication", "yes")
            client = {"ssl": True, "ssl_ca_certs": cert}
        return await start_redis(*options, port=port, password=password, **client)

    primary = await start(*LOCKED)
    standby = await start(*LOCKED, "--replicaof", "127.0.0.1", str(primary.port))
    await until(lambda: standby.client.info()["master_link_status"] == "up")
    config = tmp_path / "sentinel.conf"
    config.write_text(
        f"requirepass watchword\nsentinel monitor main 127.0.0.1 {primary.port} 1\n"
        f'sentinel auth-pass main "{PASSWORD}"\nsentinel down-after-milliseconds main 2000\n'
        "sentinel failover-timeout main 5000\n"
    )
    sentinel = await start(config, "--sentinel", password="watchword")
    await until(lambda: sentinel.client.sentinel_slaves("main"))
    dead = await start()
    dead.kill()
    sentinels = f"127.0.0.1:{dead.port},127.0.0.1:{sentinel.port}"
    query = "sentinel_password=watchword&socket_timeout=2.5"
    query += f"&ssl_ca_certs={cert}" * (scheme == "rediss")
    await gateway.start(redis_url=f"{scheme}+sentinel://:{QUOTED}@{sentinels}/main/2?{query}")
    question = await asked(gateway, slack)
    assert all(await asyncio.gather(*(gateway.core.keyspace.now() for _ in range(100))))
    assert sum(each["db"] == "2" for each in primary.client.client_list("normal")) <= 8
    written = primary.client.info()["master_repl_offset"]
    await until(lambda: standby.client.info()["master_repl_offset"] >= written)

    primary.process.send_signal(mishap)
    await until(lambda: standby.client.info()["role"] == "master")

    await assert_can_be_answered(gateway, slack, *question)
    await assert_can_be_answered(gateway, slack, *await asked(gateway, slack, "And this?"))


async def test_the_gateway_leaves_a_demoted_primary_that_keeps_its_connections(
    start_redis, gateway, slack
):
    """Hosted Redis fails over by pointing one address at another server."""
    old = current = await start_redis(*LOCKED, password=PASSWORD)
    new = await start_redis(*LOCKED, "--replicaof", "127.0.0.1", str(old.port), password=PASSWORD)

    async def pipe(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        answers, questions = await asyncio.open_connection("127.0.0.1", current.port)
        await asyncio.gather(pipe(reader, questions), pipe(answers, writer))

    async with await asyncio.start_server(connect, "127.0.0.1") as address:
        port = address.sockets[0].getsockname()[1]
        await gateway.start(redis_url=f"redis://:{QUOTED}@127.0.0.1:{port}")
        try:
            question = await asked(gateway, slack)
            await until(lambda: new.client.info()["master_link_status"] == "up")
            async with connected(load_settings(**gateway.settings)) as only_for_scripts:
                unpause = Keyspace(only_for_scripts, "other").script("allowances/pause")
                await unpause("default", "", "")
                old.client.execute_command("FAILOVER")
                await until(lambda: old.client.info()["master_failover_state"] == "no-failover")
                assert old.client.info()["role"] == "slave"
                current = new

                await unpause("default", "", "")
            await assert_can_be_answered(gateway, slack, *question)
        finally:
            await gateway.stop()


async def test_while_redis_is_down_nothing_is_accepted_and_afterwards_all_recovers(
    start_redis, gateway, slack
):
    server = await start_redis(*DURABLE)
    await gateway.start(redis_url=server.url)
    request_id, card = await asked(gateway, slack)

    server.kill()

    refusal = await gateway.register(body())
    assert (refusal.status_code, refusal.json()["code"]) == (503, "store_unavailable")
    assert (await gateway.http.get("/readyz")).status_code == 503
    assert (await gateway.http.get("/healthz")).status_code == 200
    await slack.person("ben").click(card, "Reject")
    await slack.person("ben").wait_for_notice("may not have been recorded")

    await server.start()

    await assert_can_be_answered(gateway, slack, request_id, card)
    await assert_can_be_answered(gateway, slack, *await asked(gateway, slack, "And this?"))


async def test_a_small_hosted_plan_with_a_self_signed_certificate(start_redis, gateway, tls):
    port, (cert, tls_on) = free_port(), tls
    await start_redis("--maxclients", "10", *tls_on(port), port=port, ssl=True, ssl_ca_certs=cert)
    url = f"rediss://127.0.0.1:{port}"
    with pytest.raises(StartupError, match=r"self.signed.*\?ssl_cert_reqs=none"):
        await gateway.start(redis_url=url)

    await gateway.start(redis_url=f"{url}?ssl_cert_reqs=none")
    assert len(set(await asyncio.gather(*(gateway.ask() for _ in range(80))))) == 80
