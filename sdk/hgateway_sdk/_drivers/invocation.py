"""What the code that invokes a graph tells the questions asked inside it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._cascade import Layer
from .._wire import Pickup
from .explaining import ExplainRunner

# LangGraph hands `configurable` to every task, thread and subgraph of an invocation, and keeps
# keys that start with two underscores out of checkpoint metadata.
_KEY = "__hgateway_driver__"


@dataclass
class OpenQuestion:
    """A question's register body, and its request if the gateway has taken it."""

    wire: dict[str, Any]
    request_id: str | None = None
    fell_back: bool = False

    @property
    def namespace(self) -> str:
        return str(self.wire["runtime"]["checkpoint_ns"])


@dataclass(frozen=True)
class Invocation:
    """How one invocation collects its answers, and its features between `init`'s and a node's.

    graph.invoke(input, Invocation(Pickup(fetch=True), layer(features, flat)).attached_to(config))
    """

    pickup: Pickup = field(default_factory=Pickup)
    features: Layer = field(default_factory=dict)
    explainer: ExplainRunner = field(default_factory=ExplainRunner)
    registrations: list[OpenQuestion] = field(default_factory=list)
    """The invocation's open questions. A fallback alone looks like any other interrupt."""

    def attached_to(self, config: Mapping[str, Any] | None) -> Any:
        """A copy of `config` that carries this invocation."""
        config = config or {}
        return {**config, "configurable": {**config.get("configurable", {}), _KEY: self}}

    @classmethod
    def of(cls, configurable: Mapping[str, Any]) -> "Invocation":
        # A LangGraph server lets its callers put any JSON in `configurable`.
        invocation = configurable.get(_KEY)
        return invocation if isinstance(invocation, cls) else cls()
