"""Finding where people always say yes, and checking that it is no accident."""

import math
import re
from bisect import bisect_left
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from ...audit.decisions import Decision
from ...threads import TimeSlice
from ..agents import Policy
from ..hindsight import facts_in
from ..rules import Matcher
from .examples import Example, can_test_absence, covered, fields_in, literal
from .fitting import (
    MOST_TESTS,
    Tests,
    Wording,
    candidates,
    ids_in,
    only_names_seen,
    quantities,
    unbounded,
)
from .suggestions import Haste, PassedOver, Suggestion, Suggestions

LEAST_TO_FIT, LEAST_TO_CHECK = 20, 10
MOST_CHANCE = 0.005
"""The highest chance allowed that random answers would give as long a run of approvals."""

_MOST_EXAMPLES, _MOST_VETOES, _MOST_LISTED = 2000, 2000, 30
_YESES = ({"decision": "approve"}, {"confirmed": True})
_DAY = 86400


class _NoRule(Exception):
    """No rule can be suggested. The message is a clause that says why."""


@dataclass
class _History:
    """The decisions on one agent's key, on one server."""

    decisions: int = 0
    examples: deque[Example] = field(default_factory=deque)
    """The latest of people's own decisions."""
    vetoes: list[Example] = field(default_factory=list)
    """What else no rule may cover: older noes, failures, and the noes of admins and rules."""
    yes: dict[str, Any] = field(default_factory=dict)
    is_of_calls: bool = False
    wording: Wording = field(default_factory=Wording)

    def add(self, example: Example, *, is_by_people: bool) -> None:
        if is_by_people:
            self.examples.append(example)
            if len(self.examples) <= _MOST_EXAMPLES:
                return
            example = self.examples.popleft()
        if not example.is_yes and len(self.vetoes) <= _MOST_VETOES:
            self.vetoes.append(example)


class Learner:
    """Suggests rules. Give it a period's decisions, oldest first, with any state that is kept."""

    def __init__(self, policy: Policy) -> None:
        self._guards = Matcher(rule for rule in policy.rules if rule.sets_approvers)
        self._taken = [rule.name for rule in policy.rules]
        self._histories: dict[tuple[str, str, str], _History] = {}
        self._haste = Haste()

    def add(self, decision: Decision) -> None:
        is_by_people = decision.source == "human"
        has_failed = decision.result is not None and not decision.result.ok
        is_yes = decision.verdict == "approved" and not (decision.edited or has_failed)
        is_ruled_out = has_failed or decision.terms.get("required", 1) > 1
        # A deadline's refusal says only that nobody was there.
        if not (is_by_people or is_ruled_out) and (is_yes or decision.source == "timeout"):
            return
        which = decision.agent, decision.key, decision.server or ""
        history = self._histories.setdefault(which, _History())
        if is_by_people:
            history.decisions += 1
            self._haste.add(decision)
        example = self._example(decision, is_yes)
        if not example.is_yes:
            history.add(example, is_by_people=is_by_people)
        elif example.is_whole and _could_be_a_rules(decision, history):
            history.yes = decision.response or {}
            history.is_of_calls |= decision.call is not None
            if decision.call is None:
                history.wording.add(decision.content, example.fields, decision.values)
            history.add(example, is_by_people=True)

    async def suggestions(self) -> Suggestions:
        rules: list[Suggestion] = []
        passed_over: list[PassedOver] = []
        on_servers = {(agent, key) for agent, key, server in self._histories if server}
        busiest = sorted(self._histories.items(), key=lambda each: -each[1].decisions)
        pace = TimeSlice()
        for (agent, key, server), history in busiest:
            labels = {"agent": agent, "key": key}
            # Another server's tool may have the same name, now or later.
            if history.is_of_calls or (agent, key) in on_servers:
                labels["call.server"] = server
            try:
                name = _name(key, [*self._taken, *(each.name for each in rules)])
                rules.append(await _suggestion(name, labels, history, pace))
            except _NoRule as why:
                if history.decisions and len(passed_over) < _MOST_LISTED:
                    passed_over.append(PassedOver(agent=agent, key=key, why=str(why)))
            await pace()
        return Suggestions(
            decisions=sum(each.decisions for each in self._histories.values()),
            rules=sorted(rules, key=lambda each: -each.count),
            passed_over=passed_over,
            hasty=self._haste.keys(),
        )

    def _example(self, decision: Decision, is_yes: bool) -> Example:
        """Make an example of a decision. A question with no values is told apart by its state."""
        guards = [each.rule for each in self._guards(facts_in(decision))]
        required = max([decision.terms.get("required", 1), *(rule.required for rule in guards)])
        is_yes = is_yes and max(required, len(decision.approvers)) == 1
        parts = [fields_in(decision.values, "values")]
        if needs_state := not is_yes or (not decision.values and decision.call is None):
            parts.append(fields_in(decision.state, "state"))
        return Example(
            decision.asked_at.timestamp(),
            {path: value for part in parts for path, value in (part or {}).items()},
            is_yes,
            None not in parts and (decision.has_whole_state or not needs_state),
            tuple(each.id for each in decision.approvers),
            tuple(rule.name for rule in guards),
        )


def _could_be_a_rules(decision: Decision, history: _History) -> bool:
    """Say whether a rule could have decided it. None does where the agent named approvers."""
    is_plain = decision.response in ([history.yes] if history.yes else _YESES)
    return is_plain and not (decision.asked_for or {}).get("shortlists")


async def _suggestion(
    name: str, labels: dict[str, str], history: _History, pace: TimeSlice
) -> Suggestion:
    examples = sorted(history.examples, key=lambda each: each.at)
    tests, checked_on = await _fit_and_check(examples, history, pace)
    inside = covered(examples, tests)
    clauses = [f"{label} == {literal(value)}" for label, value in labels.items()]
    for test in tests:
        is_optional = any(test.path not in each.fields for each in examples)
        guard = f"has({test.path}) && " if is_optional and can_test_absence(test.path) else ""
        clauses.append(f"(!has({test.path}) || {test})" if test.or_absent else f"{guard}{test}")
    clauses += only_names_seen(inside)
    ignored = {path for each in inside for path in each.fields} - {test.path for test in tests}
    times = [each.at for each in inside]
    return Suggestion(
        name=name,
        agent=labels["agent"],
        key=labels["key"],
        when=" && ".join(clauses),
        decide=history.yes,
        per_day=max(n + 1 - bisect_left(times, at - _DAY) for n, at in enumerate(times)),
        count=len(inside),
        of=len(examples),
        checked_on=checked_on,
        approvers=len({person for each in inside for person in each.approvers}),
        # Clopper and Pearson's bound, for no rejection in so many.
        rejection_rate_below=1 - 0.05 ** (1 / checked_on),
        ignores=sorted(ignored),
        held_back_by=sorted({guard for each in inside for guard in each.guards}),
    )


async def _fit_and_check(
    examples: list[Example], history: _History, pace: TimeSlice
) -> tuple[Tests, int]:
    """Fit up to two thirds of the approvals. Returns too how many later ones it was checked on."""
    least, yeses = LEAST_TO_FIT + LEAST_TO_CHECK, sum(each.is_yes for each in examples)
    if len(history.vetoes) > _MOST_VETOES:
        raise _NoRule(f"over {_MOST_VETOES:,} were refused, edited or failed")
    if yeses < least:
        raise _NoRule(
            f"too little history, with {yeses} approval{'s' * (yeses != 1)} that a rule could "
            f"have given, of the {least} that it takes"
        )
    if history.wording.varies:
        raise _NoRule("its questions differ in what they say, and no value accounts for that")
    split = [index for index, each in enumerate(examples) if each.is_yes][yeses * 2 // 3]
    earlier, later = examples[:split], examples[split:]
    if len(amounts := quantities(earlier)) > MOST_TESTS:
        raise _NoRule(f"two conditions cannot bound all of {', '.join(amounts[:10])}")
    scored, ids = [], ids_in(examples)
    for each in candidates([*earlier, *history.vetoes], ids):
        scored.append(each)
        await pace()
    score, tests = max(scored, key=lambda each: each[0])
    fitted, checked = covered(earlier, tests), covered(later, tests)
    if not score or len(fitted) < LEAST_TO_FIT:
        await _require_bounded(earlier, ids, pace)
        raise _NoRule("no range is free of rejections, edits, failures and second approvers")
    if not all(each.is_yes for each in checked):
        raise _NoRule("what was always approved at first was not later on")
    if len(checked) < LEAST_TO_CHECK:
        raise _NoRule(
            "too little history: a rule is fitted to the earlier approvals and checked on the "
            f"latest third, where it covers {len(checked)} of the {LEAST_TO_CHECK} that it takes"
        )
    if late := unbounded(checked, tests, ids):
        raise _NoRule(f"{late[0]} has appeared too lately to be bounded")
    if _may_be_luck(len(fitted) + len(checked), yeses, len(examples) - yeses, len(scored)):
        raise _NoRule("its run of approvals could be luck")
    return tests, len(checked)


async def _require_bounded(examples: list[Example], ids: set[str], pace: TimeSlice) -> None:
    """Raise if no rule could bound the key's values, as distinct from people often refusing."""
    approved = [each for each in examples if each.is_yes]
    for score, _ in candidates(approved, ids):
        if score >= LEAST_TO_FIT:
            return
        await pace()
    fields = ", ".join(unbounded(approved, (), ids)[:10])
    raise _NoRule(f"two conditions cannot bound all of {fields}")


def _may_be_luck(count: int, yeses: int, noes: int, tried: int) -> bool:
    """Say whether a range free of refusals could be chance, as each try picked the best gap."""
    if not noes or count >= 0.9 * yeses:
        return False
    none_by_chance = math.prod((yeses - n) / (yeses + noes - n) for n in range(count))
    return none_by_chance * tried * (noes + 1) > MOST_CHANCE


def _name(key: str, taken: list[str]) -> str:
    name = "learned-" + re.sub(r"[^A-Za-z0-9_]+", "-", key)[:60].strip("-")
    others = (f"{name}-{n}" for n in range(2, len(taken) + 2))
    return next(each for each in (name, *others) if each not in taken)
