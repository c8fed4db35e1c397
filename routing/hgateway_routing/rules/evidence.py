"""What the audit keeps of a request besides its content: all that the rules went by."""

from collections.abc import Iterator, Sequence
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
        self._of_hints = [each for _, each in every if each.reads("call", "annotations")]

    def __bool__(self) -> bool:
        return bool(self._of_state or self._of_hints)

    def read(self, facts: Facts) -> dict[str, Any]:
        """The keys of an audit event. A field that was looked for in vain is listed as `absent`."""
        readers = [each for rule, each in self._of_state if rule.when.by_labels(facts) is not False]
        named = {name for each in readers for name in each.fields("state") or ()}
        state = state_read(readers, facts["state"])
        hints = {
            name: _bounded(value, [], ())
            for name, value in facts["call"]["annotations"].items()
            if any(each.reads("call", "annotations", name) for each in self._of_hints)
        }
        kept = {"state": state, "absent": sorted(named - state.keys()), "annotations": hints}
        return {name: value for name, value in kept.items() if value}


def state_read(readers: Sequence[Expression], state: Any) -> dict[str, Any]:
    """Return the fields of a state that these expressions read, each cut down if it is large."""
    return _read_of(state, readers, ("state",)) if isinstance(state, dict) else {}


def expressions_of(rule: Rule) -> Iterator[Expression]:
    counting = (rule.budget.sum, rule.budget.by) if rule.budget else ()
    return filter(None, (rule.when, rule.requester, *counting))


def _read_of(
    holder: dict[str, Any], readers: Sequence[Expression], place: tuple[str, ...]
) -> dict[str, Any]:
    named = [each.fields(*place) for each in readers]
    return {
        name: _bounded(value, readers, (*place, name))
        for name, value in holder.items()
        if any(each is None or name in each for each in named)
    }


def _bounded(value: Any, readers: Sequence[Expression], place: tuple[str, ...]) -> Any:
    """Cuts are marked as the SDK marks its own, so that no condition trusts what is left."""
    text = to_json(value, inf_nan_mode="strings")
    if len(text) <= MOST_FIELD_BYTES:
        return from_json(text)
    cut = f"[trimmed: {len(text):,} bytes]"
    if not isinstance(value, dict):
        return cut
    return _read_of(value, [each for each in readers if each.fields(*place)], place) | {"...": cut}
