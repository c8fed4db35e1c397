"""What waits for the person who is signed in."""

from typing import Any

from aiohttp import web

from hgateway_routing.errors import Denied
from hgateway_routing.people.inbox import InboxFilter

from ..routes import route
from ..visit import Problem, Visit

_PAGE = 50
_MOST_PAGES = 20
_MOST_DECIDED = 5


@route("GET /", needs="sign-in")
async def _inbox(visit: Visit) -> web.Response:
    return await visit.page("inbox.html", **await _listing(visit))


@route("GET /inbox/rows", needs="sign-in", is_live=True)
async def _rows(visit: Visit) -> web.Response:
    return await visit.part("inbox_rows.html", **await _listing(visit))


async def _listing(visit: Visit) -> dict[str, Any]:
    page = next((n for n in range(1, _MOST_PAGES + 1) if visit.asked("page") == str(n)), 1)
    only, skip = InboxFilter(visit.asked("agent"), visit.asked("key")), (page - 1) * _PAGE
    try:
        found = await visit.approvers.inbox(visit.viewer.id, page * _PAGE, only=only, skip=skip)
    except Denied as failure:
        raise Problem(503, "Slack is not answering", str(failure)) from None
    return {
        "inbox": found,
        "decided": found.decided[:_MOST_DECIDED],
        "only": vars(only),
        "page": page,
        "skipped": skip,
        "has_next": found.has_more and page < _MOST_PAGES,
    }
