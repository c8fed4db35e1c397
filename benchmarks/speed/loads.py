"""The gateway with a great many requests open, and with a great many due at once."""

import asyncio
import gc
import json
import time
import uuid

from tests.support.harness import eventually

from . import services
from .figures import Figure, Sample
from .services import APPROVE, UNLIMITED, question

CHANNELS = [f"#team-{number}" for number in range(32)]
WAITING = 1000
# Every request gets a card of its own, which is the most work.
UNPACED = {"hgateway_slack_pacing": False, "hgateway_digest_over": 0}


async def fill(gateway, count, make=question):
    """Open requests until there are this many, each with its card in the sandbox."""
    ids, numbers = [], iter(range(count))

    async def client(channel):
        for _ in numbers:
            ids.append(await gateway.register(make(channel)))

    async def all_posted():
        await asyncio.sleep(0.5)
        gateway.slack.calls.clear()
        return await gateway.metric("hgateway_events_total", event="posted") >= count

    for channel in CHANNELS:
        gateway.slack.add_channel(channel[1:])
    await asyncio.gather(*map(client, CHANNELS))
    await eventually(all_posted, within=3600)
    # Or this process would stop now and then to look over the sandbox's messages.
    gc.collect()
    gc.freeze()
    return ids


async def fresh_card(gateway):
    prompt = f"Ship {uuid.uuid4().hex}?"
    request_id = await gateway.register(question(prompt=prompt))
    return request_id, await gateway.slack.wait_for_message("#ops", prompt)


async def click_latency(gateway):
    """Return the milliseconds from a click to the answer in a waiting agent's hands."""
    request_id, card = await fresh_card(gateway)
    waiting = asyncio.create_task(gateway.wait(request_id))
    await asyncio.sleep(0.05)
    began = time.perf_counter()
    clicking = asyncio.create_task(gateway.slack.person("ana").click(card, "Approve"))
    assert await waiting == APPROVE
    took = time.perf_counter() - began
    await clicking
    await gateway.slack.until(lambda: "Approve" not in card.buttons)
    return took * 1000


async def cpu_share(gateway, seconds):
    async def used():
        redis = await gateway.redis.info("cpu")
        own = await gateway.metric("process_cpu_seconds_total")
        assert own > 0, "the gateway reports its CPU and memory only on Linux"
        return own + redis["used_cpu_sys"] + redis["used_cpu_user"]

    before, began = await used(), time.perf_counter()
    await asyncio.sleep(seconds)
    return (await used() - before) / (time.perf_counter() - began) * 100


async def idling(gateway, ids, wait, windows):
    async def keep_waiting(number, request_id):
        # Agents do not poll in step.
        await gateway.wait(request_id, wait * (number + 1) / len(ids))
        while not await gateway.wait(request_id, wait):
            pass

    waiting = [asyncio.create_task(keep_waiting(*each)) for each in enumerate(ids)]
    await asyncio.sleep(3)
    shares = [await cpu_share(gateway, 10) for _ in range(windows)]
    assert not any(task.done() for task in waiting)
    for task in waiting:
        task.cancel()
    # The gateway finds out that they have gone only as their polls end.
    await asyncio.sleep(min(wait, 25))
    return Sample(f"polls of {wait} s", shares)


async def crowd(count, rounds):
    async with services.gateway(**UNPACED) as few, services.gateway(UNLIMITED, **UNPACED) as many:
        await fill(few, 100)
        empty = (await many.redis.info("memory"))["used_memory"]
        began = time.perf_counter()
        ids = await fill(many, count)
        posting = Sample("hgateway, with no pacing", [count / (time.perf_counter() - began)])
        stored = ((await many.redis.info("memory"))["used_memory"] - empty) / count

        clicks = [Sample(f"hgateway, {size:,} open", []) for size in (count, 100)]
        for _ in range(20 * rounds):
            for sample, gateway in zip(clicks, (many, few), strict=True):
                sample.values.append(await click_latency(gateway))

        # Clients that ask for no keep-alive, as the SDK of 0.1.0 with its 25 s. The gateway allows
        # 300. `overload.waiting` polls as today's SDK does, and the target is for that.
        idle = [await idling(many, ids[:WAITING], wait, rounds // 2 + 1) for wait in (25, 300)]
        resident = await many.metric("process_resident_memory_bytes") / 1e6

    wire = question()
    payload = len(json.dumps([wire["content"], wire["runtime"]["state"]], separators=",:"))
    beyond, ratio = (stored - payload) / 1000, clicks[0].median / clicks[1].median
    return [
        Figure("Click to wake-up, ms", clicks, f"{ratio:.2f} times", "1.25 times", ratio <= 1.25),
        Figure("Requests a second, each card posted at once", [posting], "", "none", None),
        Figure(
            f"Idle CPU, % of a core, {count:,} open and {WAITING:,} agents in plain polls",
            idle,
            f"{idle[0].median:.2f}%",
            "none",
            None,
        ),
        Figure(
            "Memory at that load",
            [
                Sample("gateway, MB", [resident]),
                Sample("Redis, KB a request", [stored / 1000]),
            ],
            f"{resident:.0f} MB; {beyond:.2f} KB beyond the payload",
            "120 MB; 3 KB",
            0 < resident < 120 and beyond < 3,
        ),
    ]


async def deadlines(count):
    """Measure many deadlines at once. At Slack's pace, redrawing their cards would take hours."""
    async with services.gateway(**UNPACED) as gateway:
        due = time.time() + 30 + count / 100
        await fill(gateway, count, lambda channel: question(channel, due - time.time()))
        await gateway.restart(hgateway_slack_pacing=True)
        gateway.slack.enforce_rate_limits = True
        _, card = await fresh_card(gateway)
        assert time.time() < due, "the requests fell due before all their cards were posted"
        await asyncio.sleep(due - time.time())

        async def resolved(share):
            async def probe():
                return await gateway.redis.zcard("{hgateway}:stage:undelivered") >= share * count

            await eventually(probe, within=3600)

        await resolved(0.5)
        began = time.perf_counter()
        await gateway.slack.person("ana").click(card, "Approve")
        await gateway.slack.until(lambda: "Approve" not in card.buttons, within=3600)
        redrawn = (time.perf_counter() - began) * 1000
        behind = await gateway.redis.zcard("{hgateway}:lane:slack:default|bulk")
        await resolved(1)
        took = time.time() - due
    samples = [
        Sample("all resolved, s", [took]),
        Sample("a click meanwhile, redrawn, ms", [redrawn]),
    ]
    result = f"{count / took:,.0f} a second; the click went ahead of {behind:,} updates"
    # Slack takes about one update a second, and gives a click three.
    met = count / took >= 100 and redrawn < 3000 and behind > 0.4 * count
    target = "100 times Slack's pace; the click within 3 s"
    return [Figure(f"{count:,} deadlines at once", samples, result, target, met)]
