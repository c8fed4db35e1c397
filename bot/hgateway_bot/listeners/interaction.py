"""One thing that a person did in Slack, and the ways to reply to them alone."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Self

import structlog
from pydantic import BaseModel
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.webhook.async_client import AsyncWebhookClient

from hgateway_present.lines import in_full, line, text_of
from hgateway_present.sentences import Sentence
from hgateway_present.text import one_line
from hgateway_routing.people.inbox import Only
from hgateway_routing.requests.answering import Actor

from ..blockkit.blocks import Block, modal
from ..screens import inbox, review

log = structlog.get_logger()

# A trigger_id lasts three seconds, some of which Slack has used before we get it.
_PATIENCE_SECONDS = 1.0


class InboxPlace(BaseModel):
    """An inbox on someone's screen: in a modal, or without `view_id` on the Home tab."""

    view_id: str | None = None
    page: int = 0
    only: Only = Only()
    shown: list[str] = []
    """The requests that are to stay where they are."""
    opened: review.Place | None = None
    """Set if it is only one request, which was opened from a digest."""


class FormMetadata(BaseModel):
    """What a form remembers, since its submission says nothing of where it was opened."""

    request_id: str
    digest: str
    inbox: InboxPlace | None = None

    @classmethod
    def of(cls, view: Block) -> Self:
        return cls.model_validate_json(view["private_metadata"])


_ONE_MOMENT = Sentence("One moment…")


class Interaction:
    """A click, a form that was sent, or a slash command."""

    def __init__(self, body: dict[str, Any], client: AsyncWebClient) -> None:
        self._body = body
        self._client = client
        self._view: Block = body.get("view") or {}
        self.user_id: str = body.get("user_id") or body["user"]["id"]

    @property
    def target(self) -> tuple[str, str, str]:
        """The `Action` that was clicked, its argument, and the request's id."""
        clicked = self._body["actions"][0]
        if picked := clicked.get("selected_option"):
            action, _, request_id = picked["value"].partition(":")
            return action, "", request_id
        action, _, argument = clicked["action_id"].partition(":")
        return action, argument, clicked["value"]

    @property
    def actor(self) -> Actor:
        container = self._body.get("container", {})
        if container.get("type") != "message" or container.get("is_ephemeral"):
            return Actor(self.user_id)
        return Actor(self.user_id, container["channel_id"], container["message_ts"])

    @property
    def inbox(self) -> InboxPlace | None:
        """The inbox that was clicked in, if any."""
        if self._view.get("callback_id") == review.OPENED:
            place = review.Place.model_validate_json(self._view["private_metadata"])
            return InboxPlace(view_id=self._view["id"], opened=place)
        if self._view.get("callback_id") != inbox.CALLBACK_ID:
            return None
        view_id = self._view["id"] if self._view["type"] == "modal" else None
        (page, only), shown = inbox.position(self._view), inbox.entries(self._view["blocks"])
        return InboxPlace(view_id=view_id, page=page, only=only, shown=list(shown))

    def notice(self, news: Sentence, close: str = "Close") -> Block:
        return modal("hgateway", self._about(news), close=close)

    async def deny(self, ack: Callable[[], Awaitable[object]], news: Sentence) -> None:
        """A bare acknowledgement looks like success. Without one, Slack shows its own error."""
        if await self.tell(news):
            await ack()

    async def tell(self, news: Sentence) -> bool:
        """Say something in private, nearby or else in a direct message. True if it got there."""
        nearby = self._respond if self._body.get("response_url") else self._pop_up
        return await self._tell(news, nearby, self._message)

    async def tell_later(self, news: Sentence) -> None:
        """Say something in a direct message, once the moment for a reply has passed."""
        await self._tell(news, self._message)

    async def _tell(self, news: Sentence, *ways: Callable[[Sentence], Awaitable[object]]) -> bool:
        for way in ways:
            try:
                await way(news)
                return True
            except Exception as error:
                log.warning("reply_failed", user=self.user_id, error=type(error).__name__)
        return False

    async def show(
        self, build: Coroutine[Any, Any, Block], explain: Callable[[Exception], Sentence]
    ) -> None:
        """Open the modal that `build` returns. If that is slow, a placeholder goes first."""
        building = asyncio.create_task(build)
        view_id = None
        try:
            await asyncio.wait([building], timeout=_PATIENCE_SECONDS)
            if building.done():
                await self._open(building.result())
            else:
                view_id = await self._open(self.notice(_ONE_MOMENT))
                await self._client.views_update(view_id=view_id, view=await building)
        except Exception as error:
            if view_id:
                await self._client.views_update(view_id=view_id, view=self.notice(explain(error)))
            else:
                await self.tell(explain(error))
        finally:
            building.cancel()

    async def replace(
        self, build: Awaitable[Block], explain: Callable[[Exception], Sentence]
    ) -> None:
        """Put the modal that `build` returns in place of the one that was clicked in."""
        try:
            view = await build
        except Exception as error:
            view = self.notice(explain(error))
        await self.update(view)

    async def update(self, view: Block) -> None:
        try:
            await self._client.views_update(view_id=self._view["id"], view=view)
        except SlackApiError as error:
            # The person has closed the modal.
            if error.response.get("error") != "not_found":
                raise

    def _about(self, news: Sentence) -> list[Block]:
        """Under the start of the request's prompt.

        That is taken from the person's own screen. So it is there when the store is not, and tells
        someone who is turned away nothing that they had not seen.
        """
        blocks = (self._body.get("message") or self._view).get("blocks") or [{}]
        is_in_inbox = self._view.get("callback_id") == inbox.CALLBACK_ID
        prompt = inbox.entries(blocks).get(self.target[2], {}) if is_in_inbox else blocks[0]
        name = one_line(text_of(prompt), 120) if prompt.get("type") == "rich_text" else ""
        return in_full([line(name, kind="quote")]) + news.blocks()

    async def _open(self, view: Block) -> str:
        is_in_modal = self._view.get("type") == "modal"
        method = self._client.views_push if is_in_modal else self._client.views_open
        reply = await method(trigger_id=self._body["trigger_id"], view=view)
        return str(reply["view"]["id"])

    async def _respond(self, news: Sentence) -> None:
        hook = AsyncWebhookClient(self._body["response_url"], timeout=10, retry_handlers=[])
        # Without replace_original, the reply can take the card's place.
        reply = await hook.send(
            text=news.text,
            blocks=self._about(news),
            response_type="ephemeral",
            replace_original=False,
        )
        if reply.status_code != 200:
            raise ConnectionError(f"the response_url answered {reply.status_code}")

    async def _pop_up(self, news: Sentence) -> None:
        await self._open(self.notice(news))

    async def _message(self, news: Sentence) -> None:
        conversation = await self._client.conversations_open(users=self.user_id)
        await self._client.chat_postMessage(
            channel=conversation["channel"]["id"],
            text=news.text,
            blocks=self._about(news),
            unfurl_links=False,
            unfurl_media=False,
        )
