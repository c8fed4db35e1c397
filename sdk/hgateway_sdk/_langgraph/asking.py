"""Asking a question: from the ledger if it is answered, or else by pausing and registering."""

import logging
from typing import Any

from .._answer import Answer, scripted
from .._cascade import Layer, features_for
from .._content_base import HitlContent, TResp
from .._drivers.invocation import Registering
from .._errors import GatewayUnreachable, HitlNodeRequired
from .._registrar import Registrar
from .._spec import HitlSpec, RuntimeContext, check_question
from .call import Call, OpenQuestion, remember
from .markers import OWNED, marker
from .task import Task, Unanswered

log = logging.getLogger("hgateway_sdk")


def ask_in_task(
    registrar: Registrar | None,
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
        registrar.features if registrar else {},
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
        answer = _answer_or_pause(registrar, call, task, hitl_key, content, layers, fallback)
    response, resolution = answer.read(
        hitl_key, content, strict=bool(registrar and registrar.strict)
    )
    remember(resolution)
    return response


def _answer_or_pause(
    registrar: Registrar | None,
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
            found, lambda: _register(registrar or Registrar.current(), spec, task, fallback)
        )
    )
    raise found.signal


def _register(registrar: Registrar, spec: HitlSpec, task: Task, fallback: object) -> object:
    """Send a question to the gateway, and return what the paused graph is to show."""
    wire = registrar.wire(spec, task.invocation.pickup)
    task.invocation.registrations.append(registration := Registering(wire))
    if not (task.has_checkpointer and task.thread_id):
        why = "nothing could resume this graph; give it a checkpointer and a thread_id"
    elif task.invocation.pickup.queue:
        # Registered once the pause is saved, or a quick answer could reach a worker first.
        return {OWNED: True, **wire}
    else:
        try:
            ack = registrar.register(wire)
            if ack.accepted and ack.hitl_instance_id:
                registration.request_id = ack.hitl_instance_id
                return marker(ack.hitl_instance_id)
            why = f"the gateway declined it: {str(ack.raw or ack)[:1000]}"
        except GatewayUnreachable as error:
            why = str(error)
        except Exception as error:
            why = f"the transport failed with {type(error).__name__}: {error}"
    why = why.replace(registrar.api_key, "[key]") if len(registrar.api_key) > 7 else why
    registration.fell_back = True
    log.warning("not_registered: %r pauses on its fallback, as %s", spec.hitl_key, why)
    return wire if fallback is None else fallback
