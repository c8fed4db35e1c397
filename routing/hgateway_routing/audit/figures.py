"""What each audit event counts as, and the figures that follow from the counts."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, Field

# Each bucket of answer times is this much wider than the last, so its middle is within 5%.
_GROWTH = 1.1
RULE, _TOOK, _WOULD = "rule:", "took:", "would:"


class Figures(BaseModel):
    """A request is counted when it is asked, and again when it closes."""

    asked: int
    answered: int = Field(description="By people.")
    by_rule: int
    by_admin: int
    timed_out: int
    withdrawn: int
    approval_rate: float | None = Field(
        description="The share of people's answers that approved, where they could have refused."
    )
    median_seconds: float | None = Field(description="From asking to people's answer, within 5%.")
    p90_seconds: float | None
    rule_share: float | None = Field(description="The share of all answers that rules gave.")
    rules: dict[str, int] = Field(description="How many requests each rule applied to.")
    would: dict[str, int] = Field(
        default={}, description="Of those only observed, how many would get allow, deny and ask."
    )


class KeyStatistics(Figures):
    """One agent's questions with one key."""

    agent: str
    key: str


def counted_as(event: Mapping[str, Any]) -> Iterator[str]:
    """Name the counters that an event adds one to. The names are stored, so they never change."""
    match event["event"]:
        case "registered" | "decided" as name:
            yield name
            rules = (event if name == "decided" else event["terms"]).get("rules", ())
            yield from (RULE + each for each in {*rules, *event.get("would_rules", ())})
            if "would" in event:
                yield _WOULD + event["would"]
        case "tightened":
            yield from (RULE + name for name in event.get("new_rules", ()))
        case "withdrawn":
            yield "withdrawn"
        case "resolved" if event["source"] == "human":
            yield "human"
            yield f"{_TOOK}{round(math.log(max(event['seconds'], 0.001), _GROWTH))}"
            if "refusal" in event:
                is_own_choice = event["response"].get("decision", "approve") != "approve"
                yield "refused" if event["refusal"] else "custom" if is_own_choice else "approved"
        case "resolved":
            yield event["source"]


def figures_of(counts: Counter[str]) -> Figures:
    by_rule = counts["policy"] + counts["decided"]
    judged = counts["approved"] + counts["refused"] + counts["custom"]
    answers = by_rule + counts["human"] + counts["admin"] + counts["timeout"]
    times = sorted((int(bucket), count) for bucket, count in _named(counts, _TOOK).items())
    return Figures(
        asked=counts["registered"] + counts["decided"],
        answered=counts["human"],
        by_rule=by_rule,
        by_admin=counts["admin"],
        timed_out=counts["timeout"],
        withdrawn=counts["withdrawn"],
        approval_rate=counts["approved"] / judged if judged else None,
        median_seconds=_percentile(times, 50),
        p90_seconds=_percentile(times, 90),
        rule_share=by_rule / answers if answers else None,
        rules=_named(counts, RULE),
        would=_named(counts, _WOULD),
    )


def _named(counts: Counter[str], kind: str) -> dict[str, int]:
    return {name.removeprefix(kind): n for name, n in counts.items() if name.startswith(kind)}


def _percentile(buckets: list[tuple[int, int]], percent: int) -> float | None:
    """Return a percentile of the answer times, by nearest rank."""
    rank = math.ceil(sum(count for _, count in buckets) * percent / 100)
    for bucket, count in buckets:
        if (rank := rank - count) <= 0:
            return float(f"{_GROWTH**bucket:.4g}")
    return None
