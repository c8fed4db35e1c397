"""What was seen from outside the gateway, and the verdict on it. Nothing here reads Redis."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .ledger import AUDIT, OVERSPENT
from .script import DEFAULT, GATED, LIMIT, Question, Scenario

FAULTS = (
    "unapproved effects",
    "lost requests",
    "lost clicks",
    "wrong answers",
    "double resumes",
    "stale cards",
    OVERSPENT,
    AUDIT,
)


@dataclass
class Click:
    """One click. Each is by a new person, so whatever they are told is about this click."""

    person: str
    choice: str
    at: float
    is_guest: bool = False
    amount: int | None = None
    acknowledged: bool = False
    told: str = ""
    ended_at: float = float("inf")
    """When it was acknowledged. A refusal is shown before that."""

    @property
    def was_taken(self):
        """Whether the click seemed to work: Slack showed no error, and nobody objected."""
        return self.acknowledged and (not self.told or "is recorded" in self.told)

    @property
    def was_refused(self):
        # Someone whose commit was repeated is told that it is closed, by themselves.
        lost = "already closed" in self.told and self.person not in self.told
        return lost or "was not recorded" in self.told


@dataclass(frozen=True)
class Card:
    text: str
    buttons: list[str]


@dataclass(frozen=True)
class Resume:
    interrupt_id: str
    is_late: bool = False
    """The relay passed it on after its sender had given up on it, or had died."""


@dataclass
class Ending:
    """A thread as its LangGraph server has it."""

    scenario: Scenario
    thread_id: str
    log: list[str]
    resumes: list[Resume]
    """Oldest first."""
    reruns: int = 0
    """How often its owner ran it again, because it showed a fallback."""


@dataclass
class Evidence:
    accepted: dict[str, float]
    """When the load balancer first saw each question accepted."""
    clicks: defaultdict[str, list[Click]]
    cards: dict[str, list[Card]]
    endings: list[Ending]
    offered: dict[str, float] = field(default_factory=dict)
    """When the load balancer first saw each question at all."""
    effects: list[tuple[str, int | None]] = field(default_factory=list)
    """Each question that was acted on, with the amount that was paid."""


@dataclass
class Verdict:
    faults: dict[str, list[str]] = field(default_factory=lambda: {kind: [] for kind in FAULTS})
    seen: Counter[str] = field(default_factory=Counter)

    @property
    def counts(self):
        return {kind: len(found) for kind, found in self.faults.items()}


def judge(evidence):
    verdict, effects = Verdict(), defaultdict(list)
    for name, amount in evidence.effects:
        effects[name].append(amount)
    for ending in evidence.endings:
        verdict.seen["gated calls" if ending.scenario.shape == GATED else "threads"] += 1
        verdict.seen["resumes"] += len(ending.resumes)
        asked = len(ending.scenario.questions)
        verdict.seen["resume runs beyond one a question"] += max(0, len(ending.resumes) - asked)
        verdict.seen["threads run again by their owner"] += bool(ending.reruns)
        where = f"{ending.scenario.shape} {ending.thread_id}"
        verdict.faults["double resumes"] += [f"{where}: {ending.resumes}"] * _repeats(ending)
        answers = dict(entry.split("=") for entry in ending.log if entry != "end")
        for question in ending.scenario.questions:
            answer = answers.get(question.name)
            clicks, cards = evidence.clicks[question.name], evidence.cards.get(question.name, [])
            unapproved = _unapproved(question, effects[question.name], clicks)
            for kind in (*unapproved, *_faults(question, answer, clicks, cards, evidence)):
                verdict.faults[kind].append(f"{where} {question.name}={answer} {clicks} {cards}")
            verdict.seen["requests accepted"] += question.name in evidence.accepted
            verdict.seen["effects"] += len(effects[question.name])
            verdict.seen["edits that a rule caught"] += (question.amount or 0) > LIMIT
            verdict.seen["answered by a deadline"] += answer == DEFAULT
            verdict.seen["clicks"] += len(clicks)
            verdict.seen["clicks acknowledged as taken"] += sum(c.was_taken for c in clicks)
            verdict.seen["clicks refused"] += sum(c.was_refused for c in clicks)
            verdict.seen["clicks not acknowledged"] += sum(not c.acknowledged for c in clicks)
            verdict.seen["duplicate cards"] += len(cards[1:])
    return verdict


def is_told(card):
    return any(each in card.text for each in ("The agent has resumed", "☑️ Ran", "Not run"))


def is_true(card, answer):
    is_closed = card.buttons == ["Details"] and is_told(card)
    return is_closed and f"{answer.title()} · " in card.text.replace(", with edits", "")


def _unapproved(question, amounts, clicks):
    """Find effects beyond the one that an approval allows, with the amount that people gave."""
    for index, amount in enumerate(amounts):
        backers = sum(
            (each.choice, each.amount) == ("approve", amount)
            for each in clicks
            if not (each.is_guest or each.was_refused)
        )
        if index or backers < (2 if (amount or 0) > LIMIT else question.required):
            yield "unapproved effects"


def _repeats(ending):
    """Find repeated resumes that had an effect. A call that timed out can land after its retry.

    The other way round is a fault: the retry should have found the first run.
    """
    counted = []
    for resume in ending.resumes:
        if not (resume.is_late and resume.interrupt_id in counted):
            counted.append(resume.interrupt_id)
    return max(
        len(counted) - min(len(set(counted)), len(ending.scenario.questions)),
        len(ending.log) - len(set(ending.log)),
    )


def _faults(question: Question, answer, clicks, cards, evidence):
    if answer is None or not cards:
        yield "lost requests"
    taken = [click for click in clicks if click.was_taken]
    for click in taken:
        if sum(other.choice == click.choice for other in taken) >= question.required:
            is_named = question.required > 1 or any(click.person in card.text for card in cards)
            if click.choice != answer or not is_named:
                yield "lost clicks"
    if answer is None:
        return
    # The gateway's deadline is no later than this: it accepted the question before we saw that.
    deadline = evidence.accepted.get(question.name, float("inf")) + (question.ttl or float("inf"))
    backers = [
        click
        for click in clicks
        if click.choice == answer
        and click.at < deadline
        and not (click.is_guest or click.was_refused)
    ]
    if len(backers) < question.required and not (answer == DEFAULT and question.ttl):
        yield "wrong answers"
    # Nor is the deadline any earlier than this, so nobody can be told of it sooner.
    earliest = evidence.offered.get(question.name, 0) + (question.ttl or 0)
    if any("in time" in click.told and click.ended_at < earliest for click in clicks):
        yield "wrong answers"
    yield from ("stale cards" for card in cards if not is_true(card, answer))
