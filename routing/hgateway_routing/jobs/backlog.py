"""Measures the cards that wait for their turn in Slack, and alerts when they are late."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

import structlog
from redis.exceptions import RedisError

from ..metrics import Metrics
from ..rules.agents import Policy
from ..store.keyspace import Keyspace
from ..store.signals import cancelled
from .alerts import Alerts

log = structlog.get_logger()

LATE_SECONDS = 120
CHECK_SECONDS = 15


@dataclass
class Backlog:
    _keyspace: Keyspace
    _alerts: Alerts
    _metrics: Metrics
    _policy: Callable[[], Policy]

    async def watch(self) -> None:
        """Check the backlog until cancelled, whether or not anyone reads the metrics."""
        while not cancelled():
            await asyncio.sleep(CHECK_SECONDS)
            try:
                await self.check()
            except RedisError as error:
                log.warning("backlog_unread", error=str(error))

    async def check(self) -> None:
        """Alert once an hour for each agent whose cards are late."""
        for agent in self._policy().agents:
            count, age = await self.of(agent)
            if age > LATE_SECONDS:
                problem = (
                    f"Cards are waiting to be posted: {count:,}, the oldest for {age:.0f} s. "
                    "Slack takes about one a second in each channel."
                )
                hour = await self._keyspace.now() // 3600
                await self._alerts.once(agent, problem, ("backlog", str(hour)))

    async def measure(self) -> None:
        found = {agent: await self.of(agent) for agent in self._policy().agents}
        self._metrics.unposted.clear()
        self._metrics.unposted_age.clear()
        for agent, (count, age) in found.items():
            self._metrics.unposted.labels(agent).set(count)
            self._metrics.unposted_age.labels(agent).set(age)

    async def of(self, agent: str) -> tuple[int, float]:
        """Return how many of an agent's cards wait, and for how many seconds the oldest has."""
        redis, key = self._keyspace.redis, self._keyspace.key("unposted", agent)
        if oldest := await redis.zrange(key, 0, 0, withscores=True):
            return await redis.zcard(key), await self._keyspace.now() - float(oldest[0][1])
        return 0, 0
