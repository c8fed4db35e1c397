"""Counting the asks that suggested rules would save, by replaying them beside those in force."""

from collections import Counter
from dataclasses import replace

from ...audit.decisions import Decision
from ..agents import Policy
from ..conditions import Condition
from ..hindsight import Where
from ..rules import Budget, Rule
from .examples import literal
from .replay import Replay
from .suggestions import PassedOver, Suggestion, Suggestions

_DAY = 86400


class Savings:
    """Checks suggestions. Give it the decisions that `where` selects, oldest first."""

    def __init__(self, policy: Policy, found: Suggestions) -> None:
        self._policy, self._found = policy, found
        keys = ", ".join(literal(each.key) for each in found.rules)
        self.where = Where(f"key in [{keys}]") if keys else None
        with_them = replace(policy, rules=(*policy.rules, *map(_as_rule, found.rules)))
        self._before, self._after = Replay(policy), Replay(with_them)

    def add(self, decision: Decision) -> None:
        self._before.add(decision)
        self._after.add(decision)

    def suggestions(self) -> Suggestions:
        """Return the suggestions with their savings, passing over those that would add nothing."""
        already = {each.request for each in self._before.finish().asks_saved.requests}
        saved = (e for e in self._after.finish().asks_saved.requests if e.request not in already)
        saves = Counter(name for each in saved for name in each.rules)
        loaded = {rule.when.source.strip(): rule.name for rule in self._policy.rules}
        rules, passed_over = [], []
        for each in self._found.rules:
            if each.when in loaded:
                why = f"rule {literal(loaded[each.when])} has this condition already"
            elif saves[each.name] or each.held_back_by:
                rules.append(each.model_copy(update={"saves": saves[each.name]}))
                continue
            else:
                why = "a new rule would save no asks, as the rules in force or their budgets win"
            passed_over.append(PassedOver(agent=each.agent, key=each.key, why=why))
        rules.sort(key=lambda each: -each.saves)
        passed_over += self._found.passed_over
        update = {"rules": rules, "passed_over": passed_over, "indent": self._policy.indent}
        return self._found.model_copy(update=update)


def _as_rule(suggestion: Suggestion) -> Rule:
    when, budget = Condition(suggestion.when), Budget(_DAY, suggestion.per_day)
    return Rule(suggestion.name, when, decision=suggestion.decide, budget=budget)
