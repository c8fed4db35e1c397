"""Who may see a request and who may answer it. Every path asks here, and the default is no."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ..errors import Denied
from ..requests.base import Responder
from ..requests.names import named
from ..requests.records import Card, Request
from ..requests.terms import ApproverList
from . import quorum
from .directory import Absence, Directory, Person

T = TypeVar("T")

_NOT_SENT = "You are not in any conversation that this request was sent to."


class Access:
    """The checks for one action. It asks the directory each thing once, and nothing carries over.

    Methods raise `Denied` with the reason, or `LookupFailed` if the directory cannot say.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._known: dict[tuple[object, tuple[str, ...]], Any] = {}

    async def to_see(self, request: Request, user_id: str, seen_in: str | None = None) -> Person:
        """Check that a person may see a request.

        `seen_in` is a channel where the person is known to see cards, having clicked one.
        """
        person = await self._eligible(request, user_id)
        if await self._was_sent_it(request.cards, person, seen_in):
            return person
        if await self._covered(request, person):
            return person
        raise Denied(_NOT_SENT)

    async def to_answer(self, request: Request, user_id: str, seen_in: str | None = None) -> Person:
        """Check that a person may answer, in their own right or else as somebody's cover."""
        person = await self._eligible(request, user_id)
        try:
            await self._has_own_say(request, person, seen_in)
        except Denied:
            if absent := await self._covered(request, person):
                return replace(person, covers=absent)
            raise
        if not await self.is_needed(request, person.on_record):
            # Their own entry of `approvers.each` is filled, and they may cover another.
            covering = replace(person, covers=await self._covered(request, person))
            if covering.covers and await self.is_needed(request, covering.on_record):
                return covering
        return person

    async def entries_of(self, request: Request, voter: Responder) -> tuple[int, ...]:
        """Return the entries of `approvers.each` that a voter, or whoever they cover, is on."""
        user_id, entries = voter.covers or voter.id, enumerate(request.entries)
        return tuple([index for index, each in entries if await self.is_on(each, user_id)])

    async def is_needed(self, request: Request, voter: Responder) -> bool:
        """Whether a vote of theirs would count, given the entries that others have filled."""
        if not request.entries:
            return True
        awaited = quorum.awaited(request, without=voter.ids)
        return any(each in awaited for each in await self.entries_of(request, voter))

    async def is_awaited(self, request: Request, person: Person) -> bool:
        """Whether someone who may answer has yet to vote, and is needed."""
        voter = person.on_record
        return not voter.ids & request.voters and await self.is_needed(request, voter)

    async def to_be_handed(self, request: Request, user_id: str) -> Person:
        """Check that a person could answer if they had a card."""
        person = await self._eligible(request, user_id)
        await self._approves(request, person)
        return person

    async def who_may_approve(
        self, request: Request, voters: Iterable[Responder]
    ) -> dict[str, tuple[int, ...]]:
        """Return the voters who still qualify, with their entries. Covers count as the absent."""
        able = {}
        for voter in () if await self.unknown_requester(request) else voters:
            with suppress(Denied):
                await self.to_be_handed(request, voter.covers or voter.id)
                if not voter.covers or await self._may_cover(request, voter.id):
                    able[voter.id] = await self.entries_of(request, voter)
        return able

    async def unknown_requester(self, request: Request) -> str | None:
        """Return why the request can only be refused, if Slack does not know its requester."""
        for name in request.terms.known_requesters:
            if not await self.ids((name,)):
                return "Slack does not know who requested it"
        return None

    async def is_private(self, request: Request) -> bool:
        """Whether its cards have gone only to direct messages and private channels."""
        for card in request.cards:
            is_in_channel = card.to.startswith("#") and card.state == "posted"
            if is_in_channel and await self._ask(self._directory.is_public, str(card.channel)):
                return False
        return True

    async def _eligible(self, request: Request, user_id: str) -> Person:
        person = await self.person(user_id)
        if person is None or not person.is_active_human:
            raise Denied("Only people with an active account can take part in a request.")
        if not person.is_full_member and user_id not in await self._named(request):
            raise Denied(
                "Guests and people from other organisations can take part only in requests "
                "that name them."
            )
        return person

    async def _has_own_say(self, request: Request, person: Person, seen_in: str | None) -> None:
        own = [card for card in request.cards if not card.is_only_for_covering(person.id)]
        if await self._was_sent_it(own, person, seen_in):
            await self._approves(request, person)
        elif not any(card.user == person.id for card in request.cards):
            raise Denied(_NOT_SENT)
        elif request.terms.cover:
            await self._bar_requester(request, person)
            raise Denied("You got this as somebody's cover, and no longer answer for them.")
        else:
            raise Denied("You got this as somebody's cover, but no rule lets a cover answer it.")

    async def _covered(self, request: Request, person: Person) -> str | None:
        """Return the absent person whom this one may answer for.

        Of several who are needed: the one they have voted for, or else one who has not voted.
        """
        if not (person.is_full_member and await self._may_cover(request, person.id)):
            return None
        absent = [each for each, away in (await self.absences()).items() if away.cover == person.id]
        held = {vote.responder.covers for vote in request.votes if vote.responder.id == person.id}
        roles = (person.on_record.but(covers=each) for each in absent)
        spare = {role.covers for role in roles if not await self.is_needed(request, role)}
        ranks = {id: (id in spare, id not in held, id in request.voters, id) for id in absent}
        for each in sorted(absent, key=ranks.__getitem__):
            with suppress(Denied):
                await self._has_own_say(request, await self._eligible(request, each), None)
                return each
        return None

    async def _may_cover(self, request: Request, user_id: str) -> bool:
        return request.terms.cover and user_id not in await self.ids(request.terms.requesters)

    async def _bar_requester(self, request: Request, person: Person) -> None:
        if person.id in await self.ids(request.terms.requesters):
            raise Denied("This was requested by you, so someone else has to answer it.")

    async def _approves(self, request: Request, person: Person) -> None:
        await self._bar_requester(request, person)
        for guests in () if person.is_full_member else request.terms.guest_lists:
            if person.id not in await self.ids(guests):
                raise Denied(
                    "A rule sets this request's approvers, and admits only guests it names."
                )
        for each in request.approver_lists:
            if await self.is_on(each, person.id):
                continue
            if each.backup and not request.escalated and await self.is_on(each.backup, person.id):
                raise Denied("You are a backup, and may answer only once this has escalated.")
            raise Denied("You are not among the approvers of this request.")

    async def _was_sent_it(
        self, cards: Sequence[Card], person: Person, seen_in: str | None
    ) -> bool:
        """Whether a card is addressed to where the person is, even if it is not posted yet."""
        if any(c.user == person.id or (seen_in and c.channel == seen_in) for c in cards):
            return True
        for card in cards:
            if not card.to.startswith("#"):
                if not card.user and person.id in await self.audience((card.to,)):
                    return True
            elif channel_id := card.channel or await self.channel_id(card.to[1:]):
                # Full members read public channels without joining them.
                if person.is_full_member and await self._ask(self._directory.is_public, channel_id):
                    return True
                if await self._ask(self._directory.is_member, channel_id, person.id):
                    return True
        return False

    async def _named(self, request: Request) -> set[str]:
        """Return the people whom the terms name. Forwards, groups and covers name nobody."""
        addressed = [
            card.to
            for card in request.cards
            if card.role in ("primary", "secondary") and not (card.via or card.covers)
        ]
        listed = [user for each in request.approver_lists for user in each.users]
        return await self.ids((*named(addressed, "@"), *listed))

    async def person(self, user_id: str) -> Person | None:
        return await self._ask(self._directory.person, user_id)

    async def channel_id(self, name: str) -> str | None:
        channel = await self._ask(self._directory.channel, name)
        return channel.id if channel else None

    async def absences(self) -> Mapping[str, Absence]:
        return await self._ask(self._directory.absences)

    async def audience(self, addressed: Sequence[str]) -> set[str]:
        """Return everyone who would get a card sent to these people, groups and channels."""
        audience = await self.ids(named(addressed, "@"))
        for name in named(addressed, "&"):
            members = await self._ask(self._directory.group_members, name)
            audience.update(members or ())
        for name in named(addressed, "#"):
            if channel_id := await self.channel_id(name):
                audience |= await self._ask(self._directory.members, channel_id)
        return audience

    async def is_on(self, approver_list: ApproverList, user_id: str) -> bool:
        """Whether a person is on a list. It lists no channel, which could outlast a click."""
        if user_id in await self.audience(approver_list.but(channels=()).addresses):
            return True
        for name in approver_list.channels:
            if (channel_id := await self.channel_id(name)) is None:
                continue
            if await self._ask(self._directory.is_member, channel_id, user_id):
                return True
        return False

    async def ids(self, names: Iterable[str]) -> set[str]:
        found = await asyncio.gather(*(self._ask(self._directory.user_id, name) for name in names))
        return {user_id for user_id in found if user_id}

    async def _ask(self, lookup: Callable[..., Awaitable[T]], *names: str) -> T:
        if (lookup, names) not in self._known:
            self._known[lookup, names] = await lookup(*names)
        answer: T = self._known[lookup, names]
        return answer
