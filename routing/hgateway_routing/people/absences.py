"""Going away, and coming back. People set only their own absence."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from typing import Literal

from ..errors import Denied, LookupFailed, UnknownRequest, UnreadableRecord
from ..jobs.queues import DONE, Next
from ..jobs.schedule import Job
from ..requests import events
from ..requests.answering import LOOKUP_SECONDS
from ..store.commit import Store
from .absences_store import AbsenceStore
from .directory import Absence, Directory, Person
from .inbox import ids_waiting_for
from .inbox_store import WaitingLists

MOST_DAYS = 365


class BadAbsence(Denied):
    def __init__(self, part: Literal["last", "cover"], problem: str) -> None:
        super().__init__(problem)
        self.part = part


@dataclass(frozen=True)
class Plan:
    """An absence in whole days, in its person's time zone."""

    first: date
    last: date
    cover: str | None = None


@dataclass
class AbsenceActions:
    _store: Store
    _lists: WaitingLists
    _absences: AbsenceStore
    _directory: Directory
    _directory_for_clicks: Directory

    async def of(self, user_id: str) -> tuple[Absence | None, list[str]]:
        """Their own, begun or not, and whom they are covering for now."""
        found, now = await self._absences.unfinished()
        covered = [id for id, each in found.items() if each.cover == user_id and each.starts <= now]
        return found.get(user_id), sorted(covered)

    async def draft(self, user_id: str) -> Plan:
        """What a form starts with: the absence that is set, or else today alone."""
        zone = _zone(await self._person(user_id))
        found, now = await self._absences.unfinished()
        set_ = found.get(user_id) or Absence(now, now + 1)
        first, last = (datetime.fromtimestamp(at, zone) for at in (set_.starts, set_.ends - 1))
        return Plan(first.date(), last.date(), set_.cover)

    async def go_away(self, user_id: str, plan: Plan) -> Absence:
        """It replaces any earlier one. Raises `BadAbsence`, or another `Denied`."""
        zone, (_, now) = _zone(await self._person(user_id)), await self._absences.unfinished()
        today = datetime.fromtimestamp(now, zone).date()
        if plan.last < max(plan.first, today):
            raise BadAbsence("last", "Choose a day that is neither past nor before the first.")
        if (plan.last - today).days > MOST_DAYS:
            raise BadAbsence("last", f"Choose a day within the next {MOST_DAYS}.")
        if plan.cover == user_id:
            raise BadAbsence("cover", "Choose somebody else, or nobody.")
        if plan.cover and not await self._can_cover(plan.cover):
            raise BadAbsence("cover", "Choose a full member of this workspace: no guest or bot.")
        days = max(plan.first, today), plan.last + timedelta(days=1)
        starts, ends = (datetime.combine(day, time(), zone).timestamp() for day in days)
        absence = Absence(max(starts, now), ends, plan.cover)
        await self._absences.set(user_id, absence)
        return absence

    async def come_back(self, user_id: str) -> bool:
        """Whether they were away, or were going to be."""
        return await self._absences.set(user_id, None)

    async def begin(self, job: Job) -> Next:
        """Route again whatever waits for somebody who has just left."""
        try:
            ids = await ids_waiting_for(self._store, self._lists, self._directory, job.request_id)
        except LookupFailed:
            return Next(retry=5)
        for request_id in ids:
            with suppress(UnknownRequest, UnreadableRecord):
                await self._store.apply(request_id, events.SomeoneLeft())
        return DONE

    async def _can_cover(self, user_id: str) -> bool:
        person = await self._look_up(user_id)
        return person is not None and person.is_active_human and person.is_full_member

    async def _person(self, user_id: str) -> Person:
        person = await self._look_up(user_id)
        if person is None or not (person.is_active_human and person.is_full_member):
            raise Denied("Only full members of this workspace can set an absence.")
        return person

    async def _look_up(self, user_id: str) -> Person | None:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await self._directory_for_clicks.person(user_id)
        except (LookupFailed, TimeoutError):
            raise Denied("Slack could not be asked about an account. Please try again.") from None


def _zone(person: Person) -> timezone:
    return timezone(timedelta(seconds=person.utc_offset))
