"""What a node may change between asking and its replay, and what it did change."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from hgateway_sdk._shared import EVERY_FIELD, content_to_wire, fields_of, same, state_digest

from ..requests.records import Request, Revision, RulesRead
from .conditions import Expression
from .facts import Facts
from .rules import Rule

_VALUE_FIELDS = ("modifiable", "args")
_MOST_CHANGES, _MOST_CHARACTERS = 10, 100


def read_by(rules: Sequence[Rule], facts: Facts) -> RulesRead:
    """What would have to change for these rules to come out otherwise."""
    content, state = set[str](), set[str]()
    for rule in rules:
        by_labels = rule.when.by_labels(facts)
        expressions: list[Expression] = [rule.when] if by_labels is None else []
        expressions += [rule.requester] if rule.requester and by_labels is not False else []
        if rule.budget and by_labels is not False:
            expressions += filter(None, (rule.budget.sum, rule.budget.by))
        for each in expressions:
            content.update(name for name in facts["content"] if each.reads("content", name))
            if each.reads("values"):
                content.update(_VALUE_FIELDS)
            state.update([EVERY_FIELD] if (named := each.fields("state")) is None else named)
    return RulesRead(
        content=tuple(sorted(content)),
        state=tuple(sorted(state)),
        state_digest=state_digest(facts["state"], state) if state else "",
    )


def revision_of(earlier: Request, earlier_state: Any, facts: Facts) -> Revision:
    fields = earlier.rules_read.state
    before, after = fields_of(earlier_state, fields), fields_of(facts["state"], fields)
    changed = [name for name in before | after if not same(before.get(name), after.get(name))]
    but_the_prompt = content_to_wire(earlier.content) | {"prompt": facts["content"]["prompt"]}
    return Revision(
        of=earlier.id,
        response=earlier.outcome.response if earlier.outcome else None,
        is_of_prompt_alone=not changed and same(but_the_prompt, facts["content"]),
        state={
            name: (_brief(before.get(name)), _brief(after.get(name)))
            for name in changed[:_MOST_CHANGES]
        },
    )


def _brief(value: Any) -> str:
    text = to_json(value, inf_nan_mode="strings").decode()
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"
