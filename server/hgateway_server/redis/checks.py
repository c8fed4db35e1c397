"""Judging whether a Redis will keep what the gateway gives it, at the start and for `doctor`."""

import re
from contextlib import suppress
from typing import Any

import structlog
from redis.asyncio import Redis
from redis.exceptions import ResponseError

from hgateway_routing.findings import Finding, failure, ok, warning
from hgateway_routing.store.keyspace import Keyspace

from ..errors import StartupError

log = structlog.get_logger()

_OLDEST = (6, 2)
_UPGRADE = "Use Redis 6.2 or later, or Valkey."
_ASK_PROVIDER = "Look it up in your provider's console: it should be {}."


async def require_suitable(keyspace: Keyspace) -> None:
    """Raise `StartupError` if Redis is too old or may evict any key, and log lesser faults."""
    known = await self_description(keyspace.redis)
    needed = [await version_of(keyspace, known), eviction(known.get("maxmemory_policy"))]
    if failures := [f"{each.fact} {each.remedy}" for each in needed if each.level == "failure"]:
        raise StartupError("\n".join(failures))
    for each in (*needed, persistence(known)):
        if each.level != "ok":
            log.warning("redis_setting", problem=each.fact, remedy=each.remedy)


async def self_description(redis: Redis) -> dict[str, Any]:
    """Return what Redis tells of itself. Hosted ones often forbid CONFIG, and sometimes INFO."""
    known: dict[str, Any] = {}
    with suppress(ResponseError):
        known |= await redis.info()
    with suppress(ResponseError):
        for name in ("appendfsync", "maxmemory-policy"):
            known[name.replace("-", "_")] = (await redis.config_get(name)).get(name)
    return known


async def version_of(keyspace: Keyspace, known: dict[str, Any]) -> Finding:
    """Judge the version that Redis tells, or else try a command that came with 6.2."""
    if "redis_version" not in known:
        try:
            await keyspace.redis.getdel(keyspace.key("nothing"))
        except ResponseError as error:
            if "unknown command" in str(error):
                return failure("Redis is too old: it has no GETDEL.", _UPGRADE)
    return version(known.get("redis_version"))


def version(told: object) -> Finding:
    if told is None:
        fact = "Redis does not tell its version or its replicas, so nothing waits for a replica."
        return warning(fact, "Let the gateway's user run INFO.")
    if tuple(map(int, re.findall(r"\d+", str(told))[:2])) < _OLDEST:
        return failure(f"Redis {told} is too old.", _UPGRADE)
    return ok(f"Redis is version {told}.")


def persistence(known: dict[str, Any]) -> Finding:
    remedy = "Set `appendonly yes` and `appendfsync always` in its configuration."
    if "aof_enabled" not in known:
        fact = "Redis does not tell whether it persists."
        return warning(fact, _ASK_PROVIDER.format("an append-only file"))
    if not known["aof_enabled"]:
        if known.get("connected_slaves"):
            return warning("Redis has no append-only file, and relies on its replicas.", remedy)
        fact = "Redis has no append-only file, so a crash loses the latest requests and answers."
        return warning(fact, f"{remedy} If your host has no such setting, ask how it persists.")
    if known.get("aof_last_write_status", "ok") != "ok":
        return failure("Redis cannot write its append-only file.", "Check its disk and its log.")
    match known.get("appendfsync"):
        case "always":
            return ok("Redis writes every change to disk.")
        case None:
            fact = "Redis has an append-only file, but does not tell how often it syncs."
            return warning(fact, _ASK_PROVIDER.format("on every write"))
        case other:
            fact = f"Redis has `appendfsync {other}`, so a power cut loses the latest changes."
            return warning(fact, "Set `appendfsync always`.")


def eviction(policy: str | None) -> Finding:
    remedy = "Set `maxmemory-policy noeviction`."
    if policy is None:
        fact = "Redis does not tell its eviction policy."
        return warning(fact, _ASK_PROVIDER.format("noeviction"))
    if policy == "noeviction":
        return ok("Redis evicts nothing.")
    if policy.startswith("volatile-"):
        return warning(f"Redis may evict finished requests when it is full ({policy}).", remedy)
    return failure(f"Redis may evict open requests when it is full ({policy}).", remedy)
