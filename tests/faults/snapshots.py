"""Writes the snapshot of stored data for the current format: `python -m tests.faults.snapshots`.

No worker runs, so every job that the requests give rise to is still waiting.
"""

import asyncio
import json
import tempfile
from dataclasses import replace
from pathlib import Path

from redis.asyncio import Redis

from hgateway_routing.jobs.queues import Queues
from hgateway_routing.request import events
from hgateway_routing.request.base import Responder
from hgateway_routing.request.records import FORMAT, Request, request_id
from hgateway_routing.request.schedule import SLACK
from hgateway_routing.request.terms import ApproverList, Terms
from hgateway_routing.store.keyspace import Keyspace
from hgateway_routing.store.requests import Retention, Store
from hgateway_sandbox import Sandbox
from hgateway_sdk._content_base import content_from_wire
from hgateway_sdk._wire import Pickup, Question, content_digest
from hgateway_server.manifest import manifest
from tests.support.servers import ROOT, redis_server

DATA = ROOT / "tests/data"
THEN, CENTURY = 1_750_000_000.25, 100 * 365 * 86400
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}


def lives(slack):
    """For each name: the request's terms, its other fields, and what has happened to it."""
    ana = Responder(id=slack.user("ana").id, name="Ana")
    ops, direct = slack.channel("#ops").id, slack.channel("@ben").id
    began, answered = events.PostBegan(0, ops), events.Answered(ana, APPROVE, "Looks right")
    posted = [began, events.CardSeen(ops, "", up_to_date=True)]
    decided, moved = [*posted, answered], events.DeliveryMoved
    lapsing = {"period": 60, "default_response": REJECT}
    escalating = {"period": 60, "escalates": True, "secondary": ("#general",)}
    quorum = {
        "required": 2,
        "shortlists": (ApproverList(users=("ana@example.com",), groups=("finance-leads",)),),
        "requesters": ("cho@example.com",),
        "rules": ("two-people",),
        "notes": ("A rule could not be evaluated.",),
    }
    forwarded = [
        events.Forwarded(ana, "@ben@example.com", "Yours?"),
        events.PostBegan(1, direct, slack.user("ben").id),
        events.CardSeen(direct, ""),
    ]
    failed = moved("failed", "thread not found or not permitted")
    return {
        "unposted": ({}, {}, []),
        "mid-post": ({}, {}, [began, events.CardUncertain(0)]),
        "duplicated": ({}, {}, [*posted, events.CardSeen(ops, "")]),
        "skipped": (
            {"primary": ("#ops", f"#{ops.lower()}")},
            {},
            [*posted, replace(began, card=1)],
        ),
        "rerouted": ({"primary": ("#gone",)}, {}, [events.CardFailed(0, "archived", "#alerts")]),
        "forwarded": ({}, {}, [*posted, *forwarded]),
        "voted": (quorum, {}, decided),
        "reminding": ({"remind_every": 60}, {}, [*posted, events.Tick()]),
        "not-due": (lapsing | {"period": CENTURY}, {}, posted),
        "overdue": (lapsing, {}, posted),
        "escalated": (escalating, {}, [*posted, events.Tick()]),
        "changed": ({}, {}, [*posted, events.Reregistered("another", Pickup())]),
        "watched": ({}, {"watched": True}, posted),
        "to-push": ({}, {"pickup": Pickup(envelope=True)}, decided),
        "to-fetch": ({}, {"pickup": Pickup(envelope=True, fetch=True)}, decided),
        "to-claim": ({}, {"pickup": Pickup(envelope=True, queue="main")}, decided),
        "sent": ({}, {}, [*decided, moved("sent")]),
        "sent-again": ({}, {}, [*decided, moved("sent"), events.AnswerMissed(0)]),
        "delivered": ({}, {}, [*decided, moved("delivered")]),
        "superseded": ({}, {}, [*decided, moved("superseded", "the thread has moved on")]),
        "failed": ({}, {}, [*decided, failed]),
        "timed-out": (lapsing, {}, [*posted, events.Tick()]),
        "by-rule": ({"decision": APPROVE, "rules": ("small",)}, {}, []),
        "by-admin": ({}, {}, [*posted, events.AdminAnswered(REJECT, "No")]),
        "withdrawn": ({}, {}, [*posted, events.Withdrawn("agent", "No longer needed")]),
    }, posted


async def take(redis):
    keyspace = Keyspace(redis, "hgateway")
    store = Store(keyspace, Retention(CENTURY, CENTURY), lambda _: None)
    samples = [json.loads(line) for line in (DATA / "wire-samples.jsonl").read_text().splitlines()]
    named, posted = lives(Sandbox(manifest()))
    plans = [(name, samples[0], *life) for name, life in named.items()]
    plans += [(each["request"]["hitl_key"], each, {}, {}, posted) for each in samples]
    requests, cards = {}, 0
    for name, sample, terms, fields, happenings in plans:
        question, wire = Question("review:1", name, 1, "call-1"), sample["request"]["content"]
        request = Request(
            id=request_id("shop", f"thread-{name}", question),
            agent="shop",
            thread_id=f"thread-{name}",
            question=question,
            run_id="run-1",
            node="review",
            content=content_from_wire(wire),
            digest=content_digest(wire),
            terms=Terms(**{"primary": ("#ops",), **terms}),
            created_at=THEN,
            **fields,
        )
        await store.create(request, {"name": name}, None)
        for event in happenings:
            if isinstance(event, events.CardSeen):
                event = replace(event, ts=f"{THEN + (cards := cards + 1):.6f}")
            now = THEN + (61 if isinstance(event, events.Tick) else 1)
            await store.apply(replace(await store.load(request.id), now=now), event)
        meaning = (await store.get(request.id)).model_dump(mode="json")
        requests[name] = {"meaning": meaning, "a_valid_response": sample["a_valid_response"]}
    # A job whose worker died with it, and whose lease has run out.
    await Queues(keyspace, lease_seconds=600).claim(SLACK, 1)
    await redis.delete(*await redis.keys(keyspace.key("hold", "*")))
    keys = {key: await _dump(redis, key) for key in sorted(await redis.keys())}
    return {"format": FORMAT, "requests": requests, "keys": keys}


async def _dump(redis, key):
    kind, lifetime = await redis.type(key), await redis.pttl(key)
    read = {
        "string": lambda: redis.get(key),
        "hash": lambda: redis.hgetall(key),
        "list": lambda: redis.lrange(key, 0, -1),
        "zset": lambda: redis.zrange(key, 0, -1, withscores=True),
        "stream": lambda: redis.xrange(key),
    }
    value = await read[kind]()
    return {kind: dict(value) if kind in ("zset", "stream") else value} | (
        {"expires_in_ms": lifetime} if lifetime > 0 else {}
    )


async def restore(redis, keys):
    for key, stored in keys.items():
        match stored:
            case {"string": value}:
                await redis.set(key, value)
            case {"hash": fields}:
                await redis.hset(key, mapping=fields)
            case {"list": items}:
                await redis.rpush(key, *items)
            case {"zset": scores}:
                await redis.zadd(key, scores)
            case {"stream": entries}:
                for entry_id, fields in entries.items():
                    await redis.xadd(key, fields, entry_id)
        if "expires_in_ms" in stored:
            await redis.pexpire(key, stored["expires_in_ms"])


async def _take_from(url):
    async with Redis.from_url(url, decode_responses=True, protocol=2) as redis:
        return await take(redis)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as url:
        snapshot = asyncio.run(_take_from(url))
    with (DATA / f"stored-{FORMAT}.json").open("x") as new_file:
        new_file.write(json.dumps(snapshot, indent=1, ensure_ascii=False) + "\n")
