"""The gateway's rules, and how the matching ones combine with the terms that an agent asked for.

A rule that cannot be evaluated counts as matching, but the only answer that it can give is no.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any, TypeVar

from hgateway_sdk import HitlContent, HitlType, InvalidResponse
from hgateway_sdk._shared import PRIORITIES, Priority, is_refusal, same

from ..errors import Unroutable
from ..requests.base import Response
from ..requests.names import named, plain_names
from ..requests.terms import ApproverList, Terms
from .cel.context import Context
from .conditions import Amount, Condition, Conditions, Grouping, People, Undecided
from .facts import Facts

T = TypeVar("T")

_UNEVALUATED = "could not be evaluated"
_UNFIT = "has a response that does not fit"

USUAL_KEYS = {
    "reject": r"den(y|ied)|declined?|refused?|block(ed)?|disapproved?|rejection|no|false",
    "approve": r"allow(ed)?|approval|true",
}


@dataclass(frozen=True)
class Budget:
    """A limit on a rule's approvals in each period: their count or their `sum`, for each `by`."""

    per: float
    most: float
    sum: Amount | None = None
    by: Grouping | None = None


@dataclass(frozen=True)
class GrantLimits:
    up_to: float
    uses: int
    warning: str | None = None


@dataclass(frozen=True)
class Rule:
    """A condition and its effects, which are named as in `Terms`."""

    name: str
    when: Condition
    primary: tuple[str, ...] = ()
    secondary: tuple[str, ...] = ()
    approver_list: ApproverList | None = None
    required: int = 1
    requester: People | None = None
    outside_requesters: bool = False
    cover: bool = False
    editable: tuple[str, ...] | None = None
    ttl: float | None = None
    escalates: bool = False
    default_response: Response | None = None
    remind_every: float | None = None
    priority: Priority | None = None
    decision: Response | None = None
    ask: bool = False
    reason: str | None = None
    lifts_deny: bool = True
    """Whether its match gets people asked about a call that `unmatched: deny` would refuse."""
    budget: Budget | None = None
    grants: GrantLimits | None = None
    observe: bool = False
    """Whether it is only recorded. For everything else it is absent."""

    @property
    def sets_approvers(self) -> bool:
        return bool(self.approver_list or self.requester) or self.required > 1

    @property
    def refuses(self) -> bool:
        return is_refusal(self.decision)

    def fails_to_refuse(self, content: HitlContent[Any]) -> bool:
        """Say whether it is meant to refuse, but has a typo such as `Reject` for `reject`."""
        if self.decision is None or not says_no(self.decision):
            return False
        try:
            content.validate_response(self.decision)
        except InvalidResponse:
            return True
        return False


@dataclass(frozen=True)
class Match:
    rule: Rule
    facts: Facts
    doubt: str | None = None
    """Why the rule could not be evaluated, if so."""


class Matcher:
    """Finds those of some rules that apply to a request. One that is only observed never does."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._rules = [rule for rule in rules if not rule.observe]
        self._conditions = Conditions([rule.when for rule in self._rules])

    def __call__(self, facts: Facts, context: Context | None = None) -> list[Match]:
        """Return the rules that apply, or may, in the order given."""
        found = [
            Match(self._rules[index], facts, None if verdict is True else str(verdict))
            for index, verdict in sorted(self._conditions.verdicts(facts, context).items())
        ]
        return with_unmatched(found, facts)


def with_unmatched(found: list[Match], facts: Facts) -> list[Match]:
    """Add the agent's setting for unmatched calls. Only a certain match escapes `deny`."""
    setting = facts.get("unmatched", "ask")
    if (setting == "allow" and not found) or (setting == "deny" and not _escapes_deny(found)):
        return [*found, Match(_for_unmatched_calls(setting), facts)]
    return found


def _escapes_deny(found: Sequence[Match]) -> bool:
    certain = [each.rule for each in found if not each.doubt]
    is_asked = any(each.rule.ask for each in found)
    return any(
        rule.lifts_deny or rule.refuses or (rule.decision and not is_asked) for rule in certain
    )


@cache
def _for_unmatched_calls(setting: str) -> Rule:
    decision = {"decision": "approve" if setting == "allow" else "reject"}
    return Rule(f"unmatched: {setting}", Condition("true"), decision=decision)


def with_safeguards(terms: Terms, match: Match) -> Terms:
    """Add a rule's approvers and editable keys to the terms. Nothing is loosened."""
    rule = match.rule
    if rule.editable is not None:
        allowed = rule.editable if terms.editable is None else terms.editable
        terms = terms.but(editable=tuple(key for key in allowed if key in rule.editable))
    if not rule.sets_approvers:
        return terms
    listed = rule.approver_list.with_backup().users if rule.approver_list else ()
    guests = (*named((*rule.primary, *rule.secondary), "@"), *listed)
    if (rule.approver_list or rule.required > 1) and not rule.cover:
        terms = terms.but(cover=False)
    terms = terms.but(
        approver_lists=union(terms.approver_lists, [rule.approver_list]),
        required=max(terms.required, rule.required),
        guest_lists=union(terms.guest_lists, [guests]),
    )
    try:
        requesters = plain_names(rule.requester.named(match.facts)) if rule.requester else ()
    except Undecided as reason:
        return only_refusable(terms, f"rule {rule.name} cannot tell who requested it: {reason}")
    known = () if rule.outside_requesters else requesters
    return terms.but(
        requesters=union(terms.requesters, requesters),
        known_requesters=union(terms.known_requesters, known),
    )


def routing_rules(found: Sequence[Match]) -> list[Rule]:
    """Pick the rules that say where the card goes: all with approvers, or else the first."""
    guards = [each.rule for each in found if each.rule.sets_approvers and each.rule.primary]
    return guards or [each.rule for each in _leading(found, lambda rule: rule.primary)]


def only_refusable(terms: Terms, why: str) -> Terms:
    return terms.but(only_refusable=terms.only_refusable or why)


def without_go_ahead_by_default(terms: Terms, content: HitlContent[Any]) -> Terms:
    """Drop a default response that is no refusal, and a deadline that then has no effect."""
    if content._is_refusal(terms.default_response):
        return terms
    return terms.but(default_response=None, ttl=terms.ttl if terms.escalates else None)


def limited_to(terms: Terms, addressed: Sequence[str]) -> Terms:
    """Add that whoever answers must be among these recipients."""
    users, groups, channels = (named(addressed, sigil) for sigil in "@&#")
    listed = ApproverList(users=users, groups=groups, channels=channels)
    return terms.but(approver_lists=union(terms.approver_lists, [listed]))


def asks_consent(content: HitlContent[Any]) -> bool:
    """Say whether an answer lets something go ahead, and is not just a choice or some facts."""
    return content.type in (HitlType.APPROVAL, HitlType.EDIT) or content._refusal is not None


def faults(terms: Terms) -> dict[str, str]:
    """Pick the notes that may show a mistake in a rule, keyed by their words up to the details."""
    # Where it can only be refused, the request's own alert says why.
    kinds = (_UNEVALUATED,) if terms.only_refusable else (_UNEVALUATED, _UNFIT)
    return {
        note.partition(kind)[0] + kind: note
        for note in terms.notes
        for kind in kinds
        if kind in note
    }


def doubts(terms: Terms) -> list[str]:
    """Pick the notes that say which rules could not be evaluated, and why."""
    return [note for note in terms.notes if _UNEVALUATED in note]


def apply_rules(asked: Terms, found: Sequence[Match], content: HitlContent[Any]) -> Terms:
    """Combine the matching rules with the agent's terms. Raises `Unroutable` if one cannot fit."""
    return _Combination(asked, found, content).terms()


class _Combination:
    def __init__(self, asked: Terms, found: Sequence[Match], content: HitlContent[Any]) -> None:
        self._terms = asked
        self._found = found
        self._rules = [match.rule for match in found]
        self._guards = [rule for rule in self._rules if rule.sets_approvers]
        self._content = content
        self._agent_has_approvers = bool(asked.approver_lists) or asked.required > 1
        self._notes = [
            f"Rule {match.rule.name} {_UNEVALUATED}: {match.doubt}."
            for match in found
            if match.doubt
        ]

    def terms(self) -> Terms:
        decided = self._refusal() or self._answer()
        if decided is None:
            self._set_approvers()
            self._set_recipients()
            self._set_timers()
            if priorities := [rule.priority for rule in self._rules if rule.priority]:
                self._change(priority=max(priorities, key=PRIORITIES.index))
            self._change(rules=tuple(rule.name for rule in self._rules))
            asking = (m.rule for m in self._found if not (m.doubt or m.rule.decision))
            self._change(reasons=union(rule.reason for rule in asking))
        return (decided or self._terms).but(notes=tuple(self._notes))

    def _refusal(self) -> Terms | None:
        for rule in self._rules:
            if rule.refuses:
                try:
                    refusal = self._content.validate_response(rule.decision)
                except InvalidResponse as error:
                    problem = f"refuses this question, but not with a response to it ({error})"
                    raise _unfit(rule, problem) from None
                reasons = (rule.reason,) if rule.reason else ()
                return Terms(decision=refusal, rules=(rule.name,), reasons=reasons)
        return None

    def _answer(self) -> Terms | None:
        """Return the rules' outright answer, which stands only if nothing speaks against it."""
        deciders = [match for match in self._found if match.rule.decision is not None]
        answers = [self._fitted(match.rule, match.rule.decision) for match in deciders]
        certain = tuple(match.rule.name for match in deciders if not match.doubt)
        if not certain or None in answers or any(rule.ask for rule in self._rules):
            return None
        if self._guards or self._agent_has_approvers:
            self._notes.append(f"Rule {certain[0]} does not decide: the request has approvers.")
        elif not all(same(answer, answers[0]) for answer in answers):
            self._notes.append(f"Rule {certain[0]} does not decide: another rule disagrees.")
        else:
            return Terms(decision=answers[0], rules=certain)
        return None

    def _set_approvers(self) -> None:
        for rule in self._guards:
            if rule.required > 1 and self._content._refusal is None:
                raise _unfit(
                    rule,
                    f"needs {rule.required} approvers, which takes content that can be refused: "
                    "a confirmation, or an approval with a choice whose key is 'reject'",
                )
        self._change(cover=any(each.rule.cover and not each.doubt for each in self._found))
        for match in self._found:
            self._terms = with_safeguards(self._terms, match)
            if match.rule.fails_to_refuse(self._content):
                why = f"rule {match.rule.name} means to refuse it, but its `decide` does not fit"
                self._terms = only_refusable(self._terms, why)

    def _set_recipients(self) -> None:
        if routers := routing_rules(self._found):
            # The agent's secondary recipients go too, or its TTL would undo the rule.
            self._change(primary=union(*(rule.primary for rule in routers)), secondary=())
        for rule in (*routers, *self._rules):
            if rule.secondary:
                self._change(secondary=rule.secondary)
                break

    def _set_timers(self) -> None:
        terms = self._terms
        if reminders := [rule.remind_every for rule in self._rules if rule.remind_every]:
            self._change(remind_every=min(reminders))
        if timers := _leading(self._found, lambda rule: rule.ttl):
            refusing = (m for m in timers if self._content._is_refusal(m.rule.default_response))
            timer = next(refusing, timers[0])
            rule = timer.rule
            default = self._fitted(rule, rule.default_response)
            self._change(ttl=rule.ttl, escalates=rule.escalates, default_response=default)
            others = [e for e in self._rules if e is not rule and (e.sets_approvers or e.ask)]
            if timer.doubt or others or self._agent_has_approvers or terms.only_refusable:
                self._time_out_only_to_refuse()
            return
        has_backup = any(each.backup for each in terms.approver_lists)
        if terms.escalates and terms.ttl and (has_backup or not terms.secondary):
            # The agent's own TTL cannot admit a rule's backup. Where it forwards to nobody, the
            # default response must not come any sooner.
            self._change(escalates=False, ttl=2 * terms.ttl)
        is_asked = any(rule.ask or asks_consent(self._content) for rule in self._rules)
        if self._guards or terms.only_refusable or is_asked:
            self._time_out_only_to_refuse()

    def _time_out_only_to_refuse(self) -> None:
        default = self._terms.default_response
        if default is not None and not self._content._is_refusal(default):
            self._notes.append("The default response is dropped: only a person may give it.")
        self._terms = without_go_ahead_by_default(self._terms, self._content)

    def _fitted(self, rule: Rule, response: Response | None) -> Response | None:
        if response is None:
            return None
        try:
            fitted: Response = self._content.validate_response(response)
        except InvalidResponse as error:
            self._notes.append(f"Rule {rule.name} {_UNFIT} ({error}).")
            return None
        return fitted

    def _change(self, **fields: Any) -> None:
        self._terms = self._terms.but(**fields)


def _leading(found: Sequence[Match], has_effect: Callable[[Rule], object]) -> list[Match]:
    """List the matches that may be the first with an effect. One in doubt displaces none."""
    found = [match for match in found if has_effect(match.rule)]
    certain = next((index for index, each in enumerate(found) if not each.doubt), len(found))
    return found[: certain + 1]


def union(*groups: Iterable[T | None]) -> tuple[T, ...]:
    """Join these in order, without repeats or `None`."""
    return tuple(dict.fromkeys(each for group in groups for each in group if each is not None))


def _unfit(rule: Rule, problem: str) -> Unroutable:
    remedy = "Change the content, or narrow the rule's `when`"
    return Unroutable({"content": f"the gateway's rule {rule.name} {problem}. {remedy}"})


def usual_key(given: str) -> str | None:
    """Return `reject` or `approve`, if this is a spelling or a synonym of one."""
    word = given.strip().lower()
    meant = [key for key, words in USUAL_KEYS.items() if re.fullmatch(words, word)]
    return next(iter(meant or get_close_matches(word, USUAL_KEYS, 1, 0.83)), None)


def says_no(response: Response) -> bool:
    """Say whether an invalid response means no. Not for valid ones: `block` may be an action."""
    if "confirmed" in response:
        return str(response["confirmed"]).strip().lower() not in ("true", "yes", "on", "1")
    given = response.get("decision", response.get("selected", ""))
    return "reject" in map(usual_key, re.findall("[a-z]+", str(given).lower())[:1])
