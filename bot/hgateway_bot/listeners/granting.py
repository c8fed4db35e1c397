"""The listeners that give and revoke grants."""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.inputs import Submission
from hgateway_present.sentences import Sentence
from hgateway_routing.allowances.grants import Effect, GrantActions
from hgateway_routing.errors import Denied
from hgateway_routing.requests.answering import ApproverActions
from hgateway_routing.requests.records import Request
from hgateway_routing.requests.terms import Scope

from ..blockkit.blocks import Block
from ..screens import grants
from . import replies
from .browsing import Browsing
from .interaction import FormMetadata, Interaction
from .submissions import MOST_SECONDS, OUT_OF_DATE, AskAgain, reply

_MORE = (
    "⚠️ *Nothing is recorded yet*: this now approves more open requests. "
    "Press Allow again if you mean that."
)
_PAUSED = "⚠️ *Nothing is recorded yet*. Press Allow again to give the grant despite the pause."


class GrantMetadata(FormMetadata):
    settles: int = 0
    """How many other open requests the form says that it approves."""
    is_paused: bool = False


class Granting:
    def __init__(
        self, actions: GrantActions, approvers: ApproverActions, browsing: Browsing
    ) -> None:
        self._approvers = approvers
        self._grants = actions
        self._browsing = browsing

    async def open(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        click = Interaction(body, client)
        request_id = click.target[2]

        async def build() -> Block:
            async with asyncio.timeout(MOST_SECONDS):
                request, effect = await self._grants.preview(request_id, click.actor, None)
            metadata = GrantMetadata(
                request_id=request_id, digest=request.digest, inbox=click.inbox
            )
            return _form(request, None, effect, metadata)

        await click.show(build(), lambda error: replies.explain(error, request_id))

    async def redraw(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        """Keep the form's own words true to its inputs."""
        await ack()
        change, metadata = Interaction(body, client), GrantMetadata.of(body["view"])
        try:
            view = _form(*await self._read(change, metadata, body["view"]), metadata)
        except Exception as error:
            view = change.notice(replies.explain(error, metadata.request_id))
        await client.views_update(view_id=body["view"]["id"], view=view)

    async def submit(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        sent, metadata = Interaction(body, client), GrantMetadata.of(body["view"])

        async def give() -> tuple[Sentence, bool]:
            request, scope, effect = await self._read(sent, metadata, body["view"])
            if effect.settles > metadata.settles:
                raise AskAgain(_form(request, scope, effect, metadata, _MORE))
            if effect.is_paused and not metadata.is_paused:
                raise AskAgain(_form(request, scope, effect, metadata, _PAUSED))
            request = await self._grants.give(request, sent.actor, scope)
            return replies.recorded(request, sent.user_id), request.grant is not None

        news = await reply(ack, sent, give(), replies.not_recorded, metadata)
        if metadata.inbox:
            await self._browsing.refresh(client, sent.user_id, metadata.inbox, news)

    async def revoke(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        click = Interaction(body, client)
        request_id = click.target[2]
        try:
            async with asyncio.timeout(MOST_SECONDS):
                await self._grants.revoke(request_id, click.actor)
        except Exception as error:
            await click.deny(ack, replies.explain(error, request_id, replies.REVOKE_UNSURE))
        else:
            await ack()
        if click.inbox:
            await self._browsing.refresh(client, click.user_id, click.inbox)

    async def _read(
        self, by: Interaction, metadata: FormMetadata, view: Block
    ) -> tuple[Request, Scope, Effect]:
        request = await self._approvers.begin(metadata.request_id, by.actor)
        if request.digest != metadata.digest:
            raise Denied(OUT_OF_DATE)
        scope = grants.read(request, Submission(view))
        request, effect = await self._grants.preview(request.id, by.actor, scope)
        return request, scope, effect


def _form(
    request: Request, scope: Scope | None, effect: Effect, metadata: GrantMetadata, note: str = ""
) -> Block:
    stated = metadata.model_copy(update=vars(effect))
    return grants.form(request, scope, effect, stated.model_dump_json(), note)
