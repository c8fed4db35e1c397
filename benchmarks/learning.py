"""`rules suggest` on synthetic histories: does it find what was planted, and nothing in noise?

python -m benchmarks.learning [SEEDS]
"""

import asyncio
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Any

from hgateway_routing.audit.decisions import Decision, decision_of
from hgateway_routing.rules.agents import Policy
from hgateway_routing.rules.conditions import Condition
from hgateway_routing.rules.hindsight import facts_in
from hgateway_routing.rules.learning.learner import Learner
from hgateway_routing.rules.learning.suggestions import Suggestions
from hgateway_sdk._shared import call_content

Values = dict[str, Any]

START, PERIOD = 1_790_000_000, 30 * 86400


def refund(chance: random.Random) -> Values:
    return {
        "amount": round(chance.lognormvariate(5, 1), 2),
        "currency": chance.choice(["EUR", "EUR", "USD", "GBP"]),
        "order_id": chance.randrange(10**6),
    }


def scaling(chance: random.Random) -> Values:
    return {"replicas": chance.randint(1, 40), "memory_gb": round(chance.uniform(1, 64), 1)}


def deploy(chance: random.Random) -> Values:
    return {"env": chance.choice(["dev", "staging", "prod"]), "commit": chance.randbytes(8).hex()}


@dataclass(frozen=True)
class World:
    """A made-up team: it approves all that `is_safe`, and rejects a share of the rest at random."""

    draw: Callable[[random.Random], Values]
    is_safe: Callable[[Values], bool]
    rejected: float
    size: int = 1000


PLANTED = {
    "amount up to 200": World(refund, lambda v: v["amount"] <= 200, 0.3),
    "the same, in 200 decisions": World(refund, lambda v: v["amount"] <= 200, 0.5, 200),
    "amount up to 300, in EUR": World(
        refund, lambda v: v["amount"] <= 300 and v["currency"] == "EUR", 0.3
    ),
    "up to 25 replicas and 40 GB": World(
        scaling, lambda v: v["replicas"] <= 25 and v["memory_gb"] <= 40, 0.4
    ),
    "any env but prod": World(deploy, lambda v: v["env"] != "prod", 0.2),
}
NOISE = {
    f"{draw.__name__}, {rejected:.0%} rejected": World(draw, lambda _: False, rejected)
    for draw in (refund, scaling, deploy)
    for rejected in (0.02, 0.1, 0.4)
}


def decided(
    values: Values, at: float, response: Values, seconds: float = 90, by: str = "U1", **closing: Any
) -> Decision:
    """Build a decision from the audit events that such a request leaves."""
    about = {"id": f"{at * 1000:.0f}-0", "request": f"hitl_{at}", "agent": "shop", "key": "act"}
    asked = {"event": "registered", "content": call_content("act", values, None), "terms": {}}
    answer = {"source": "human", "response": response, "responders": [{"id": by, "name": by}]}
    closed = {"event": "resolved", "at": at + seconds, "seconds": seconds, **answer, **closing}
    return decision_of(about | closed, [asked])


def history(world: World, seed: int) -> list[Decision]:
    chance, decisions = random.Random(seed), []
    for at in sorted(START + chance.random() * PERIOD for _ in range(world.size)):
        values = world.draw(chance)
        is_no = not world.is_safe(values) and chance.random() < world.rejected
        response = {"decision": "reject" if is_no else "approve"}
        decisions.append(decided(values, at, response, by=f"U{chance.randrange(4)}"))
    return decisions


async def suggested(decisions: list[Decision], policy: Policy | None = None) -> Suggestions:
    learner = Learner(policy or Policy())
    for each in decisions:
        learner.add(each)
    return await learner.suggestions()


async def trial(world: World, seed: int) -> tuple[float, int] | None:
    """Try the suggestions on a new month. Return the safe asks saved, and rejections approved."""
    if not (rules := (await suggested(history(world, seed))).rules):
        return None
    when, month = Condition(rules[0].when), history(world, -1 - seed)
    approved = [each for each in month if when.holds(facts_in(each))]
    safe = [sum(world.is_safe(each.values) for each in some) for some in (approved, month)]
    return safe[0] / (safe[1] or 1), sum(each.verdict == "rejected" for each in approved)


async def main(seeds: int) -> None:
    for name, world in (PLANTED | NOISE).items():
        found = [each for seed in range(seeds) if (each := await trial(world, seed))]
        line = f"{name:32} a rule in {len(found)} of {seeds}"
        if found and name in PLANTED:
            saved, wrong = zip(*found, strict=True)
            line += f"; saves {median(saved):.0%} (least {min(saved):.0%})"
            line += f"; approves {sum(wrong)} rejections in {len(found) * world.size:,} asks"
        print(line)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 50))
