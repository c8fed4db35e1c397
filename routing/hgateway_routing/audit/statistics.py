"""How each kind of question fares, from counters that every commit keeps."""

import math
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from ..errors import AuditGap
from ..store.keyspace import Keyspace, Retention
from ..threads import TimeSlice
from .figures import RULE, Figures, KeyStatistics, counted_as, figures_of
from .log import Admits, AuditLog

Unit = Literal["hour", "day"]

_SECONDS: dict[Unit, int] = {"hour": 3600, "day": 86400}
_HOURS_KEPT = 35 * 86400
_PAGE = 200

_Count = tuple[list[str], int]
"""A counter's name, agent and key, and its value."""


@dataclass(frozen=True)
class Overview:
    """The latest hours or days, of which the last is still under way."""

    total: Figures
    periods: dict[datetime, Figures]
    """By when each starts, oldest first."""
    keys: list[KeyStatistics]


def counts_for(events: Iterable[Mapping[str, Any]], kept: Retention) -> dict[str, Any] | None:
    """Return what `audit/_counts.lua` is to add for these events, which are all of one hour."""
    fields: dict[str, int] = {}
    for event in events:
        for name in counted_as(event):
            field = f"{name}\n{event['agent']}\n{event['key']}"
            fields[field] = fields.get(field, 0) + 1
    return {"periods": _periods(event["at"] // 3600, kept), "fields": fields} if fields else None


@lru_cache(1)
def _periods(hour: float, kept: Retention) -> list[tuple[str, int]]:
    """Name the counters of an hour and of its day, each with the seconds that it is kept for."""
    return [
        (_name(unit, hour * 3600), math.ceil(_lifetime(unit, kept)) + seconds)
        for unit, seconds in _SECONDS.items()
    ]


class StatisticsStore:
    """Reads the counters by hour and day."""

    def __init__(self, keyspace: Keyspace, retention: Retention, audit: AuditLog) -> None:
        self._keyspace = keyspace
        self._redis: Any = keyspace.redis
        self._retention = retention
        self._audit = audit

    async def latest(self, count: int, unit: Unit, admits: Admits = lambda *_: True) -> Overview:
        """Return figures for each of the last hours or days. Those for hours go back 35 days."""
        starts = await self._latest_starts(count, unit)
        periods = {_name(unit, start): Counter[str]() for start in starts}
        keys, total = _ByKey(), Counter[str]()
        async for period, page in self._read(list(periods)):
            counts = periods[period]
            for (name, agent, key), amount in page:
                if admits(agent, key):
                    counts[name] = counts.get(name, 0) + amount
                    keys[agent, key][name] += amount
        for counts in periods.values():
            total.update(counts)
        times = (datetime.fromtimestamp(start, UTC) for start in starts)
        figures = dict(zip(times, map(figures_of, periods.values()), strict=True))
        return Overview(figures_of(total), figures, await keys.busiest_first())

    async def hits(self, days: int) -> dict[str, int]:
        """Count the requests that each rule applied to in the last days."""
        periods = [_name("day", start) for start in await self._latest_starts(days, "day")]
        counts = Counter[str]()
        async for _, page in self._read(periods, f"{RULE}*"):
            for (name, _, _), amount in page:
                counts[name] += amount
        return figures_of(counts).rules

    async def between(
        self, since: datetime | None, until: datetime | None, admits: Admits = lambda *_: True
    ) -> list[KeyStatistics]:
        """Return exact figures for a span. Part hours at its ends are counted from the audit."""
        now, day = await self._keyspace.now(), _SECONDS["day"]
        start = max(since.timestamp() if since else 0, await self._earliest(now) // day * day)
        end = until.timestamp() if until and until.timestamp() < now else (now // day + 1) * day
        periods, ends = _cover(start, end, now - _lifetime("hour", self._retention))
        keys = _ByKey()
        async for _, page in self._read(periods):
            for (name, agent, key), amount in page:
                if admits(agent, key):
                    keys[agent, key][name] += amount
        for first, beyond in ends:
            # A gap is for good, and may lie at any time before the next event.
            with suppress(AuditGap):
                async for event in self._audit.events(first, beyond, admits):
                    for name in counted_as(event):
                        keys[event["agent"], event["key"]][name] += 1
        return await keys.busiest_first()

    async def _latest_starts(self, count: int, unit: Unit) -> list[int]:
        length = _SECONDS[unit]
        current = int(await self._keyspace.now() // length)
        return [index * length for index in range(current - count + 1, current + 1)]

    async def _earliest(self, now: float) -> float:
        """Return when counting may start. Redis may hold events that are past their retention."""
        first = (await self._audit.stream.position()).left + 1
        oldest = (await self._audit.stream.read(first, first)).entries
        return float(min([now - self._retention.audit, *(each.event["at"] for each in oldest)]))

    async def _read(
        self, periods: list[str], match: str | None = None
    ) -> AsyncIterator[tuple[str, list[_Count]]]:
        """Yield these periods' counters in pages, since every question may have its own key."""
        cursors, pace = dict.fromkeys(periods, 0), TimeSlice()
        seen = {period: set[str]() for period in periods}
        while batch := list(cursors)[:32]:
            async with self._redis.pipeline(transaction=False) as pipeline:
                for period in batch:
                    pipeline.hscan(self._keyspace.key(period), cursors.pop(period), match, _PAGE)
                pages = await pipeline.execute()
            for period, (cursor, fields) in zip(batch, pages, strict=True):
                cursors |= {period: cursor} if cursor else {}
                # A scan may give a field twice.
                fresh = fields.keys() - seen[period]
                seen[period] |= fresh
                yield period, [(field.split("\n", 2), int(fields[field])) for field in fresh]
                await pace()


class _ByKey(dict[tuple[str, str], Counter[str]]):
    def __missing__(self, which: tuple[str, str]) -> Counter[str]:
        return self.setdefault(which, Counter())

    async def busiest_first(self) -> list[KeyStatistics]:
        rows, pace = [], TimeSlice()
        for (agent, key), counts in self.items():
            rows.append(KeyStatistics(agent=agent, key=key, **vars(figures_of(counts))))
            await pace()
        return sorted(rows, key=lambda each: (-each.asked, each.agent, each.key))


def _name(unit: Unit, at: float) -> str:
    return f"counts:{unit}:{int(at // _SECONDS[unit])}"


def _lifetime(unit: Unit, kept: Retention) -> float:
    return kept.audit if unit == "day" else min(kept.audit, _HOURS_KEPT)


def _cover(
    start: float, end: float, hours_from: float
) -> tuple[list[str], list[tuple[float, float]]]:
    """Split a span of time into whole days and hours, and the spans that are left over."""
    days, rest = _whole("day", start, end)
    periods, left = list(days), []
    for first, beyond in rest:
        is_kept = first >= hours_from
        hours, ends = _whole("hour", first, beyond) if is_kept else ((), [(first, beyond)])
        periods += hours
        left += ends
    return periods, left


def _whole(unit: Unit, start: float, end: float) -> tuple[Iterator[str], list[tuple[float, float]]]:
    length = _SECONDS[unit]
    first, beyond = math.ceil(start / length) * length, math.floor(end / length) * length
    spans = [(start, first), (beyond, end)] if first < beyond else [(start, end)]
    names = (_name(unit, at) for at in range(first, beyond, length))
    return names, [(low, high) for low, high in spans if low < high]
