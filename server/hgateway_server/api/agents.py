"""The routes that agents call."""

from collections.abc import Callable
from typing import Annotated, Literal

from aiohttp import web
from pydantic import AfterValidator, BaseModel, Field
from pydantic_core import to_json

from hgateway_routing.actions.agents import AgentActions
from hgateway_routing.delivery.pickup import Pickups
from hgateway_routing.errors import Unroutable
from hgateway_routing.policy.agents import Agent, Policy
from hgateway_sdk._protocol import MAX_CONTENT_BYTES, Receipt, Registration, content_digest

from .common import ApiError, bearer_token, json_body, parse, reply

LONGEST_WAIT_SECONDS = 300
_MOST_PART_BYTES = MAX_CONTENT_BYTES * 3 // 2

_REQUEST = "/api/v1/sdk/hitl/{id:[A-Za-z0-9_-]+}"
_QUEUE = "/api/v1/sdk/queues/{queue:[A-Za-z0-9_.-]{1,64}}"


class Registered(BaseModel):
    """The same question always gets the same id."""

    hitl_instance_id: str
    status: Literal["raised", "withdrawn"]


class Waiting(BaseModel):
    wait: Annotated[
        float,
        Field(ge=0, description=f"Seconds. More than {LONGEST_WAIT_SECONDS} counts as that."),
        AfterValidator(lambda seconds: min(seconds, LONGEST_WAIT_SECONDS)),
    ] = 0


class Withdrawal(BaseModel):
    reason: Annotated[str, Field(max_length=500)] | None = None


class Held(BaseModel):
    lease: str


class AgentApi:
    def __init__(
        self, agents: AgentActions, pickups: Pickups, policy: Callable[[], Policy]
    ) -> None:
        self._agents = agents
        self._pickups = pickups
        self._policy = policy

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/v1/sdk/hitl/register", self._register),
            web.get(_REQUEST, self._fetch, allow_head=False),
            web.delete(_REQUEST, self._withdraw),
            web.post(f"{_REQUEST}/delivered", self._confirm),
            web.post(f"{_QUEUE}/claim", self._claim),
            web.post(f"{_QUEUE}/renew", self._renew),
            web.post(f"{_QUEUE}/release", self._release),
        ]

    async def _register(self, call: web.Request) -> web.Response:
        agent, body = self._caller(call), await json_body(call)
        if len(await call.read()) > _MOST_PART_BYTES:
            _refuse_huge_parts(body)
        registration = parse(Registration, body)
        request = await self._agents.register(agent, registration, content_digest(body["content"]))
        # Existing clients take any other status for a refusal, so a resolved request is "raised".
        if request.state == "withdrawn":
            return reply(Registered(hitl_instance_id=request.id, status="withdrawn"))
        return reply(Registered(hitl_instance_id=request.id, status="raised"))

    async def _fetch(self, call: web.Request) -> web.Response:
        agent, wait = self._caller(call), parse(Waiting, dict(call.query)).wait
        return reply(await self._pickups.fetch(agent, call.match_info["id"], wait))

    async def _withdraw(self, call: web.Request) -> web.Response:
        agent, reason = self._caller(call), parse(Withdrawal, dict(call.query)).reason
        return reply((await self._pickups.withdraw(agent, call.match_info["id"], reason)).status())

    async def _confirm(self, call: web.Request) -> web.Response:
        agent, receipt = self._caller(call), parse(Receipt, await json_body(call, optional=True))
        return reply((await self._pickups.confirm(agent, call.match_info["id"], receipt)).status())

    async def _claim(self, call: web.Request) -> web.Response:
        agent, wait = self._caller(call), parse(Waiting, dict(call.query)).wait
        claim = await self._pickups.claim(
            agent, call.match_info["queue"], wait, is_wanted=lambda: call.transport is not None
        )
        return reply(claim) if claim else web.Response(status=204)

    async def _renew(self, call: web.Request) -> web.Response:
        agent, held = self._caller(call), parse(Held, await json_body(call))
        await self._pickups.renew(agent, call.match_info["queue"], held.lease)
        return web.Response(status=204)

    async def _release(self, call: web.Request) -> web.Response:
        agent, held = self._caller(call), parse(Held, await json_body(call))
        await self._pickups.release(agent, call.match_info["queue"], held.lease)
        return web.Response(status=204)

    def _caller(self, call: web.Request) -> Agent:
        if agent := self._policy().agent_with_key(bearer_token(call)):
            return agent
        message = "The agent key is missing or wrong. Send it as `Authorization: Bearer KEY`."
        raise ApiError(401, "unauthorized", message)


def _refuse_huge_parts(body: object) -> None:
    """Validation keeps an error for every bad item, and a megabyte of those exhausts memory."""
    for part in ("content", "features"):
        if isinstance(body, dict) and len(to_json(body.get(part))) > _MOST_PART_BYTES:
            raise Unroutable({part: f"is over {MAX_CONTENT_BYTES:,} bytes"})
