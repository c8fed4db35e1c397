"""The gateway's routes, for an agent that fetches its own answers."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from .. import config
from .._client import GatewayClient, current_client
from .._errors import GatewayUnreachable, HGatewayError, NotAsked
from .._transport import HttpGatewayTransport
from .._wire import Claim, Receipt, Status
from .hosting import first_of

log = logging.getLogger("hgateway_sdk")

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

# Below the 30 s after which many proxies end a request.
_POLL_SECONDS = 25
_COURTESY_SECONDS = 10
_PASSING_FAULTS = ("store_unavailable", "newer_format", "internal_error")


class ConflictReply(HGatewayError):
    """The request or the lease is in no state for what was asked."""


class GatewayApi:
    """Once the gateway has replied, its outages are waited out. Before that, they are raised.

    So a wrong address fails at once, and a restart fails nothing.
    """

    def __init__(self) -> None:
        self._has_replied = False
        self._http: httpx.AsyncClient | None = None
        self._opening = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def opened(cls) -> AsyncIterator["GatewayApi"]:
        """Settings are read on first use, so a graph that asks nothing needs none."""
        api = cls()
        try:
            yield api
        finally:
            if api._http:
                await api._http.aclose()

    async def client(self) -> GatewayClient:
        return await asyncio.to_thread(current_client)

    async def register(self, wire: dict[str, Any]) -> str:
        """The id of the question's request, or `NotAsked`."""
        client = await self.client()

        async def attempt() -> str:
            ack = await asyncio.to_thread(client._register, wire)
            if ack.hitl_instance_id and (ack.accepted or ack.status == "withdrawn"):
                return ack.hitl_instance_id
            raw = ack.raw or {}
            if raw.get("code") in _PASSING_FAULTS or raw.get("http_status", 0) >= 500:
                raise GatewayUnreachable("the gateway cannot store requests just now; try again")
            reason = str(raw or ack)[:1000]
            raise NotAsked(f"the gateway declined {wire['hitl_key']!r}: {reason}")

        return await self._retrying(attempt)

    async def status(self, request_id: str, wait: float = 0) -> Status:
        self._has_replied = True  # Where else would the id have come from?
        return await self._retrying(
            lambda: self._read(Status, "GET", f"hitl/{request_id}", wait=wait)
        )

    async def first_outcome(self, request_ids: Iterable[str]) -> Status:
        """Wait until one of these requests is resolved or withdrawn."""

        async def outcome(request_id: str) -> Status:
            while (status := await self.status(request_id, _POLL_SECONDS)).state == "pending":
                pass
            return status

        return await first_of(*map(outcome, request_ids))

    async def confirm(self, request_id: str, receipt: Receipt) -> None:
        """Say what became of an answer. That only informs, so it never fails the caller."""
        path, body = f"hitl/{request_id}/delivered", receipt.model_dump()
        try:
            await self._retrying(lambda: self._send("POST", path, body), _COURTESY_SECONDS)
        except HGatewayError as error:
            log.warning("not_confirmed: the card of %s may be out of date: %s", request_id, error)

    async def withdraw(self, request_id: str, reason: str) -> bool:
        """Close a request that nobody waits for. Returns False if it has an answer already."""
        try:
            await self._send("DELETE", f"hitl/{request_id}", reason=reason)
        except ConflictReply:
            return False
        except HGatewayError as error:
            log.warning("not_withdrawn: the card of %s stays open: %s", request_id, error)
        return True

    async def claim(self, queue: str) -> Claim:
        """Wait for an answer to this queue's questions. A worker may start before its gateway."""

        async def attempt() -> Claim | None:
            reply = await self._send("POST", f"queues/{queue}/claim", wait=_POLL_SECONDS)
            return None if reply.status_code == 204 else _parsed(Claim, reply)

        self._has_replied = True
        while (claim := await self._retrying(attempt)) is None:
            pass
        return claim

    async def renew(self, queue: str, claim: Claim) -> None:
        """Raises `ConflictReply` if the lease has run out."""
        body = {"lease": claim.lease}
        await self._retrying(lambda: self._send("POST", f"queues/{queue}/renew", body))

    async def release(self, queue: str, claim: Claim) -> None:
        # A lease that is not released runs out.
        with suppress(HGatewayError):
            await self._send("POST", f"queues/{queue}/release", {"lease": claim.lease})

    async def _retrying(self, attempt: Callable[[], Awaitable[T]], most: float = math.inf) -> T:
        began, failures = time.monotonic(), 0
        while True:
            try:
                return await attempt()
            except GatewayUnreachable as error:
                if not self._has_replied or time.monotonic() - began > most:
                    raise
                if not failures:
                    log.warning("gateway_unreachable: waiting for it, as %s", error)
            failures += 1
            await asyncio.sleep(min(0.1 * failures, 5))

    async def _read(self, model: type[M], method: str, path: str, **query: Any) -> M:
        return _parsed(model, await self._send(method, path, **query))

    async def _send(self, method: str, path: str, body: Any = None, **query: Any) -> httpx.Response:
        async with self._opening:
            http = self._http = self._http or await asyncio.to_thread(_http_client)
        try:
            timeout = query.get("wait", 0) + http.timeout.connect
            reply = await http.request(method, path, json=body, params=query, timeout=timeout)
        except httpx.HTTPError as error:
            # Its message can quote a header, and so the key.
            raise _unreachable(f"failed with {type(error).__name__}") from None
        if reply.is_success:
            return reply
        try:
            refusal = reply.json()["message"] if reply.is_client_error else None
        except (ValueError, KeyError, TypeError):
            refusal = None  # It is a proxy's page, such as one shown during a deploy.
        if refusal is None or reply.status_code == 429:
            raise _unreachable(f"replied {reply.status_code}")
        kind = ConflictReply if reply.status_code == 409 else HGatewayError
        raise kind(f"the gateway replied {reply.status_code}: {refusal}")


def _http_client() -> httpx.AsyncClient:
    """It reads files, so it is made off the loop. A custom transport replaces registration only."""
    client = current_client()
    if isinstance(client._transport, HttpGatewayTransport):
        url, timeout = client._transport.base_url, client._transport.timeout
    else:
        settings = config.load_settings()
        url, timeout = settings.url, settings.timeout
    return httpx.AsyncClient(
        base_url=f"{url.rstrip('/')}/api/v1/sdk/",
        headers={"Authorization": f"Bearer {client._agent_api_key}"},
        timeout=timeout,
        limits=httpx.Limits(max_connections=None),
    )


def _parsed(model: type[M], reply: httpx.Response) -> M:
    try:
        return model.model_validate_json(reply.content)
    except ValidationError:
        raise _unreachable(f"replied with no {model.__name__.lower()}") from None


def _unreachable(what: str) -> GatewayUnreachable:
    return GatewayUnreachable(f"the gateway {what}; check that it is running and HGATEWAY_URL")
