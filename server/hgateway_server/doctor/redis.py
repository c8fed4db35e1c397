"""Checking that Redis will keep what the gateway gives it."""

import os
import re
import subprocess
from asyncio import to_thread
from contextlib import suppress
from pathlib import Path
from typing import Any

from redis.exceptions import ReadOnlyError, RedisError, ResponseError

from hgateway_routing.findings import Finding, failure, ok, warning
from hgateway_routing.store.keyspace import Keyspace

from ..config.settings import Settings
from ..errors import StartupError
from ..redis import checks
from ..redis.connect import connected
from ..redis.embedded import crash_remedy, memory_limit, recent_crashes, server_program

# Our scripts build some of their keys, which not every server that speaks Redis allows.
_PROBE = "return redis.call('SET', KEYS[1] .. ':built', '', 'PX', 1000)"


async def redis_findings(settings: Settings) -> list[Finding]:
    try:
        if settings.redis_url is None:
            return await to_thread(_private, settings)
        async with connected(settings) as redis:
            known = await checks.self_description(redis)
            keyspace = Keyspace(redis, settings.hgateway_redis_prefix)
            return [
                await _writing(keyspace),
                await checks.version_of(keyspace, known),
                checks.persistence(known),
                checks.eviction(known.get("maxmemory_policy")),
                *await _replicas(keyspace),
            ]
    except StartupError as error:
        return [failure(str(error))]
    except RedisError as error:
        return [failure(f"Redis stopped answering ({error}).", "Check its log, and try again.")]


def _private(settings: Settings) -> list[Finding]:
    """Check the private Redis without starting it, since a running gateway may hold its files."""
    banner = subprocess.run([server_program(), "--version"], capture_output=True, text=True).stdout
    version = re.search(r"v=([\d.]+)", banner)
    folder, limit = settings.hgateway_data_dir.resolve(), memory_limit(settings)
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        storage = ok(
            f"The private Redis writes every change to {folder}, evicts nothing, "
            f"and may use {limit >> 20:,} MiB."
        )
    else:
        storage = failure(f"{folder} cannot be written.", "Set HGATEWAY_DATA_DIR or REDIS_URL.")
    return [checks.version(version[1] if version else None), storage, *_crashes(folder)]


def _crashes(folder: Path) -> list[Finding]:
    if not (times := recent_crashes(folder)):
        return []
    fact = f"The private Redis crashed this past week: {len(times)} in all, last at {times[-1]}."
    return [warning(fact, crash_remedy(folder))]


async def _replicas(keyspace: Keyspace) -> list[Finding]:
    with suppress(ReadOnlyError):
        if (primary := await keyspace.replication.check()).is_cut_off:
            remedy = (
                "Restore a replica, and let the gateway's user run WAIT. "
                "If they are gone for good, run `hgateway redis forget-replicas`."
            )
            return [failure("No replica of Redis confirms writes, so nothing goes ahead.", remedy)]
        if primary.has_replica:
            return [ok("A replica of Redis confirms each go-ahead.")]
    return []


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
