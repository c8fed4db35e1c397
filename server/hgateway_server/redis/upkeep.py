"""Looking after Redis while the gateway runs: its replicas, its counters and its crashes."""

import asyncio
import time

import structlog
from redis.exceptions import RedisError

from hgateway_routing.core import Core
from hgateway_routing.jobs.alerts import GATEWAY
from hgateway_routing.store.signals import cancelled

log = structlog.get_logger()

EVERY_SECONDS = 1.0
CUT_OFF_SECONDS = 10.0

_CUT_OFF = (
    "Redis has no replica that answers, so nothing may go ahead. Restore one or fail over. "
    "If they are gone for good, run `hgateway redis forget-replicas`."
)


async def keep_up(core: Core, crashes: list[str]) -> None:
    """Run until cancelled. `crashes` are the private Redis's that have had no alert yet."""
    linked_at = time.monotonic()

    async def alert(problem: str, kind: str) -> None:
        await core.alerts.once(GATEWAY, problem, (kind, str(time.time() // 3600)))

    while not cancelled():
        await asyncio.sleep(EVERY_SECONDS)
        try:
            await core.space.expire_counters()
            if not (await core.keyspace.replication.check()).is_cut_off:
                linked_at = time.monotonic()
            elif time.monotonic() - linked_at > CUT_OFF_SECONDS:
                await alert(_CUT_OFF, "cut off")
            if crashes:
                await alert(crashes[-1], "crash")
                crashes.clear()
        except RedisError as error:
            log.debug("upkeep_skipped", error=str(error))
