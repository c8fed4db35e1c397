"""Replying to a form that was sent, within the three seconds that Slack waits."""

import asyncio
from collections.abc import Awaitable

from slack_bolt.async_app import AsyncAck

from hgateway_present.sentences import Sentence
from hgateway_routing.requests.transition import Closed

from ..blockkit.blocks import Block
from ..screens import forms
from . import replies
from .interaction import FormMetadata, Interaction

# After three seconds Slack stops listening, and shows the person an error of its own. The work
# goes on for longer than that, and they are then told how it ended.
ACK_SECONDS = 2.7
MOST_SECONDS = 10

OUT_OF_DATE = "What you were looking at has changed since. Look at it again first."


class AskAgain(Exception):
    """The form is to be replaced by `view`."""

    def __init__(self, view: Block) -> None:
        self.view = view


async def reply(
    ack: AsyncAck,
    sent: Interaction,
    work: Awaitable[tuple[Sentence, bool]],
    explain: replies.Explain,
    metadata: FormMetadata,
) -> Sentence | None:
    """Answer a submission. `work` gives the news, and whether the card shows it anyway."""
    task = asyncio.create_task(asyncio.wait_for(work, MOST_SECONDS))
    is_in_time, _ = await asyncio.wait([task], timeout=ACK_SECONDS)
    if not is_in_time:
        await ack(response_action="push", view=sent.notice(Sentence(replies.STILL_WORKING), "Back"))
    try:
        news, is_on_card = await task
    except Exception as error:
        if is_in_time:
            await _deny(ack, sent, error, explain, metadata)
        elif isinstance(error, forms.Mistakes | AskAgain):
            await sent.tell_later(Sentence(replies.SEND_AGAIN))
        else:
            await sent.tell_later(explain(error, metadata.request_id))
        return None
    if not is_in_time:
        await sent.tell_later(news)
    elif is_on_card:
        await ack()
    else:
        await ack(response_action="update", view=sent.notice(news))
    return news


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
    if isinstance(error, AskAgain):
        await ack(response_action="update", view=error.view)
        return
    why = explain(error, metadata.request_id)
    if isinstance(error, Closed):
        await ack(response_action="update", view=sent.notice(why))
    else:
        # On top of the form, so that what was typed is still there for another try.
        await ack(response_action="push", view=sent.notice(why, "Back"))
