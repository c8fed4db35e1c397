"""How this process registers its questions: its transport, key, defaults and masking."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

from .. import config
from .._cascade import Layer
from .._protocol.masking.patterns import Masking
from .._protocol.masking.state import outgoing_state
from .._protocol.spec import HitlSpec, spec_to_wire
from .._wire import Pickup
from .transport import Ack, GatewayTransport, HttpGatewayTransport

_MOST_RECENT = 8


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
