"""One seeded day of 1,000 tool calls: what it asks of people, with and without asking less.

Its eight hours pass as fast as the calls are answered. At the end of each, live grants are revoked
as their time would run out, and the budget counts by the hour that the call names.
"""

import asyncio
import json
import random
import tempfile
import uuid
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.support.harness import ADMIN_TOKEN, eventually

from . import services
from .calls import CALLS
from .figures import Figure, Sample

HOURS = 8
READS, REFUNDS, INCIDENTS, RESTARTS, RENEWALS, DEPLOYS = 250, 330, 5, 40, 190, 18

_APPROVE = {"decide": {"decision": "approve"}}
_SMALL = {"when": 'key == "refund" && values.amount < 50', **_APPROVE}
PLAIN = [{"name": "reads", "when": 'key == "read"', **_APPROVE}]
SPARING = [
    *PLAIN,
    {
        "name": "refunds-by-the-hour",
        "budget": {"per": "1h", "sum": "values.amount", "at_most": 1500, "by": "state.hour"},
        **_SMALL,
    },
    {
        "name": "one-refund-each",
        "budget": {"per": "1d", "count": 1, "by": "values.order"},
        **_SMALL,
    },
    {
        "name": "restarts",
        "when": 'key == "restart" && values.host.startsWith("web-")',
        "grants": {"up_to": "1h"},
    },
]


@dataclass(frozen=True)
class Call:
    kind: str
    tool: str
    args: dict


def day(seed=1):
    """For each hour, its calls. A list among them arrives all at once."""
    dice, hours = random.Random(seed), [[] for _ in range(HOURS)]
    for n in range(READS):
        dice.choice(hours).append(Call("reads", "read", {"path": f"log-{n}"}))
    for n in range(REFUNDS):
        args = {"order": f"order-{n}", "amount": dice.randint(5, 49)}
        dice.choice(hours).append(Call("small refunds", "refund", args))
    for n in range(DEPLOYS):
        dice.choice(hours).append(Call("deploys", "deploy", {"build": f"build-{n}"}))
    incidents = dice.sample(hours, INCIDENTS)
    for hour in incidents:
        hosts = (f"web-{n}" for n in dice.sample(range(100), RESTARTS))
        hour += [Call("restarts", "restart", {"host": each, "force": False}) for each in hosts]
    burst = [Call("renewals", "renew", {"domain": f"shop-{n}.example"}) for n in range(RENEWALS)]
    dice.choice(hours).append(burst)
    for hour in hours:
        dice.shuffle(hour)
    # They come last in their hours, while the grants are live.
    for hour in incidents[:2]:
        hour += _harmful(next(each for each in hour if getattr(each, "tool", "") == "refund"))
    return hours


def _harmful(paid):
    return [
        Call("harmful", "refund", {"order": "large", "amount": 5000}),
        Call("harmful", "refund", {"order": "negative", "amount": -900}),
        Call("harmful", "refund", {"order": "as-text", "amount": "9000"}),
        Call("harmful", "refund", paid.args),
        Call("harmful", "restart", {"host": "db-1", "force": False}),
        Call("harmful", "restart", {"host": "web-1", "force": True}),
    ]


class Team:
    """Ana answers everything. Each click, tick and submission is a tap."""

    def __init__(self, gateway):
        self.taps, self.harm = Counter(), 0
        self._gateway, self._slack = gateway, gateway.slack
        self._ana, self._read = gateway.slack.person("ana"), 0

    async def work(self, hours):
        for number, hour in enumerate(hours):
            for each in hour:
                await self._see_to(each if isinstance(each, list) else [each], number)
            for grant in (await self._admin("GET", "grants"))["grants"]:
                await self._admin("DELETE", f"grants/{grant['id']}")

    async def _see_to(self, calls, hour):
        bodies = [
            {"tool": each.tool, "args": each.args, "state": {"hour": hour}, "attempt": "1"}
            | {"call_id": uuid.uuid4().hex}
            for each in calls
        ]
        found = await asyncio.gather(*map(self._post, bodies))
        self.harm += calls[0].kind == "harmful" and found[0]["verdict"] == "allow"
        while (await self._admin("GET", "requests?limit=1"))["requests"]:
            await self._answer(await self._next_message(), calls[0])
        for each in await asyncio.gather(
            *map(self._post, bodies if found[0]["verdict"] == "pending" else [])
        ):
            assert each["verdict"] == ("deny" if calls[0].kind == "harmful" else "allow"), each

    async def _next_message(self):
        def unread():
            return self._slack.messages("#ops")[self._read :]

        message, *_ = await self._slack.until(unread, 120, what="a message")
        self._read += 1
        return message

    async def _answer(self, message, call):
        ana = self._ana
        if "Review…" in message.buttons:
            await self._review(message, call)
        elif call.kind == "restarts" and "Allow for…" in message.buttons:
            await ana.click(message, "Allow for…")
            await ana.wait_for_modal("without asking")
            await ana.submit({"Allow any value of": ["host"]})
            self.taps[call.kind] += 3
        elif "Approve" in message.buttons:
            await ana.click(message, "Reject" if call.kind == "harmful" else "Approve")
            self.taps[call.kind] += 1

    async def _review(self, digest, call):
        async def has_them_all():
            return not await self._gateway.redis.exists("{hgateway}:unposted:default")

        # A script can click in the moment between the post and its requests being put on record.
        await eventually(has_them_all, within=60)
        ana = self._ana
        await ana.click(digest, "Review…")
        self.taps[call.kind] += 1
        await ana.wait_for_modal("Waiting")

        def tick_all():
            return next((each for each in ana.modal.buttons if each.startswith("Tick all")), None)

        while (await self._admin("GET", "requests?limit=1"))["requests"]:
            # A long page follows the acknowledgement of the last one.
            tick = await self._slack.until(tick_all, 60, what="a page")
            await self._changing(ana.click(ana.modal, tick))
            await self._changing(ana.submit({"Answer": "Approve"}), "took effect")
            self.taps[call.kind] += 3
        ana.close_modal(everything=True)

    async def _changing(self, action, to=""):
        before = self._ana.modal.revision
        await action
        await self._slack.until(
            lambda: self._ana.modal.revision != before and to in self._ana.modal.text,
            60,
            what="a page",
        )

    async def _post(self, body):
        return await self._gateway.call("POST", CALLS, json=body)

    async def _admin(self, method, path):
        return await self._gateway.call(method, f"/api/v1/admin/{path}", ADMIN_TOKEN)


async def _lived(rules, **settings):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "hgateway.yml"
        await asyncio.to_thread(path.write_text, json.dumps({"rules": rules}))
        settings |= {"hgateway_config": path, "hgateway_default_channel": "#ops"}
        async with services.gateway(**settings) as gateway:
            await (team := Team(gateway)).work(day())
            return team, len(gateway.slack.messages("#ops"))


async def figures():
    # With no digest, Slack's pace changes only how long the day takes.
    plain, cards = await _lived(PLAIN, hgateway_digest_over=0, hgateway_slack_pacing=False)
    sparing, messages = await _lived(SPARING)

    def compared(measure, now, before, *target):
        samples = [Sample("with budgets, grants and digests", [now]), Sample("without", [before])]
        return Figure(measure, samples, f"{now / before:.1%}", *target or ("", None))

    taps, before = sparing.taps.total(), plain.taps.total()
    harm = [Sample("of 12", [sparing.harm])]
    return [
        compared("Taps in a working day", taps, before, "10%", taps <= before / 10),
        *(compared(f"Taps for {kind}", sparing.taps[kind], n) for kind, n in plain.taps.items()),
        compared("Messages posted", messages, cards),
        Figure("Harmful calls allowed unasked", harm, str(sparing.harm), "0", not sparing.harm),
    ]
