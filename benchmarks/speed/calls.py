"""What a tool call costs when a rule allows it."""

import json
import uuid

from . import services
from .figures import Figure, Sample
from .races import throughput

CALLS = "/api/v1/sdk/calls"
ARGS = {"repo_path": "/srv/shop", "max_count": 10}
RESULT = {"ok": True, "summary": "Commit history: " + "x" * 400}
RULES = {
    **services.UNLIMITED,
    "rules": [
        {"name": "no-reset", "when": 'key == "git_reset"', "decide": {"decision": "reject"}},
        {
            "name": "reads",
            "when": 'key == "git_log" && values.max_count <= 100',
            "decide": {"decision": "approve"},
        },
        {
            "name": "commits",
            "when": 'key == "git_commit" && values.max_count <= 100',
            "decide": {"decision": "approve"},
            "budget": {"per": "1h", "count": 10**7},
        },
    ],
}


class Calling:
    """Gives `throughput` a call to make in place of a registration."""

    def __init__(self, service, tool="git_log"):
        self._service, self._tool = service, tool

    async def register(self):
        call = {"tool": self._tool, "args": ARGS, "server": "git", "attempt": uuid.uuid4().hex}
        reply = await self._service.call("POST", CALLS, json=call)
        assert reply["verdict"] == "allow"
        return reply["id"]


async def figures(rounds):
    async with services.gateway(RULES) as ours, services.bare() as bare:
        return [await _rate(ours, bare, rounds), await _bytes(ours)]


async def _rate(ours, bare, rounds):
    field = {"hgateway": Calling(ours), "bare handler": Calling(bare)}
    samples = [Sample(name, []) for name in field]
    for service in field.values():
        await throughput(service, 1)
    for _ in range(rounds):
        for sample, service in zip(samples, field.values(), strict=True):
            sample.values.append(await throughput(service, 3))
    share = samples[0].median / samples[1].median
    measure = "Calls that a rule allows, a second, 32 clients"
    return Figure(measure, samples, f"{share:.0%} of bare", "70%", share >= 0.7)


async def _bytes(ours, count=3000):
    async def stored():
        return sum([await ours.redis.memory_usage(key, 0) or 0 for key in await ours.redis.keys()])

    before = await stored()
    for _ in range(count):
        await ours.call("POST", f"{CALLS}/{await Calling(ours).register()}/result", json=RESULT)
    each = (await stored() - before) / count - len(json.dumps(ARGS, separators=(",", ":")))
    measure = "Redis bytes for such a call and its result, beyond its arguments"
    return Figure(measure, [Sample("hgateway", [each])], f"{each:.0f}", "under 500", each < 500)
