"""Where a chart's marks go, in percent of its box. The template draws them as SVG."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from hgateway_routing.audit.figures import Figures

from .markup import percent, roughly

Reading = Callable[[Figures], float | None]

_ROUND_SECONDS = (2, 10, 30, 60, 120, 240, 600, 1200, 3600, 7200, 14400, 28800, 43200)


@dataclass(frozen=True)
class Mark:
    """One period. `x` is its middle, and `y` is from the top, or `None` where nothing happened."""

    label: str
    value: str
    x: float
    y: float | None


@dataclass(frozen=True)
class Chart:
    title: str
    figure: str
    """For the whole span."""
    marks: Sequence[Mark]
    scale: Sequence[str]
    """From the top down."""
    has_bars: bool

    @property
    def width(self) -> float:
        """The width of one period."""
        return 100 / len(self.marks)

    @property
    def plotted(self) -> list[Mark]:
        return [each for each in self.marks if each.y is not None]


def charts(total: Figures, periods: Mapping[datetime, Figures], label: str) -> list[Chart]:
    """Lay out the overview's charts. `label` is the `strftime` format of a period."""

    def chart(
        title: str,
        read: Reading,
        write: Callable[[float | None], str],
        top_for: Callable[[float], float],
        has_bars: bool = False,
    ) -> Chart:
        values = [read(each) for each in periods.values()]
        top = top_for(max(filter(None, values), default=0))
        marks = [
            Mark(
                start.strftime(label),
                write(value),
                round(100 * (index + 0.5) / len(values), 2),
                None if value is None else round(100 - 100 * value / top, 2),
            )
            for index, (start, value) in enumerate(zip(periods, values, strict=True))
        ]
        return Chart(title, write(read(total)), marks, [*map(write, (top, top / 2, 0))], has_bars)

    return [
        chart("Requests", lambda each: each.asked or None, _count, _round_count, has_bars=True),
        chart("Median time to answer", lambda each: each.median_seconds, roughly, _round_time),
        chart("Approved by people", lambda each: each.approval_rate, percent, lambda _: 1),
        chart("Decided by rule", lambda each: each.rule_share, percent, lambda _: 1),
    ]


def _count(amount: float | None) -> str:
    return f"{amount or 0:,.0f}"


def _round_count(most: float) -> float:
    """Round a scale's top up to an even number, so that its middle is whole."""
    step = 10.0 ** math.floor(math.log10(max(most, 1)))
    return 2 * step * math.ceil(max(most, 1) / (2 * step))


def _round_time(most: float) -> float:
    return next((each for each in _ROUND_SECONDS if each >= most), 86400 * math.ceil(most / 86400))
