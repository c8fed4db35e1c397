"""Whether enough people agree, where `approvers.each` needs a different person for each entry.

A person may be on several entries, so this is a bipartite matching. Entries are numbered through
all of a request's approver lists. Those are only ever added to, so a vote's numbers stay valid.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from hgateway_sdk._shared import same

from ..requests.records import Request, Vote
from ..requests.terms import Terms

People = Sequence[Collection[int]]
"""For each person, the entries that they are on."""


@dataclass(frozen=True)
class Vacancy:
    """What one rule's `each` still needs: `count` people, each from another of these entries."""

    count: int
    entries: tuple[int, ...]


def vacancies(terms: Terms, people: People) -> Iterator[Vacancy]:
    """Yield what is still needed. One person can count once under each rule."""
    start = 0
    for listed in terms.approver_lists:
        entries = range(start, start := start + len(listed.each))
        if (filled := _filled(entries, people)) < len(entries):
            useful = (each for each in entries if _filled(entries, [*people, {each}]) > filled)
            yield Vacancy(len(entries) - filled, tuple(useful))


def missing(terms: Terms, people: People) -> int:
    """Count how many more must agree, at the least."""
    return max(0, terms.required - len(people), *(each.count for each in vacancies(terms, people)))


def voters(votes: Iterable[Vote]) -> People:
    return [each.entries for each in votes if each.counts]


def agreeing(votes: Iterable[Vote]) -> list[list[Vote]]:
    """Group votes by their response."""
    groups: list[list[Vote]] = []
    for vote in votes:
        if group := next((each for each in groups if same(each[0].response, vote.response)), None):
            group.append(vote)
        else:
            groups.append([vote])
    return groups


def awaited(request: Request, without: Collection[str] = ()) -> list[int]:
    """List the entries whose people can bring a response nearer, if `without` had not voted."""
    terms, found = request.terms, set[int]()
    votes = (each for each in request.votes if each.responder.ids.isdisjoint(without))
    for people in map(voters, agreeing(votes) or [[]]):
        left = list(vacancies(terms, people))
        if terms.required - len(people) > max((each.count for each in left), default=0):
            return list(range(len(request.entries)))
        found.update(entry for each in left for entry in each.entries)
    return sorted(found)


def _filled(entries: range, people: People) -> int:
    """Count the most entries that can each be given a person of its own (Kuhn's algorithm)."""
    holds: dict[int, int] = {}

    def fill(entry: int, tried: set[int]) -> bool:
        for person, theirs in enumerate(people):
            if entry in theirs and person not in tried:
                tried.add(person)
                if person not in holds or fill(holds[person], tried):
                    holds[person] = entry
                    return True
        return False

    return sum(fill(entry, set()) for entry in entries)
