"""One chaos run, from starting the replicas to the verdict."""

import asyncio
import json
import random
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from unittest.mock import patch

import aiohttp

import hgateway_sdk as hg
from hgateway_sandbox import Sandbox
from hgateway_sdk._client.transport import Registrar
from hgateway_sdk._protocol.masking.patterns import Masking
from hgateway_server.manifest import manifest
from tests.support.harness import ADMIN_TOKEN, REGISTER
from tests.support.pacing import SLACK_SPEED
from tests.support.replicas import Replica
from tests.support.servers import AGENT_KEY, DURABLE, ROOT, RedisProcess, gateway_settings

from .agents import Agents
from .allowances import RULES, Allowances
from .callers import Callers
from .evidence import Evidence, judge
from .ledger import faults_in
from .network import STALLS, Balancer, NetworkFaults, Relay, serving
from .people import People
from .processes import Failover, kill_at_random
from .script import GATED, RULE, scenarios

REPLICAS = 3
NO_DISK = "redis_writes_to_disk"


@dataclass(frozen=True)
class Plan:
    requests: int = 2000
    seed: int = 1
    threads: int = 100
    """How many are under way at once."""
    lease_seconds: float = 15
    kill_every: float = 8
    """The mean of the seconds between one recovery and the next kill."""
    long_stalls: bool = True
    patience: float = 600
    """How long a thread, and then the last cards, may take before they count as faults."""
    without: tuple[str, ...] = ()
    """Guards to remove: those of `serve`, or `NO_DISK`."""


async def chaos(plan, server, folder, progress=lambda evidence: None):
    """Returns the verdict, and how many faults of each kind were injected."""
    faults, effects = NetworkFaults(plan.seed, plan.long_stalls), folder / "effects.jsonl"
    effects.touch()
    (folder / "hgateway.yml").write_text(json.dumps({"rules": [RULE, *RULES]}))
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        slack = await enter(Sandbox(manifest()))
        slack._limits.speed = SLACK_SPEED
        slack.faults.take = faults.slack_fault
        people = People(slack, plan.seed)
        connector = aiohttp.TCPConnector(limit=0, force_close=True)
        session = await enter(aiohttp.ClientSession(connector=connector))
        relay = Relay(session, server.url, faults)
        durability = () if NO_DISK in plan.without else DURABLE
        store = await enter(RedisProcess(folder, "--save", "", *durability))
        settings = {
            **gateway_settings(slack, store.url),
            "hgateway_digest_over": 2,
            "hgateway_archive": folder / "audit",
            "hgateway_admin_token": ADMIN_TOKEN,
            "hgateway_langgraph_url": await enter(serving(relay.handle)),
            "hgateway_alert_channel": "#alerts",
            "hgateway_lease_seconds": plan.lease_seconds,
        }
        replicas = [_replica(settings, folder, plan.without) for _ in range(REPLICAS)]
        async with asyncio.TaskGroup() as starting:
            for replica in replicas:
                stack.push_async_callback(replica.kill)
                starting.create_task(replica.start())
        await slack.wait_for_socket(REPLICAS, within=60)
        urls = [each.url for each in replicas]
        balancer, allowances = (
            Balancer(session, urls),
            Allowances(session, urls, slack, plan.patience),
        )
        await enter(serving(balancer.handle, server.gateway_port))
        agents = Agents(session, server.url, people, relay, balancer, plan.patience, effects)
        callers = Callers(people, agents.endings, plan.patience, effects)
        stack.enter_context(_sdk_pointed_at(f"http://127.0.0.1:{server.gateway_port}"))
        evidence = Evidence(balancer.accepted, people.clicks, {}, agents.endings, balancer.offered)
        dice, remaining = random.Random(plan.seed), scenarios(plan.seed, plan.requests)

        async def tell_stories(after):
            await asyncio.sleep(after)
            for scenario in remaining:
                await (callers if scenario.shape == GATED else agents).live(scenario)
                progress(evidence)

        def is_over():
            """Whether the last question has been asked, so that the faults can stop."""
            return len(evidence.accepted) == plan.requests or all(t.done() for t in tellers)

        faults.is_off = False
        async with asyncio.TaskGroup() as group:
            tellers = [group.create_task(tell_stories(n / 10)) for n in range(plan.threads)]
            group.create_task(allowances.keep_racing(is_over))
            await kill_at_random(dice, plan.kill_every, replicas, store, faults.injected, is_over)
            faults.is_off = True
            # A stalled call can still land, and spoil a card that looks right now.
            await asyncio.sleep(max(STALLS.values()) if plan.long_stalls else 0)
        evidence.effects = [json.loads(line) for line in effects.read_text().splitlines()]
        verdict = await _settled(evidence, people, plan.patience)

        # It comes last, because a failover may lose a question that nobody has yet approved.
        standby = await enter(RedisProcess(folder, "--save", "", *durability))
        await allowances.across(Failover(store, standby, faults.injected))
        try:
            await asyncio.wait_for(allowances.read_audit(), plan.patience / 10)
        except TimeoutError:
            allowances.ledger.verification["problems"] = ["it cannot be sealed and read"]
        for kind, fault in faults_in(allowances.ledger, balancer.request_ids):
            verdict.faults[kind].append(fault)
        verdict.seen.update(allowances.ledger.seen)
        return verdict, faults.injected


def _sdk_pointed_at(url):
    transport = hg.HttpGatewayTransport(url, REGISTER, timeout=3)
    return patch.object(Registrar, "default", Registrar(transport, AGENT_KEY, masking=Masking()))


def _replica(settings, folder, without):
    guards = [name for name in without if name != NO_DISK]
    command = [sys.executable, "-m", "benchmarks.chaos.serve", *guards]
    return Replica(settings | {"pythonpath": ROOT}, folder, command)


async def _settled(evidence, people, patience):
    """The verdict, once the cards have caught up or have had their time to."""
    with suppress(TimeoutError):
        async with asyncio.timeout(patience / 4):
            while True:
                for ending in evidence.endings:
                    for question in ending.scenario.questions:
                        people.hear(question)
                        evidence.cards[question.name] = people.cards(question)
                verdict = judge(evidence)
                if not verdict.faults["stale cards"]:
                    break
                await asyncio.sleep(1)
    return verdict
