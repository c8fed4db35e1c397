"""Finding what the gateway already has of a call: its request, or the marker that it left."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass

from hgateway_sdk._shared import CallBody

from ..errors import CallChanged
from ..requests.records import Request
from ..store.commit import Store
from ..threads import off_loop
from .markers import Marker, RunState, marker_for
from .posted import PostedCall, id_from
from .store import CallStore


@dataclass(frozen=True)
class CallLookup:
    """Looks calls up. Raises `CallChanged` for a `call_id` that came with other arguments."""

    _store: Store
    _calls: CallStore

    async def find(self, call: PostedCall) -> tuple[str, Request | Marker | None, float]:
        """Return the id that the call has or is to have, its request or marker, and the time."""
        if not call.body.call_id:
            return await self._find_unnamed(call)
        request_id = call.identity
        while True:
            # In this order, a marker that comes with a request is never found without it.
            stored, (request, now) = await asyncio.gather(
                self._calls.marker(request_id), self._load(request_id)
            )
            marker = marker_for(request) if request else stored
            state = marker.state if marker and may_retry(call.body) else None
            if state is not RunState.FAILED_WITH_REQUEST:
                break
            request_id = id_from(request_id)
        if request and not await self._is_for(call, request):
            raise CallChanged(request.id, has_run=bool(request.result and request.result.ok))
        return request_id, request or (None if state is RunState.FAILED else marker), now

    async def _find_unnamed(self, call: PostedCall) -> tuple[str, Request | Marker | None, float]:
        """Find the request of a call with no `call_id`. An attempt stays with the one that it met.

        Equal calls get a sequence of ids, each derived from the last, so that replicas agree.
        """
        attempt = call.body.attempt
        attempts, marker = await asyncio.gather(
            self._calls.attempts(call.identity), self._calls.marker(call.attempt_id)
        )
        request_id = attempts.get(attempt) or next(iter(attempts.values()), call.identity)
        while True:
            request, now = await self._load(request_id)
            if marker:
                return request_id, marker, now
            if request is None and request_id not in attempts.values():
                return request_id, None, now
            if request and request.call and await self._is_for(call, request):
                if attempts.get(attempt) == request_id or request.call.attempt == attempt:
                    return request_id, request, now
                if request.call.state == "open" and (request.call.due or math.inf) > now:
                    await self._calls.attach(call.identity, attempt, request_id)
                    return request_id, request, now
            request_id = id_from(request_id)

    async def _load(self, request_id: str) -> tuple[Request | None, float]:
        found, now = await self._store.load_all([request_id])
        return found[0].request if found else None, now

    async def _is_for(self, call: PostedCall, request: Request) -> bool:
        facts = await self._store.facts(request)
        read = [call.bulk, facts]
        return await off_loop(read, call.is_judged_as, request, facts)

    async def stored_as(self, call: PostedCall) -> Request | None:
        """Find a request that was stored unmasked, as calls were before masking on arrival."""
        with suppress(CallChanged):
            found = None if call.is_large else (await self.find(call))[1]
            if isinstance(found, Request) and found.digest == call.digest:
                return found
        return None


def may_retry(body: CallBody) -> bool:
    """Say whether a failed `call_id` may come again. A graph's retries have new ones."""
    return bool(body.call_id) and body.runtime is None
