"""The job that posts a question, and then its reply, in the thread of a card."""

from contextlib import suppress
from dataclasses import dataclass

from hgateway_routing.conversations.records import Exchange
from hgateway_routing.jobs.schedule import Job
from hgateway_routing.requests import events
from hgateway_routing.requests.records import Request
from hgateway_routing.store.commit import Store

from ..client import Rejected
from ..screens import conversation
from .sending import Sender

_EVENT_TYPE = "hitl_exchange"


@dataclass
class ConversationPoster:
    _sender: Sender
    _store: Store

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
        channel, _ = await self._sender.conversation(f"@{exchange.asker.id.lower()}")
        return await self._post_in(channel, None, request, exchange)

    async def _post_in(
        self, channel: str, thread: str | None, request: Request, exchange: Exchange
    ) -> None:
        part = exchange.unposted[0]
        label = {"id": request.id, "part": f"{part}:{exchange.number}"}
        since = exchange.attempted_at
        if since and await self._sender.find(channel, label, since=since, thread=thread):
            return
        turn = (await self._store.conversation(request))[exchange.number - 1]
        note = conversation.note(request, turn, part, is_in_thread=thread is not None)
        metadata = {"event_type": _EVENT_TYPE, "event_payload": label}
        await self._sender.send(channel, note, thread_ts=thread, metadata=metadata)
