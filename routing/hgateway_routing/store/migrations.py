"""Brings what earlier releases stored up to today's format, before a replica starts to serve.

To change a format, add a step at the end of `_STEPS`, and never rename one. A step must be safe to
repeat: replicas may start together, and one may die halfway.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any

import structlog
from pydantic_core import to_json

from ..rules.agents import Policy
from .keyspace import Keyspace

log = structlog.get_logger()


async def migrate(keyspace: Keyspace, policy: Policy) -> None:
    """Run the steps that have not yet been run on this data, in order."""
    redis: Any = keyspace.redis
    done = await redis.hkeys(key := keyspace.key("migrations"))
    for name, step in _STEPS.items():
        if name not in done:
            await step(keyspace, policy)
            await redis.hset(key, name, await keyspace.now())
            log.debug("migrated", step=name)


async def _date_budgets(keyspace: Keyspace, policy: Policy) -> None:
    """Count each budget's old total as spent now, the latest that any of it can have been."""
    date = keyspace.script("jobs/_lanes", "allowances/_allowances", "allowances/date_budget")
    periods = to_json({r.name: math.ceil(r.budget.per * 1000) for r in policy.rules if r.budget})
    cursor = None
    while cursor != 0:
        cursor, page = await keyspace.redis.zscan(keyspace.key("budgets"), cursor or 0, count=500)
        await asyncio.gather(*(date(counter, periods) for counter, _ in page))


_STEPS: dict[str, Callable[[Keyspace, Policy], Awaitable[None]]] = {
    "dated-budgets": _date_budgets,
}
