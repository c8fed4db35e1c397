"""Sending a message to an address, and finding one that may have been sent."""

from dataclasses import dataclass
from typing import Any

from hgateway_routing.errors import LookupFailed
from hgateway_routing.people.directory import Directory
from hgateway_routing.requests.records import Card

from ..blockkit.blocks import MessageBody
from ..client import Rejected, Slack

# `parse` must be sent with every update too, or Slack turns link parsing back on.
_INERT = {"parse": "none", "unfurl_links": False, "unfurl_media": False}
_CLOCK_SKEW_SECONDS = 120


@dataclass
class Sender:
    _slack: Slack
    _directory: Directory

    async def conversation(self, to: str) -> tuple[str, str | None]:
        """Resolve an address to a conversation's ID and, if it is a DM, the person's."""
        try:
            if to.startswith("#"):
                if (channel := await self._directory.channel(to[1:])) is None:
                    raise Rejected("channel_not_found")
                return channel.id, None
            if (user := await self._directory.user_id(to[1:])) is None:
                raise Rejected("users_not_found")
            return await self._directory.direct_message(user), user
        except LookupFailed as failure:
            raise failure.__cause__ or failure from None

    async def send(self, channel: str, message: MessageBody, **more: Any) -> str:
        """Post a message, joining the channel if needed, and return its `ts`."""
        post = {"channel": channel, "text": message.text, "blocks": message.blocks} | _INERT | more
        try:
            return str((await self._slack.call("chat.postMessage", **post))["ts"])
        except Rejected as rejection:
            if str(rejection) != "not_in_channel":
                raise
        await self._slack.call("conversations.join", channel=channel)
        return str((await self._slack.call("chat.postMessage", **post))["ts"])

    async def update(self, card: Card, message: MessageBody) -> None:
        rendered = {"text": message.text, "blocks": message.blocks}
        await self._slack.call(
            "chat.update", channel=card.channel, ts=card.ts, parse="none", **rendered
        )

    async def find(
        self,
        channel: str,
        label: dict[str, str],
        *,
        since: float,
        until: float | None = None,
        thread: str | None = None,
    ) -> list[str]:
        """Find the `ts` of each of our own posts whose metadata has this payload.

        Slack has no idempotency key, so a post whose reply was lost is looked for.
        """
        bot_id = (await self._slack.identity())["bot_id"]
        try:
            messages = await self._slack.listing(
                "conversations.replies" if thread else "conversations.history",
                "messages",
                channel=channel,
                oldest=f"{since - _CLOCK_SKEW_SECONDS:.6f}",
                latest=f"{until + _CLOCK_SKEW_SECONDS:.6f}" if until else None,
                include_all_metadata=True,
                **({"ts": thread} if thread else {}),
            )
        except Rejected:
            # Better a second message, which is harmless, than none.
            return []
        return [
            str(each["ts"])
            for each in messages
            if each.get("bot_id") == bot_id
            and (each.get("metadata") or {}).get("event_payload") == label
        ]
