"""The listeners that change a request. Each commits before it acknowledges."""

import asyncio
import time
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.inputs import Submission
from hgateway_present.sentences import Sentence
from hgateway_routing.errors import Denied, EditRefused
from hgateway_routing.requests.answering import Actor, ApproverActions, WouldWiden
from hgateway_routing.requests.base import Response
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.transition import Closed
from hgateway_routing.store.commit import Loaded
from hgateway_sdk._shared import same

from ..screens import controls, forms
from . import replies
from .browsing import Browsing
from .interaction import FormMetadata, Interaction
from .submissions import ACK_SECONDS, MOST_SECONDS, OUT_OF_DATE, AskAgain, reply


class Answering:
    def __init__(self, approvers: ApproverActions, browsing: Browsing) -> None:
        self._approvers = approvers
        self._browsing = browsing

    async def tap(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        click = Interaction(body, client)
        action, response_id, request_id = click.target
        news, began = None, time.monotonic()
        try:
            async with asyncio.timeout(MOST_SECONDS):
                request = await self._tap(request_id, click.actor, response_id, action)
        except Exception as error:
            await click.deny(ack, replies.not_recorded(error, request_id))
        else:
            await ack()
            news = replies.recorded(request, click.user_id)
            # An answer that settles the request shows on the card.
            is_late = time.monotonic() - began > ACK_SECONDS
            if (is_late or not request.outcome) and not click.inbox:
                await click.tell(news)
        if click.inbox:
            await self._browsing.refresh(client, click.user_id, click.inbox, news)

    async def submit_answer(
        self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient
    ) -> None:
        sent, metadata = Interaction(body, client), FormMetadata.of(body["view"])

        async def answer() -> tuple[Sentence, bool]:
            request = await self._submit(metadata, sent.actor, body["view"])
            return replies.recorded(request, sent.user_id), request.outcome is not None

        news = await reply(ack, sent, answer(), replies.not_recorded, metadata)
        if metadata.inbox:
            await self._browsing.refresh(client, sent.user_id, metadata.inbox, news)

    async def submit_forward(
        self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient
    ) -> None:
        sent, metadata = Interaction(body, client), FormMetadata.of(body["view"])

        async def forward() -> tuple[Sentence, bool]:
            to = await self._forward(metadata, sent.actor, Submission(body["view"]))
            return replies.forwarding(to), False

        await reply(ack, sent, forward(), replies.not_forwarded, metadata)

    async def _tap(self, request_id: str, actor: Actor, response_id: str, action: str) -> Request:
        loaded = await self._approvers.peek(request_id)
        request = loaded.request
        response = controls.meaning(request, response_id)
        if response is None and not controls.refuses(request, response_id):
            await self._approvers.begin(loaded, actor)
            raise Denied(OUT_OF_DATE)
        return await self._commit(loaded, actor, response, waives=action == controls.Action.WAIVE)

    async def _submit(self, metadata: FormMetadata, actor: Actor, view: dict[str, Any]) -> Request:
        loaded, submission = await self._approvers.peek(metadata.request_id), Submission(view)
        request = loaded.request
        if request.digest != metadata.digest:
            raise Denied(OUT_OF_DATE)
        form, refusal = forms.AnswerForm(request), request.content._refusal
        try:
            if view["callback_id"] == forms.REFUSE:
                response = dict(refusal) if refusal else None
                reason = forms.read_refusal(request, submission)
            else:
                response, reason = form.read(submission)
        except forms.Mistakes:
            # Nobody should correct a form that they can no longer send.
            await self._approvers.begin(loaded, actor)
            raise
        try:
            return await self._commit(loaded, actor, response, reason)
        except EditRefused as refused:
            raise forms.Mistakes(form.beside_inputs(refused, {}, submission)) from None

    async def _commit(
        self,
        loaded: Loaded,
        actor: Actor,
        response: Response | None,
        reason: str | None = None,
        *,
        waives: bool = False,
    ) -> Request:
        """With no response, refuse it. To repeat the answer that closed it is no mistake."""
        approvers = self._approvers
        try:
            if is_repeat(loaded.request, actor, response, reason, waives):
                # Unlike an answer, this does not go on record as turned away.
                return await approvers.begin(loaded, actor)
            if response is None:
                return await approvers.refuse(loaded, actor, reason)
            return await approvers.answer(loaded, actor, response, reason, waives_prompt=waives)
        except Closed as closed:
            if is_repeat(closed.request, actor, response, reason, waives):
                return closed.request
            raise

    async def _forward(self, metadata: FormMetadata, actor: Actor, submission: Submission) -> str:
        to, note = forms.read_forward(submission)
        widens = forms.agrees_to_widen(submission, to)
        try:
            await self._approvers.forward(metadata.request_id, actor, to, note, widens=widens)
        except WouldWiden as wider:
            warning = forms.widening_warning(submission, to, is_public=wider.is_public)
            view = forms.forward_modal(wider.request, metadata.model_dump_json(), warning)
            raise AskAgain(view) from None
        except Closed:
            raise
        except Denied as denial:
            raise forms.wrong_recipient(str(denial)) from None
        return to


def is_repeat(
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
