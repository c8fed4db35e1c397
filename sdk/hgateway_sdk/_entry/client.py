"""The client, and asking through it from inside a graph."""

from typing import Literal, Unpack

from .. import config
from .._cascade import FeatureKeywords, Features, layer
from .._client.transport import GatewayTransport, Registrar, http_transport
from .._content_base import HitlContent, TResp
from .._errors import GatewayBootstrapError
from .._langgraph.asking import ask_in_task


class GatewayClient:
    """Asks through one transport, for code that would rather be handed its client.

    client = GatewayClient(transport, agent_api_key=key)
    answer = client.raise_interrupt("ship", BinaryApprovalContent("Ship it?"))
    """

    def __init__(
        self,
        transport: GatewayTransport,
        *,
        agent_api_key: str,
        strict: Literal[True] | None = None,
        features: Features = None,
        **flat: Unpack[FeatureKeywords],
    ) -> None:
        if not isinstance(transport, GatewayTransport):
            raise TypeError(
                f"{type(transport).__name__} is no transport; "
                "give an object with register(wire, *, agent_api_key)"
            )
        if strict is not None and not strict:
            raise GatewayBootstrapError(
                "strict=False let changed content go ahead unapproved; leave it out, "
                "and people are asked again"
            )
        self._registrar = Registrar(transport, agent_api_key, bool(strict), layer(features, flat))
        self._registrar.note_as_recent()

    def raise_interrupt(
        self,
        hitl_key: str,
        content: HitlContent[TResp],
        features: Features = None,
        *,
        fallback: object = None,
        **flat: Unpack[FeatureKeywords],
    ) -> TResp:
        """The same as `hgateway_sdk.raise_interrupt`, through this client."""
        return ask_in_task(self._registrar, hitl_key, content, layer(features, flat), fallback)


def init(
    transport: GatewayTransport | None = None,
    *,
    strict: Literal[True] | None = None,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> GatewayClient:
    """Read the settings and set the client that questions use. Runs by itself on first use.

    Features given here are the defaults of every question. If a replay changes content that was
    approved, people are asked again. `strict=True` raises `ContentChanged` instead.

    hg.init(channels="#ops")
    """
    settings = config.load_settings()
    transport = http_transport(settings) if transport is None else transport
    client = GatewayClient(
        transport, agent_api_key=settings.agent_api_key, strict=strict, features=features, **flat
    )
    Registrar.default = client._registrar
    return client


def raise_interrupt(
    hitl_key: str,
    content: HitlContent[TResp],
    features: Features = None,
    *,
    fallback: object = None,
    **flat: Unpack[FeatureKeywords],
) -> TResp:
    """Pause the graph until a person answers, then return the response. Never `await` it.

    If the gateway does not take the question, the pause shows `fallback`, or else the register
    body. `fallback` is never returned as an answer.

    answer = hg.raise_interrupt("ship", hg.BinaryApprovalContent("Ship it?"), channels="#ops")
    """
    return ask_in_task(Registrar.default, hitl_key, content, layer(features, flat), fallback)
