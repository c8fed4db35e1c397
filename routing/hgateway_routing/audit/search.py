"""Searching past decisions, and learning from them. It is for those with a role, and only reads."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache

from ..errors import Unroutable
from ..requests.operating import Filter, OperatorActions
from ..requests.queries import ENTRY
from ..rules.agents import Policy
from ..rules.conditions import Undecided
from ..rules.evidence import state_read
from ..rules.hindsight import Where
from ..rules.learning.learner import Learner
from ..rules.learning.suggestions import Suggestions
from ..store.keyspace import Keyspace
from ..threads import TimeSlice
from .decisions import Decision, Event
from .store import MOST_AT_ONCE, DecisionStore

MOST_WHERE = 2000
PAGE_SECONDS = 0.25


@dataclass(frozen=True)
class Search:
    """Which decisions to find.

    `since` is inclusive and `until` is not. Both go by when the decision was made.
    """

    where: str | None = None
    only: Filter = field(default_factory=Filter)
    since: datetime | None = None
    until: datetime | None = None
    request: str | None = None
    newest_first: bool = False
    with_unevaluated: bool = False
    """Whether to give those too for which `where` cannot be evaluated."""
    with_state: bool = False
    """Whether to give the whole state, of those requests that are still kept."""


@dataclass
class DecisionPage:
    """One page of a search. It may be short or empty before the end: only `next_cursor` tells."""

    decisions: list[Decision] = field(default_factory=list)
    next_cursor: str | None = None
    progress: float = 1.0
    """The share of the span of time that has been searched."""
    unevaluated: int = 0
    why_unevaluated: str | None = None
    """A clause about the first of those."""


@dataclass
class DecisionActions:
    """Searches past decisions and suggests rules from them.

    Methods raise `Unroutable` for a bad `where` or cursor, and `UnknownRequest`.
    """

    _keyspace: Keyspace
    _store: DecisionStore
    _operators: OperatorActions
    _policy: Callable[[], Policy]

    async def page(self, search: Search, limit: int, cursor: str | None = None) -> DecisionPage:
        """Find up to `limit` decisions, or as many as turn up in a quarter of a second."""
        return await (await self._scan(search, cursor)).page(limit)

    async def pages(self, search: Search, cursor: str | None = None) -> AsyncIterator[DecisionPage]:
        """Return every page. It raises before the first, while an error can still be sent."""
        return (await self._scan(search, cursor)).pages()

    async def suggest(
        self, since: datetime | None, until: datetime | None = None, only: Filter | None = None
    ) -> AsyncIterator[float | Suggestions]:
        """Yield the share of the period that has been read so far, and at last the suggestions."""
        learner, pace = Learner(self._policy()), TimeSlice()
        search = Search(only=only or Filter(), since=since, until=until, with_state=True)
        async for page in await self.pages(search):
            for decision in page.decisions:
                learner.add(decision)
                await pace()
            yield page.progress
        yield await learner.suggestions()

    async def _scan(self, search: Search, cursor: str | None) -> "_DecisionScan":
        if cursor is not None and not ENTRY.fullmatch(cursor):
            raise Unroutable({"cursor": "is not one that a page gave. Start the search again"})
        where = _compiled(search.where)
        start = search.since.timestamp() if search.since else 0
        end = search.until.timestamp() if search.until else float("inf")
        if search.request:
            events = await self._operators.audit(Filter(), None, None, search.request)
            ids = [each["id"] async for each in events]
            extent = (ids[0], ids[-1]) if ids else None
        else:
            # An event is committed a moment after its `at`.
            extent = await self._store.extent(start - 1, min(end, await self._keyspace.now()) + 60)
        return _DecisionScan(self._store, search, where, (start, end), extent, cursor)


class _DecisionScan:
    def __init__(
        self,
        store: DecisionStore,
        search: Search,
        where: Where | None,
        span: tuple[float, float],
        extent: tuple[str, str] | None,
        cursor: str | None,
    ) -> None:
        self._store, self._search, self._where, self._span = store, search, where, span
        self._ends = extent and (extent[::-1] if search.newest_first else extent)
        self._cursor = cursor
        self._may_select: Callable[[str, str], bool] = cache(self._goes_by_labels)
        self._pace = TimeSlice()

    async def pages(self) -> AsyncIterator[DecisionPage]:
        while True:
            yield (page := await self.page(MOST_AT_ONCE))
            if page.next_cursor is None:
                return

    async def page(self, limit: int) -> DecisionPage:
        page, until = DecisionPage(), time.monotonic() + PAGE_SECONDS
        if self._ends is None:
            return page
        (first, last), backwards = self._ends, self._search.newest_first
        while True:
            start = f"({self._cursor}" if self._cursor else first
            found, reached = await self._store.closings(start, last, backwards=backwards)
            self._cursor = await self._fill(page, found, limit) or reached
            if self._cursor in (None, last):
                return page
            if len(page.decisions) == limit or time.monotonic() > until:
                began, now, ends = (int(str(e).split("-")[0]) for e in (first, self._cursor, last))
                page.next_cursor = self._cursor
                page.progress = min(1, max(0, (now - began) / ((ends - began) or 1)))
                return page

    async def _fill(self, page: DecisionPage, closings: list[Event], limit: int) -> str | None:
        """Add matching decisions to a page. Returns the entry at which it filled, if it did."""
        search, where = self._search, self._where
        with_state = search.with_state or bool(where and where.reads("state"))
        wanted = list(filter(self._may_be_wanted, closings))
        async for decision, state in self._store.joined(wanted, with_state):
            whole = decision if state is None else decision.with_whole_state(state)
            if self._selects(whole, page):
                if where and state is not None:
                    decision.state = state_read([where], state) | decision.state
                page.decisions.append(whole if search.with_state else decision)
                if len(page.decisions) == limit:
                    return decision.id
            await self._pace()
        return None

    def _selects(self, decision: Decision, page: DecisionPage) -> bool:
        try:
            return self._where is None or self._where.selects(decision)
        except Undecided as reason:
            page.unevaluated += 1
            page.why_unevaluated = page.why_unevaluated or f"in {decision.request}, {reason}"
            return self._search.with_unevaluated

    def _may_be_wanted(self, closing: Event) -> bool:
        return (
            self._span[0] <= closing["at"] < self._span[1]
            and self._search.request in (None, closing["request"])
            and self._may_select(closing["agent"], closing["key"])
        )

    def _goes_by_labels(self, agent: str, key: str) -> bool:
        """Whether an agent and key may match. Ruling them out saves reading their other events."""
        where, labels = self._where, {"agent": agent, "key": key}
        is_out = where and not where.reads("call") and where.by_labels(labels) is False
        return self._search.only.admits(agent, key) and not is_out


def _compiled(source: str | None) -> Where | None:
    if not (source := (source or "").strip()):
        return None
    try:
        if len(source) > MOST_WHERE:
            raise ValueError(f"is over {MOST_WHERE:,} characters")
        return Where(source)
    except ValueError as error:
        raise Unroutable({"where": str(error)}) from None
