"""The listeners that change a request. Each commits before it acknowledges."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_routing.actions.approvers import Closed, Desk, Visitor
from hgateway_routing.errors import Refused
from hgateway_routing.request.records import Request

from ..blockkit.inputs import Submission
from ..screens import controls, forms
from . import replies
from .browsing import Browsing
from .interaction import Interaction, Ticket, notice

# After three seconds Slack stops listening for the reply to a submission. A click can still be
# answered later, so it waits longer.
_SUBMIT_SECONDS = 2.7
_TAP_SECONDS = 10

_OUT_OF_DATE = "What you were looking at has changed since. Look at it again first."


class Answering:
    def __init__(self, desk: Desk, browsing: Browsing) -> None:
        self._desk = desk
        self._browsing = browsing

    async def tap(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        click = Interaction(body, client)
        _, seal, request_id = click.target
        news = None
        try:
            async with asyncio.timeout(_TAP_SECONDS):
                request = await self._tap(request_id, click.visitor, seal)
        except Exception as error:
            await click.turn_down(ack, replies.not_recorded(error, request_id))
        else:
            await ack()
            news = replies.recorded(request, click.user_id)
            # An answer that settles the request shows on the card.
            if not request.outcome and not click.inbox:
                await click.tell(news)
        if click.inbox:
            await self._browsing.refresh(client, click.user_id, click.inbox, news)

    async def submit_answer(
        self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient
    ) -> None:
        ticket, user_id, news = Ticket.of(body["view"]), body["user"]["id"], None
        answering = self._answer(ticket, Visitor(user_id), Submission(body["view"]))
        try:
            request = await asyncio.wait_for(asyncio.shield(answering), _SUBMIT_SECONDS)
        except Exception as error:
            await _turn_down(ack, error, replies.not_recorded, ticket)
        else:
            news = replies.recorded(request, user_id)
            if request.outcome:
                await ack()
            else:
                await ack(response_action="update", view=notice(news))
        if ticket.inbox:
            await self._browsing.refresh(client, user_id, ticket.inbox, news)

    async def submit_forward(self, ack: AsyncAck, body: dict[str, Any]) -> None:
        ticket, visitor = Ticket.of(body["view"]), Visitor(body["user"]["id"])
        forwarding = self._forward(ticket.request_id, visitor, Submission(body["view"]))
        try:
            to = await asyncio.wait_for(asyncio.shield(forwarding), _SUBMIT_SECONDS)
        except Exception as error:
            await _turn_down(ack, error, replies.not_forwarded, ticket)
        else:
            await ack(response_action="update", view=notice(f"↪️ Forwarded to <{to}>."))

    async def _tap(self, request_id: str, visitor: Visitor, seal: str) -> Request:
        response = controls.meaning(await self._desk.peek(request_id), seal)
        if response is None:
            await self._desk.begin(request_id, visitor)
            raise Refused(_OUT_OF_DATE)
        return await self._desk.answer(request_id, visitor, response)

    async def _answer(self, ticket: Ticket, visitor: Visitor, submission: Submission) -> Request:
        request_id = ticket.request_id
        request = await self._desk.peek(request_id)
        if request.digest != ticket.digest:
            raise Refused(_OUT_OF_DATE)
        form = forms.AnswerForm(request)
        try:
            response, reason = form.read(submission)
        except forms.Mistakes:
            # Nobody should correct a form that they can no longer send.
            await self._desk.begin(request_id, visitor)
            raise
        return await self._desk.answer(request_id, visitor, response, reason)

    async def _forward(self, request_id: str, visitor: Visitor, submission: Submission) -> str:
        to, note = forms.read_forward(submission)
        try:
            await self._desk.forward(request_id, visitor, to, note)
        except Closed:
            raise
        except Refused as refusal:
            raise forms.wrong_recipient(str(refusal)) from None
        return to


async def _turn_down(
    ack: AsyncAck, error: Exception, explain: replies.Explain, ticket: Ticket
) -> None:
    if isinstance(error, forms.Mistakes):
        await ack(response_action="errors", errors=error.by_block)
    elif isinstance(error, Closed):
        await ack(response_action="update", view=notice(explain(error, ticket.request_id)))
    else:
        # On top of the form, so that what was typed is still there for another try.
        await ack(response_action="push", view=notice(explain(error, ticket.request_id), "Back"))
