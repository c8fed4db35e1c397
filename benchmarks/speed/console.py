"""The console's pages on a crowded gateway and on a quiet one, and a click during a long search."""

import asyncio
import html
import re
import time
from contextlib import AsyncExitStack
from urllib.parse import urlencode

import aiohttp

from tests.server.console.support import link_for
from tests.support.harness import eventually
from tests.support.past import write_past
from tests.support.servers import free_port

from . import loads, services
from .figures import Figure, Sample

CONFIG = {
    "operators": [{"name": "owners", "role": "admin", "users": ["ana@example.com"]}],
    "rules": [{"name": "lookups", "when": 'key == "find"', "decide": services.APPROVE}],
}
# No call is for this much, so it has to read them all.
FRUITLESS = 'key == "refund" && values.amount > 1e9'
PREFIX = "hgateway"

# Copies one open request, with its place in every index. Registering each would take minutes.
_COPY = """
local prefix, original, first, last = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local record = redis.call('HGET', prefix .. 'request:' .. original, 'record')
for number = first, last do
  local id = string.format('hitl_f%023x', number)
  local copy = record:gsub(original, id)
  redis.call('HSET', prefix .. 'request:' .. id, 'version', 1, 'record', copy)
  for _, part in ipairs({'content:', 'state:', 'history:'}) do
    redis.call('COPY', prefix .. part .. original, prefix .. part .. id)
  end
  for at = 5, #ARGV, 3 do
    -- An index whose scores are 0 sorts by its members.
    local score = ARGV[at + 2] + 0 == 0 and 0 or ARGV[at + 2] + number / 1e6
    redis.call('ZADD', ARGV[at], score, (ARGV[at + 1]:gsub(original, id)))
  end
end
"""


async def _seed(gateway, requests, events):
    """Fill the gateway, and return the id of an open request."""
    redis, places = gateway.redis, []
    await redis.config_set("appendonly", "no")
    await write_past(redis, PREFIX, events)
    request_id = await gateway.posted()
    await eventually(lambda: gateway.metric("hgateway_events_total", event="posted"))
    async for key in redis.scan_iter(_type="zset", count=10_000):
        if ":lane:" not in key and ":queue:" not in key:
            for member, score in await redis.zrange(key, 0, -1, withscores=True):
                places += [key, member, score] if request_id in member else []
    for first in range(1, requests, 2000):
        span = first, min(first + 1999, requests - 1)
        await redis.eval(_COPY, 0, f"{{{PREFIX}}}:", request_id, *span, *places)
    assert await gateway.metric("hgateway_requests", stage="pending") == requests
    return request_id


class _Visitor:
    def __init__(self, gateway, session, request_id):
        self.gateway, self.session, self.request_id = gateway, session, request_id

    async def get(self, path):
        async with self.session.get(self.gateway.url + path.format(self.request_id)) as reply:
            assert reply.status == 200, await reply.text()
            return await reply.text()

    async def milliseconds(self, path):
        began = time.perf_counter()
        await self.get(f"/console{path}")
        return (time.perf_counter() - began) * 1000

    async def search(self):
        """Search as the page's script does, and return the seconds between progress updates."""
        path, steps = f"/console/decisions/rows?{urlencode({'where': FRUITLESS})}", []
        while path:
            began, page = time.perf_counter(), await self.get(path)
            steps.append(time.perf_counter() - began)
            more = re.search(r'data-more="([^"]+)"', page)
            assert "<progress" in page or not more
            path = more and html.unescape(more[1])
        return steps


async def _visitor(stack, requests, events):
    port = free_port()
    settings = {"port": port, "hgateway_public_url": f"http://127.0.0.1:{port}", **loads.UNPACED}
    gateway = await stack.enter_async_context(services.gateway(CONFIG, **settings))
    request_id = await _seed(gateway, requests, events)
    jar = aiohttp.CookieJar(unsafe=True)
    session = await stack.enter_async_context(aiohttp.ClientSession(cookie_jar=jar))
    async with session.post(await link_for(gateway.slack, "ana")) as reply:
        assert f"{requests:,} waiting" in await reply.text()
    return _Visitor(gateway, session, request_id)


async def figures(count, rounds):
    pages = {
        "Inbox": "",
        "Inbox, filtered": "?key=ship",
        "Request": "/requests/{}",
        "Overview": "/overview",
        "Decisions": "/decisions",
        "Rules": "/rules",
    }
    async with AsyncExitStack() as stack:
        few, many = await _visitor(stack, 100, 100), await _visitor(stack, count, 10 * count)
        found = []
        for name, path in pages.items():
            crowded, quiet = Sample(f"{count:,} open", []), Sample("100 open", [])
            for _ in range(6 * rounds):
                crowded.values.append(await many.milliseconds(path))
                quiet.values.append(await few.milliseconds(path))
            found.append(_compared(f"{name} (ms)", crowded, quiet))

        idle, busy = Sample("with no search", []), Sample("during a search", [])
        for _ in range(6 * rounds):
            idle.values.append(await loads.click_latency(many.gateway))
        search = asyncio.create_task(many.search())
        while not search.done():
            busy.values.append(await loads.click_latency(many.gateway))
        steps = search.result()
    progress = Sample(f"a search of {10 * count:,} events", steps)
    return [
        *found,
        _compared("Click to wake-up (ms)", busy, idle),
        Figure("Seconds between progress", [progress], f"{sum(steps):.0f} s in all", "", None),
    ]


def _compared(measure, one, other):
    ratio = one.median / other.median
    return Figure(measure, [one, other], f"{ratio:.2f} times", "at most 2", ratio <= 2)
