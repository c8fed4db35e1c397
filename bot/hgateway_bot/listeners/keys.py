"""`/hgateway key` and `/hgateway keys revoke`. Slack shows the replies only to whoever asked."""

import asyncio

from hgateway_present import keys
from hgateway_present.sentences import say

from ..blockkit.blocks import Block, context, markup, section
from . import replies
from .interaction import ACK_SECONDS, Interaction

_NO_KEY = say("⚠️ You got no key, because the gateway had a problem. Please try again.")
_REVOKE_UNSURE = say("⚠️ **Your keys may still work**, as the gateway had a problem. Try again.")


async def give(command: Interaction, agent: str, gateway_url: str | None) -> None:
    try:
        new = await asyncio.wait_for(command.core.keys.issue(command.user_id, agent), ACK_SECONDS)
    except Exception as error:
        await command.ack(text=markup(replies.explain(error, None, _NO_KEY)))
        return
    title = say("🔑 **Your key for {}**", new.agent)
    blocks = [
        section(title),
        _code(new.key),
        section(keys.HOW),
        _code(keys.commands(gateway_url)),
        context(f"{keys.CARE} `/hgateway keys revoke` ends all of yours."),
    ]
    await command.ack(f"{markup(title)}: `{new.key}`", blocks, response_type="ephemeral")


async def revoke(command: Interaction) -> None:
    try:
        count = await asyncio.wait_for(command.core.keys.revoke_own(command.user_id), ACK_SECONDS)
    except Exception as error:
        await command.ack(text=markup(replies.explain(error, None, _REVOKE_UNSURE)))
    else:
        await command.ack(text=keys.revoked(count))


def _code(text: str) -> Block:
    block = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [block]}
