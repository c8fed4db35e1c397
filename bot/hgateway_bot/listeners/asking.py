"""The listeners that send a question to an agent. Each commits before it acknowledges."""

import asyncio
import html
import re
from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt.async_app import AsyncAck, AsyncBoltContext
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.inputs import Submission
from hgateway_present.sentences import Sentence
from hgateway_routing.conversations.asking import Conversations, UnfitQuestion
from hgateway_routing.errors import Denied
from hgateway_routing.requests.answering import Actor

from ..blockkit.blocks import Block
from ..screens import cards, conversation, digest, forms
from . import replies
from .interaction import FormMetadata, Interaction
from .submissions import MOST_SECONDS, reply

_NO_CARD = "To ask an agent something, mention me in the thread of its card."
_MANY = "This stands for many requests. Press Review…, then Open one…, then Ask the agent…"
_CONTROL = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


class _AskedAt(FormMetadata):
    """The card that was clicked, if one was."""

    channel: str | None = None
    ts: str | None = None


class Asking:
    def __init__(self, conversations: Conversations) -> None:
        self._conversations = conversations

    async def open(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        click = Interaction(body, client)
        request_id, actor = click.target[2], click.actor

        async def build() -> Block:
            async with asyncio.timeout(MOST_SECONDS):
                request = await self._conversations.begin(request_id, actor)
            place = {"channel": actor.channel, "ts": actor.ts}
            metadata = _AskedAt(request_id=request_id, digest=request.digest, inbox=None, **place)
            return conversation.form(request, metadata.model_dump_json())

        await click.show(build(), lambda error: replies.explain(error, request_id))

    async def submit(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        sent, view = Interaction(body, client), body["view"]
        metadata = _AskedAt.of(view)

        async def ask() -> tuple[Sentence, bool]:
            text = Submission(view).text(conversation.QUESTION)
            # A form may stay open for hours, so its card is no proof of what they may see now.
            actor, card = Actor(sent.user_id), (metadata.channel, metadata.ts)
            try:
                request = await self._conversations.ask(
                    metadata.request_id, actor, text, key=view["id"], under=card
                )
            except UnfitQuestion as problem:
                raise forms.Mistakes({conversation.QUESTION: str(problem)}) from None
            return replies.asked(request, sent.user_id), False

        await reply(ack, sent, ask(), replies.not_asked, metadata)

    async def hear(
        self,
        event: dict[str, Any],
        context: AsyncBoltContext,
        client: AsyncWebClient,
        next: Callable[[], Awaitable[object]],
    ) -> None:
        """Middleware for `tell`. Bolt acknowledges an event before its listener, but after this."""
        if event.get("user") and not event.get("bot_id"):
            try:
                async with asyncio.timeout(MOST_SECONDS):
                    context["news"] = await self._mentioned(event, context, client)
            except Exception as error:
                context["news"] = replies.not_asked(error, None)
        await next()

    async def tell(
        self, event: dict[str, Any], context: AsyncBoltContext, client: AsyncWebClient
    ) -> None:
        if news := context.get("news"):
            await client.chat_postEphemeral(
                channel=event["channel"],
                user=event["user"],
                thread_ts=event.get("thread_ts"),
                text=news.text,
                blocks=news.blocks(),
            )

    async def _mentioned(
        self, event: dict[str, Any], bot: AsyncBoltContext, client: AsyncWebClient
    ) -> Sentence:
        channel, thread = event["channel"], event.get("thread_ts")
        if not thread:
            raise Denied(_NO_CARD)
        found = await client.conversations_replies(
            channel=channel, ts=thread, limit=1, include_all_metadata=True
        )
        parent = found["messages"][0]
        about = parent.get("metadata") or {}
        kind = about.get("event_type") if parent.get("bot_id") == bot.bot_id else None
        if kind != cards.EVENT_TYPE:
            raise Denied(_MANY if kind == digest.EVENT_TYPE else _NO_CARD)
        request = await self._conversations.ask(
            about["event_payload"]["id"],
            Actor(event["user"], channel, thread),
            _as_typed(event["text"], bot.bot_user_id),
            key=event["ts"],
            is_in_thread=True,
        )
        return replies.asked(request, event["user"])


def _as_typed(text: str, bot_user_id: str | None) -> str:
    """Without Slack's markup for links and names, and without the mention itself."""

    def words(control: re.Match[str]) -> str:
        target, label = control.groups()
        if target == f"@{bot_user_id}":
            return ""
        return f"#{label}" if label and target[0] == "#" else str(label or target)

    return html.unescape(_CONTROL.sub(words, text)).lstrip(" ,:")
