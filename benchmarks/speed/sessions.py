"""What a session adds to the cost of an allowed call."""

import asyncio
import uuid

from . import calls, services
from .cpu import CALLS_EACH, CLIENTS, cost
from .figures import Figure, Sample

APPROVE = {"decision": "approve"}
AGENT = services.UNLIMITED["agents"]["default"]
SESSION = {"always": ["@acme.example"], "trust": {"contacts": "output.map(c, c.email)"}}
WITHOUT, WITH = 'values.to.endsWith("@else.example")', 'known(values.to) && ran("fetch") == 0'
FOUND = [{"email": "contact-7@else.example"}]
MESSAGES, CONTACTS = 100, 1000


def _config(when, **agent):
    rules = [
        {"name": "contacts", "when": 'key == "contacts"', "decide": APPROVE},
        {"name": "send", "when": f'key == "send" && {when}', "decide": APPROVE},
    ]
    return {"agents": {"default": AGENT | agent}, "rules": rules}


async def _allowed(gateway, session, tool, output=None, **args):
    call = {"tool": tool, "args": args, "session": session, "attempt": uuid.uuid4().hex}
    reply = await gateway.call("POST", calls.CALLS, json=call | {"call_id": call["attempt"]})
    assert reply["verdict"] == "allow"
    if output:
        result = {"ok": True} | ({"output": output} if reply["wants_output"] else {})
        await gateway.call("POST", f"{calls.CALLS}/{reply['id']}/result", json=result)


async def _fill(gateway, session):
    for number in range(MESSAGES):
        text = f"Please write to person-{number}@else.example about the plans. " * 5
        await gateway.call("POST", f"/api/v1/sdk/sessions/{session}/messages", json={"text": text})
    found = [{"email": f"contact-{number}@else.example"} for number in range(CONTACTS)]
    await _allowed(gateway, session, "contacts", found)


def _load(gateway, tool, output):
    async def client(session):
        for _ in range(CALLS_EACH):
            await _allowed(gateway, session, tool, output, to="contact-7@else.example")

    async def load():
        await asyncio.gather(*(client(f"chat-{number}") for number in range(CLIENTS)))
        return CLIENTS * CALLS_EACH

    return load


async def figures(rounds):
    """Compare the CPU time of two gateways, each with its Redis, in turn."""
    async with (
        services.gateway(_config(WITH, session=SESSION)) as kept,
        services.gateway(_config(WITHOUT)) as plain,
    ):
        for number in range(CLIENTS):
            await _fill(kept, f"chat-{number}")
        field = {"with a session": kept, "without": plain}
        return [
            await _compared("an allowed call", field, rounds, "send", None),
            await _compared(
                "an allowed call and its result", field, rounds, "send", {"sent": True}
            ),
            await _compared("a trusted tool's call and result", field, rounds, "contacts", FOUND),
        ]


async def _compared(what, field, rounds, *call):
    samples = [Sample(name, []) for name in field]
    for sample in samples * (rounds + 1):
        gateway = field[sample.label]
        pids = gateway.replica.process.pid, (await gateway.redis.info())["process_id"]
        sample.values.append(await cost(_load(gateway, *call), *pids))
    # The first round warms up.
    samples = [Sample(each.label, each.values[1:]) for each in samples]
    ratio = samples[0].median / samples[1].median
    return Figure(f"CPU for {what}, ms", samples, f"{ratio:.2f} times", "1.5 times", ratio <= 1.5)
