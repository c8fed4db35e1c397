"""Looking through a digest, and giving many requests one answer. Each is checked for itself."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from hgateway_sdk import InvalidResponse
from hgateway_sdk._shared import same

from ..errors import Denied, EditRefused, LookupFailed, UnknownRequest
from ..people.access import Access
from ..people.directory import Directory
from ..requests.answering import Actor, ApproverActions
from ..requests.base import Response
from ..requests.records import Request
from ..requests.transition import Closed
from .grouping import Category, as_shown
from .store import DigestPage, DigestStore

MOST = 100
"""Requests on one page, and in one bulk answer."""

_AT_ONCE = 25
_CHANGED = "It has changed since it was listed. Look at it again."
_NOT_WHOLE = "The list could not show all of it. Open it to answer."
_GONE = "The gateway no longer has it."


@dataclass(frozen=True)
class Ticked:
    """A request that a person selected for a bulk answer."""

    request_id: str
    as_shown: str
    """What `digests.as_shown` gave when the request was put before the person."""
    is_whole: bool = True
    """Whether they were shown all that its card would. If not, they can only refuse it."""


@dataclass(frozen=True)
class Review:
    """One page of a digest, as a person may see it."""

    digest_id: str
    category: Category
    page: DigestPage
    counts: dict[Category, int]


@dataclass
class BulkResult:
    settled: int = 0
    voted: int = 0
    """Those that need more people."""
    missed: dict[str, list[str]] = field(default_factory=dict)
    """The ids of the others, by the reason."""
    closed: dict[str, Request] = field(default_factory=dict)
    """Those of them that had closed, by id."""

    def miss(self, request_id: str, error: Exception) -> None:
        reason = _GONE if isinstance(error, UnknownRequest) else str(error)
        self.missed.setdefault(reason, []).append(request_id)
        if isinstance(error, Closed):
            self.closed[request_id] = error.request


@dataclass
class BulkActions:
    """Lists a digest's requests, and answers many at once."""

    _digests: DigestStore
    _approvers: ApproverActions
    _directory: Directory

    async def review(
        self, digest_id: str, actor: Actor, category: Category, start: float = 0
    ) -> Review:
        """List one page of the requests that the person may see. Raises `Denied` if none."""
        page = await self._digests.read(digest_id, category, MOST, start)
        if not page.requests and page.earlier is not None:
            page = await self._digests.read(digest_id, category, MOST)
        access, seen = Access(self._directory), []
        try:
            for request in page.requests:
                with suppress(Denied):
                    await access.to_see(request, actor.user_id, actor.channel)
                    seen.append(request)
        except LookupFailed as failure:
            raise Denied(f"Your permission could not be checked ({failure}). Try again.") from None
        if page.requests and not seen:
            # For its reason, and so that the denial is on record once.
            await self._approvers.see(page.requests[0].id, actor, "review")
        counts = await self._digests.counts(digest_id)
        return Review(digest_id, category, replace(page, requests=seen), counts)

    async def lapsed(self, ticked: Sequence[Ticked], user_id: str) -> BulkResult:
        """Find those of a person's ticks whose requests have since closed, changed or gone."""
        result, access = BulkResult(), Access(self._directory)
        for each in ticked:
            try:
                request = (await self._approvers.peek(each.request_id)).request
                if request.outcome or as_shown(request) != each.as_shown:
                    await access.to_see(request, user_id)
                    raise Closed(request) if request.outcome else Denied(_CHANGED)
            except (Denied, UnknownRequest) as error:
                result.miss(each.request_id, error)
        return result

    async def answer(
        self,
        ticked: Sequence[Ticked],
        user_id: str,
        response: Response | None,
        comment: str | None = None,
    ) -> BulkResult:
        """Give each request this response, or with none refuse it. Repeating it changes nothing."""
        ticked = list({each.request_id: each for each in ticked}.values())
        if len(ticked) > MOST:
            raise Denied(f"One answer can cover {MOST} requests. Tick fewer.")
        approvers = self._approvers.asking(cast(Directory, _AskingOnce(self._directory)))
        actor, result = Actor(user_id, among=len(ticked)), BulkResult()

        async def answer(each: Ticked) -> None:
            try:
                request = await _answer(approvers, each, actor, response, comment)
            except (Denied, InvalidResponse, EditRefused, UnknownRequest) as error:
                result.miss(each.request_id, error)
            else:
                result.settled += request.outcome is not None
                result.voted += request.outcome is None

        for start in range(0, len(ticked), _AT_ONCE):
            async with asyncio.TaskGroup() as tasks:
                for each in ticked[start : start + _AT_ONCE]:
                    tasks.create_task(answer(each))
        return result


async def _answer(
    approvers: ApproverActions,
    ticked: Ticked,
    actor: Actor,
    response: Response | None,
    comment: str | None,
) -> Request:
    loaded = await approvers.peek(ticked.request_id)
    request = loaded.request
    is_refusal = response is None
    if is_refusal and request.content._refusal:
        response = dict(request.content._refusal)
    try:
        is_changed = as_shown(request) != ticked.as_shown
        is_unseen = is_changed or not (ticked.is_whole or is_refusal)
        if is_unseen or _was_their_answer(request, actor, response):
            # Whether it is closed, or not theirs to answer, matters more.
            await approvers.begin(loaded, actor)
            raise Denied(_CHANGED if is_changed else _NOT_WHOLE)
        if response is None:
            return await approvers.refuse(loaded, actor, comment)
        return await approvers.answer(loaded, actor, response, comment)
    except Closed as closed:
        if _was_their_answer(closed.request, actor, response):
            return closed.request
        raise


def _was_their_answer(request: Request, actor: Actor, response: Response | None) -> bool:
    outcome = request.outcome
    if outcome is None or all(each.id != actor.user_id for each in outcome.responders):
        return False
    with suppress(InvalidResponse):
        return same(outcome.response, response and request.content.validate_response(response))
    return False


class _AskingOnce:
    """A directory that remembers its answers: a hundred checks would use a minute of lookups."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._asked: dict[tuple[object, ...], asyncio.Future[Any]] = {}

    def __getattr__(self, name: str) -> Callable[..., Awaitable[Any]]:
        def ask(*arguments: object) -> Awaitable[Any]:
            if (key := (name, *arguments)) not in self._asked:
                self._asked[key] = asyncio.ensure_future(getattr(self._directory, name)(*arguments))
            return asyncio.shield(self._asked[key])

        return ask
