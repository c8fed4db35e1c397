import asyncio
import json
import time
from datetime import UTC, datetime

import pytest

import hgateway_sdk as hg
from tests.routing.store.snapshots import migrate_again
from tests.support.admin import APPROVE, REJECT, hgateway, write

HOUR, DAY = 3600, 86400


async def written_by_the_first_release(gateway, times, seconds=60):
    """A question asked at each time and approved at once, in the audit and in no counter."""
    keyspace = gateway.core.keyspace
    async with keyspace.redis.pipeline(transaction=False) as pipeline:
        for at in times:
            about = {"at": at, "request": f"hitl_{at}", "agent": "default", "key": "old"}
            answer = {"source": "human", "response": APPROVE, "refusal": False, "seconds": seconds}
            events = {"event": "registered", "terms": {}}, {"event": "resolved", **answer}
            for n, event in enumerate(events):
                fields = {"event": json.dumps(about | event)}
                pipeline.xadd(keyspace.key("audit"), fields, f"{int(at * 1000)}-{n}")
        await pipeline.delete(keyspace.key("counted")).execute()


def moment(at):
    return datetime.fromtimestamp(at, UTC)


async def test_they_come_from_counters_and_not_from_the_audit(idle_gateway, admin):
    write("""
    rules:
      - {name: small, when: 'key == "pay"', decide: {decision: approve}}
      - {name: routed, when: 'key == "ship"', channels: "#ops"}
    """)
    gateway = await idle_gateway.start()
    await gateway.ask(key="pay")
    await gateway.http.post("/api/v1/sdk/calls", json={"tool": "pay", "args": {}, "attempt": "a"})
    await admin.post(await gateway.ask(key="ship"), "answer", response=REJECT)
    await gateway.core.keyspace.redis.delete(gateway.core.keyspace.key("audit"))

    pay, ship = json.loads((await hgateway("stats", "--json")).out)
    assert (pay["asked"], pay["by_rule"], pay["rule_share"]) == (2, 2, 1)
    assert (pay["rules"], ship["rules"], ship["by_admin"]) == ({"small": 2}, {"routed": 1}, 1)


async def test_a_choice_of_the_agents_own_is_no_approval(gateway, admin, slack):
    choices = [hg.Choice(key, key.title()) for key in ("approve", "reject", "later")]
    for label in ("Approve", "Later", "Later", "Reject"):
        request_id = await gateway.ask(hg.BinaryApprovalContent(f"{time.time_ns()}?", choices))
        prompt = (await gateway.core.store.get(request_id)).content.prompt
        await slack.person("ana").click(await slack.wait_for_message("#ops", prompt), label)
    (ship,) = (await admin.get("stats")).json()["keys"]
    assert (ship["answered"], ship["approval_rate"]) == (4, 0.25)


@pytest.mark.parametrize("is_asked_first", [True, False])
async def test_what_came_before_the_counters_is_counted_once(gateway, is_asked_first):
    await written_by_the_first_release(gateway, [time.time() - n * HOUR for n in range(300, 0, -1)])
    if is_asked_first:
        await gateway.ask(key="old")
    await asyncio.gather(*(migrate_again(gateway) for _ in range(3)))
    await gateway.ask(key="old")
    (old,) = await gateway.core.statistics.between(None, None)
    assert (old.asked, old.answered, old.approval_rate) == (301 + is_asked_first, 300, 1)
    assert old.median_seconds == pytest.approx(60, rel=0.05)


async def test_any_span_of_time_is_counted_exactly(gateway):
    now = int(time.time())
    times = list(range(now - 40 * DAY, now, 5 * HOUR + 7))
    await written_by_the_first_release(gateway, times)
    await migrate_again(gateway)
    midnight = now // DAY * DAY
    edges = [times[0], times[3], midnight - 3 * DAY, times[-9], times[-9] + 1, times[-1], now + DAY]
    for since in edges:
        for until in (each for each in edges if each > since):
            found = await gateway.core.statistics.between(moment(since), moment(until))
            assert sum(each.asked for each in found) == sum(since <= at < until for at in times)


async def test_charts_get_a_figure_for_every_period(gateway):
    start = int(time.time()) // DAY * DAY - 2 * DAY
    await written_by_the_first_release(gateway, [start - 9 * DAY, start, start + 1, start + HOUR])
    await migrate_again(gateway)
    days = await gateway.core.statistics.latest(7, "day")
    hours = await gateway.core.statistics.latest(100, "hour")
    assert (len(days.periods), days.periods[moment(start)].asked, days.total.asked) == (7, 3, 3)
    assert [hours.periods[moment(start + n * HOUR)].asked for n in range(3)] == [2, 1, 0]
    assert (await gateway.core.statistics.latest(7, "day", lambda _, key: key != "old")).keys == []
