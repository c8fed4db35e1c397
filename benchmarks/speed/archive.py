"""Redis's memory over many allowed calls, and a search of an archive of a million events."""

import asyncio
import json
import uuid

from tests.support.harness import ADMIN_TOKEN, eventually

from . import services
from .calls import ARGS, CALLS, RESULT
from .figures import Figure, Sample
from .overload import peak_memory
from .races import CLIENTS

PREFIX = "{hgateway}:"
EVENTS, RARE, WINDOW = 1_000_000, 1000, 10_000
CONFIG = {
    **services.UNLIMITED,
    "rules": [{"name": "reads", "when": "values.max_count <= 100", "decide": services.APPROVE}],
}

# Adds copies of a call's event, of 20 tools, and one in `RARE` of another. No file lacks that one.
_COPY = """
local event, rare = ARGV[1], tonumber(ARGV[3])
for _ = 1, ARGV[2] do
  local seq = redis.call('HINCRBY', KEYS[1] .. ':state', 'seq', 1)
  local tool = seq % rare == 0 and 'git_blame' or 'tool_' .. seq % 20
  local copy = event:gsub('git_log', tool):gsub('shop', redis.sha1hex(seq):sub(1, 12))
  redis.call('XADD', KEYS[1], '*', 'event', copy, 'seq', seq)
end
"""


async def figures(calls, rounds):
    async with services.gateway(CONFIG, hgateway_archive="audit") as ours:
        await _call(ours, (tenth := max(WINDOW, calls // 10)) - WINDOW)
        early = await _most_memory(ours)
        await _call(ours, calls - tenth - WINDOW)
        late = await _most_memory(ours)
        samples = [Sample(f"{tenth:,} calls", [early]), Sample(f"{calls:,} calls", [late])]
        flat = Figure(
            "Redis's peak MB, without `call_id` markers",
            samples,
            f"{late - early:+.1f} MB",
            "flat",
            late < 1.2 * early,
        )
        await _fill(ours)
        search = Sample("hgateway", [await _search_seconds(ours) for _ in range(rounds)])
        measure = "CPU seconds to find one tool's calls among a million events"
        found = Figure(measure, [search], f"{search.median:.1f}", "under 5", search.median < 5)
        peak = peak_memory(ours)
        own = Sample("hgateway", [peak])
        return [flat, found, Figure("Peak MB", [own], f"{peak:.0f}", "under 200", peak < 200)]


async def _call(ours, count):
    """Make calls with a `call_id`, of which a tenth report a result."""
    numbers = iter(range(count))

    async def client():
        for number in numbers:
            tool = "git_log" if number % RARE else "git_blame"
            call = {"tool": tool, "args": ARGS, "attempt": "a", "call_id": uuid.uuid4().hex}
            reply = await ours.call("POST", CALLS, json=call)
            assert reply["verdict"] == "allow"
            if number % 10 == 0:
                await ours.call("POST", f"{CALLS}/{reply['id']}/result", json=RESULT)

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


async def _most_memory(ours):
    """Return the most MB that Redis's keys hold, but for markers, while a file's worth is made."""
    most = 0
    for _ in range(10):
        await _call(ours, WINDOW // 10)
        async with ours.redis.pipeline(transaction=False) as pipeline:
            async for key in ours.redis.scan_iter(count=10_000):
                if not key.startswith((PREFIX + "markers:", PREFIX + "expiries")):
                    pipeline.memory_usage(key, 0)
            most = max(most, sum(filter(None, await pipeline.execute())))
    return most / 1e6


async def _fill(ours):
    """Bring the audit up to a million events, no faster than the gateway seals them."""
    await ours.call("POST", CALLS, json={"tool": "git_log", "args": ARGS, "attempt": "a"})
    ((_, fields),) = await ours.redis.xrevrange(audit := PREFIX + "audit", count=1)

    async def has_room():
        return await ours.redis.xlen(audit) < 30_000

    for _ in range(int(fields["seq"]), EVENTS, 5000):
        await ours.redis.eval(_COPY, 1, audit, fields["event"], 5000, RARE)
        await eventually(has_room)
    await ours.call("POST", "/api/v1/admin/audit/seal", ADMIN_TOKEN, json={})


async def _search_seconds(ours):
    before = await ours.metric("process_cpu_seconds_total")
    async with ours.session.get(
        f"{ours.url}/api/v1/admin/decisions",
        params={"where": 'key == "git_blame"'},
        headers={"Authorization": f"Bearer {ADMIN_TOKEN}"},
    ) as reply:
        end = json.loads((await reply.read()).splitlines()[-1])
    assert end["complete"] and end["decisions"]
    return await ours.metric("process_cpu_seconds_total") - before
