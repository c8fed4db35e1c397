"""Counting against budgets in memory, exactly as `allowances/_allowances.lua` does in Redis.

A counter holds the amounts spent in the last period, each with its time in milliseconds. Amounts
in the same hundredth of a period are merged under the later time, which bounds the counter's size
and can only make them count for longer.
"""

import math
from collections.abc import Iterable, Sequence

from ..requests.terms import Draw

Spent = tuple[int, float]

_SLICES = 100


def still_counted(spent: Iterable[Spent], now: float, period: int) -> list[Spent]:
    """Return the entries of the period that ends now. Both are in milliseconds."""
    return [(at, amount) for at, amount in spent if at + period >= now]


class BudgetCounters:
    """The counters of any number of budgets, for a replay. Spend in order of time."""

    def __init__(self) -> None:
        self._spent: dict[str, list[Spent]] = {}

    def spend(self, seconds: float, draws: Sequence[Draw]) -> bool:
        """Take from every counter at that time, or from none if one would go over its limit."""
        now, after = math.floor(seconds * 1000), {}
        for draw in draws:
            period, amount = math.ceil(draw.per * 1000), draw.amount
            spent = still_counted(self._spent.get(draw.counter, ()), now, period)
            if sum(each for _, each in spent) + amount > draw.most * (1 + 1e-14):
                return False
            width = math.ceil(period / _SLICES)
            if spent and spent[-1][0] // width >= now // width:
                amount += spent.pop()[1]
            after[draw.counter] = [*spent, (now, float(f"{amount:.15g}"))]
        self._spent |= after
        return True
