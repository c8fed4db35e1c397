"""The listeners that change a request. Each commits before it acknowledges."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_routing.actions.approvers import Actor, ApproverActions
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.request.records import Request
from hgateway_routing.request.transition import Closed

from ..blockkit.inputs import Submission
from ..screens import controls, forms
from . import replies
from .browsing import Browsing
from .interaction import FormMetadata, Interaction, notice

# After three seconds Slack stops listening for the reply to a submission. A click can still be
# answered later, so it waits longer.
_SUBMIT_SECONDS = 2.7
_TAP_SECONDS = 10

_OUT_OF_DATE = "What you were looking at has changed since. Look at it again first."


class Answering:
    def __init__(self, approvers: ApproverActions, browsing: Browsing) -> None:
        self._approvers = approvers
        self._browsing = browsing

    async def tap(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        click = Interaction(body, client)
        action, response_id, request_id = click.target
        news = None
        try:
            async with asyncio.timeout(_TAP_SECONDS):
                request = await self._tap(request_id, click.actor, response_id, action)
        except Exception as error:
            await click.deny(ack, replies.not_recorded(error, request_id))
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
        metadata, user_id, news = FormMetadata.of(body["view"]), body["user"]["id"], None
        answering = self._answer(metadata, Actor(user_id), Submission(body["view"]))
        try:
            request = await asyncio.wait_for(asyncio.shield(answering), _SUBMIT_SECONDS)
        except Exception as error:
            await _deny(ack, error, replies.not_recorded, metadata)
        else:
            news = replies.recorded(request, user_id)
            if request.outcome:
                await ack()
            else:
                await ack(response_action="update", view=notice(news))
        if metadata.inbox:
            await self._browsing.refresh(client, user_id, metadata.inbox, news)

    async def submit_forward(self, ack: AsyncAck, body: dict[str, Any]) -> None:
        metadata, actor = FormMetadata.of(body["view"]), Actor(body["user"]["id"])
        forwarding = self._forward(metadata.request_id, actor, Submission(body["view"]))
        try:
            to = await asyncio.wait_for(asyncio.shield(forwarding), _SUBMIT_SECONDS)
        except Exception as error:
            await _deny(ack, error, replies.not_forwarded, metadata)
        else:
            await ack(response_action="update", view=notice(f"↪️ Forwarded to <{to}>."))

    async def _tap(self, request_id: str, actor: Actor, response_id: str, action: str) -> Request:
        response = controls.meaning(await self._approvers.peek(request_id), response_id)
        if response is None:
            await self._approvers.begin(request_id, actor)
            raise Denied(_OUT_OF_DATE)
        waives = action == controls.Action.WAIVE
        return await self._approvers.answer(request_id, actor, response, waives_prompt=waives)

    async def _answer(
        self, metadata: FormMetadata, actor: Actor, submission: Submission
    ) -> Request:
        request_id = metadata.request_id
        request = await self._approvers.peek(request_id)
        if request.digest != metadata.digest:
            raise Denied(_OUT_OF_DATE)
        form = forms.AnswerForm(request)
        try:
            response, reason = form.read(submission)
        except forms.Mistakes:
            # Nobody should correct a form that they can no longer send.
            await self._approvers.begin(request_id, actor)
            raise
        try:
            return await self._approvers.answer(request_id, actor, response, reason)
        except EditRefused as refused:
            raise forms.Mistakes(form.beside_inputs(refused, {})) from None

    async def _forward(self, request_id: str, actor: Actor, submission: Submission) -> str:
        to, note = forms.read_forward(submission)
        try:
            await self._approvers.forward(request_id, actor, to, note)
        except Closed:
            raise
        except Denied as denial:
            raise forms.wrong_recipient(str(denial)) from None
        return to


async def _deny(
    ack: AsyncAck, error: Exception, explain: replies.Explain, metadata: FormMetadata
) -> None:
    if isinstance(error, forms.Mistakes):
        await ack(response_action="errors", errors=error.by_block)
    elif isinstance(error, Closed):
        await ack(response_action="update", view=notice(explain(error, metadata.request_id)))
    else:
        # On top of the form, so that what was typed is still there for another try.
        await ack(response_action="push", view=notice(explain(error, metadata.request_id), "Back"))
