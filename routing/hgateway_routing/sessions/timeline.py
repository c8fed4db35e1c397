"""Reading a session's timeline, with as much of each step as the viewer may see."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from hgateway_sdk._shared import Masking

from ..audit.events import DECIDED
from ..errors import LookupFailed
from ..requests.records import Request
from ..rules.addresses import mentions
from ..store.commit import Store
from ..threads import off_loop
from .context import masked_apart
from .records import TimelineEntry
from .store import SessionStore

MaySee = Callable[[Request], Awaitable[bool]]
"""The access check of an approver. An operator has none, and sees everything."""


@dataclass
class Timelines:
    """Lists messages and calls. Of a call that is not for the viewer, only the tool is left."""

    _sessions: SessionStore
    _store: Store
    _masking: Masking

    async def of(self, key: str, may_see: MaySee | None) -> list[TimelineEntry]:
        """List a session's latest steps. An approver sees the messages that their cards show."""
        steps = _with_results(await self._sessions.timeline(key))
        requests = await self._visible(steps, may_see)
        steps = [_as_seen(each, requests, may_see is None) for each in steps]
        if may_see is None:
            return await off_loop([each.text for each in steps], _masked, steps, self._masking)
        message = None
        for index, each in enumerate(steps):
            request = requests.get(each.call)
            if each.kind == "message":
                message = index
            elif message is not None and request and request.context:
                steps[message] = steps[message].but(text=request.context.asked)
        return steps

    async def before(self, request: Request, may_see: MaySee | None) -> list[TimelineEntry]:
        """List the calls that a request's card names. Only their tools outlast the session."""
        if not (request.context and request.call and request.call.link):
            return []
        named = {each.id: each.tool for each in request.context.calls}
        timeline = await self._sessions.timeline(request.call.link.key)
        steps = _with_results(each for each in timeline if each.call in named)
        requests = await self._visible(steps, may_see)
        seen = {each.call: _as_seen(each, requests, may_see is None) for each in steps}
        return [seen.get(id_) or TimelineEntry(kind="call", tool=named[id_]) for id_ in named]

    async def _visible(
        self, steps: Collection[TimelineEntry], may_see: MaySee | None
    ) -> dict[str, Request]:
        ids = [each.call for each in steps if each.call and not each.call.startswith(DECIDED)]
        visible = {}
        for request in filter(None, (await self._store.get_readable(ids)).values()):
            with suppress(LookupFailed):
                if may_see is None or await may_see(request):
                    visible[request.id] = request
        return visible


def _with_results(entries: Iterable[TimelineEntry]) -> list[TimelineEntry]:
    """Join each call with what came of it."""
    steps: dict[str | int, TimelineEntry] = {}
    for index, each in enumerate(entries):
        if each.kind in ("message", "call"):
            steps[each.call or index] = each
        elif call := steps.get(each.call):
            came = each.model_dump(include={"ok", "vouched", "problem"})
            steps[each.call] = call.but(verdict="allow", **came)
    return list(steps.values())


def _as_seen(step: TimelineEntry, requests: Mapping[str, Request], sees_all: bool) -> TimelineEntry:
    request = requests.get(step.call)
    if not (request or sees_all):
        return TimelineEntry(kind=step.kind, at=step.at, tool=step.tool)
    if request and request.outcome and step.verdict == "ask":
        may_run = request.is_go_ahead and request.call and request.call.state != "uncollected"
        return step.but(verdict="allow" if may_run else "deny")
    return step


def _masked(steps: list[TimelineEntry], masking: Masking) -> list[TimelineEntry]:
    shown = mentions([each.args for each in steps])
    texts = masked_apart([each.text for each in steps], shown, masking)
    return [each.but(text=text) for each, text in zip(steps, texts, strict=True)]
