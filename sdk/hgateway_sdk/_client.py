"""Asking a question: from the ledger if it is answered, or else by pausing and registering."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Unpack

from . import config
from ._cascade import FeatureKeywords, Features, Layer, features_for, layer
from ._content_base import HitlContent, TResp
from ._drivers.invocation import Registering
from ._errors import GatewayUnreachable, HitlNodeRequired
from ._features import RunFeatures
from ._langgraph.call import Call, OpenQuestion, remember
from ._langgraph.ledger import Answer
from ._langgraph.markers import OWNED, marker
from ._langgraph.task import Task, Unanswered
from ._limits import MAX_KEY
from ._spec import HitlSpec, RuntimeContext, spec_to_wire
from ._state import outgoing_state
from ._transport import Ack, GatewayTransport, HttpGatewayTransport
from ._wire import Pickup

log = logging.getLogger("hgateway_sdk")

# Set by `hgateway_sdk.testing` to answer in place of a gateway.
Script = Callable[[str, HitlContent[Any], RunFeatures], Answer]
scripted: ContextVar[Script | None] = ContextVar("hgateway_stand_in", default=None)

_cached: "GatewayClient | None" = None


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
        strict: bool = False,
        features: Features = None,
        **flat: Unpack[FeatureKeywords],
    ) -> None:
        if not isinstance(transport, GatewayTransport):
            raise TypeError(
                f"{type(transport).__name__} is no transport; "
                "give an object with register(wire, *, agent_api_key)"
            )
        self._transport = transport
        self._agent_api_key = agent_api_key
        self._strict = strict
        self._features = layer(features, flat)
        self._masking = config._load_masking()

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
        return _ask(self, hitl_key, content, layer(features, flat), fallback)

    def _wire(self, spec: HitlSpec, pickup: Pickup) -> dict[str, Any]:
        """The register body, with the state masked and trimmed."""
        state = outgoing_state(spec.runtime.state, self._masking)
        wire = spec_to_wire(replace(spec, runtime=replace(spec.runtime, state=state)))
        return {**wire, "delivery": {**pickup.model_dump(exclude_defaults=True), "envelope": True}}

    def _register(self, wire: dict[str, Any]) -> Ack:
        return self._transport.register(wire, agent_api_key=self._agent_api_key)

    def _register_question(self, spec: HitlSpec, task: Task, fallback: object) -> object:
        """Send a question to the gateway, and return what the paused graph is to show."""
        wire = self._wire(spec, task.invocation.pickup)
        task.invocation.registrations.append(registration := Registering(wire))
        if not (task.has_checkpointer and task.thread_id):
            why = "nothing could resume this graph; give it a checkpointer and a thread_id"
        elif task.invocation.pickup.queue:
            # Registered once the pause is saved, or a quick answer could reach a worker first.
            return {OWNED: True, **wire}
        else:
            try:
                ack = self._register(wire)
                if ack.accepted and ack.hitl_instance_id:
                    registration.request_id = ack.hitl_instance_id
                    return marker(ack.hitl_instance_id)
                why = f"the gateway declined it: {str(ack.raw or ack)[:1000]}"
            except GatewayUnreachable as error:
                why = str(error)
            except Exception as error:
                why = f"the transport failed with {type(error).__name__}: {error}"
        why = why.replace(self._agent_api_key, "[key]") if len(self._agent_api_key) > 7 else why
        registration.fell_back = True
        log.warning("not_registered: %r pauses on its fallback, as %s", spec.hitl_key, why)
        return wire if fallback is None else fallback


def init(
    transport: GatewayTransport | None = None,
    *,
    strict: bool = False,
    features: Features = None,
    **flat: Unpack[FeatureKeywords],
) -> GatewayClient:
    """Read the settings and set the client that questions use. Runs by itself on first use.

    Features given here are the defaults of every question. With `strict`, an answer to content
    that has changed since it was shown raises `ContentChanged`.

    hg.init(channels="#ops")
    """
    global _cached
    _cached = _from_settings(transport, strict, features, flat)
    return _cached


def current_client() -> GatewayClient:
    """The client of the last `init`. The first use reads files, so call it off the event loop."""
    global _cached
    if _cached is None:
        client = _from_settings(None, False, None, {})
        # An `init` on another thread may have finished meanwhile.
        _cached = _cached or client
    return _cached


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
    return _ask(_cached, hitl_key, content, layer(features, flat), fallback)


def check_question(hitl_key: object, content: object) -> None:
    if not isinstance(hitl_key, str) or not 0 < len(hitl_key) <= MAX_KEY:
        raise ValueError(f"hitl_key must be a string of 1 to {MAX_KEY} characters, such as 'ship'")
    if not isinstance(content, HitlContent) or not hasattr(content, "sub_type"):
        raise TypeError(
            f"{type(content).__name__} cannot be asked; "
            "give one of the content types, such as BinaryApprovalContent(prompt)"
        )


def _from_settings(
    transport: GatewayTransport | None, strict: bool, features: Features, flat: FeatureKeywords
) -> GatewayClient:
    settings = config.load_settings()
    if transport is None:
        transport = HttpGatewayTransport(settings.url, settings.register_endpoint, settings.timeout)
    return GatewayClient(
        transport, agent_api_key=settings.agent_api_key, strict=strict, features=features, **flat
    )


def _ask(
    client: GatewayClient | None,
    hitl_key: str,
    content: HitlContent[TResp],
    own_features: Layer,
    fallback: object,
) -> TResp:
    """Does no I/O, since it may be on the event loop. Even a first `init` waits for the pause."""
    check_question(hitl_key, content)
    call, task = Call.current(), Task.current()
    if call is None or not call.runs_in(task):
        raise HitlNodeRequired(
            f"{hitl_key!r} was asked outside a hitl_node; "
            "put @hitl_node on the node, task or tool that asks it"
        )
    layers = [
        client._features if client else {},
        task.invocation.features if task else {},
        *call.features,
        own_features,
    ]
    if script := scripted.get():
        answer = script(hitl_key, content, features_for(content, *layers))
    elif task is None:
        raise HitlNodeRequired(
            f"{hitl_key!r} was asked outside a running graph; invoke the graph, "
            "or script the answer with hgateway_sdk.testing"
        )
    else:
        answer = _answer_or_pause(client, call, task, hitl_key, content, layers, fallback)
    response, resolution = answer.read(hitl_key, content, strict=bool(client and client._strict))
    remember(resolution)
    return response


def _answer_or_pause(
    client: GatewayClient | None,
    call: Call,
    task: Task,
    hitl_key: str,
    content: HitlContent[Any],
    layers: list[Layer],
    fallback: object,
) -> Answer:
    question = task.next_question(hitl_key)
    found = task.answer(question, content)
    if not isinstance(found, Unanswered):
        return found
    # Features are worked out only now: whoever resumes a graph need not know its defaults.
    features = features_for(content, *layers)
    state: Any = call.state
    runtime = RuntimeContext(
        thread_id=task.thread_id,
        run_id=task.run_id,
        occurrence=question.occurrence,
        checkpoint_ns=question.checkpoint_ns,
        state=state,
        tool_call_id=question.tool_call_id,
        node=call.node,
    )
    spec = HitlSpec(hitl_key, content, runtime, features)
    call.paused(
        OpenQuestion(
            found, lambda: (client or current_client())._register_question(spec, task, fallback)
        )
    )
    raise found.signal
