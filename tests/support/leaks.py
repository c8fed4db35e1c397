"""What a gateway has left in Redis that nothing will ever remove.

The rules are stated here afresh, on the stored JSON, so that a mistake in the store's own idea of
its indexes is not repeated.
"""

import json

import pytest
from redis import Redis

from hgateway_routing.requests.records import FORMAT

LISTS = (
    "waiting",
    "grants",
    "stage",
    "open",
    "list",
    "unposted",
    "digest",
    "lane",
    "queue",
    "owners",
    "owned",
)
PARTS = ("request", "content", "state", "messages", "history")
# Each is trimmed by age whenever it is added to.
PERMANENT = ("audit", "stage:finished", "paused")
# One entry id, without which old events would be counted again.
PERMANENT += ("counted",)
# The audit's counter, head and cursors, and the runs that an operator has dropped from it.
PERMANENT += ("audit:state", "audit:dropped")
# One name for each change of format.
PERMANENT += ("migrations",)
# Personal keys, which a job removes a month after they end.
PERMANENT += ("keyrings",)
# The primary that had a replica, and when the gateway is to delete each counter.
PERMANENT += ("replicated", "expiries")


def fail_on_leaks(url, name):
    """Check the keys under the prefix `name`, and delete them. Nothing may be writing there."""
    prefix = f"{{{name}}}:"
    with Redis.from_url(url, decode_responses=True, protocol=2) as redis:
        keys = redis.keys(f"{prefix}*")
        found = sorted(_Remains(redis, prefix, keys).leaks())
        if keys:
            redis.unlink(*keys)
    if found:
        pytest.fail("\n".join(["Leaked in Redis:", *found]), pytrace=False)


def _stage(stored):
    """Return a stored record's stage. One that this release cannot read may be in any."""
    try:
        record = json.loads(stored)
        if record["format"] > FORMAT:
            return "unreadable"
    except (ValueError, TypeError, KeyError):
        return "unreadable"
    if not record.get("outcome"):
        return "pending"
    delivery = record.get("delivery")
    if not delivery or delivery.get("dismissed"):
        return "finished"
    state = delivery.get("state", "waiting")
    return {"delivered": "finished", "superseded": "finished", "failed": "failed"}.get(
        state, "undelivered"
    )


def _is_due(stored):
    """Say whether a closed request needs a timer, for an uncollected call or a live grant."""
    record = {} if _stage(stored) == "unreadable" else json.loads(stored)
    return "due" in record.get("call", {}) or ("grant" in record and "ended" not in record["grant"])


class _Remains:
    def __init__(self, redis, prefix, keys):
        self._redis, self._prefix = redis, prefix
        keys = [key.removeprefix(prefix) for key in keys]
        counters = redis.zrange(f"{prefix}expiries", 0, -1)
        lifetimes = self._each("TTL", list({*keys} - {*counters}))
        self._lasting = [key for key, ttl in lifetimes.items() if ttl == -1]
        records = self._each("HGET", [key for key in keys if key.startswith("request:")], "record")
        self._stages = {key.partition(":")[2]: _stage(each) for key, each in records.items()}
        self._timed = {key.partition(":")[2] for key, each in records.items() if _is_due(each)}
        lists = [key for key in keys if key.partition(":")[0] in LISTS]
        self._members = self._each("ZRANGE", lists, 0, -1)

    def _each(self, command, keys, *arguments):
        pipeline = self._redis.pipeline(transaction=False)
        for key in keys:
            pipeline.execute_command(command, self._prefix + key, *arguments)
        return dict(zip(keys, pipeline.execute(), strict=True))

    def leaks(self):
        for key in self._lasting:
            kind, _, rest = key.partition(":")
            if kind in PARTS and self._stage_of(rest) in ("finished", "missing"):
                yield f"{key} never expires, and its request is {self._stage_of(rest)}"
            elif not (kind in PARTS or key in PERMANENT or key in self._members):
                yield f"{key} never expires"
        for key, members in self._members.items():
            for member in members:
                if problem := self._misplaced(key, member):
                    yield f"{key} lists {member!r}, {problem}"

    def _stage_of(self, request_id):
        return self._stages.get(request_id, "missing")

    def _misplaced(self, key, member):
        kind, _, rest = key.partition(":")
        if kind == "grants":
            return None if member.rpartition("\n")[2] in self._timed else "which has ended"
        if kind == "owners":
            return None if f"owned:{rest}:{member}" in self._members else "which has no lanes"
        if kind in ("queue", "owned"):
            queue = rest.partition(":")[0]
            return None if f"lane:{queue}:{member}" in self._members else "which has no jobs"
        if kind == "lane":
            queue, _, lane = rest.partition(":")
            if lane not in self._members.get(f"queue:{queue}", ()):
                return "but is in no queue"
            job, request_id, _ = member.split(" ")
            # The gateway soon runs and drops any other job. A timer may be years away, and an
            # agent's worker may never come back.
            if job == "tick" and request_id in self._timed:
                return None
            if job in ("tick", "explain"):
                allowed = ("pending",)
            elif job in ("await_worker", "await_fetch") or queue.startswith("workers/"):
                allowed = ("undelivered",)
            else:
                return None
        else:
            request_id = member.rpartition("\n")[2]
            allowed = (rest.partition(":")[0],) if kind in ("stage", "list") else ("pending",)
            if allowed == ("finished",):
                allowed += ("missing",)
        stage = self._stage_of(request_id)
        return None if stage in (*allowed, "unreadable") else f"whose request is {stage}"
