"""The cards that wait to be posted, by group key, and the digests that gather them."""

import math
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from ..requests.base import Record
from ..requests.records import Request
from ..store.commit import Loaded, Store
from ..store.keyspace import Keyspace
from . import grouping as digests
from .grouping import CATEGORIES, Category

# Long enough to find, after an outage, a digest whose post may have reached Slack.
_LATEST_SECONDS = 24 * 3600
_DRAFT_SECONDS = 24 * 3600


class LatestDigest(Record):
    """The latest digest of one group key. Only the holder of its channel's lane writes this."""

    id: str
    began_at: float
    ts: str | None = None
    """Unset while the post may have reached Slack without our knowing."""
    joined_at: float | None = None


class ReviewDraft(Record):
    """What a person has entered in a review, kept while they look at another page of it."""

    ticks: dict[str, str] = Field(default_factory=dict)
    """Each ticked request's label, by the value of its box."""
    answer: str | None = None
    reason: str = ""


@dataclass(frozen=True)
class DigestPage:
    """Part of a category, oldest first. `earlier` and `later` are where its neighbours start."""

    requests: list[Request]
    earlier: float | None
    later: float | None


@dataclass
class DigestStore:
    _keyspace: Keyspace
    _store: Store

    async def count_waiting(self, kind: str) -> int:
        return int(await self._redis.zcard(self._keyspace.key(digests.waiting_list(kind))))

    async def waiting(self, kind: str, most: int) -> list[tuple[Loaded, int]]:
        """Load the oldest requests with such a card to post, each with that card's index."""
        index = digests.waiting_list(kind)
        members = await self._redis.zrange(key := self._keyspace.key(index), 0, most - 1)
        cards = [each.split("\n") for each in members]
        loaded = await self._store.load_readable([request_id for _, request_id in cards])
        found = []
        for member, (card, request_id) in zip(members, cards, strict=True):
            each = loaded.get(request_id)
            if each and (index, member) in digests.entries(each.request):
                found.append((each, int(card)))
            else:
                await self._redis.zrem(key, member)
        return found

    async def latest(self, kind: str) -> LatestDigest | None:
        stored = await self._redis.get(self._keyspace.key("gathering", kind))
        return LatestDigest.model_validate_json(stored) if stored else None

    async def keep(self, kind: str, latest: LatestDigest | None) -> None:
        key = self._keyspace.key("gathering", kind)
        if latest:
            await self._redis.set(key, latest.model_dump_json(), ex=_LATEST_SECONDS)
        else:
            await self._redis.delete(key)

    async def counts(self, digest_id: str) -> dict[Category, int]:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for category in CATEGORIES:
                pipeline.zcard(self._key(digest_id, category))
            return dict(zip(CATEGORIES, await pipeline.execute(), strict=True))

    async def read(
        self, digest_id: str, category: Category, most: int, start: float = 0
    ) -> DigestPage:
        """Load a page from the time `start`, so that others' answers make it skip nothing."""
        key = self._key(digest_id, category)
        async with self._redis.pipeline(transaction=False) as pipeline:
            pipeline.zrangebyscore(key, start, "+inf", 0, most + 1, withscores=True)
            pipeline.zrevrangebyscore(key, f"({start!r}", "-inf", 0, most, withscores=True)
            onward, back = await pipeline.execute()
        found = await self._store.get_readable([each for each, _ in onward[:most]])
        earlier, later = back[-1][1] if back else None, onward[most][1] if onward[most:] else None
        return DigestPage(list(filter(None, found.values())), earlier, later)

    async def draft(self, window_id: str) -> ReviewDraft:
        stored = await self._redis.get(self._keyspace.key("review-draft", window_id))
        return ReviewDraft.model_validate_json(stored) if stored else ReviewDraft()

    async def keep_draft(self, window_id: str, draft: ReviewDraft) -> None:
        key = self._keyspace.key("review-draft", window_id)
        if draft == ReviewDraft():
            await self._redis.delete(key)
        else:
            await self._redis.set(key, draft.model_dump_json(), ex=_DRAFT_SECONDS)

    async def was_told(self, digest_id: str, news: str) -> bool:
        return bool(await self._redis.exists(self._keyspace.key("told", digest_id, news)))

    async def note_told(self, digest_id: str, news: str, seconds: float) -> None:
        key = self._keyspace.key("told", digest_id, news)
        await self._redis.set(key, "", px=math.ceil(seconds * 1000))

    async def now(self) -> float:
        return await self._keyspace.now()

    @property
    def _redis(self) -> Any:
        return self._keyspace.redis

    def _key(self, digest_id: str, category: Category) -> str:
        return self._keyspace.key(digests.category_index(digest_id, category))
