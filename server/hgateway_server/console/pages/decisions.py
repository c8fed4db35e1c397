"""Searching the audit's decisions, and exporting them."""

import csv
import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, get_args
from zoneinfo import ZoneInfo

import structlog
from aiohttp import web

from hgateway_present import changes
from hgateway_routing.audit.decisions import Decision, Verdict
from hgateway_routing.audit.events import ENTRY, EntryId
from hgateway_routing.audit.search import DecisionPage, Search
from hgateway_routing.errors import UnknownRequest, Unroutable
from hgateway_routing.threads import TimeSlice
from hgateway_sdk._shared import CallContent, content_from_wire

from ...tables import DECISIONS, csv_row
from ..content import Content
from ..routes import HEADERS, route
from ..visit import Visit

log = structlog.get_logger()

_PAGE = 25
_FIELDS = ("where", "agent", "key", "since", "until", "zone", "unevaluated")
_MOST_NAMED = 5


@route("GET /decisions", needs="read")
async def _decisions(visit: Visit) -> web.Response:
    try:
        shown, mistakes = await _found(visit), {}
    except Unroutable as error:
        shown, mistakes = {"page": None, "asked": _asked(visit)}, error.problems
    agents, status = sorted(visit.core.policy().agents), 422 if mistakes else 200
    return await visit.page("decisions.html", status, mistakes=mistakes, agents=agents, **shown)


@route("GET /decisions/rows", needs="read", is_live=True)
async def _rows(visit: Visit) -> web.Response:
    """Run one step of a search, so that it shows progress and stops when the reader leaves."""
    return await visit.part("decision_rows.html", **await _found(visit))


@route("GET /decisions/export", needs="read")
async def _export(visit: Visit) -> web.StreamResponse:
    """Export a search. A file has no room for a warning, so it has the unevaluated rows, marked."""
    try:
        search = replace(await _search(visit), newest_first=False, with_unevaluated=True)
        pages = await visit.core.decisions.pages(search)
    except Unroutable:
        return await _decisions(visit)
    is_csv = visit.asked("format") == "csv"
    name, kind = ("csv", "text/csv") if is_csv else ("jsonl", "application/x-ndjson")
    download = {
        "Content-Type": f"{kind}; charset=utf-8",
        "Content-Disposition": f'attachment; filename="decisions.{name}"',
    }
    export, pace = web.StreamResponse(headers=HEADERS | download), TimeSlice()
    await export.prepare(visit.http)
    try:
        # Excel reads CSV as UTF-8 only after a byte-order mark.
        await export.write(("\ufeff" + _csv(DECISIONS.columns)).encode() if is_csv else b"")
        async for page in pages:
            if visit.http.transport is None:
                return export
            for each in page.decisions:
                await export.write(_line(each, is_csv).encode())
                await pace()
    except Exception as error:
        # The status has been sent. Hanging up is what makes a browser call the download failed.
        log.warning("audit_export_cut_short", route="console", error=type(error).__name__)
        if visit.http.transport:
            visit.http.transport.close()
    return export


@route("GET /decision/{id}", needs="read")
async def _decision(visit: Visit) -> web.Response:
    """Show one decision from the audit alone, which outlasts the request."""
    decision = await decision_named(visit)
    agent = visit.core.policy().agents.get(decision.agent)
    return await visit.page(
        "decision.html",
        decision=decision,
        content=_content(decision),
        is_kept=decision.has_whole_state,
        has_session=bool(agent and agent.session and (decision.call or {}).get("session")),
        values=changes.values,
    )


async def decision_named(visit: Visit) -> Decision:
    # With the entry's time, the archive need not be searched from its start.
    entry = visit.asked("entry")
    seconds = EntryId.parse(entry).milliseconds / 1000 if ENTRY.fullmatch(entry) else 0
    since = datetime.fromtimestamp(max(0, min(seconds, 2**33) - 60), UTC)
    pages = await visit.core.decisions.pages(Search(request=visit.id, since=since, with_state=True))
    if not (found := [each async for page in pages for each in page.decisions]):
        raise UnknownRequest(visit.id)
    # A question that is asked again after its request has gone has the same id.
    return next((each for each in found if each.id == entry), found[-1])


async def _found(visit: Visit) -> dict[str, Any]:
    search, cursor = await _search(visit), visit.asked("cursor") or None
    page: DecisionPage = await visit.core.decisions.page(search, _PAGE, cursor)
    shown = {"asked": _asked(visit), "is_first": not cursor, "page_size": _PAGE}
    return shown | {"page": page, "most_named": _MOST_NAMED, "verdicts": get_args(Verdict)}


def _asked(visit: Visit) -> dict[str, str]:
    return {name: visit.asked(name) for name in _FIELDS}


async def _search(visit: Visit) -> Search:
    return Search(
        where=visit.asked("where"),
        only=await visit.filter(),
        since=_midnight(visit, "since", 0),
        until=_midnight(visit, "until", 1),
        newest_first=True,
        with_unevaluated=bool(visit.asked("unevaluated")),
    )


def _midnight(visit: Visit, name: str, days_later: int) -> datetime | None:
    if not (typed := visit.asked(name)):
        return None
    try:
        zone = ZoneInfo(visit.asked("zone") or "UTC")
    except (ValueError, LookupError, OSError):
        raise Unroutable({name: "is in a time zone that the gateway does not know"}) from None
    with suppress(ValueError, OverflowError):
        return datetime.combine(date.fromisoformat(typed) + timedelta(days_later), time(), zone)
    raise Unroutable({name: "must be a date, such as 2031-03-02"})


def _content(decision: Decision) -> Content | None:
    """Load what was asked. `None` if nothing, or of a type unknown to this release."""
    with suppress(ValueError):
        kind = None if decision.call is None else CallContent
        return Content(content_from_wire(decision.content, kind))
    return None


def _line(decision: Decision, is_csv: bool) -> str:
    if is_csv:
        return _csv(csv_row(decision.model_dump(mode="json"), DECISIONS))
    return decision.model_dump_json() + "\n"


def _csv(cells: Iterable[str]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(cells)
    return text.getvalue()
