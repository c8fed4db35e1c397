"""The job that finds whom a request's cards stand for: a group's members, and covers."""

from dataclasses import dataclass

from ..errors import LookupFailed
from ..jobs.queues import DONE, Next, backoff
from ..jobs.schedule import Job
from ..requests import events
from ..requests.records import Request
from ..store.commit import Store
from .directory import Directory
from .reach import Reach
from .recipients import MOST_MEMBERS

_LATE_SECONDS = 300


@dataclass
class Router:
    _store: Store
    _directory: Directory

    async def route(self, job: Job) -> Next:
        loaded, reach = await self._store.load(job.request_id), Reach(self._directory)
        request, age = loaded.request, loaded.now - loaded.request.created_at
        try:
            for index, card in enumerate(loaded.request.cards):
                if card.is_for_group and card.state == "pending":
                    resolved = await self._members(reach, request, index)
                    request = (await self._store.apply(request.id, resolved)).request
            covers, are_all_away = ({}, False) if request.outcome else await reach.absent(request)
        except LookupFailed as failure:
            if age > _LATE_SECONDS:
                problem = f"Its groups or covers cannot be looked up, so cards are late: {failure}"
                await self._store.apply(request.id, events.Alerted(problem))
            return Next(retry=backoff(age, 1, 30), rest=1)
        if covers or are_all_away:
            found = events.AbsencesFound(covers, are_all_away, len(request.cards))
            await self._store.apply(request.id, found)
        return DONE

    async def _members(self, reach: Reach, request: Request, index: int) -> events.Event:
        if request.outcome:
            return events.GroupResolved(index, ())
        members = await self._directory.group_members(request.cards[index].to[1:])
        if members is None:
            return events.CardFailed(index, "Slack has no such user group")
        if len(members) > MOST_MEMBERS:
            problem = f"the group has {len(members)} members, and the most is {MOST_MEMBERS}"
            return events.CardFailed(index, f"{problem}; send it to a channel")
        if shown := await reach.may_be_shown(request, members):
            return events.GroupResolved(index, shown)
        return events.CardFailed(index, "the group has no member who may see it")
