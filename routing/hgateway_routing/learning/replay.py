"""Running a candidate file over past decisions, to see what it would have changed."""

from collections import Counter
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, computed_field

from hgateway_sdk._protocol import CallContent, content_from_wire, is_refusal, same

from ..errors import Unroutable
from ..policy.agents import Agent, Policy
from ..policy.evidence import expressions_of
from ..policy.facts import Facts
from ..policy.hindsight import facts_in, lacking, settled_by_labels
from ..request.decisions import Decision, Verdict
from ..request.records import Terms


class Replayed(BaseModel):
    request: str
    agent: str
    key: str
    decided_at: datetime
    values: dict[str, Any]
    verdict: Verdict = Field(description="As it was then, like `edited`, `source` and `by`.")
    edited: bool
    source: str
    by: list[str]
    rules: list[str] = Field(description="The candidate's that apply.")
    note: str | None = Field(description="Who would be asked, or why it was not replayed.")


class Group(BaseModel):
    requests: list[Replayed] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def count(self) -> int:
        return len(self.requests)


class Report(BaseModel):
    rejections_overruled: Group = Field(
        default_factory=Group, description="Rejected, edited or answered otherwise, then."
    )
    approvals_overruled: Group = Field(default_factory=Group)
    asks_saved: Group = Field(default_factory=Group)
    asks_added: Group = Field(default_factory=Group)
    not_replayed: Group = Field(default_factory=Group)
    replayed: int = 0
    would_ask: Counter[str] = Field(default_factory=Counter, description="How often, by whom.")
    notes: Counter[str] = Field(
        default_factory=Counter, description="How often a rule would not apply as written."
    )


class _NotKept(Exception):
    """The message is a clause that says what."""


class Replay:
    """Give it every decision of a period, oldest first, with its whole state where that is kept."""

    def __init__(self, candidate: Policy) -> None:
        self._policy = candidate
        self.report = Report()
        every = (each for rule in candidate.rules for each in expressions_of(rule))
        self.reads_state = any(each.reads("state") for each in every)

    def add(self, decision: Decision) -> None:
        report = self.report
        try:
            terms = self._terms(decision)
        except (_NotKept, Unroutable) as why:
            report.not_replayed.requests.append(_entry(decision, Terms(), str(why)))
            return
        report.replayed += 1
        report.notes.update(terms.notes)
        was_asked = decision.source != "policy"
        if overruled := self._overruled(decision, terms):
            overruled.requests.append(_entry(decision, terms))
        if terms.decision is None:
            report.would_ask[(who := _who(terms))] += 1
            if not was_asked:
                report.asks_added.requests.append(_entry(decision, terms, who))
        elif was_asked:
            report.asks_saved.requests.append(_entry(decision, terms))

    def _overruled(self, decision: Decision, terms: Terms) -> Group | None:
        """A deadline's answer was nobody's, so nothing overrules it."""
        answer, report = terms.decision, self.report
        if answer is None or decision.source == "timeout" or same(answer, decision.response):
            return None
        if is_refusal(answer):
            return None if decision.verdict == "rejected" else report.approvals_overruled
        was_plain_yes = decision.verdict == "approved" and not decision.edited
        return report.approvals_overruled if was_plain_yes else report.rejections_overruled

    def _terms(self, decision: Decision) -> Terms:
        facts = facts_in(decision)
        if decision.call is not None:
            agent = self._policy.agents.get(decision.agent) or Agent(decision.agent)
            facts["unmatched"] = agent.unmatched
        self._require_all_that_is_read(decision, facts)
        try:
            kind = None if decision.call is None else CallContent
            content = content_from_wire(facts["content"], kind)
        except ValueError:
            raise _NotKept("the question is no longer kept, or cannot be read") from None
        return self._policy.ruled(Terms.model_validate(decision.asked_for or {}), facts, content)

    def _require_all_that_is_read(self, decision: Decision, facts: Facts) -> None:
        for rule in self._policy.rules:
            by_labels = settled_by_labels(rule.when, decision, facts)
            for each in expressions_of(rule) if by_labels is not False else ():
                is_settled = each is rule.when and by_labels
                if not is_settled and (lack := lacking(each, decision)):
                    raise _NotKept(f"rule {rule.name} reads more than the audit has: {lack}")


def _who(terms: Terms) -> str:
    places = terms.primary or ["the agent's recipients, or the default channel"]
    lists = [
        " or ".join([*e.users, *(f"@{g}" for g in e.groups), *(f"#{c}" for c in e.channels)])
        for e in terms.approver_lists
    ]
    limits = [f"{terms.required} approvers"] * (terms.required > 1) + lists
    where = ", ".join(each.removeprefix("@") for each in places)
    return f"{where} ({'; '.join(limits)})" if limits else where


def _entry(decision: Decision, terms: Terms, note: str | None = None) -> Replayed:
    shared = Replayed.model_fields.keys() - {"by", "rules", "note"}
    return Replayed(
        **{name: getattr(decision, name) for name in shared},
        by=[each.email or each.name for each in decision.approvers],
        rules=list(terms.rules),
        note=note,
    )
