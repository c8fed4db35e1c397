"""What waits for the person who is signed in."""

from typing import Any

from aiohttp import web

from hgateway_bot.screens import story

from ..routes import route
from ..visit import Visit

PAGE = 25
_MOST_PAGES = 8


@route("GET /", needs="sign-in")
async def _inbox(visit: Visit) -> web.Response:
    return await visit.page("inbox.html", **await _listing(visit))


@route("GET /inbox/rows", needs="sign-in", is_live=True)
async def _rows(visit: Visit) -> web.Response:
    return await visit.part("inbox_rows.html", **await _listing(visit))


async def _listing(visit: Visit) -> dict[str, Any]:
    pages = next((n for n in range(1, _MOST_PAGES + 1) if visit.asked("pages") == str(n)), 1)
    found = await visit.approvers.inbox(visit.viewer.id, pages * PAGE)
    return {
        "inbox": found,
        "only": {name: visit.asked(name) for name in ("agent", "key", "text")},
        "pages": pages,
        "has_next": found.has_more and pages < _MOST_PAGES,
        "story": story,
    }
