"""The gateway against its peer, and against the calls that it cannot do without."""

import asyncio
import random
import tempfile
import time
from pathlib import Path

from langgraph_sdk import get_client

from tests.support.relay import relay_to
from tests.support.servers import langgraph_server
from tests.support.threads import Thread

from . import services
from .figures import Figure, Sample
from .services import APPROVE

CLIENTS = 32


async def throughput(service, seconds):
    began, done = time.perf_counter(), 0

    async def client():
        nonlocal done
        while time.perf_counter() - began < seconds:
            await service.register()
            done += 1

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return done / (time.perf_counter() - began)


async def registrations(peer_program, rounds):
    async with (
        services.gateway(services.UNLIMITED, hgateway_digest_over=0) as ours,
        services.peer(peer_program) as peer,
        services.bare() as bare,
    ):
        field = {"hgateway": ours, "awaithumans": peer, "bare handler": bare}
        samples = [Sample(name, []) for name in field]
        for service in field.values():
            await throughput(service, 1)
        for _ in range(rounds):
            for sample, service in zip(samples, field.values(), strict=True):
                sample.values.append(await throughput(service, 3))
    ratio = samples[0].median / samples[1].median
    result = f"{ratio:.1f} times the peer, {samples[0].median / samples[2].median:.0%} of bare"
    return [Figure("Registrations a second, 32 clients", samples, result, "15 times", ratio >= 15)]


async def wake_ups(peer_program, rounds):
    chance, turns = random.Random(1), 6 * rounds

    async def wake_up(service):
        request_id = await service.posted()
        waiting = asyncio.create_task(service.wait(request_id))
        # People answer at any moment, and the peer looks once a second.
        await asyncio.sleep(0.1 + chance.random())
        began = time.perf_counter()
        answering = asyncio.create_task(service.answer(request_id))
        assert await waiting == APPROVE
        took = time.perf_counter() - began
        await answering
        return took * 1000

    async with services.gateway() as ours, services.peer(peer_program) as peer:
        samples = [Sample("hgateway", []), Sample("awaithumans", [])]
        for _ in range(turns):
            for sample, service in zip(samples, (ours, peer), strict=True):
                sample.values.append(await wake_up(service))
    ratio = samples[1].median / samples[0].median
    measure = "Click to a waiting agent's wake-up, ms"
    return [Figure(measure, samples, f"1/{ratio:.0f} of the peer", "1/50", ratio >= 50)]


async def resumes(rounds):
    """Time a click's resume against a direct one, at a relay that both go through."""
    with tempfile.TemporaryDirectory() as folder, langgraph_server(Path(folder)) as server:
        async with (
            relay_to(server.url) as relay,
            get_client(url=server.url, api_key=None) as owner,
            get_client(url=relay.url, api_key=None) as direct,
            services.gateway(port=server.gateway_port, hgateway_langgraph_url=relay.url) as ours,
        ):

            async def click(thread, card):
                await ours.slack.person("ana").click(card, "Approve")

            async def call(thread, card):
                (run,) = await direct.runs.list(thread.id)
                (pause,) = (await direct.threads.get_state(thread.id))["interrupts"]
                await direct.runs.create(
                    thread.id,
                    run["assistant_id"],
                    command={"resume": {pause["id"]: APPROVE}},
                    multitask_strategy="reject",
                )

            samples = [Sample("hgateway, from a click", []), Sample("the same calls, direct", [])]
            for build in range(8 * rounds):
                thread = await Thread.start(owner, "release", {"build": build})
                card = await ours.slack.wait_for_message("#ops", f"build {build}?", within=60)
                await thread.at_rest()
                began = time.perf_counter()
                await (click, call)[build % 2](thread, card)
                assert (await thread.result())["shipped"]
                samples[build % 2].values.append((relay.last_post_at - began) * 1000)
    ratio = samples[0].median / samples[1].median
    measure = "Click to the resume call reaching the server, ms"
    return [Figure(measure, samples, f"{ratio:.2f} times direct", "within 3 times", ratio <= 3)]
