"""Rules for what people always approve. Finding them reads a month of the audit."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog
from aiohttp import web
from redis.exceptions import RedisError

from hgateway_routing.errors import AuditIncomplete
from hgateway_routing.rules.learning.suggestions import Suggestions

from ..routes import HEADERS, route
from ..visit import Visit

log = structlog.get_logger()

_DAYS = 30
_GAP = "<!-- results -->"


@route("GET /rules/suggestions", needs="read")
async def _suggestions(visit: Visit) -> web.StreamResponse:
    """Stream the page as suggestions are found, so that it shows progress with no script."""
    frame = await visit.html(
        "suggestions.html", days=_DAYS, notice="", refusal=visit.site.refusal()
    )
    start, _, end = frame.partition(_GAP)
    # Or nginx would hold the page back until it is whole.
    own = {"Content-Type": "text/html; charset=utf-8", "X-Accel-Buffering": "no"}
    page = web.StreamResponse(headers=HEADERS | own)
    await page.prepare(visit.http)
    with suppress(ConnectionError):
        await page.write(start.encode())
        found = await _found(visit, page)
        await page.write((await visit.html("suggested.html", found=found) + end).encode())
    return page


async def _found(visit: Visit, page: web.StreamResponse) -> Suggestions | str:
    """Find suggestions, or why not, while writing progress. A write fails once the reader left."""
    try:
        async for step in visit.core.decisions.suggest(datetime.now(UTC) - timedelta(_DAYS)):
            if isinstance(step, Suggestions):
                return step
            await page.write(f'<progress value="{step:.3f}" aria-label="Read"></progress>'.encode())
    except AuditIncomplete as error:
        return str(error)
    except RedisError as error:
        log.warning("suggestions_cut_short", error=type(error).__name__)
    return "Redis stopped answering, so the search was cut short. Load the page again."
