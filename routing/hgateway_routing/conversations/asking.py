"""Asking the agent about a request before deciding it. Whoever may see the request may ask."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ..errors import Denied, LookupFailed
from ..people.directory import Directory
from ..requests import events
from ..requests.answering import Actor, ApproverActions
from ..requests.records import Request
from ..rules.agents import Policy
from ..store.commit import Store
from .lifecycle import MOST_CHARACTERS, Turn, obstacle

_LOOKUP_SECONDS = 0.5

Place = tuple[str | None, str | None]
"""A card's channel and `ts`."""


class UnfitQuestion(Denied):
    """A question's text cannot be sent. A form says so beside it."""


@dataclass
class Conversations:
    """Sends people's questions to agents. Methods raise `Denied` or `UnknownRequest`."""

    _store: Store
    _approvers: ApproverActions
    _directory: Directory
    _policy: Callable[[], Policy]

    async def begin(self, request_id: str, actor: Actor) -> Request:
        """Return the request, for a person who can ask about it and is about to."""
        request = (await self._approvers.see(request_id, actor, "ask"))[0].request
        if denial := obstacle(request, actor.user_id, is_pushed=self._is_pushed(request)):
            raise denial
        return request

    async def ask(
        self,
        request_id: str,
        actor: Actor,
        text: str,
        *,
        key: str = "",
        under: Place | None = None,
        is_in_thread: bool = False,
    ) -> Request:
        """Send a question. The reply comes later, in Slack and in `of`.

        The same words under the same `key`, such as a form's id, are sent once. They are posted
        `under` a card, by default the actor's, unless `is_in_thread` says that they are there.
        """
        loaded, asker = await self._approvers.see(request_id, actor, "ask")
        request, text = loaded.request, _checked(text)
        asked = events.QuestionAsked(
            asker,
            text,
            key=key and hashlib.sha256(f"{asker.id} {key} {text}".encode()).hexdigest()[:16],
            card=await self._card_for(request, asker.id, under or (actor.channel, actor.ts)),
            is_in_thread=is_in_thread,
            is_pushed=self._is_pushed(request),
        )
        return await self._store.attempt(loaded, asked)

    async def of(self, request_id: str, actor: Actor) -> list[Turn]:
        """List all that has been asked about a request and replied, oldest first."""
        loaded, _ = await self._approvers.see(request_id, actor, "details")
        return await self._store.conversation(loaded.request)

    def _is_pushed(self, request: Request) -> bool:
        agent = self._policy().agents.get(request.agent)
        return agent is not None and agent.takes_questions

    async def _card_for(self, request: Request, user_id: str, under: Place) -> int | None:
        """Pick the card to post under: the one that they came by, or one that they can read."""
        posted = {
            index: card
            for index, card in enumerate(request.cards)
            if card.state == "posted" and not card.in_digest
        }
        for index, card in posted.items():
            if (card.channel, card.ts) == under:
                return index
        for index, card in posted.items():
            if card.user == user_id:
                return index
        with suppress(LookupFailed, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                for index, card in posted.items():
                    channel = None if card.user else card.channel
                    if channel and await self._directory.is_member(channel, user_id):
                        return index
        return None


def _checked(text: str) -> str:
    if not (text := text.strip()):
        raise UnfitQuestion("The question is empty. Write what you want to ask the agent.")
    if len(text) > MOST_CHARACTERS:
        raise UnfitQuestion(f"A question can have {MOST_CHARACTERS:,} characters. Shorten it.")
    return text.encode(errors="replace").decode()
