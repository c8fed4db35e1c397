"""Many like requests at once, with Slack's real limits and the gateway's pacing."""

import asyncio
import time

from tests.support.digests import answer_page, review
from tests.support.harness import eventually

from . import services
from .figures import Figure, Sample
from .services import APPROVE, question

COUNT, CLIENTS = 600, 16


async def figures():
    async with services.gateway() as gateway:
        slack, numbers, ids = gateway.slack, iter(range(COUNT)), []
        slack.enforce_rate_limits = True

        async def client():
            for number in numbers:
                ids.append(await gateway.register(question(prompt=f"Refund order {number}?")))

        async def all_posted():
            await asyncio.sleep(0.1)
            return await gateway.metric("hgateway_events_total", event="posted") >= COUNT

        began = time.perf_counter()
        await asyncio.gather(*(client() for _ in range(CLIENTS)))
        await eventually(all_posted, within=2 * COUNT)
        answerable = time.perf_counter() - began

        ana, taps = slack.person("ana"), 0
        for message in slack.messages("#ops"):
            taps += 1
            if "Approve" in message.buttons:
                await ana.click(message, "Approve")
                continue
            await review(ana, message)
            while ana.modal.inputs:
                await answer_page(slack, ana, "Approve")
                # Tick all, Approve and Send.
                taps += 3
        answered = time.perf_counter() - began
        assert [await gateway.wait(each, 0) for each in ids] == [APPROVE] * COUNT
        messages = len(slack.messages("#ops"))
    samples = [
        Sample("from the first until all are in Slack, s", [answerable]),
        Sample("until a script has approved them all there, s", [answered]),
    ]
    result, met = f"{messages} messages, {taps} taps", answerable <= 15 and messages <= 20
    return [Figure(f"{COUNT} like requests at once", samples, result, "15 s, 20 messages", met)]
