"""Agents that race for budgets and grants, bursts that people answer in bulk, and a failover."""

import asyncio
import itertools
import json
import uuid
from contextlib import suppress
from functools import partial

import aiohttp

from hgateway_sandbox.errors import Refused
from tests.support.callers import CALLS, allow
from tests.support.harness import ADMIN_TOKEN
from tests.support.servers import AGENT_KEY

from .ledger import Ledger

BUDGET, AMOUNT, USES, BURST = 100, 7, 5, 10
RULES = [
    allow('key == "tip"', "tips")
    | {"budget": {"per": "1d", "sum": "values.amount", "at_most": BUDGET, "by": "values.account"}},
    {
        "name": "restarts",
        "when": 'key.startsWith("restart-")',
        "grants": {"up_to": "1d", "uses": USES},
    },
]
DIGESTED = ("tip", "renew-")
"""The tools whose cards may share a digest."""

_CHANNEL = "#allowances"
_PAUSE_SECONDS = 3


class Allowances:
    """Calls the replicas directly. Each round has a tool or an account of its own."""

    def __init__(self, session, urls, slack, patience):
        self.ledger = Ledger()
        self._session, self._urls = session, itertools.cycle(urls)
        self._slack, self._patience = slack, patience
        self._numbers = itertools.count()
        slack.add_channel(_CHANNEL[1:], members=["ana"])

    async def keep_racing(self, is_over):
        async def rounds(play):
            while True:
                await self._in_time(play)
                if is_over():
                    return
                await asyncio.sleep(_PAUSE_SECONDS)

        await asyncio.gather(*map(rounds, (self._budget, self._grant, self._digest)))

    async def across(self, failover):
        """Collect approvals and spend a budget while Redis's replica is cut off, then promote it.

        Whatever is allowed in between is forgotten, and would be allowed again.
        """

        async def play(number):
            calls = [_call(f"wire-{number}-{n}", {}) for n in range(4)]
            await asyncio.gather(*map(self._approve, calls))
            await failover.cut()
            before = [self._collect(each, each["tool"], "before") for each in calls]
            racing = asyncio.gather(*before, self._budget(number))
            await asyncio.wait([racing], timeout=_PAUSE_SECONDS)
            await failover.promote()
            after = [self._collect(each, each["tool"], "after") for each in calls]
            await asyncio.gather(racing, *after, self._budget(number))
            self._expect(each["tool"] for each in calls)
            self.ledger.seen["approvals raced for across a failover"] += len(calls)

        await self._in_time(play)

    async def read_audit(self):
        ledger, admin = self.ledger, "/api/v1/admin/audit"
        await self._send("POST", f"{admin}/seal", {}, ADMIN_TOKEN)
        *_, ledger.verification = await self._send("GET", f"{admin}/verify", None, ADMIN_TOKEN)
        *ledger.events, end = await self._send("GET", admin, None, ADMIN_TOKEN)
        if not (end.get("complete") and ledger.verification.get("complete")):
            ledger.verification["problems"] = [f"it cannot be read whole: {end}"]
        ledger.seen["audit events"] = len(ledger.events)
        ledger.seen["sealed files"] = ledger.verification.get("files", 0)

    async def _in_time(self, play):
        number = next(self._numbers)
        try:
            await asyncio.wait_for(play(number), self._patience)
        except TimeoutError:
            self.ledger.unfinished.append(f"round {number} of {play.__name__} did not end")

    async def _budget(self, number):
        account = f"budget-{number}"
        self.ledger.limits[account] = BUDGET
        calls = [_call("tip", {"account": account, "amount": AMOUNT}) for _ in range(20)]
        for call in calls[::2]:
            del call["call_id"]
        await asyncio.gather(*(self._try(each, account, AMOUNT) for each in calls))
        self._expect([account])
        self.ledger.seen["budgets raced for"] += 1

    async def _grant(self, number):
        account, first = f"grant-{number}", _call(tool := f"restart-{number}", {})
        self.ledger.limits[account] = USES

        async def give():
            person = self._newcomer()
            await person.click(await self._card(tool), "Allow for…")
            await person.wait_for_modal("without asking", within=3)
            self.ledger.limits[tool] = 1
            await person.submit()

        await self._until_done(asyncio.ensure_future(self._collect(first, tool)), give)
        await asyncio.gather(*(self._try(_call(tool, {}), account) for _ in range(2 * USES)))
        self._expect([tool, account])
        self.ledger.seen["grants raced for"] += 1

    async def _digest(self, number):
        """Have people approve the even hosts of a burst, and reject the odd ones."""
        tool, answers = f"renew-{number}", itertools.cycle(["Approve", "Reject"])
        due = {f"host-{number}-{n}": next(answers) for n in range(BURST)}

        def chosen(answer, text):
            """Say whether that text shows a host for this answer, and note any approval."""
            hosts = [host for host in due if host in text and due[host] == answer]
            self.ledger.limits |= dict.fromkeys(hosts * (answer == "Approve"), 1)
            return bool(hosts)

        async def answer_some():
            answer = next(answers)
            for message in self._messages(tool):
                person, shown = self._newcomer(), message.snapshot()
                if "Approve" in shown.buttons and chosen(answer, shown.text):
                    await person.click(shown, answer)
                elif "Review…" in shown.buttons and " waiting" in shown.text:
                    await person.click(shown, "Review…")
                    form = await person.wait_for_modal("Answer", within=3)
                    if ticks := _ticks(form, partial(chosen, answer)):
                        await person.submit(ticks | {"Answer": answer})
                        self.ledger.seen["bulk answers"] += 1

        calls = {host: _call(tool, {"host": host}) for host in due}
        racers = [self._collect(call, host) for host, call in calls.items() for _ in range(2)]
        await self._until_done(asyncio.gather(*racers), answer_some)
        self._expect(host for host in due if due[host] == "Approve")

    async def _approve(self, call):
        """Have a call approved while no attempt is there to collect it."""
        (status,) = await self._send("POST", CALLS, call | {"attempt": "asking"})
        path = f"/api/v1/admin/requests/{status['id']}/answer"
        self.ledger.limits[call["tool"]] = 1
        await self._send("POST", path, {"response": {"decision": "approve"}}, ADMIN_TOKEN)

    async def _collect(self, call, account, attempt=None):
        attempt = attempt or uuid.uuid4().hex
        while await self._try(call, account, attempt=attempt, wait=2) == "pending":
            pass

    async def _try(self, call, account, amount=1, attempt=None, wait=0):
        body = call | {"attempt": attempt or uuid.uuid4().hex}
        (status,) = await self._send("POST", f"{CALLS}?wait={wait}", body)
        if status["verdict"] == "allow":
            self.ledger.effects.append((account, amount, status["id"]))
            self.ledger.seen["effects"] += 1
        return status["verdict"]

    async def _send(self, method, path, body, token=AGENT_KEY):
        """Send to one replica after another until one answers, and return its lines of JSON."""
        headers = {"Authorization": f"Bearer {token}"}
        while True:
            with suppress(aiohttp.ClientError):
                url = next(self._urls) + path
                async with self._session.request(method, url, json=body, headers=headers) as reply:
                    text = await reply.text()
                if reply.status < 500:
                    assert reply.ok, text
                    return [*map(json.loads, text.splitlines())]
            await asyncio.sleep(0.5)

    def _expect(self, accounts):
        used = {account for account, *_ in self.ledger.effects}
        self.ledger.unfinished += [
            f"{each} allowed nothing" for each in accounts if each not in used
        ]

    async def _until_done(self, waiting, act):
        """Have people act again and again, since Slack may lose a form, until the agents know."""
        try:
            while not (await asyncio.wait([waiting], timeout=1))[0]:
                with suppress(TimeoutError, Refused):
                    await act()
            await waiting
        finally:
            waiting.cancel()

    async def _card(self, tool):
        return (await self._slack.until(lambda: self._messages(tool), 3))[0]

    def _messages(self, tool):
        named = (f" {tool}?", f": {tool}\n")
        found = self._slack.messages(_CHANNEL)
        return [each for each in found if any(name in f"{each.fallback}\n" for name in named)]

    def _newcomer(self):
        self._slack.add_user(name := f"a{next(self._numbers):06d}")
        return self._slack.person(name)


def _call(tool, args):
    features = {"routing": {"primary": {"channels": [_CHANNEL]}}}
    return {"tool": tool, "args": args, "call_id": uuid.uuid4().hex, "features": features}


def _ticks(form, is_chosen):
    """Return the boxes to tick in a digest's form. One request alone has its values above."""
    lists = {
        form.read(block["label"]): [form.read(each["text"]) for each in block["element"]["options"]]
        for block in form.input_blocks
        if block["element"]["type"] == "checkboxes"
    }
    above = form.text if sum(map(len, lists.values())) == 1 else ""
    ticked = {name: [e for e in labels if is_chosen(above + e)] for name, labels in lists.items()}
    return {name: labels for name, labels in ticked.items() if labels}
