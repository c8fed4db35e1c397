"""The listeners of Review…, where a digest's requests are answered together."""

import asyncio

from hgateway_present.answering import Mistakes
from hgateway_present.sentences import Sentence
from hgateway_routing.core import Core
from hgateway_routing.requests.answering import Actor

from ..blockkit.blocks import Block, modal
from ..blockkit.richtext import sentence_blocks
from ..screens import review
from ..screens.review import ReviewPosition
from . import replies
from .interaction import ACK_SECONDS, MOST_SECONDS, STILL_WORKING, Interaction


async def turn(click: Interaction) -> None:
    _, argument, digest_id = click.target
    category, _, start = argument.partition(":")
    at = ReviewPosition.model_validate(
        {"digest_id": digest_id, "category": category, "start": start or 0}
    )
    # Without the message's `ts`, which would pass for that of a request's own card.
    page = _page(click.core, at, Actor(click.user_id, click.actor.channel))
    await (click.replace if click.view else click.show)(page, digest_id)


async def tick(click: Interaction) -> None:
    await click.ack()
    ticked = review.all_ticked(click.view, is_ticked=click.target[1] == "all")
    await click.client.views_update(view_id=click.view["id"], hash=click.view["hash"], view=ticked)


async def open_one(click: Interaction) -> None:
    """Show one request instead of the list. Slack stacks three views, and its form needs two."""

    async def build() -> Block:
        loaded, _ = await click.core.approvers.see(click.target[2], click.actor, "details")
        at = ReviewPosition.model_validate_json(click.view["private_metadata"])
        return review.opened(loaded.request, at)

    await click.replace(build(), click.target[2])


async def submit(sent: Interaction) -> None:
    """Answer the ticked requests, and acknowledge after that if Slack is still listening."""
    at = ReviewPosition.model_validate_json(sent.view["private_metadata"])
    try:
        ticked, response, reason = review.read(sent.view, at)
    except Mistakes as mistakes:
        await sent.turn_down(mistakes)
        return

    async def answer() -> tuple[Sentence, Block]:
        try:
            work = sent.core.bulk.answer(list(ticked.values()), sent.user_id, response, reason)
            result = await asyncio.wait_for(work, 3 * MOST_SECONDS)
        except Exception as error:
            news = replies.explain(error, at.digest_id, replies.BULK_UNSURE)
            return news, modal("Review", sentence_blocks(news))
        news = review.outcome(result, ticked)
        if at.later and len(ticked) == review.count_listed(sent.view):
            at.start = at.later
        try:
            return news, await asyncio.wait_for(
                _page(sent.core, at, sent.actor, news), MOST_SECONDS
            )
        except Exception as error:
            why = replies.explain(error, at.digest_id)
            return news, modal("Review", sentence_blocks(news) + sentence_blocks(why))

    task = asyncio.create_task(answer())
    if (await asyncio.wait([task], timeout=ACK_SECONDS))[0]:
        await sent.ack(response_action="update", view=task.result()[1])
        return
    await sent.ack(response_action="update", view=sent.notice(STILL_WORKING))
    news, following = await task
    await sent.tell_later(news)
    await sent.update(following)


async def _page(core: Core, at: ReviewPosition, actor: Actor, news: Sentence = ()) -> Block:
    found = await core.bulk.review(at.digest_id, actor, at.category, at.start)
    return await asyncio.to_thread(review.render, found, actor.user_id, news)
