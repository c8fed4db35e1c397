"""A stage's requests by agent, key and thread. `_lists.lua` says how the lists are kept."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from ..store.keyspace import Keyspace
from ..store.retention import Retention
from . import indexes
from .indexes import Stage
from .transition import Transition

_UNFINISHED_LIST_SECONDS = 365 * 86400


class Lists:
    def __init__(self, keyspace: Keyspace, retention: Retention) -> None:
        self._redis: Any = keyspace.redis
        self._key = keyspace.key
        self._retention = retention
        self._mend = keyspace.script("requests/_lists", "requests/mend")

    def move(self, step: Transition, version: int) -> bytes:
        """What `relist.lua` takes. It is empty if the request stays in its stage."""
        request = step.request
        old, new = step.before and indexes.stage(step.before), indexes.stage(request)
        if old == new:
            return b""
        move = {
            "id": request.id,
            "version": version,
            "to": new,
            "facets": {
                "agent": request.agent,
                "key": request.question.hitl_key,
                "thread": request.thread_id,
            },
            "score": str(indexes.listed_at(request)),
            "lifetime": self._lifetime(new),
        }
        if old:
            move["from"] = old
        if new == "finished":
            move["expired"] = str(step.now - self._retention.finished)
        return to_json(move)

    async def shortest(self, stage: Stage, facets: Mapping[str, str]) -> str:
        """The smallest index that has all of the stage's requests with these facets."""
        if not facets:
            return f"stage:{stage}"
        await self._catch_up(stage)
        names = [f"list:{stage}:{facet}:{value}" for facet, value in facets.items()]
        sizes = {name: await self._redis.zcard(self._key(name)) for name in names}
        return min(names, key=sizes.__getitem__)

    async def _catch_up(self, stage: Stage) -> None:
        async with self._redis.pipeline(transaction=True) as pipeline:
            for key in (self._key("stage", stage), self._key("list", stage)):
                pipeline.zcard(key).zrange(key, 0, 0).zrange(key, -1, -1)
            found = await pipeline.execute()
        if found[:3] == found[3:]:
            return
        for each_pass in ("add", "remove"):
            cursor = None
            while cursor != "0":
                cursor = await self._mend(stage, self._lifetime(stage), each_pass, cursor or "0")

    def _lifetime(self, stage: Stage) -> str:
        seconds = self._retention.finished if stage == "finished" else _UNFINISHED_LIST_SECONDS
        return str(math.ceil(seconds * 1000))
