"""Getting a question to the gateway."""

import json
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import httpx

from ._errors import GatewayBootstrapError, GatewayUnreachable
from ._limits import MAX_BODY_BYTES

_MOST_REPLY_BYTES = 4 * MAX_BODY_BYTES


@dataclass(frozen=True)
class Ack:
    """The gateway's reply to a registration: `Ack(True, "req_1", "raised")`."""

    accepted: bool
    hitl_instance_id: str | None = None
    status: str | None = None
    raw: dict[str, Any] | None = None


@runtime_checkable
class GatewayTransport(Protocol):
    """Carries a registration. Pass your own to `init` or `GatewayClient`."""

    def register(self, wire: dict[str, Any], *, agent_api_key: str) -> Ack:
        """Return the gateway's reply, or raise `GatewayUnreachable`."""


@dataclass(frozen=True)
class Reply:
    status_code: int
    body: bytes

    def json(self) -> dict[str, Any] | None:
        """The body, if it is a JSON object."""
        try:
            parsed = json.loads(self.body)
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None


class HttpGatewayTransport:
    """Registers over HTTP. `timeout` bounds the whole exchange; redirects are not followed.

    HttpGatewayTransport("https://gateway.example.com", "/api/v1/sdk/hitl/register", 5)
    """

    def __init__(self, base_url: str, register_endpoint: str, timeout: float) -> None:
        self.base_url = base_url
        self.register_endpoint = register_endpoint
        self.timeout = timeout
        try:
            self._address = httpx.URL(base_url).netloc.decode()
        except httpx.InvalidURL as error:
            raise GatewayBootstrapError(f"the gateway's URL is wrong ({error}); fix it") from None
        self._http = httpx.Client(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20)
        )

    def register(self, wire: dict[str, Any], *, agent_api_key: str) -> Ack:
        """Return the gateway's reply, or raise `GatewayUnreachable` if there is no usable one."""
        reply = self._exchange("POST", self.register_endpoint, agent_api_key, body=wire)
        raw = reply.json()
        if reply.status_code >= 400:
            text = reply.body.decode(errors="replace")
            return Ack(False, raw=raw or {"http_status": reply.status_code, "body": text})
        if reply.status_code < 300 and raw:
            request_id, status = raw.get("hitl_instance_id"), raw.get("status")
            request_id = request_id if isinstance(request_id, str) else None
            if status not in (None, "raised"):
                return Ack(False, request_id, str(status), raw)
            if request_id:
                return Ack(True, request_id, status, raw)
        raise self._unreachable(f"replied {reply.status_code} with no hitl_instance_id")

    def close(self) -> None:
        """Close the connections that are kept for reuse."""
        self._http.close()

    def _exchange(
        self,
        method: str,
        path: str,
        agent_api_key: str,
        *,
        body: dict[str, Any] | None = None,
        timeout: float | None = None,
    ) -> Reply:
        """Make one request within `timeout` seconds in all, or raise `GatewayUnreachable`."""
        seconds = timeout or self.timeout
        reply: Future[Reply] = Future()

        def send() -> None:
            try:
                url = f"{self.base_url.rstrip('/')}/{path.lstrip('/')}"
                headers = {"Authorization": f"Bearer {agent_api_key}"}
                deadline = time.monotonic() + seconds
                with self._http.stream(
                    method, url, json=body, headers=headers, timeout=seconds
                ) as response:
                    received = self._read(response, deadline)
                reply.set_result(Reply(response.status_code, received))
            except Exception as error:
                reply.set_exception(error)

        # httpx times each read, not the whole, and cannot time a DNS look-up. Waiting for a
        # thread bounds them all.
        threading.Thread(target=send, name="hgateway-http", daemon=True).start()
        try:
            return reply.result(seconds)
        except (TimeoutError, httpx.TimeoutException):
            raise self._unreachable(f"did not reply within {seconds:g} s") from None
        except httpx.LocalProtocolError:
            # Its message quotes the offending header, which holds the key.
            raise self._unreachable("cannot be sent this API key in a header") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            raise self._unreachable(f"failed with {type(error).__name__}: {error}") from error

    def _read(self, response: httpx.Response, deadline: float) -> bytes:
        received = bytearray()
        for chunk in response.iter_bytes():
            received += chunk
            if time.monotonic() > deadline:
                raise TimeoutError
            if len(received) > _MOST_REPLY_BYTES:
                raise self._unreachable(f"replied with over {_MOST_REPLY_BYTES:,} bytes")
        return bytes(received)

    def _unreachable(self, what: str) -> GatewayUnreachable:
        return GatewayUnreachable(
            f"the gateway at {self._address} {what}; check that it is running and HGATEWAY_URL"
        )
