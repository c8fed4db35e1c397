"""What a quiet agent notices of noisy ones, with Slack's real limits and the gateway's pacing."""

import asyncio
import json
import time
import uuid
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.harness import ADMIN_TOKEN, REGISTER, eventually
from tests.support.webhooks import SECRET

from . import services
from .figures import Figure, Sample
from .services import APPROVE, question

BURST, HANGING = 400, 100
ITEMS = [{"id": number, "sku": f"sku-{number}", "price": number} for number in range(1700)]
LOOPS = {
    "costly": "state.items.exists(i, state.items == [])",
    "cheap": "state.items.exists(i, i.price < 0)",
}


class Endpoints:
    """The quiet agent's webhook. Every other call hangs."""

    def __init__(self):
        self.received, self.hanging, self.released = asyncio.Queue(), 0, asyncio.Event()

    async def handle(self, call):
        if call.path == "/quiet":
            self.received.put_nowait(time.perf_counter())
        else:
            self.hanging += 1
            await self.released.wait()
        return web.Response(status=204)


@asynccontextmanager
async def shared_gateway():
    app, endpoints = web.Application(), Endpoints()
    app.router.add_route("*", "/{path:.*}", endpoints.handle)
    async with TestServer(app, host="127.0.0.1") as server:

        def webhook(path):
            return {"webhook": {"url": str(server.make_url(path)), "secret": {"env": "SECRET"}}}

        agents = {
            "quiet": webhook("/quiet"),
            "noisy": {},
            "webhook": webhook("/hangs"),
            "server": {"langgraph": {"url": str(server.make_url("/hangs"))}},
        }
        config = {
            "agents": {name: {"keys": [{"env": name.upper()}], **agents[name]} for name in agents},
            "rules": [
                {"name": key, "when": f"key == '{key}' && {loop}", "approvers": {"required": 2}}
                for key, loop in LOOPS.items()
            ],
        }
        variables = {name: _key(name) for name in agents} | {"secret": SECRET}
        async with services.gateway(config, hgateway_agent_api_key=None, **variables) as gateway:
            gateway.slack.enforce_rate_limits = True
            try:
                yield gateway, endpoints
            finally:
                endpoints.released.set()


def _key(agent):
    return f"the-benchmarks-key-for-{agent}"


async def ask(gateway, agent, wire):
    return (await gateway.call("POST", REGISTER, _key(agent), json=wire))["hitl_instance_id"]


async def answer(gateway, request_id):
    path = f"/api/v1/admin/requests/{request_id}/answer"
    await gateway.call("POST", path, ADMIN_TOKEN, json={"response": APPROVE})


async def cards(rounds):
    async with shared_gateway() as (gateway, _):
        for number in range(BURST):
            # Like requests would share a digest, and leave no backlog.
            await ask(gateway, "noisy", question() | {"hitl_key": f"job-{number}"})
        waits = Sample("another's card there, s", [])
        for _ in range(2 * rounds):
            began, prompt = time.perf_counter(), f"Ship {uuid.uuid4().hex}?"
            await ask(gateway, "quiet", question(prompt=prompt))
            await gateway.slack.wait_for_message("#ops", prompt, within=2 * BURST)
            waits.values.append(time.perf_counter() - began)
        behind = await gateway.metric("hgateway_unposted_cards", agent="noisy")
    slowest = max(waits.values)
    result = f"at most {slowest:.2f} s, ahead of {behind:.0f} cards"
    return Figure(f"One agent sends {BURST} to #ops", [waits], result, "5 s", slowest < 5)


async def deliveries(noisy, rounds):
    async def measure(label):
        sample = Sample(label, [])
        for _ in range(10 * rounds):
            request_id = await ask(gateway, "quiet", question("#general"))
            await asyncio.sleep(0.05)
            began = time.perf_counter()
            await answer(gateway, request_id)
            sample.values.append((await endpoints.received.get() - began) * 1000)
        return sample

    async def is_stuck():
        return endpoints.hanging >= 32

    async with shared_gateway() as (gateway, endpoints):
        before = await measure("another's answer to its webhook, ms, before")
        for _ in range(HANGING):
            await answer(gateway, await ask(gateway, noisy, question()))
        await eventually(is_stuck)
        during = await measure("meanwhile")
    ratio, name = during.median / before.median, f"{HANGING} deliveries hang at one agent's {noisy}"
    result = f"{ratio:.2f} times; at most {max(during.values):.0f} ms"
    return Figure(name, [before, during], result, "2 times", ratio <= 2)


async def loops(rounds):
    samples, state = [], {"items": ITEMS}
    async with shared_gateway() as (gateway, _):
        for key in LOOPS:
            samples.append(sample := Sample(f"a registration, {key} turns, ms", []))
            for _ in range(2 * rounds):
                wire = question() | {"hitl_key": key}
                wire["runtime"]["state"] = state
                began = time.perf_counter()
                await ask(gateway, "noisy", wire)
                sample.values.append((time.perf_counter() - began) * 1000)
        noted = await gateway.metric("hgateway_rule_notes_total")
    assert noted == 2 * rounds, "the costly loop, and only that, should have been refused"
    slowest = max(max(each.values) for each in samples)
    name = f"A rule loops over a {len(json.dumps(state, separators=',:')) // 1000} KB state"
    return Figure(name, samples, f"at most {slowest:.0f} ms", "200 ms", slowest < 200)


async def figures(rounds):
    return [
        await cards(rounds),
        await deliveries("webhook", rounds),
        await deliveries("server", rounds),
        await loops(rounds),
    ]
