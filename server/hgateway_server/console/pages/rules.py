"""The rules in force, and trying a call against them. Only the file changes them."""

from dataclasses import dataclass
from typing import Any

from aiohttp import web
from pydantic_core import from_json

from hgateway_bot.screens import story
from hgateway_routing.errors import Unroutable
from hgateway_routing.policy.agents import Policy
from hgateway_routing.policy.calls import PostedCall
from hgateway_routing.policy.rules import Match, matches
from hgateway_routing.request.records import Request
from hgateway_sdk._protocol import CallBody

from ...api.common import ApiError, parse
from ..forms import Mistakes
from ..routes import route
from ..visit import Visit

_DAYS = 30
_BOXES = ("agent", "tool", "server", "args", "state")


@dataclass(frozen=True)
class Trial:
    request: Request
    """As it would be registered. It is stored nowhere."""
    matches: list[Match]


@route("GET /rules", needs="read")
async def _rules(visit: Visit) -> web.Response:
    return await _page(visit, None, {})


@route("POST /rules/try", needs="read")
async def _try(visit: Visit) -> web.Response:
    try:
        trial = _tried(visit, visit.core.policy(), await visit.core.keyspace.now())
    except Mistakes as mistakes:
        return await _page(visit, None, mistakes.by_name)
    return await _page(visit, trial, {})


async def _page(visit: Visit, trial: Trial | None, mistakes: dict[str, str]) -> web.Response:
    hits = (await visit.core.statistics.latest(_DAYS, "day")).total.rules
    return await visit.page(
        "rules.html",
        422 if mistakes else 200,
        policy=visit.core.policy(),
        hits=hits,
        days=_DAYS,
        trial=trial,
        mistakes=mistakes,
        story=story,
    )


def _tried(visit: Visit, policy: Policy, now: float) -> Trial:
    """Raises `Mistakes`."""
    if (agent := policy.agents.get(visit.typed("agent"))) is None:
        raise Mistakes({"agent": "Pick an agent that is in the file."})
    given = {name: visit.typed(name) or None for name in ("tool", "server")}
    given |= {"args": _json(visit, "args"), "state": _json(visit, "state"), "attempt": "trial"}
    try:
        call = PostedCall(agent, parse(CallBody, given), "calls")
        return Trial(call.request(policy, "trial", now), matches(policy.rules, call.facts))
    except ApiError as error:
        problems = {each.field: each.message for each in error.details}
    except Unroutable as error:
        problems = error.problems
    places = {at: at.partition(".")[0] for at in problems}
    raise Mistakes(
        {
            places[at] if places[at] in _BOXES else "form": f"{at}: {problem}."
            for at, problem in problems.items()
        }
    )


def _json(visit: Visit, name: str) -> Any:
    try:
        return from_json(visit.typed(name) or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Mistakes({name: f"This is not valid JSON: {error}."}) from None
