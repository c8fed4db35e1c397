"""Checking that Redis will keep what the gateway gives it."""

import os
import re
import subprocess
from asyncio import to_thread
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError, ResponseError

from hgateway_routing.findings import Finding, failure, ok, warning
from hgateway_routing.store.keyspace import Keyspace

from ..config.settings import Settings
from ..errors import StartupError
from ..redis.connect import connected
from ..redis.embedded import server_program

_OLDEST = (6, 2)
# Our scripts build some of their keys, which not every server that speaks Redis allows.
_PROBE = "return redis.call('SET', KEYS[1] .. ':built', '', 'PX', 1000)"
_ASK_PROVIDER = "Look it up in your provider's console: it should be {}."


async def redis_findings(settings: Settings) -> list[Finding]:
    try:
        if settings.redis_url is None:
            return await to_thread(_private, settings.hgateway_data_dir)
        async with connected(settings) as redis:
            known = await _self_description(redis)
            return [
                await _writing(Keyspace(redis, settings.hgateway_redis_prefix)),
                _version(known.get("redis_version")),
                _persistence(known),
                _eviction(known.get("maxmemory_policy")),
            ]
    except StartupError as error:
        return [failure(str(error))]
    except RedisError as error:
        return [failure(f"Redis stopped answering ({error}).", "Check its log, and try again.")]


def _private(data_dir: Path) -> list[Finding]:
    """Check the private Redis without starting it, since a running gateway may hold its files."""
    banner = subprocess.run([server_program(), "--version"], capture_output=True, text=True).stdout
    version = re.search(r"v=([\d.]+)", banner)
    folder = data_dir.resolve()
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        storage = ok(f"The private Redis writes every change to {folder}, and evicts nothing.")
    else:
        storage = failure(f"{folder} cannot be written.", "Set HGATEWAY_DATA_DIR or REDIS_URL.")
    return [_version(version[1] if version else None), storage]


async def _self_description(redis: Redis) -> dict[str, Any]:
    """Return what Redis tells of itself. Hosted ones often forbid CONFIG, and sometimes INFO."""
    known: dict[str, Any] = {}
    with suppress(ResponseError):
        known |= await redis.info()
    with suppress(ResponseError):
        known["appendfsync"] = (await redis.config_get("appendfsync")).get("appendfsync")
    return known


async def _writing(keyspace: Keyspace) -> Finding:
    redis: Any = keyspace.redis
    try:
        await redis.eval(_PROBE, 1, keyspace.key("ready"))
    except ResponseError as error:
        remedy = (
            "Point REDIS_URL at a primary with free memory, as a user who may run scripts, "
            "on a server that lets scripts use undeclared keys."
        )
        return failure(f"Redis refuses a script that writes ({error}).", remedy)
    return ok("Redis takes scripts and writes.")


def _version(version: object) -> Finding:
    if version is None:
        return warning("Redis does not tell its version.", _ASK_PROVIDER.format("6.2 or later"))
    if tuple(map(int, re.findall(r"\d+", str(version))[:2])) < _OLDEST:
        return failure(f"Redis {version} is too old.", "Use Redis 6.2 or later, or Valkey.")
    return ok(f"Redis is version {version}.")


def _persistence(known: dict[str, Any]) -> Finding:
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


def _eviction(policy: str | None) -> Finding:
    remedy = "Set `maxmemory-policy noeviction`."
    if policy is None:
        fact = "Redis does not tell its eviction policy."
        return warning(fact, _ASK_PROVIDER.format("noeviction"))
    if policy == "noeviction":
        return ok("Redis evicts nothing.")
    if policy.startswith("volatile-"):
        return warning(f"Redis may evict finished requests when it is full ({policy}).", remedy)
    return failure(f"Redis may evict open requests when it is full ({policy}).", remedy)
