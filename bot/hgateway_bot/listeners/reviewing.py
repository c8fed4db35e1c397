"""The listeners of a digest's Review…"""

import asyncio
from typing import Any

from slack_bolt.async_app import AsyncAck
from slack_sdk.web.async_client import AsyncWebClient

from hgateway_present.sentences import Sentence
from hgateway_routing.digests.bulk import BulkActions
from hgateway_routing.requests.answering import Actor, ApproverActions

from ..blockkit.blocks import Block, modal
from ..screens import forms, review
from ..screens.review import Place
from . import replies
from .interaction import Interaction
from .submissions import ACK_SECONDS, MOST_SECONDS

_UNSURE = (
    "⚠️ *Some of your answers may not have been recorded*, because the gateway had a problem. "
    "Press Review… to see what still waits: none can count twice."
)


class Reviewing:
    def __init__(self, bulk: BulkActions, approvers: ApproverActions) -> None:
        self._bulk = bulk
        self._approvers = approvers

    async def turn(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        click = Interaction(body, client)
        _, argument, digest_id = click.target
        shelf, _, start = argument.partition(":")
        place = Place.model_validate({"digest_id": digest_id, "shelf": shelf, "start": start or 0})
        # Without the message's `ts`, which would pass for that of a request's own card.
        page = self._page(place, Actor(click.user_id, click.actor.channel))
        show = click.replace if "view" in body else click.show
        await show(page, lambda error: replies.explain(error, digest_id))

    async def tick(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        await ack()
        view, is_ticked = body["view"], Interaction(body, client).target[1] == "all"
        ticked = review.all_ticked(view, is_ticked=is_ticked)
        await client.views_update(view_id=view["id"], hash=view["hash"], view=ticked)

    async def open_one(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        """In the list's stead: Slack stacks three views, and a form and its reply need two."""
        await ack()
        click = Interaction(body, client)
        request_id = click.target[2]

        async def build() -> Block:
            async with asyncio.timeout(MOST_SECONDS):
                loaded, _ = await self._approvers.see(request_id, click.actor, "details")
            place = Place.model_validate_json(body["view"]["private_metadata"])
            return review.opened(loaded.request, place)

        await click.replace(build(), lambda error: replies.explain(error, request_id))

    async def submit(self, ack: AsyncAck, body: dict[str, Any], client: AsyncWebClient) -> None:
        """Commits before it acknowledges, unless Slack would have stopped listening by then."""
        sent, view = Interaction(body, client), body["view"]
        place = Place.model_validate_json(view["private_metadata"])
        try:
            ticked, response, reason = review.read(view, place)
        except forms.Mistakes as mistakes:
            await ack(response_action="errors", errors=mistakes.by_block)
            return

        async def answer() -> tuple[Sentence, Block]:
            try:
                async with asyncio.timeout(3 * MOST_SECONDS):
                    result = await self._bulk.answer(
                        list(ticked.values()), sent.user_id, response, reason
                    )
            except Exception as error:
                news = replies.explain(error, place.digest_id, _UNSURE)
                return news, modal("Review", news.blocks())
            news = Sentence(review.outcome(result, ticked))
            if place.later and len(ticked) == review.listed(view):
                place.start = place.later
            try:
                return news, await self._page(place, sent.actor, news.text)
            except Exception as error:
                why = replies.explain(error, place.digest_id)
                return news, modal("Review", news.blocks() + why.blocks())

        task = asyncio.create_task(answer())
        if (await asyncio.wait([task], timeout=ACK_SECONDS))[0]:
            await ack(response_action="update", view=task.result()[1])
            return
        await ack(response_action="update", view=sent.notice(Sentence(replies.STILL_WORKING)))
        news, following = await task
        await sent.tell_later(news)
        await sent.update(following)

    async def _page(self, place: Place, actor: Actor, news: str = "") -> Block:
        async with asyncio.timeout(MOST_SECONDS):
            found = await self._bulk.review(place.digest_id, actor, place.shelf, place.start)
        return await asyncio.to_thread(review.render, found, actor.user_id, news)
