"""A made-up month of decisions, written into an empty audit as the first release wrote them."""

import math
import random
import time
from collections import Counter, defaultdict

from pydantic_core import to_json

from hgateway_routing.audit.statistics import counts_for
from hgateway_routing.rules.agents import Policy
from hgateway_routing.store.keyspace import Keyspace, Retention
from hgateway_routing.store.migrations import migrate

DAY = 86400
RULES = """
rules:
  - name: large-refunds
    when: key == "refund" && values.amount > 1000
    channels: ["#finance"]
    approvers: {groups: ["@finance-leads"], required: 2}
    remind_every: 4h
  - name: small-refunds
    when: key == "refund" && values.amount > 0 && values.amount <= 20
    decide: {decision: approve}
  - name: lookups
    when: key in ["find_order", "track_parcel"]
    decide: {decision: approve}
  - name: never-drop
    when: key == "run_sql" && values.query.matches("(?i)drop table")
    decide: {decision: reject}
"""
_KEPT = Retention(30 * DAY, 400 * DAY)
_PEOPLE = [
    {"id": f"U0000000{number}", "name": name, "email": f"{name.lower()}@example.com"}
    for number, name in enumerate(("Ana", "Ben"), 2)
]
_CHOICES = [{"key": "approve", "label": "Approve"}, {"key": "reject", "label": "Reject"}]


def _events(number, at, progress, dice):
    """Those of one call. As the month goes on, rules answer more, and people answer sooner."""
    if dice.random() < 0.25 + 0.45 * progress:
        key = dice.choice(["find_order", "track_parcel", "refund"])
        values = {"amount": dice.randint(3, 20)} if key == "refund" else {"order": 1000 + number}
        rules = ["small-refunds" if key == "refund" else "lookups"]
        about = {"at": at, "agent": "support", "key": key, "event": "decided"}
        return [about | {"response": {"decision": "approve"}, "rules": rules, "values": values}]
    agent, key, name, value = dice.choice(
        [
            ("support", "refund", "amount", 21 + int(dice.lognormvariate(5, 1.3))),
            ("support", "send_coupon", "percent", dice.choice([5, 10, 15])),
            ("release", "deploy", "build", number),
        ]
    )
    is_large, is_refused = key == "refund" and value > 1000, dice.random() < 0.12
    is_refused = is_refused and key != "send_coupon"
    content = {
        "type": "approval",
        "sub_type": "modify",
        "prompt": f"Run `{key}`?",
        "choices": _CHOICES,
        "modifiable": [{"key": name, "label": name, "value": value, "type": "number"}],
    }
    terms = {"primary": ["#finance"], "required": 2, "rules": ["large-refunds"]}
    closing = {
        "event": "resolved",
        "source": "human",
        "response": {"decision": "reject" if is_refused else "approve"},
        "responders": _PEOPLE if is_large and not is_refused else [dice.choice(_PEOPLE)],
        "refusal": is_refused,
        "seconds": round(dice.lognormvariate(6.2 - 1.3 * progress, 0.5)),
    }
    if is_large and not is_refused and dice.random() < 0.3:
        closing["response"]["values"] = {name: value // 2}
    about = {"at": at, "request": f"hitl_{number:024x}", "agent": agent, "key": key}
    asked = {"content": content, "terms": terms if is_large else {"primary": ["#ops"]}}
    return [
        about | {"event": "registered", "thread_id": str(number), **asked},
        about | {"event": "posted", "to": "#ops", "channel": "C00000002"},
        about | closing,
        about | {"event": "delivery_delivered"},
    ]


async def write_past(redis, prefix, least_events):
    """It ends a minute ago. The same number always gives the same decisions."""
    dice, key = random.Random(14), f"{{{prefix}}}:".__add__
    start, counters, written, number = time.time() - 60 - 30 * DAY, defaultdict(Counter), 0, 0
    async with redis.pipeline(transaction=False) as pipeline:
        while written < least_events:
            # Busier in some weeks than in others, and towards the end.
            share = written / least_events
            progress = share**0.8 + 0.012 * math.sin(share * 8 * math.pi)
            at, number = round(start + 30 * DAY * progress, 3), number + 1
            events = _events(number, at, progress, dice)
            ids = [f"{int(at * 1000)}-{written + n}" for n in range(len(events))]
            for entry, event in zip(ids, events, strict=True):
                pipeline.execute_command("XADD", key("audit"), entry, "event", to_json(event))
            if request_id := events[0].get("request"):
                pipeline.rpush(key(f"history:{request_id}"), *ids)
                pipeline.expire(key(f"history:{request_id}"), DAY)
            counts = counts_for(events, _KEPT)
            for period, _ in counts["periods"]:
                counters[period].update(counts["fields"])
            written += len(events)
            if len(pipeline) > 2000:
                await pipeline.execute()
        for period, fields in counters.items():
            pipeline.hset(key(period), mapping=fields).expire(key(period), DAY)
        await (
            pipeline.set(key("counted"), "0-0").hdel(key("migrations"), "numbered-audit").execute()
        )
    await migrate(Keyspace(redis, prefix), _KEPT, Policy())
