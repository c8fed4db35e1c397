"""The listeners that only show something. They acknowledge first, since they commit nothing."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.sentences import Sentence
from hgateway_routing.allowances.grants import GrantActions
from hgateway_routing.people.absences import AbsenceActions
from hgateway_routing.people.inbox import Inbox, Only
from hgateway_routing.requests.answering import Actor, ApproverActions

from ..blockkit.blocks import Block, modal
from ..screens import away, details, forms, grants, inbox, review
from ..screens.controls import Action
from . import replies
from .interaction import FormMetadata, InboxPlace, Interaction

_MOST_SECONDS = 10


class Browsing:
    def __init__(
        self, approvers: ApproverActions, granting: GrantActions, absences: AbsenceActions
    ) -> None:
        self._absences = absences
        self._approvers = approvers
        self._grants = granting

    async def open(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        click = Interaction(body, client)
        action, _, request_id = click.target
        if action == Action.DETAILS:
            build = self._details(request_id, click.actor, page=0)
        else:
            build = self._form(action, request_id, click)
        await click.show(build, lambda error: replies.explain(error, request_id))

    async def turn_details(
        self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient
    ) -> None:
        await ack()
        click = Interaction(body, client)
        _, page, request_id = click.target
        build = self._details(request_id, click.actor, int(page))
        await click.replace(build, lambda error: replies.explain(error, request_id))

    async def turn_inbox(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        click = Interaction(body, client)
        action, page, name = click.target
        if place := click.inbox:
            only = {
                Action.INBOX_AGENT: Only(agent=name),
                Action.INBOX_KEY: Only(place.only.agent, key=name),
            }.get(Action(action), place.only)
            turned = InboxPlace(view_id=place.view_id, page=int(page or 0), only=only)
            await self.refresh(client, click.user_id, turned)

    async def open_home(self, event: dict[str, Any], client: AsyncWebClient) -> None:
        if event.get("tab") == "home":
            await self.refresh(client, event["user"], InboxPlace())

    async def open_inbox(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        command = Interaction(body, client)

        async def build() -> Block:
            return inbox.window(*await self._inbox(command.user_id, InboxPlace()), Only())

        await command.show(build(), lambda error: replies.explain(error, None))

    async def refresh(
        self, client: AsyncWebClient, user_id: str, place: InboxPlace, news: Sentence | None = None
    ) -> None:
        if place.opened:
            view = await self._opened(user_id, place.opened, news)
        else:
            frame = inbox.window if place.view_id else inbox.home
            view = frame(*await self._inbox(user_id, place, news), place.only)
        try:
            if place.view_id:
                await client.views_update(view_id=place.view_id, view=view)
            else:
                await client.views_publish(user_id=user_id, view=view)
        except SlackApiError as error:
            # The person has closed the modal.
            if error.response.get("error") != "not_found":
                raise

    async def _opened(self, user_id: str, place: review.Place, news: Sentence | None) -> Block:
        try:
            async with asyncio.timeout(_MOST_SECONDS):
                loaded, _ = await self._approvers.see(str(place.opened), Actor(user_id), "details")
        except Exception as error:
            return modal("Request", (news or replies.explain(error, place.opened)).blocks())
        return review.opened(loaded.request, place)

    async def _inbox(
        self, user_id: str, place: InboxPlace, news: Sentence | None = None
    ) -> tuple[list[Block], int]:
        """The blocks and number of that page, or of the last if there are no longer so many."""
        page = place.page
        try:
            async with asyncio.timeout(_MOST_SECONDS):
                found = await self._page(user_id, place, page)
                if page > inbox.last_page(found) and not found.kept:
                    found = await self._page(user_id, place, page := inbox.last_page(found))
                absent = away.in_inbox(*await self._absences.of(user_id))
                granted = await self._grants.live_for(user_id)
        except Exception as error:
            blocks = inbox.unavailable(replies.explain(error, None).text, place.page)
            return blocks + (news.blocks() if news else []), place.page
        blocks = inbox.listing(found, page, place.only, absent)
        return blocks + grants.on_home(granted, inbox.MOST_BLOCKS - len(blocks)), page

    async def _page(self, user_id: str, place: InboxPlace, page: int) -> Inbox:
        skip, most = page * inbox.PAGE, (page + 1) * inbox.PAGE
        return await self._approvers.inbox(user_id, most, place.shown, only=place.only, skip=skip)

    async def _details(self, request_id: str, actor: Actor, page: int) -> Block:
        async with asyncio.timeout(_MOST_SECONDS):
            found = await self._approvers.details(request_id, actor)
        # The longest prompts and states take a second to lay out, and clicks must not wait on that.
        return await asyncio.to_thread(details.render, found, page)

    async def _form(self, action: str, request_id: str, click: Interaction) -> Block:
        async with asyncio.timeout(_MOST_SECONDS):
            request = await self._approvers.begin(request_id, click.actor)
        metadata = FormMetadata(request_id=request_id, digest=request.digest, inbox=click.inbox)
        if action == Action.FORWARD:
            return forms.forward_modal(request, metadata.model_dump_json())
        if action == Action.REFUSAL_REASON or request.terms.only_refusable:
            return forms.refusal_modal(request, metadata.model_dump_json())
        # Someone who came to give a reason may be saying no, so nothing is chosen for them.
        return forms.AnswerForm(request, presuming=action == Action.ANSWER).modal(
            metadata.model_dump_json()
        )
