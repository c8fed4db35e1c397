"""The gateway with more registrations than it can take, and with a great many agents waiting."""

import asyncio
import json
import re
import resource
import time
from collections import Counter
from pathlib import Path

import aiohttp

from hgateway_bot.listeners.interaction import MOST_SECONDS
from tests.support.harness import ADMIN_TOKEN, REGISTER
from tests.support.servers import AGENT_KEY

from . import services
from .figures import Figure, Sample
from .loads import UNPACED, cpu_share, fresh_card
from .services import APPROVE, question

HEADERS = {"Authorization": f"Bearer {AGENT_KEY}", "Content-Type": "application/json"}
# As the SDK polls.
POLL_SECONDS, KEPT_SECONDS = 25, 600


def peak_memory(gateway):
    """The most that the process has ever held, in MB. Only Linux tells."""
    status = Path(f"/proc/{gateway.replica.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


async def click(gateway, request_id, card):
    """The milliseconds until the click is acknowledged or Slack gives up, and what came of it.

    Only `lost` looks like success to the person without being so.
    """
    ana = gateway.slack.person("ana")
    began, told = time.perf_counter(), len(ana.notices)
    ack = await ana.click(card, "Approve")
    took = (time.perf_counter() - began) * 1000
    if not ack.ok:
        return took, "late" if await gateway.wait(request_id, MOST_SECONDS) else "unheard"
    if await gateway.wait(request_id, 0) == APPROVE:
        return took, "stored"
    return took, "denied" if len(ana.notices) > told else "lost"


async def flood(clients=1000, state_bytes=300_000, seconds=15):
    """Each client registers again and again, and waits only when `Retry-After` tells it to."""
    _raise_file_limit()
    wire, statuses, accepted = question("#flood"), Counter(), []
    rows = [{"id": number, "text": "x" * 80} for number in range(state_bytes // 100)]
    wire["runtime"] |= {"thread_id": "THREAD", "state": {"rows": rows}}
    before, after = json.dumps(wire, separators=",:").encode().split(b"THREAD")

    async def client(number):
        while time.monotonic() < until:
            body = b"%b%d-%d%b" % (before, number, statuses.total(), after)
            url = gateway.url + REGISTER
            async with gateway.session.post(url, data=body, headers=HEADERS) as reply:
                statuses[reply.status] += 1
                said = await reply.json()
            if reply.ok:
                accepted.append(said["hitl_instance_id"])
            else:
                await asyncio.sleep(int(reply.headers["Retry-After"]))

    async with services.gateway(**UNPACED) as gateway:
        gateway.slack.add_channel("flood")
        cards = [await fresh_card(gateway) for _ in range(10)]
        until, clicks = time.monotonic() + seconds, []
        flooding = asyncio.gather(*map(client, range(clients)))
        for card in cards:
            await asyncio.sleep(seconds / (len(cards) + 2))
            clicks.append(await click(gateway, *card))
        await flooding
        peak, lost = peak_memory(gateway), 0
        for request_id in accepted:
            url = f"{gateway.url}/api/v1/sdk/hitl/{request_id}"
            async with gateway.session.get(url, headers=HEADERS) as reply:
                lost += not reply.ok
    return {"statuses": dict(statuses), "lost": lost, "peak_mb": peak, "clicks": clicks}


async def waiting(agents, idle_seconds=POLL_SECONDS, requests=100):
    """Agents in long polls, shared among some requests. All must be woken by their answers."""
    _raise_file_limit()

    async def agent(number):
        url = f"{gateway.url}/api/v1/sdk/hitl/{ids[number % requests]}"
        query = {"wait": POLL_SECONDS, "keep_alive": KEPT_SECONDS}
        patient = aiohttp.ClientTimeout(total=None)
        async with gateway.session.get(
            url, params=query, headers=HEADERS, timeout=patient
        ) as reply:
            return (await reply.json()).get("response") == APPROVE

    async with services.gateway(**UNPACED) as gateway:
        ids = [await gateway.register() for _ in range(requests)]
        card, polls = await fresh_card(gateway), []
        for number in range(agents):
            polls.append(asyncio.create_task(agent(number)))
            if number % 20 == 0:
                await asyncio.sleep(0.02)
        await asyncio.sleep(3)
        figures = {
            "idle_cpu_percent": await cpu_share(gateway, idle_seconds),
            "click": await click(gateway, *card),
            "waiting": sum(not each.done() for each in polls),
        }
        for request_id in ids:
            path = f"/api/v1/admin/requests/{request_id}/answer"
            await gateway.call("POST", path, ADMIN_TOKEN, json={"response": APPROVE})
        figures["woken"] = sum(await asyncio.gather(*polls))
        return figures | {"peak_mb": peak_memory(gateway)}


async def figures():
    flooded, few, many = await flood(), await waiting(1000), await waiting(10_000)
    peak, lost, clicks = flooded["peak_mb"], flooded["lost"], flooded["clicks"]
    click_ms, fates = [took for took, _ in clicks], Counter(fate for _, fate in clicks)
    accepted, shed = (flooded["statuses"].get(status, 0) for status in (200, 503))
    return [
        Figure(
            "1,000 clients register 300 KB states",
            [Sample("peak, MB", [peak]), Sample("a click meanwhile, ms", click_ms)],
            f"{lost} lost of {accepted:,}; {shed:,} shed; "
            f"clicks: {', '.join(f'{n} {fate}' for fate, n in fates.items())}, "
            f"the slowest in {max(click_ms):.0f} ms",
            "400 MB; none lost; every click stored in 3 s",
            peak < 400 and accepted > 0 and not lost and all(map(_is_in_time, clicks)),
        ),
        _waiting_figure(1000, few, "under 2%", few["idle_cpu_percent"] < 2),
        _waiting_figure(10_000, many, "a click within 3 s", _is_in_time(many["click"])),
    ]


def _is_in_time(clicked):
    took, fate = clicked
    return fate == "stored" and took < 3000


def _waiting_figure(agents, found, target, is_met):
    return Figure(
        f"{agents:,} agents wait",
        [
            Sample("idle CPU, % of a core", [found["idle_cpu_percent"]]),
            Sample("peak, MB", [found["peak_mb"]]),
            Sample("a click, ms", [found["click"][0]]),
        ],
        f"{found['waiting']:,} held, {found['woken']:,} woken",
        f"all held and woken; {target}",
        is_met and found["waiting"] == found["woken"] == agents,
    )


def _raise_file_limit():
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
