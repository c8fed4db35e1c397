"""Registering a question: the transport, and this process's key, defaults and masking."""

import itertools
import time
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, runtime_checkable

import httpx

from .. import config
from .._cascade import Layer
from .._errors import GatewayBootstrapError
from .._protocol.masking.patterns import Masking
from .._protocol.masking.state import outgoing_state
from .._protocol.spec import HitlSpec, spec_to_wire
from .._wire import Pickup
from .http import ConnectionFailed, Http, Reply, retry_delay, unreachable

_PASSING_STATUSES = (502, 503, 504)
# A try with less time left would only replace the cause of the failure with "did not reply".
_SHORTEST_TRY_SECONDS = 0.25

_MOST_RECENT = 8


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


class HttpGatewayTransport:
    """Registers over HTTP. Redirects are not followed.

    A broken connection, a 502, 503 or 504, and a reply with `Retry-After` are tried again.
    `timeout` bounds all the tries together.

    HttpGatewayTransport("https://gateway.example.com", "/api/v1/sdk/hitl/register", 5)
    """

    def __init__(self, base_url: str, register_endpoint: str, timeout: float) -> None:
        self.base_url = base_url
        self.register_endpoint = register_endpoint
        self.timeout = timeout
        try:
            if (httpx.URL(self._url(register_endpoint)).port or 0) > 65535:
                raise httpx.InvalidURL("there is no such port")
        except httpx.InvalidURL as error:
            raise GatewayBootstrapError(f"the gateway's URL is wrong ({error}); fix it") from None
        self._http = Http()
        self._is_down = False

    def register(self, wire: dict[str, Any], *, agent_api_key: str) -> Ack:
        """Return the gateway's reply, or raise `GatewayUnreachable` if there is no usable one."""
        reply = self._post_patiently(wire, agent_api_key)
        raw = reply.json()
        if reply.status >= 400:
            text = reply.body.decode(errors="replace")
            return Ack(False, raw=raw or {"http_status": reply.status, "body": text})
        if reply.status < 300 and raw:
            request_id, status = raw.get("hitl_instance_id"), raw.get("status")
            request_id = request_id if isinstance(request_id, str) else None
            if status not in (None, "raised"):
                return Ack(False, request_id, str(status), raw)
            if request_id:
                return Ack(True, request_id, status, raw)
        raise unreachable(reply.url, f"replied {reply.status} with no hitl_instance_id")

    def close(self) -> None:
        """Close the connections that are kept for reuse."""
        self._http.close()

    def _post_patiently(self, wire: dict[str, Any], key: str) -> Reply:
        """Post with retries. An outage is waited for only once, or it would tie up every thread."""
        url, until = self._url(self.register_endpoint), time.monotonic() + self.timeout

        def waited(delay: float) -> bool:
            if has_time := time.monotonic() + delay + _SHORTEST_TRY_SECONDS < until:
                time.sleep(delay)
            return has_time

        for tries in itertools.count(1):
            try:
                reply = self._http.send(
                    "POST", url, key, until - time.monotonic(), json=wire
                ).result()
            except ConnectionFailed:
                if self._is_down or not waited(retry_delay(tries)):
                    self._is_down = True
                    raise
                continue
            is_outage = reply.status in _PASSING_STATUSES and reply.retry_after is None
            may_pass = reply.retry_after is not None or (is_outage and not self._is_down)
            if reply.status < 400 or not (
                may_pass and waited(retry_delay(tries, reply.retry_after or 0))
            ):
                break
        self._is_down = is_outage
        return reply

    def _send(
        self, method: str, path: str, key: str, wait: float = 0, **parts: Any
    ) -> Future[Reply]:
        return self._http.send(method, self._url(path), key, wait + self.timeout, **parts)

    def _url(self, path: str) -> str:
        return f"{self.base_url.rstrip('/')}/{path.lstrip('/')}"


def needs_gateway(ack: Ack) -> bool:
    """Whether the gateway says that only its own answer can approve, accepted or not."""
    return bool((ack.raw or {}).get("gateway_only"))


def why_declined(ack: Ack) -> str:
    raw = ack.raw or {}
    if raw.get("code") == "unauthorized":
        return "it does not know the agent's key; check HGATEWAY_AGENT_API_KEY"
    if "http_status" in raw:
        return f"a page came back with status {raw['http_status']}; check HGATEWAY_URL"
    return str(raw.get("message") or raw or ack)[:1000]


@dataclass(frozen=True, eq=False)
class Registrar:
    default: ClassVar["Registrar | None"] = None
    """The registrar of the last `init`."""
    recent: ClassVar[tuple["Registrar", ...]] = ()
    """The registrars of the clients that have asked or been made lately, the latest first."""

    transport: GatewayTransport
    api_key: str = field(repr=False)
    strict: bool = False
    features: Layer = field(default_factory=dict)
    masking: Masking = field(default_factory=config._load_masking)
    outage: config._OutageSettings = field(default_factory=config._load_outage)

    @classmethod
    def current(cls) -> "Registrar":
        """Return the default registrar. The first use reads files, so keep it off the loop."""
        if cls.default is None:
            settings = config.load_settings()
            made = cls(http_transport(settings), settings.agent_api_key)
            # An `init` on another thread may have finished meanwhile.
            cls.default = cls.default or made
        return cls.default

    def note_as_recent(self) -> None:
        """Offer this client for confirming answers, which is done before it is known who asks."""
        others = (each for each in Registrar.recent if each.api_key != self.api_key)
        Registrar.recent = (self, *others)[:_MOST_RECENT]

    @property
    def is_http(self) -> bool:
        return isinstance(self.transport, HttpGatewayTransport)

    @cached_property
    def http(self) -> HttpGatewayTransport:
        """Return the transport for all routes but registration. This may read files."""
        if isinstance(self.transport, HttpGatewayTransport):
            return self.transport
        return http_transport(config.load_settings())

    def wire(self, spec: HitlSpec, pickup: Pickup) -> dict[str, Any]:
        """Build the register body, with the state masked and trimmed."""
        state = outgoing_state(spec.runtime.state, self.masking)
        wire = spec_to_wire(replace(spec, runtime=replace(spec.runtime, state=state)))
        wire |= {"allow_keys": keys} if (keys := self.masking.allowed_keys) else {}
        return {**wire, "delivery": {**pickup.model_dump(exclude_defaults=True), "envelope": True}}

    def register(self, wire: dict[str, Any]) -> Ack:
        return self.transport.register(wire, agent_api_key=self.api_key)


def http_transport(settings: config.Settings) -> HttpGatewayTransport:
    return HttpGatewayTransport(settings.url, settings.register_endpoint, settings.timeout)
