"""What people do with requests: look, answer, forward. Nothing here skips the access check."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..conversations.lifecycle import Turn
from ..errors import Denied, LookupFailed, UnknownRequest, UnreadableRecord
from ..people.access import Access
from ..people.directory import Directory, Person
from ..people.inbox import Inbox, InboxFilter, InboxSearch, InboxStore
from ..rules.agents import Policy
from ..rules.edits import terms_for_edits
from ..rules.facts import edits_in
from ..store.commit import Loaded, Store
from ..threads import off_loop
from . import events
from .base import Responder, Response
from .lifecycle import TermsChanged, only_refusable
from .queries import Queries
from .records import Request
from .terms import Scope
from .transition import Closed

# Slack shows an error unless a click is acknowledged in three seconds.
LOOKUP_SECONDS = 2.0
_MOVE_BATCH = 100

Subject = str | Loaded
"""A request's id, or what `peek` has just returned, which saves reading it again."""


class WouldWiden(Exception):
    """A forward would show a channel what has been private so far, and nobody has agreed to it."""

    def __init__(self, request: Request, is_public: bool) -> None:
        super().__init__("This request has been private so far.")
        self.request = request
        self.is_public = is_public


@dataclass(frozen=True)
class Actor:
    """A person, and the card that they clicked, if they came by one."""

    user_id: str
    channel: str | None = None
    ts: str | None = None
    among: int = 0
    """How many requests they are answering at once, if in bulk."""


@dataclass(frozen=True)
class Details:
    request: Request
    state: Any
    history: list[dict[str, Any]]
    conversation: Sequence[Turn] = ()
    large_values: dict[str, Any] = field(default_factory=dict)


async def details_of(request: Request, store: Store, queries: Queries) -> Details:
    state, history = await asyncio.gather(
        store.graph_state(request.id), queries.history(request.id)
    )
    turns = await store.conversation(request)
    return Details(request, state, history, turns, await store.large_values(request))


@dataclass
class ApproverActions:
    """What approvers do. Methods raise `Denied`, with words for the person, or `UnknownRequest`."""

    _store: Store
    _queries: Queries
    _lists: InboxStore
    _directory: Directory
    _policy: Callable[[], Policy]

    def asking(self, directory: Directory) -> Self:
        """Return the same actions with another directory, and its share of Slack's limits."""
        return replace(self, _directory=directory)

    async def may_see(self, request: Request, user_id: str) -> bool:
        with suppress(Denied):
            return bool(await Access(self._directory).to_see(request, user_id))
        return False

    async def why_not(self, request: Request, user_id: str) -> str | None:
        """Say why their answer would be denied. Nothing was tried, so nothing is audited."""
        try:
            await Access(self._directory).to_answer(request, user_id)
        except Denied as denial:
            return str(denial)
        return None

    async def peek(self, request_id: str) -> Loaded:
        """Load a request with no access check, to read a click by. Show nothing on this alone."""
        return await self._store.load(request_id)

    async def begin(self, subject: Subject, actor: Actor) -> Request:
        """Return the open request, for a person who may answer it and is about to."""
        loaded, _ = await self.admit(subject, actor, "answer")
        if loaded.request.outcome:
            raise Closed(loaded.request)
        return loaded.request

    async def answer(
        self,
        subject: Subject,
        actor: Actor,
        response: Response,
        comment: str | None = None,
        *,
        waives_prompt: bool = False,
        scope: Scope | None = None,
    ) -> Request:
        """Commit an answer, a vote or a proposal. Raises `InvalidResponse` or `EditRefused` too."""
        while True:
            loaded, responder = await self.admit(subject, actor, "answer")
            request = loaded.request
            answered = events.Answered(
                responder,
                response,
                comment,
                waives_prompt,
                request.terms,
                scope=scope,
                among=actor.among,
            )
            if not request.outcome:
                async with self._checking(request, actor, "answer"):
                    answered = await self._judged(request, answered)
            with suppress(TermsChanged):
                return await self._store.attempt(loaded, answered)
            subject = request.id

    async def refuse(self, subject: Subject, actor: Actor, comment: str | None = None) -> Request:
        """Say no to content that has no response for that. It is withdrawn, so nothing runs."""
        loaded, responder = await self.admit(subject, actor, "answer")
        return await self._store.attempt(
            loaded, events.RefusedOutright(responder, comment, actor.among)
        )

    async def forward(
        self,
        request_id: str,
        actor: Actor,
        to: str,
        note: str | None = None,
        *,
        widens: bool = False,
    ) -> Request:
        """Hand a request to `@USER_ID` or `#CHANNEL_ID`. Raises `WouldWiden` unless `widens`."""
        loaded, responder = await self.admit(request_id, actor, "forward")
        request = loaded.request
        async with self._checking(request, actor, "forward"):
            if to.startswith("@"):
                await self._check_person(request, to[1:])
            else:
                await self._check_channel(request, to[1:], actor)
                access = Access(self._directory)
                if not (widens or request.outcome) and await access.is_private(request):
                    raise WouldWiden(request, await self._directory.is_public(to[1:]))
        return await self._store.attempt(loaded, events.Forwarded(responder, to.lower(), note))

    async def see(self, request_id: str, actor: Actor, action: str) -> tuple[Loaded, Responder]:
        """Load the request for a person who may see it. A denial is audited under `action`."""
        loaded = await self._visit(request_id, actor)
        async with self._checking(loaded.request, actor, action):
            access = Access(self._directory)
            person = await access.to_see(loaded.request, actor.user_id, actor.channel)
        return loaded, Responder(id=person.id, name=person.name)

    async def details(self, request_id: str, actor: Actor) -> Details:
        request = (await self.see(request_id, actor, "details"))[0].request
        return await details_of(request, self._store, self._queries)

    async def inbox(
        self,
        user_id: str,
        most: int,
        keep: Sequence[str] = (),
        *,
        only: InboxFilter | None = None,
        skip: int = 0,
    ) -> Inbox:
        """List what waits for this person, from their own conversations and groups only."""
        search = InboxSearch(self._lists, self._directory, user_id)
        return await search.inbox(most, keep, only or InboxFilter(), skip)

    async def follow_channel(self, old_id: str, new_id: str) -> None:
        """Keep a channel's open requests answerable, and in inboxes, under its new ID."""
        await self._directory.note_move(old_id, new_id)
        moved, done = events.ChannelMoved(old_id, new_id), set[str]()
        # A request that is moved leaves the list. One that cannot be stays at its top.
        while ids := {*await self._queries.open_in_channel(old_id, len(done) + _MOVE_BATCH)} - done:
            done |= ids
            for request_id in ids:
                with suppress(UnknownRequest, UnreadableRecord):
                    await self._store.apply(request_id, moved)

    async def admit(self, subject: Subject, actor: Actor, action: str) -> tuple[Loaded, Responder]:
        loaded = await self._visit(subject, actor)
        request = loaded.request
        async with self._checking(request, actor, action):
            access = Access(self._directory)
            person: Person = await access.to_answer(request, actor.user_id, actor.channel)
        return loaded, person.on_record

    async def _judged(self, request: Request, answered: events.Answered) -> events.Answered:
        """Add the terms that today's rules set for an answer's edited values."""
        content, access = request.content, Access(self._directory)
        response = content.validate_response(answered.response)
        if not content._is_refusal(response) and (why := await access.unknown_requester(request)):
            raise Denied(only_refusable(request.terms.but(only_refusable=why)))
        if request.entries:
            own = await access.entries_of(request, answered.responder)
            answered = replace(answered, qualified={answered.responder.id: own})
        if not edits_in(content, response):
            return answered
        facts = await self._store.facts(request)
        given = self._policy().matches, request.terms, facts, content, response
        terms = await off_loop(self._policy().bulk([facts, response]), terms_for_edits, *given)
        if terms == request.terms:
            return answered
        others = (v for v in request.votes if not v.responder.ids & answered.responder.ids)
        voters = [answered.responder, *(each.responder for each in others)]
        qualified = await access.who_may_approve(request.but(terms=terms), voters)
        if request.is_for_owner_alone and (terms.required > 1 or not qualified):
            # As a proposal it would wait for ever, since nobody else may answer this card.
            raise Denied("That edit needs someone else's approval. Have the agent ask for it.")
        return replace(answered, stricter=terms, qualified=qualified)

    async def _visit(self, subject: Subject, actor: Actor) -> Loaded:
        """Load the request, and record the clicked card if its post is not yet on record."""
        loaded = await self.peek(subject) if isinstance(subject, str) else subject
        if actor.channel and actor.ts:
            step = await self._store.apply(loaded, events.CardSeen(actor.channel, actor.ts))
            if step.request is not loaded.request:
                return await self.peek(loaded.request.id)
        return loaded

    @asynccontextmanager
    async def _checking(self, request: Request, actor: Actor, action: str) -> AsyncIterator[None]:
        """Deny if the checks cannot finish, and put every denial on record."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                yield
            return
        except Denied as denial:
            error = denial
        except (LookupFailed, TimeoutError) as failure:
            cause = str(failure) or "it took too long"
            error = Denied(f"Your permission could not be checked ({cause}). Please try again.")
        await self._store.apply(request.id, events.AccessDenied(actor.user_id, action, str(error)))
        raise error

    async def _check_person(self, request: Request, user_id: str) -> None:
        if any(
            card.user == user_id and card.state != "failed" and not card.covers
            for card in request.cards
        ):
            raise Denied("They already have this request.")
        try:
            await Access(self._directory).to_be_handed(request, user_id)
        except Denied:
            raise Denied("That person may not answer this request. Choose someone else.") from None

    async def _check_channel(self, request: Request, channel_id: str, actor: Actor) -> None:
        channel = await self._directory.channel(channel_id.lower())
        if channel is None:
            raise Denied("I cannot see that channel. Invite me to it first.")
        if any(card.channel == channel.id and card.state != "failed" for card in request.cards):
            raise Denied("That channel already has this request.")
        agent = self._policy().agents.get(request.agent)
        if agent is None or not (agent.may_use(channel.name) or agent.may_use(channel.id)):
            raise Denied("This agent's requests may not go to that channel.")
        if not await self._directory.is_member(channel.id, actor.user_id):
            raise Denied("You can forward only to channels that you are in.")
