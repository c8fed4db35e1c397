"""What plain HTTP agents were allowed, beside what they were entitled to, and beside the audit."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

OVERSPENT, UNAPPROVED, LOST, AUDIT = (
    "overspent budgets and grants",
    "unapproved effects",
    "lost requests",
    "audit faults",
)


@dataclass
class Ledger:
    """An account is a budget, a grant or one approval. Its limit is 0 until someone gives it."""

    limits: dict[str, int] = field(default_factory=dict)
    effects: list[tuple[str, int, str]] = field(default_factory=list)
    """For each `allow`: the account, the amount and the call's id."""
    unfinished: list[str] = field(default_factory=list)
    """What should have been allowed or answered, and was not."""
    events: list[dict] = field(default_factory=list)
    verification: dict = field(default_factory=dict)
    seen: Counter[str] = field(default_factory=Counter)


def faults_in(ledger, accepted):
    """Yield each fault's kind and description. `accepted` are the ids of other requests."""
    spent = Counter()
    for account, amount, _ in ledger.effects:
        spent[account] += amount
    for account, total in spent.items():
        if total > (limit := ledger.limits.get(account, 0)):
            kind = OVERSPENT if account.startswith(("budget", "grant")) else UNAPPROVED
            yield kind, f"{account}: {total} of {limit}"
    yield from ((LOST, each) for each in ledger.unfinished)
    answered = {*accepted, *(call_id for *_, call_id in ledger.effects)}
    yield from ((AUDIT, each) for each in _audit_faults(ledger, answered))


def _audit_faults(ledger, answered):
    yield from ledger.verification.get("problems", ())
    if [each["seq"] for each in ledger.events] != [*range(1, len(ledger.events) + 1)]:
        yield "the export skips or repeats a number"
    ids, names = Counter(), defaultdict(Counter)
    for event in ledger.events:
        ids[event["id"]] += 1
        names[event["request"]][event["event"]] += 1
    yield from (f"event {each} is there {count} times" for each, count in ids.items() if count > 1)
    for request in answered:
        found = names[request]
        if (found["decided"], found["registered"], found["resolved"]) not in ((1, 0, 0), (0, 1, 1)):
            yield f"{request} has the events {dict(found)}"
