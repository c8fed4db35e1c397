"""`/hgateway console`. Slack shows the reply only to whoever asked, which is the whole proof."""

from collections.abc import Awaitable, Callable
from typing import Any

from slack_bolt.async_app import AsyncAck

from hgateway_routing.people.sign_ins import LINK_SECONDS

from ..blockkit.blocks import context, section
from . import replies

SignInLink = Callable[[str], Awaitable[str]]
"""Makes a link for the person with this ID."""

_OFF = "The console is off. Whoever runs the gateway can turn it on with `HGATEWAY_PUBLIC_URL`."
_CARE = (
    f"It works once, in the next {LINK_SECONDS // 60} minutes. "
    "Whoever has it can answer as you, so keep it to yourself."
)


async def give_link(make: SignInLink | None, ack: AsyncAck, body: dict[str, Any]) -> None:
    if make is None:
        await ack(text=_OFF)
        return
    try:
        text = f"🔑 <{await make(body['user_id'])}|Sign in to the console>"
    except Exception as error:
        await ack(text=replies.explain(error, None).text)
    else:
        await ack(text=text, blocks=[section(text), context(_CARE)], response_type="ephemeral")
