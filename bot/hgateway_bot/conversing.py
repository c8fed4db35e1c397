"""The job that posts a question, and then its reply, in the thread of a card."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hgateway_routing.request import events
from hgateway_routing.request.records import Exchange, Request
from hgateway_routing.request.schedule import Job
from hgateway_routing.store.requests import Store

from .client import Rejected, Slack
from .screens import conversation

_EVENT_TYPE = "hitl_exchange"
_CLOCK_SKEW_SECONDS = 120


@dataclass
class Conversing:
    _slack: Slack
    _store: Store
    _send: Callable[..., Awaitable[object]]
    _conversation: Callable[[str], Awaitable[tuple[str, str | None]]]

    async def post(self, job: Job, request: Request) -> bool:
        """Post what is due of one exchange, in order. Says whether there was anything."""
        parts = request.exchanges[job.index - 1].unposted
        for part in parts:
            exchange = request.exchanges[job.index - 1]
            # The intent is committed first, so that after a crash we know to look before we post.
            await self._store.apply(request.id, events.PartPosting(job.index, part, is_done=False))
            await self._post_first(request, exchange)
            posted = events.PartPosting(job.index, part, is_done=True)
            request = (await self._store.apply(request.id, posted)).request
        return bool(parts)

    async def _post_first(self, request: Request, exchange: Exchange) -> None:
        card = None if exchange.card is None else request.cards[exchange.card]
        if card and card.channel and card.state == "posted":
            # If the thread takes no more, the asker still gets to hear.
            with suppress(Rejected):
                return await self._post_in(card.channel, card.ts, request, exchange)
        channel, _ = await self._conversation(f"@{exchange.asker.id.lower()}")
        return await self._post_in(channel, None, request, exchange)

    async def _post_in(
        self, channel: str, thread: str | None, request: Request, exchange: Exchange
    ) -> None:
        part = exchange.unposted[0]
        label = {"id": request.id, "part": f"{part}:{exchange.number}"}
        if exchange.attempted_at and label in await self._labels(channel, thread, exchange):
            return
        turn = (await self._store.conversation(request))[exchange.number - 1]
        note = conversation.note(request, turn, part, is_in_thread=thread is not None)
        metadata = {"event_type": _EVENT_TYPE, "event_payload": label}
        await self._send(
            channel, thread_ts=thread, text=note.text, blocks=note.blocks, metadata=metadata
        )

    async def _labels(self, channel: str, thread: str | None, exchange: Exchange) -> list[Any]:
        """Of our own posts there, since about when this one was first tried."""
        bot_id = (await self._slack.identity())["bot_id"]
        try:
            messages = await self._slack.listing(
                "conversations.replies" if thread else "conversations.history",
                "messages",
                channel=channel,
                oldest=f"{(exchange.attempted_at or 0) - _CLOCK_SKEW_SECONDS:.6f}",
                include_all_metadata=True,
                **({"ts": thread} if thread else {}),
            )
        except Rejected:
            return []
        ours = (each for each in messages if each.get("bot_id") == bot_id)
        return [(each.get("metadata") or {}).get("event_payload") for each in ours]
