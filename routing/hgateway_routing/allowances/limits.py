"""What may go ahead unasked, and how much of it: a rule's budget, and a person's grant."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from hgateway_sdk import ApprovalContent, HitlContent
from hgateway_sdk._shared import json_digest, same

from ..requests.base import Response
from ..requests.records import Request
from ..requests.terms import Charge, GrantOffer, Terms
from ..rules.conditions import Undecided
from ..rules.facts import Facts, edited, edits_in, is_masked
from ..rules.rules import Budget, Match, Rule, with_safeguards

APPROVE = {"decision": "approve"}
MOST_BY = 200
"""How many characters of a budget's `by` are kept, to be shown."""

Spent = tuple[int, float]

# A budget merges the amounts of each hundredth of its period under the later time. That bounds its
# counter, and can only make them count for longer.
_SLICES = 100


def charges(
    found: Sequence[Match], response: Response, content: HitlContent[Any]
) -> tuple[Charge, ...]:
    """Work out what a rule's answer takes from each budget that may apply. Raises `Undecided`."""
    edits, taken = edits_in(content, response), []
    for match in found:
        if budget := match.rule.budget:
            used = list(edited(match.facts, edits)) if edits else [match.facts]
            try:
                taken.append(_charge(match.rule.name, budget, used))
            except Undecided as reason:
                raise Undecided(
                    f"the budget of rule {match.rule.name} cannot count it: {reason}"
                ) from None
    return tuple(taken)


def _charge(rule: str, budget: Budget, used: Sequence[Facts]) -> Charge:
    amount = max(budget.sum.of(each) for each in used) if budget.sum else 1
    by = budget.by.of(used[-1]) if budget.by else ""
    return Charge(
        counter=budget_counter(rule, budget, by),
        rule=rule,
        by=by[:MOST_BY],
        amount=amount,
        most=budget.most,
        per=budget.per,
    )


def budget_counter(rule: str, budget: Budget, by: str) -> str:
    """Name a budget's counter. It outlasts a change of the limit or the period."""
    return f"budget:{_digest([rule, budget.sum and budget.sum.source, by])}"


def offer(found: Sequence[Match], content: HitlContent[Any]) -> GrantOffer | None:
    """Return the grants that these rules offer, unless another is stricter or in doubt."""
    offering = [match for match in found if match.rule.grants]
    if not offering or not is_grantable(content):
        return None
    if any(match.doubt or match.rule.refuses for match in found):
        return None
    if any(match.rule.ask and not match.rule.grants for match in found):
        return None
    own = Terms()
    for match in offering:
        own = with_safeguards(own, match)
    if any(_people(with_safeguards(own, match)) != _people(own) for match in found):
        return None
    limits = [match.rule.grants for match in offering if match.rule.grants]
    return GrantOffer(
        by=tuple(match.rule.name for match in offering),
        under=tuple(match.rule.name for match in found if match.rule.decision is None),
        conditions=conditions(match.rule for match in offering),
        up_to=min(each.up_to for each in limits),
        uses=min(each.uses for each in limits),
        warnings=tuple(dict.fromkeys(each.warning for each in limits if each.warning)),
    )


def conditions(rules: Iterable[Rule]) -> str:
    """Hash the rules' conditions. They bound a freed argument, so a grant ends if they change."""
    return _digest(sorted(rule.when.source for rule in rules))


def _people(terms: Terms) -> object:
    return terms.approver_lists, terms.required, terms.requesters, terms.only_refusable


def is_grantable(content: HitlContent[Any]) -> bool:
    """Say whether a plain yes settles it. What cannot be undone is confirmed each time."""
    if not isinstance(content, ApprovalContent):
        return False
    has_picks = any(each._options for each in getattr(content, "modifiable", ()))
    return not has_picks and any(c.key == "approve" and not c.irreversible for c in content.choices)


def arguments(request: Request) -> dict[str, Any]:
    """Return the arguments that a grant can free."""
    return {each.key: each.value for each in getattr(request.content, "modifiable", ())}


def is_like(request: Request, origin: Request, free: Sequence[str], *, in_session: bool) -> bool:
    """Say whether it is the same tool or question, with the same values but for the free ones."""
    if _kind(request, in_session) != _kind(origin, in_session):
        return False
    if _location(request, free) != _location(origin, free) or masked(request, free):
        return False
    if not free:
        return request.digest == origin.digest and same(request.tool_args, origin.tool_args)
    ours, theirs = (
        {key: value for key, value in _values(each).items() if key not in free}
        for each in (request, origin)
    )
    return same(ours, theirs) and same(_frame(request), _frame(origin))


def fingerprint(request: Request, free: Sequence[str], *, in_session: bool) -> str:
    """Return a hash that any two requests share if `is_like` holds of them."""
    fixed = {key: value for key, value in _values(request).items() if key not in free}
    return _digest([_kind(request, in_session), fixed if free else request.digest])


def masked(request: Request, free: Sequence[str]) -> list[str]:
    """List the masked values that are not free, which the gateway cannot compare."""
    # A call's digest is also of what its arguments have masked, but only of them all at once.
    if request.call and not free:
        return []
    return [key for key, value in _values(request).items() if key not in free and is_masked(value)]


def _values(request: Request) -> dict[str, Any]:
    return (request.tool_args or {}) | arguments(request)


def _kind(request: Request, in_session: bool) -> object:
    call, session = request.call, request.thread_id if in_session else None
    return request.scope, request.question.hitl_key, call and (call.front, call.server), session


def _location(request: Request, free: Sequence[str]) -> object:
    """Return where a call runs. Where any command will do, so will any folder of its workspace."""
    call = request.call
    return call and (call.workspace, None if "command" in free else (call.cwd, call.links))


def _frame(request: Request) -> object:
    """Return what a question says besides its values. A tool's description does not count."""
    return None if request.call else request.wire | {"modifiable": None}


def _digest(value: object) -> str:
    return json_digest(value)[:24]


def still_counted(spent: Iterable[Spent], now: float, period: int) -> list[Spent]:
    """Return the entries of the period that ends now. Both are in milliseconds."""
    return [(at, amount) for at, amount in spent if at + period >= now]


def has_room(charge: Charge, used: float) -> bool:
    """Say whether a budget can take this too. The margin is for sums such as 0.1 + 0.2."""
    return used + charge.amount <= charge.most * (1 + 1e-14)


class BudgetCounters:
    """Counts budgets in memory as `_allowances.lua` does, for a replay. Spend in order of time."""

    def __init__(self) -> None:
        self._spent: dict[str, list[Spent]] = {}

    def spend(self, seconds: float, charges: Sequence[Charge]) -> bool:
        """Take from every counter at that time, or from none if one would go over its limit."""
        now, after = math.floor(seconds * 1000), {}
        for charge in charges:
            period, amount = math.ceil(charge.per * 1000), charge.amount
            spent = still_counted(self._spent.get(charge.counter, ()), now, period)
            if not has_room(charge, sum(each for _, each in spent)):
                return False
            width = math.ceil(period / _SLICES)
            if spent and spent[-1][0] // width >= now // width:
                amount += spent.pop()[1]
            after[charge.counter] = [*spent, (now, float(f"{amount:.15g}"))]
        self._spent |= after
        return True
