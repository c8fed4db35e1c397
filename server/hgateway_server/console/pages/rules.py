"""The rules in force, and trying a call against them. Only the file changes them."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from aiohttp import web
from pydantic import BaseModel, Field
from pydantic_core import from_json

from hgateway_present.answering import Mistakes
from hgateway_routing.calls.preview import Preview
from hgateway_routing.errors import Unroutable
from hgateway_routing.sessions.scripted import Earlier
from hgateway_sdk._shared import CallBody

from ...api.common import ApiError, parse
from ..forms import WHOLE_FORM
from ..routes import route
from ..visit import Visit

_DAYS = 30
_LABELS = ("tool", "server", "session", "cwd", "workspace")
_OBJECTS = ("args", "annotations", "state")
_BOXES = ("agent", "before", *_LABELS, *_OBJECTS)


class _EarlierCalls(BaseModel):
    before: Annotated[list[Earlier], Field(fail_fast=True)]


@route("GET /rules", needs="read")
async def _rules(visit: Visit) -> web.Response:
    return await _page(visit, None, {})


@route("POST /rules/try", needs="read")
async def _try(visit: Visit) -> web.Response:
    try:
        trial = await _tried(visit)
    except Mistakes as mistakes:
        return await _page(visit, None, mistakes.by_name)
    return await _page(visit, trial, {})


async def _page(visit: Visit, trial: Preview | None, mistakes: dict[str, str]) -> web.Response:
    hits = await visit.core.statistics.hits(_DAYS)
    reads_workspace = any(e.when.reads("call", "workspace") for e in visit.core.policy().rules)
    return await visit.page(
        "rules.html",
        422 if mistakes else 200,
        policy=visit.core.policy(),
        hits=hits,
        origins=await visit.core.grants.live(),
        budgets=await visit.core.allowances.budgets(visit.core.policy().rules),
        days=_DAYS,
        since=datetime.now(UTC).date() - timedelta(_DAYS - 1),
        refusal=visit.site.refusal(),
        trial=trial,
        lacks_workspace=reads_workspace and not visit.typed("workspace"),
        mistakes=mistakes,
    )


async def _tried(visit: Visit) -> Preview:
    """Judge the call in the form against the rules. Raises `Mistakes`."""
    core, policy = visit.core, visit.core.policy().with_any_channel
    if (agent := policy.agents.get(visit.typed("agent"))) is None:
        raise Mistakes({"agent": "Pick an agent that is in the file."})
    agent = agent.tried_by(visit.typed("user")[:320])
    given: dict[str, Any] = {name: visit.typed(name) or None for name in _LABELS}
    given |= {name: _json(visit, name) for name in _OBJECTS} | {"attempt": "trial"}
    if channel := visit.typed("channel"):
        given["features"] = {"routing": {"primary": {"channels": [channel]}}}
    try:
        body, now = parse(CallBody, given), await core.keyspace.now()
        before = parse(_EarlierCalls, {"before": _json(visit, "before") or []}).before
        call = await core.previews.posted(policy, agent, body, [visit.typed("said")], before)
        return await core.previews.of(call, now)
    except ApiError as error:
        raise _beside_boxes({each.field: each.message for each in error.details}) from None
    except Unroutable as error:
        raise _beside_boxes(error.problems) from None


def _beside_boxes(problems: dict[str, str]) -> Mistakes:
    boxes = {at: box for at in problems if (box := at.partition(".")[0]) in _BOXES}
    return Mistakes({boxes.get(at, WHOLE_FORM): f"{at}: {said}." for at, said in problems.items()})


def _json(visit: Visit, name: str) -> Any:
    try:
        return from_json(visit.typed(name) or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise Mistakes({name: f"This is not valid JSON: {error}."}) from None
