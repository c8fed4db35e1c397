"""The listeners that change a request. Each commits before it acknowledges."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_routing.actions.approvers import Actor, ApproverActions
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.request.records import Request, Response
from hgateway_routing.request.transition import Closed
from hgateway_sdk._protocol import same

from ..blockkit.inputs import Submission
from ..screens import controls, forms
from . import replies
from .browsing import Browsing
from .interaction import FormMetadata, Interaction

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
        sent, metadata, news = Interaction(body, client), FormMetadata.of(body["view"]), None
        answering = self._submit(metadata, sent.actor, body["view"])
        try:
            request = await asyncio.wait_for(asyncio.shield(answering), _SUBMIT_SECONDS)
        except Exception as error:
            await _deny(ack, sent, error, replies.not_recorded, metadata)
        else:
            news = replies.recorded(request, sent.user_id)
            if request.outcome:
                await ack()
            else:
                await ack(response_action="update", view=sent.notice(news))
        if metadata.inbox:
            await self._browsing.refresh(client, sent.user_id, metadata.inbox, news)

    async def submit_forward(
        self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient
    ) -> None:
        sent, metadata = Interaction(body, client), FormMetadata.of(body["view"])
        forwarding = self._forward(metadata.request_id, sent.actor, Submission(body["view"]))
        try:
            to = await asyncio.wait_for(asyncio.shield(forwarding), _SUBMIT_SECONDS)
        except Exception as error:
            await _deny(ack, sent, error, replies.not_forwarded, metadata)
        else:
            await ack(response_action="update", view=sent.notice(replies.forwarding(to)))

    async def _tap(self, request_id: str, actor: Actor, response_id: str, action: str) -> Request:
        request = await self._approvers.peek(request_id)
        response = controls.meaning(request, response_id)
        if response is None and not controls.refuses(request, response_id):
            await self._approvers.begin(request_id, actor)
            raise Denied(_OUT_OF_DATE)
        return await self._commit(request, actor, response, waives=action == controls.Action.WAIVE)

    async def _submit(self, metadata: FormMetadata, actor: Actor, view: dict[str, Any]) -> Request:
        request, submission = await self._approvers.peek(metadata.request_id), Submission(view)
        if request.digest != metadata.digest:
            raise Denied(_OUT_OF_DATE)
        form, refusal = forms.AnswerForm(request), request.content._refusal
        try:
            if view["callback_id"] == forms.REFUSE:
                response = dict(refusal) if refusal else None
                reason = forms.read_refusal(request, submission)
            else:
                response, reason = form.read(submission)
        except forms.Mistakes:
            # Nobody should correct a form that they can no longer send.
            await self._approvers.begin(request.id, actor)
            raise
        try:
            return await self._commit(request, actor, response, reason)
        except EditRefused as refused:
            raise forms.Mistakes(form.beside_inputs(refused, {}, submission)) from None

    async def _commit(
        self,
        request: Request,
        actor: Actor,
        response: Response | None,
        reason: str | None = None,
        *,
        waives: bool = False,
    ) -> Request:
        """With no response, refuse it. To repeat the answer that closed it is no mistake."""
        approvers = self._approvers
        try:
            if _is_repeat(request, actor, response, reason, waives):
                # Unlike an answer, this does not go on record as turned away.
                return await approvers.begin(request.id, actor)
            if response is None:
                return await approvers.refuse(request.id, actor, reason)
            return await approvers.answer(request.id, actor, response, reason, waives_prompt=waives)
        except Closed as closed:
            if _is_repeat(closed.request, actor, response, reason, waives):
                return closed.request
            raise

    async def _forward(self, request_id: str, actor: Actor, submission: Submission) -> str:
        to, note = forms.read_forward(submission)
        try:
            await self._approvers.forward(request_id, actor, to, note)
        except Closed:
            raise
        except Denied as denial:
            raise forms.wrong_recipient(str(denial)) from None
        return to


def _is_repeat(
    request: Request, actor: Actor, response: Response | None, reason: str | None, waives: bool
) -> bool:
    """Whether the outcome already holds all of this answer, from this person."""
    outcome = request.outcome
    return (
        outcome is not None
        and any(each.id == actor.user_id for each in outcome.responders)
        and same(outcome.response, response)
        and (reason or "") in (outcome.comment or "")
        and (outcome.waives_prompt or not waives)
    )


async def _deny(
    ack: AsyncAck,
    sent: Interaction,
    error: Exception,
    explain: replies.Explain,
    metadata: FormMetadata,
) -> None:
    if isinstance(error, forms.Mistakes):
        await ack(response_action="errors", errors=error.by_block)
        return
    why = explain(error, metadata.request_id)
    if isinstance(error, Closed):
        await ack(response_action="update", view=sent.notice(why))
    else:
        # On top of the form, so that what was typed is still there for another try.
        await ack(response_action="push", view=sent.notice(why, "Back"))
