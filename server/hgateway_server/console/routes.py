"""The console's one table of routes, and the checks that come before every one of them."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal, TypeVar
from urllib.parse import parse_qsl

import structlog
from aiohttp import web
from multidict import MultiDict

from hgateway_routing.errors import Denied, Forbidden, LookupFailed
from hgateway_routing.people.roles import LEAST_ROLE, Action, operator_in_slack

from ..api.common import explain, read_body
from .visit import SIGN_IN_COOKIE, Problem, Site, Viewer, Visit

log = structlog.get_logger()

Handler = Callable[[Visit], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)
Needs = Literal["nothing", "sign-in"] | Action

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, browsers would send `Origin: null` with our own forms.
    "Referrer-Policy": "strict-origin",
    "Cache-Control": "no-store",
}
RETURN_COOKIE = "hgateway_return"

_RETURN_SECONDS = 15 * 60
_LOOKUP_SECONDS = 10
_MOST_FIELDS = 2000
_TITLES = {404: "Not found", 409: "That cannot be done now", 413: "That is too much to send"}


class _SignedOut(Exception):
    pass


@dataclass(frozen=True)
class PageRoute:
    method: str
    path: str
    needs: Needs
    handler: Handler
    is_live: bool
    """A script calls it on a timer, so it leaves Slack's limits for clicks alone."""

    async def serve(self, site: Site, http: web.Request) -> web.StreamResponse:
        core = site.core
        visit = Visit(site, http, core.directory if self.is_live else core.directory_for_clicks)
        try:
            await self._admit(visit)
            response = await self.handler(visit)
        except _SignedOut:
            response = await self._ask_to_sign_in(visit)
        except Exception as error:
            problem = self._problem(error)
            response = await visit.page("problem.html", status=problem.status, problem=problem)
        if not response.prepared:
            response.headers.update(HEADERS | dict(response.headers))
        return response

    async def _admit(self, visit: Visit) -> None:
        if self.method == "POST" and _is_from_elsewhere(visit):
            raise Problem(403, "Nothing was changed", "That form was sent from another site.")
        if self.method == "POST":
            # Before the sign-in is checked, so that a failure can give back what was typed.
            visit.form = await _form(visit.http)
        if self.needs == "nothing":
            return
        async with asyncio.timeout(_LOOKUP_SECONDS):
            viewer = visit.signed_in = await _viewer(visit)
        if self.needs != "sign-in" and not viewer.may(self.needs):
            raise Problem(
                403,
                f"This takes the role of {LEAST_ROLE[self.needs]}",
                "Whoever runs the gateway gives roles, under operators in hgateway.yml.",
            )
        is_current = hmac.compare_digest(visit.typed("csrf").encode(), viewer.csrf.encode())
        if self.method == "POST" and not is_current:
            advice = "That form is from an earlier sign-in. Load its page again."
            raise Problem(403, "Nothing was changed", advice)

    async def _ask_to_sign_in(self, visit: Visit) -> web.Response:
        was_sent = self.method == "POST" and self.path != "/sign-out"
        response = await visit.page("signed_out.html", status=401, was_sent=was_sent)
        if self.path.startswith("/requests/{id}") and not self.is_live:
            visit.set_cookie(response, RETURN_COOKIE, visit.id, _RETURN_SECONDS)
        return response

    def _problem(self, error: Exception) -> Problem:
        match error:
            case Problem():
                return error
            case Forbidden():
                return Problem(403, "That is not for your role", str(error))
            case LookupFailed() | TimeoutError():
                advice = "The gateway could not check who you are. Try again in a moment."
                return Problem(503, "Slack is not answering", advice)
            case Denied():
                return Problem(409, _TITLES[409], str(error))
        failure = explain(error)
        if failure.status >= 500:
            cause = error if failure.status == 500 else None
            log.error("console_failed", route=self.path, code=failure.code, exc_info=cause)
        title = _TITLES.get(failure.status, "The gateway had a problem")
        return Problem(failure.status, title, str(failure))


TABLE: list[PageRoute] = []


def route(where: str, needs: Needs, *, is_live: bool = False) -> Callable[[H], H]:
    """Add the decorated handler to the table. `where` is a method and a path under the root."""

    def add(handler: H) -> H:
        method, path = where.split()
        TABLE.append(PageRoute(method, path.rstrip("/"), needs, handler, is_live))
        return handler

    return add


async def _viewer(visit: Visit) -> Viewer:
    """Find who is signed in. Slack is asked each time, since people leave and roles change."""
    core, token = visit.core, visit.http.cookies.get(SIGN_IN_COOKIE, "")
    if (user_id := await core.sign_ins.signed_in(token)) is None:
        raise _SignedOut
    if operator := await operator_in_slack(visit.site.roles, visit.directory, user_id):
        return Viewer(user_id, operator.name, operator, token)
    person = await visit.directory.person(user_id)
    if person is None or not person.is_active_human:
        await core.sign_ins.end_all(user_id)
        raise _SignedOut
    return Viewer(user_id, person.name, None, token)


def _is_from_elsewhere(visit: Visit) -> bool:
    """Whether another origin sent this. `SameSite` admits sibling hosts; sign-in has no token."""
    headers = visit.http.headers
    if site := headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none")
    return headers.get("Origin", visit.site.address.origin) != visit.site.address.origin


async def _form(http: web.Request) -> MultiDict[str]:
    body = (await read_body(http)).decode(errors="replace")
    try:
        return MultiDict(parse_qsl(body, keep_blank_values=True, max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise Problem(413, _TITLES[413], f"A form has at most {_MOST_FIELDS:,} fields.") from None
