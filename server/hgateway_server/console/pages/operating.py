"""Every request, by stage, and what operators do to one."""

import re
from typing import cast

from aiohttp import web

from hgateway_present import status
from hgateway_routing.requests.indexes import Stage

from ..routes import route
from ..visit import Problem, Visit
from .request import MOST_REASON

_STAGES: dict[Stage, str] = {
    "pending": "Open",
    "undelivered": "Undelivered",
    "failed": "Failed",
    "finished": "Finished",
}
_PAGE = 25
_CURSOR = re.compile(r"\d{1,12}(\.\d{1,20})?:[\w-]{1,80}", re.ASCII)


@route("GET /requests", needs="read")
async def _list(visit: Visit) -> web.Response:
    stage = cast(Stage, visit.asked("stage")) if visit.asked("stage") in _STAGES else "pending"
    cursor = _CURSOR.fullmatch(visit.asked("cursor"))
    only = await visit.filter()
    page = await visit.core.operators.page(stage, only, _PAGE, cursor and cursor[0])
    agents = sorted(visit.core.policy().agents)
    shown = {"stage": stage, "stages": _STAGES, "only": only, "agents": agents}
    return await visit.page("requests.html", 200, page=page, **shown)


@route("POST /requests/{id}/withdraw", needs="withdraw")
async def _withdraw(visit: Visit) -> web.Response:
    await visit.core.operators.withdraw(visit.id, visit.operator, reason_in(visit))
    return visit.go_back("The request is withdrawn.")


@route("POST /requests/{id}/retry", needs="retry")
async def _retry(visit: Visit) -> web.Response:
    request = await visit.core.operators.retry(visit.id, visit.operator, visit.typed("key")[:64])
    return visit.go_back(f"The answer is being {status.retried(request)}.")


@route("POST /requests/{id}/dismiss", needs="dismiss")
async def _dismiss(visit: Visit) -> web.Response:
    await visit.core.operators.dismiss(visit.id, visit.operator, reason_in(visit))
    return visit.go_back("The failed delivery is dismissed.")


def reason_in(visit: Visit) -> str | None:
    if len(reason := visit.typed("reason")) > MOST_REASON:
        advice = f"A reason has at most {MOST_REASON:,} characters. Go back and shorten it."
        raise Problem(422, "Nothing was changed", advice)
    return reason or None
