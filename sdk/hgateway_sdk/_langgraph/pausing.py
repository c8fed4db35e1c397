"""Pausing a task on a question or a gated call, and registering it with the gateway."""

import logging
from collections.abc import Callable
from typing import Any, NoReturn

from .._client.transport import Ack, Registrar, needs_gateway, why_declined
from .._drivers.requests import OpenQuestion
from .._errors import HGatewayError
from .call import NodeCall, PauseSignal
from .markers import OWNED, is_gateway_only, marked_request, marker
from .task import Task, Unanswered

log = logging.getLogger("hgateway_sdk")

Send = Callable[[Registrar, dict[str, Any]], Ack]


def pause(
    call: NodeCall,
    unanswered: Unanswered,
    registrar: Registrar | None,
    build: Callable[[Registrar], dict[str, Any]],
    send: Send = Registrar.register,
    fallback: object = None,
) -> NoReturn:
    """Stop the node. Its request is built and sent once its body has ended, off the event loop."""

    def register() -> None:
        assert call.task
        client = registrar or Registrar.current()
        client.note_as_recent()
        shown = _register(call.task, client, build(client), send, fallback)
        call.task.execution.neighbours.show(unanswered.show, shown)

    call.pauses(unanswered, register)
    raise PauseSignal


def _register(
    task: Task, registrar: Registrar, wire: dict[str, Any], send: Send, fallback: object
) -> object:
    """Send a request to the gateway, and return what the paused graph is to show."""
    key, is_kept = wire.get("hitl_key") or wire["tool"], False
    task.invocation.registrations.append(registration := OpenQuestion(wire))
    if not task.can_resume:
        why = "nothing could resume this graph; give it a checkpointer and a thread_id"
    elif task.invocation.pickup.queue:
        # Registered once the pause is saved, or a quick answer could reach a worker first.
        return {OWNED: True, **wire}
    else:
        try:
            ack = send(registrar, wire)
            if is_kept := needs_gateway(ack):
                task.execution.is_gateway_only = True
            if ack.accepted and ack.hitl_instance_id:
                registration.request_id = ack.hitl_instance_id
                return marker(ack.hitl_instance_id)
            why = f"the gateway declined it: {why_declined(ack)}"
        except HGatewayError as error:
            why = str(error)
        except Exception as error:
            why = f"the transport failed with {type(error).__name__}: {error}"
    why = why.replace(registrar.api_key, "[key]") if len(registrar.api_key) > 7 else why
    registration.fell_back = True
    # An outage does not hand a question back to the agent once the gateway has claimed it.
    if is_kept or is_gateway_only(earlier := task.unanswered_pause()):
        task.execution.is_gateway_only = True
        log.warning("not_registered: %r waits for the gateway, as %s", key, why)
        return wire if is_kept or not marked_request(earlier) else earlier
    log.warning("not_registered: %r pauses on its fallback, as %s", key, why)
    return wire if fallback is None else fallback
