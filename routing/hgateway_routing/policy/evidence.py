"""What the audit keeps of a request besides its content: all that the rules went by."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from pydantic_core import from_json, to_json

from .conditions import Expression
from .facts import Facts
from .rules import Rule

MOST_FIELD_BYTES = 4096


class Readers:
    """The rules' expressions that read more than a request's labels, content and values."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        every = [(rule, each) for rule in rules for each in expressions_of(rule)]
        self._of_state = [(rule, each) for rule, each in every if each.reads("state")]
        self._of_hints = [each for _, each in every if each.reads("annotations")]

    def __bool__(self) -> bool:
        return bool(self._of_state or self._of_hints)

    def read(self, facts: Facts) -> dict[str, Any]:
        """The keys of an audit event. A field that was looked for in vain is listed as `absent`."""
        readers = [each for rule, each in self._of_state if rule.when.by_labels(facts) is not False]
        named = {name for each in readers for name in fields_read(each.source, "state") or ()}
        state = state_read(readers, facts["state"])
        hints = {
            name: _bounded(value, ())
            for name, value in facts["call"]["annotations"].items()
            if any(each.may_read(name) for each in self._of_hints)
        }
        kept = {"state": state, "absent": sorted(named - state.keys()), "annotations": hints}
        return {name: value for name, value in kept.items() if value}


def state_read(readers: Iterable[Expression], state: Any) -> dict[str, Any]:
    """The fields of a state that these expressions read, each cut down if it is large."""
    kept = {}
    for each in readers:
        for name, value in state.items() if each.reads("state") and isinstance(state, dict) else ():
            named = fields_read(each.source, "state")
            if each.may_read(name) if named is None else name in named:
                kept[name] = _bounded(value, each.names)
    return kept


@lru_cache(maxsize=4096)
def fields_read(source: str, variable: str) -> frozenset[str] | None:
    """`None` if the variable is ever used other than by naming one of its fields."""
    uses = re.findall(rf"\b{variable}\b(?:\s*\.\s*(\w+)\b(?!\s*\())?", source)
    return frozenset(uses) if all(uses) else None


def expressions_of(rule: Rule) -> Iterator[Expression]:
    counting = (rule.budget.sum, rule.budget.by) if rule.budget else ()
    return filter(None, (rule.when, rule.requester, *counting))


def _bounded(value: Any, names: Collection[str]) -> Any:
    """Cuts are marked as the SDK marks its own, so that no condition trusts what is left."""
    text = to_json(value, inf_nan_mode="strings")
    if len(text) <= MOST_FIELD_BYTES:
        return from_json(text)
    cut = f"[trimmed: {len(text):,} bytes]"
    if not isinstance(value, dict):
        return cut
    return {name: _bounded(value[name], names) for name in value if name in names} | {"...": cut}
