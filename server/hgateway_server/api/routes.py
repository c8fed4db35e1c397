"""The one table that both serves and describes the API.

A handler's annotations say what it takes, as `body` and `query`, and what it returns. Its
docstring is its summary.
"""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, TypeVar, get_args, get_type_hints

from aiohttp import web
from pydantic import BaseModel

from hgateway_routing.core import Core
from hgateway_routing.people.roles import Action, Operator
from hgateway_routing.steps import in_step
from hgateway_routing.threads import off_loop_if
from hgateway_sdk._shared import MAX_BODY_BYTES, MAX_SHOWN_BYTES

from .bodies import REQUEST_ID, ByAdmin
from .common import ApiError, json_in, parse, read_body, reply

Who = TypeVar("Who")
Handler = Callable[..., Awaitable[Any]]
Model = type[BaseModel]

_PATTERNS = {
    "agent": "{agent}",
    "id": f"{{id:{REQUEST_ID}}}",
    "session": "{session:[^/]+}",
    "queue": "{queue:[A-Za-z0-9_.-]{1,64}}",
}


@dataclass
class HttpCall(Generic[Who]):
    """One HTTP call, with its authenticated caller."""

    core: Core
    http: web.Request
    caller: Who
    query: Any = None
    sent: Any = None
    """The body as it came."""
    then: "Proceed | None" = None
    """What is left to wait for, once the handler has no more use for the body."""
    is_large: bool = False
    """Whether work on the body belongs off the event loop."""
    _body: bytearray | None = None

    @property
    def id(self) -> str:
        return self.http.match_info["id"]

    @property
    def is_wanted(self) -> bool:
        """Whether the caller is still there."""
        return self.http.transport is not None

    def drop_body(self) -> None:
        self.sent, self._body = None, bytearray()

    async def read(
        self, most: int = MAX_BODY_BYTES, on_large: Callable[[], object] | None = None
    ) -> bytearray:
        """Read the body once, as `read_body` does."""
        if self._body is None:
            self._body = await read_body(self.http, most, on_large)
            self.is_large = len(self._body) > MAX_SHOWN_BYTES
        return self._body


Identify = Callable[[web.Request], Awaitable[object]]
Proceed = Callable[[], Awaitable[Any]]
Gate = Callable[[HttpCall[Any], Proceed], Awaitable[Any]]
"""Decides whether and when a call proceeds, before its body is read."""


class ApiRoute:
    def __init__(
        self,
        name: str,
        where: str,
        handler: Handler,
        streams: Model | None,
        needs: Action | None,
        if_invalid: Handler | None,
    ) -> None:
        hints = get_type_hints(handler)
        returned = get_args(hints["return"]) or (hints["return"],)
        self.name, self.handler, self.streams, self.needs = name, handler, streams, needs
        self.if_invalid = if_invalid
        self.method, self.path = where.split()
        self.body: Model | None = hints.get("body")
        self.query: Model | None = hints.get("query")
        self.returns = streams or next((t for t in returned if issubclass(t, BaseModel)), None)
        self.may_be_empty = type(None) in returned
        fields = self.body.model_fields.values() if self.body else ()
        self.needs_body = any(each.is_required() for each in fields)

    async def serve(
        self,
        core: Core,
        identify: Identify,
        gate: Gate | None,
        http: web.Request,
    ) -> web.StreamResponse:
        call = HttpCall(core, http, await identify(http))
        if isinstance(call.caller, Operator):
            # A route that forgot to say is for admins alone.
            call.caller.require(self.needs or "override")
        if self.query:
            call.query = parse(self.query, dict(http.query))
        proceed = partial(self._handle, call)
        result = await (gate(call, proceed) if gate else proceed())
        if isinstance(result, web.StreamResponse):
            return result
        response = web.Response(status=204) if result is None else reply(result)
        await in_step()
        return response

    async def _handle(self, call: HttpCall[Any]) -> Any:
        given = {"query": call.query} if self.query else {}
        if self.body:
            read = partial(json_in, await call.read(), optional=not self.needs_body)
            call.sent = await off_loop_if(call.is_large, read)
            try:
                given["body"] = await off_loop_if(call.is_large, parse, self.body, call.sent)
            except ApiError as error:
                if self.if_invalid and (answer := await self.if_invalid(call, error)):
                    return answer
                raise
        for each in given.values():
            if isinstance(each, ByAdmin):
                call.caller = call.caller.calling_itself(each.admin)
        return await self.handler(call, **given)


@dataclass(frozen=True)
class Routes:
    """A group of routes under one path, which all take the same kind of token."""

    root: str
    security: str
    table: list[ApiRoute] = field(default_factory=list)

    def __call__(
        self,
        name: str,
        where: str,
        streams: Model | None = None,
        needs: Action | None = None,
        if_invalid: Handler | None = None,
    ) -> Callable[..., None]:
        """Add a handler. `where` is a method and a path; `streams` is the model of each line.

        `needs` is what an operator's role must allow. `if_invalid` may answer a body that is not
        valid, in place of the error that it is given.
        """
        where = where.replace(" ", f" {self.root}")
        return lambda handler: self.table.append(
            ApiRoute(name, where, handler, streams, needs, if_invalid)
        )

    def served(
        self,
        core: Core,
        identify: Identify,
        gate_for: Callable[[str], Gate | None] = lambda _: None,
    ) -> Iterator[web.RouteDef]:
        """Yield the routes for aiohttp. `identify` returns the caller or raises, before any read.

        `gate_for` takes the name of a route.
        """
        for route in self.table:
            path = route.path.format(**_PATTERNS)
            handler = partial(route.serve, core, identify, gate_for(route.name))
            options = {"allow_head": False} if route.method == "GET" else {}
            yield web.route(route.method, path, handler, **options)
