"""Long polls that outlast a proxy's patience, by sending blanks ahead of their JSON."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Annotated, Any

import structlog
from aiohttp import web
from pydantic import AfterValidator, Field
from pydantic_core import to_json

from .bodies import Waiting
from .common import explain

log = structlog.get_logger()

LONGEST_KEPT_SECONDS = 3600

_SHORTEST_PAUSE_SECONDS = 0.1
# Or nginx would hold the blanks back.
_HEADERS = {"Content-Type": "application/json", "X-Accel-Buffering": "no"}


class Polling(Waiting):
    keep_alive: Annotated[
        float,
        Field(
            ge=0,
            description="Wait this many seconds in all, and send a blank after each `wait`. "
            f"More than {LONGEST_KEPT_SECONDS} counts as that.",
        ),
        AfterValidator(lambda seconds: min(seconds, LONGEST_KEPT_SECONDS)),
    ] = 0

    @property
    def seconds(self) -> float:
        return self.wait and max(self.wait, self.keep_alive)


class QuestionPolling(Polling):
    after: int = Field(default=0, ge=0, description="The last question_id that was seen.")


async def kept_alive(http: web.Request, poll: Awaitable[Any], every: float) -> Any:
    """The poll's result if it comes before the first blank, or else the response that held it."""
    polling, every = asyncio.ensure_future(poll), max(every, _SHORTEST_PAUSE_SECONDS)
    try:
        await asyncio.wait([polling], timeout=every)
        if polling.done():
            return polling.result()
        response = web.StreamResponse(headers=_HEADERS)
        with suppress(ConnectionError):
            await response.prepare(http)
            while not polling.done():
                await response.write(b" ")
                await asyncio.wait([polling], timeout=every)
            if isinstance(error := polling.exception(), Exception):
                _break_off(http, error)
            else:
                await response.write_eof(to_json(polling.result()))
        return response
    finally:
        polling.cancel()


def _break_off(http: web.Request, error: Exception) -> None:
    """The 200 has been sent. The client polls again, and is told the error then."""
    failure = explain(error)
    cause = error if failure.status == 500 else None
    log.warning("poll_broken_off", route=http.path[:200], code=failure.code, exc_info=cause)
    if http.transport:
        http.transport.abort()
