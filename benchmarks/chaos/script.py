"""What a run's agents will ask. It follows from the seed alone."""

import itertools
import random
from dataclasses import dataclass

SHAPES = {
    "one": 1,
    "two": 2,
    "branches": 3,
    "tools": 2,
    "retried_tools": 2,
    "edited": 1,
    "bare_two": 2,
    "bare_branches": 2,
}
"""How many questions each graph asks."""
GATED, SERVER = "gated", "bank"
"""The shape of a scenario that is one gated call, with no graph."""
CHANNELS = [f"team{number}" for number in range(12)]

# All questions take the same choices, so that a misdelivered answer is valid where it lands.
# Only a deadline gives DEFAULT, and only a guest, who may not answer, clicks FORBIDDEN.
CLICKABLE = ("approve", "reject", "defer", "split")
DEFAULT, FORBIDDEN = "lapse", "trespass"

LIMIT = 1000
RULE = {
    "name": "large",
    "when": f'key == "refund" && values.amount > {LIMIT}'
    f' || call.server == "{SERVER}" && values.Amount > {LIMIT}',
    "approvers": {"required": 2},
}


@dataclass(frozen=True)
class Question:
    name: str
    channel: str = CHANNELS[0]
    ttl: int | None = None
    required: int = 1
    amount: int | None = None
    """What people change the proposed amount to. Then it is `RULE` that requires them."""
    default: str = DEFAULT
    choices: tuple[str, ...] = (*CLICKABLE, DEFAULT, FORBIDDEN)


@dataclass(frozen=True)
class Scenario:
    """One thread of one graph."""

    shape: str
    questions: tuple[Question, ...]


def scenarios(seed, requests):
    dice, numbers, left = random.Random(seed), itertools.count(), requests
    for shape, size in itertools.cycle([*SHAPES.items(), (GATED, 1), (GATED, 1)]):
        if not left:
            return
        if size > left:
            continue
        left -= size
        names = [f"q{next(numbers)}" for _ in range(size)]
        yield Scenario(shape, tuple(_question(name, shape, dice) for name in names))


def _question(name, shape, dice):
    channel = dice.choice(CHANNELS)
    if shape == GATED and dice.random() < 0.7:
        return Question(name, channel, required=1 + (dice.random() < 0.15), choices=CLICKABLE[:2])
    if shape in ("edited", GATED):
        amount = dice.choice([800, 9000])
        return Question(name, channel, required=1 + (amount > LIMIT), amount=amount)
    ttl = dice.choice([2, 3, 4]) if dice.random() < 0.25 else None
    needs_two = dice.random() < 0.15 and not shape.startswith("bare")
    return Question(name, channel, ttl, required=1 + needs_two)
