"""How each kind of question fares, counted from the audit."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterable
from dataclasses import dataclass, field
from math import ceil
from typing import Any

from pydantic import BaseModel, Field


class KeyStatistics(BaseModel):
    """One agent's questions with one key. Each is counted when it is asked, and when it closes."""

    agent: str
    key: str
    asked: int
    answered: int = Field(description="By people, in Slack.")
    by_rule: int
    by_admin: int
    timed_out: int
    withdrawn: int
    approval_rate: float | None = Field(
        description="The share of people's answers that were no refusal, where one was on offer."
    )
    median_seconds: float | None = Field(description="From asking to people's answer.")
    p90_seconds: float | None


@dataclass
class _Tally:
    counts: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def add(self, entry: dict[str, Any]) -> None:
        if entry["event"] == "decided":
            self.counts.update(("registered", "policy"))
        self.counts[entry["source"] if entry["event"] == "resolved" else entry["event"]] += 1
        if entry.get("source") == "human":
            self.seconds.append(entry["seconds"])
            if "refusal" in entry:
                self.counts["refused" if entry["refusal"] else "approved"] += 1

    def summary(self, agent: str, key: str) -> KeyStatistics:
        counts, seconds = self.counts, sorted(self.seconds)
        judged = counts["approved"] + counts["refused"]
        return KeyStatistics(
            agent=agent,
            key=key,
            asked=counts["registered"],
            answered=counts["human"],
            by_rule=counts["policy"],
            by_admin=counts["admin"],
            timed_out=counts["timeout"],
            withdrawn=counts["withdrawn"],
            approval_rate=counts["approved"] / judged if judged else None,
            median_seconds=_percentile(seconds, 50),
            p90_seconds=_percentile(seconds, 90),
        )


async def statistics_of(audit: AsyncIterable[dict[str, Any]]) -> list[KeyStatistics]:
    """The busiest key first."""
    tallies: defaultdict[tuple[str, str], _Tally] = defaultdict(_Tally)
    async for entry in audit:
        if entry["event"] in ("registered", "resolved", "withdrawn", "decided"):
            tallies[entry["agent"], entry["key"]].add(entry)
    summaries = [tally.summary(*which) for which, tally in tallies.items()]
    return sorted(summaries, key=lambda each: (-each.asked, each.agent, each.key))


def _percentile(ordered: list[float], percent: int) -> float | None:
    """By nearest rank, so it is always a time that somebody took."""
    return ordered[ceil(len(ordered) * percent / 100) - 1] if ordered else None
