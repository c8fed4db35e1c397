"""Who may see a request and who may answer it. Every path asks here, and the default is no."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

from ..errors import Denied
from ..request.records import ApproverList, Request
from .directory import Directory, Person

T = TypeVar("T")


class Access:
    """The checks for one action. It asks the directory each thing once, and nothing carries over.

    Methods raise `Denied` with the reason, or `LookupFailed` if the directory cannot say.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._known: dict[tuple[object, tuple[str, ...]], Any] = {}

    async def to_see(self, request: Request, user_id: str, seen_in: str | None = None) -> Person:
        """`seen_in` is a channel where the person is known to see cards, having clicked one."""
        person = await self._eligible(request, user_id)
        if not await self._was_sent_it(request, person, seen_in):
            raise Denied("You are not in any conversation that this request was sent to.")
        return person

    async def to_answer(self, request: Request, user_id: str, seen_in: str | None = None) -> Person:
        person = await self.to_see(request, user_id, seen_in)
        await self._approves(request, person)
        return person

    async def to_be_handed(self, request: Request, user_id: str) -> Person:
        """Whether the person could answer if they had a card."""
        person = await self._eligible(request, user_id)
        await self._approves(request, person)
        return person

    async def who_may_approve(self, request: Request, user_ids: Iterable[str]) -> frozenset[str]:
        able = set()
        for user_id in () if await self.unknown_requester(request) else user_ids:
            with suppress(Denied):
                able.add((await self.to_be_handed(request, user_id)).id)
        return frozenset(able)

    async def unknown_requester(self, request: Request) -> str | None:
        """Why the request can only be refused, if it is for that reason."""
        for name in request.terms.known_requesters:
            if not await self._ids((name,)):
                return "Slack does not know who requested it"
        return None

    async def shortfall(self, request: Request) -> str | None:
        """Why the people that the request is addressed to could never settle it, if so."""
        candidates = await self.audience((*request.terms.primary, *request.terms.secondary))
        for approver_list in request.terms.approver_lists:
            candidates &= await self._on(approver_list)
        able = 0
        for user_id in sorted(candidates):
            try:
                await self.to_be_handed(request, user_id)
            except Denied:
                continue
            if (able := able + 1) >= request.terms.required:
                return None
        return (
            f"It needs {request.terms.required} to answer, but only {able} of those it was sent to "
            "may. Check the approvers, and that they are in the channel."
        )

    async def is_private(self, request: Request) -> bool:
        """Whether its cards have gone only to direct messages and private channels."""
        for card in request.cards:
            is_in_channel = card.to.startswith("#") and card.state == "posted"
            if is_in_channel and await self._ask(self._directory.is_public, str(card.channel)):
                return False
        return True

    async def _eligible(self, request: Request, user_id: str) -> Person:
        person = await self._ask(self._directory.person, user_id)
        if person is None or not person.is_active_human:
            raise Denied("Only people with an active account can take part in a request.")
        if not person.is_full_member and user_id not in await self._named(request):
            raise Denied(
                "Guests and people from other organisations can take part only in requests "
                "that name them."
            )
        return person

    async def _approves(self, request: Request, person: Person) -> None:
        if person.id in await self._ids(request.terms.requesters):
            raise Denied("This was requested by you, so someone else has to answer it.")
        for named in () if person.is_full_member else request.terms.guest_lists:
            if person.id not in await self._ids(named):
                raise Denied(
                    "A rule sets this request's approvers, and admits only guests it names."
                )
        for approver_list in request.terms.approver_lists:
            if not await self._is_on(approver_list, person.id):
                raise Denied("You are not among the approvers of this request.")

    async def _was_sent_it(self, request: Request, person: Person, seen_in: str | None) -> bool:
        """By where it was addressed. Cards only notify, so one that is not posted counts too."""
        if any(c.user == person.id or (seen_in and c.channel == seen_in) for c in request.cards):
            return True
        for card in request.cards:
            if card.to.startswith("@"):
                if not card.user and person.id in await self._ids((card.to[1:],)):
                    return True
            elif channel_id := card.channel or await self._channel_id(card.to[1:]):
                # Full members read public channels without joining them.
                if person.is_full_member and await self._ask(self._directory.is_public, channel_id):
                    return True
                if await self._ask(self._directory.is_member, channel_id, person.id):
                    return True
        return False

    async def _channel_id(self, name: str) -> str | None:
        channel = await self._ask(self._directory.channel, name)
        return channel.id if channel else None

    async def _named(self, request: Request) -> set[str]:
        """A forward names nobody: that would let any responder widen the circle."""
        addressed = [card.to for card in request.cards if card.role in ("primary", "secondary")]
        listed = [
            user for approver_list in request.terms.approver_lists for user in approver_list.users
        ]
        return await self._ids((*(to[1:] for to in addressed if to.startswith("@")), *listed))

    async def audience(self, addressed: tuple[str, ...]) -> set[str]:
        """Everyone who would get a card sent to these people and channels."""
        audience = await self._ids(tuple(to[1:] for to in addressed if to.startswith("@")))
        for name in (to[1:] for to in addressed if to.startswith("#")):
            if channel := await self._ask(self._directory.channel, name):
                audience |= await self._ask(self._directory.members, channel.id)
        return audience

    async def _on(self, approver_list: ApproverList) -> set[str]:
        people = await self._ids(approver_list.users)
        for group in approver_list.groups:
            members = await self._ask(self._directory.group_members, group)
            people.update(members or ())
        return people | await self.audience(tuple(f"#{name}" for name in approver_list.channels))

    async def _is_on(self, approver_list: ApproverList, user_id: str) -> bool:
        """Unlike `_on`, this lists no channel, which could take longer than a click has."""
        if user_id in await self._on(approver_list.but(channels=())):
            return True
        for name in approver_list.channels:
            if (channel_id := await self._channel_id(name)) is None:
                continue
            if await self._ask(self._directory.is_member, channel_id, user_id):
                return True
        return False

    async def _ids(self, names: tuple[str, ...]) -> set[str]:
        found = await asyncio.gather(*(self._ask(self._directory.user_id, name) for name in names))
        return {user_id for user_id in found if user_id}

    async def _ask(self, lookup: Callable[..., Awaitable[T]], *names: str) -> T:
        if (lookup, names) not in self._known:
            self._known[lookup, names] = await lookup(*names)
        answer: T = self._known[lookup, names]
        return answer
