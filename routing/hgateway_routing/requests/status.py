"""A request as its agent sees it."""

from datetime import UTC, datetime
from typing import Any

from hgateway_sdk import Resolution
from hgateway_sdk._shared import (
    Coverage,
    Envelope,
    Memo,
    Plain,
    Reason,
    Status,
    bound_content_digest,
    overrules,
)

from .base import Response
from .records import Request


def status_of(request: Request) -> Status:
    outcome, is_changed = request.outcome, request.last_digest is not None
    about: dict[str, Any] = {
        "hitl_instance_id": request.id,
        "state": request.state,
        "thread_id": request.thread_id,
        "hitl_key": request.question.hitl_key,
        "content_changed": is_changed,
    }
    if plain := request.plain:
        about |= {
            "plain": Plain(earlier=plain.earlier),
            "holds_if_changed": request.holds_if_changed,
        }
    if request.is_set_aside:
        about |= Reason.MOVED_ON.fields
    if outcome is None:
        return Status(**about)
    if outcome.response is None:
        return Status(**about, reason=outcome.comment, reason_code=outcome.reason_code)
    resolution = Resolution(
        source=outcome.source,
        responders=[responder.id for responder in outcome.responders],
        comment=outcome.comment,
        decided_at=datetime.fromtimestamp(outcome.at, UTC),
        hitl_instance_id=request.id,
        content_changed=is_changed,
        grant=outcome.grant.id if outcome.grant else None,
    )
    about |= {"response": outcome.response, "resolution": resolution}
    if request.is_not_to_resume:
        return Status(**about, **Reason.NOT_RESUMED.fields)
    envelope = _envelope(request, outcome.response, resolution, outcome.waives_prompt)
    return Status(**about, envelope=envelope)


def local_envelope(request: Request, response: Response) -> Envelope:
    """Wrap a response that the agent's own application gave."""
    return _envelope(request, response, Resolution("local"), waives_prompt=False)


def _envelope(
    request: Request, response: Response, resolution: Resolution, waives_prompt: bool
) -> Envelope:
    return Envelope(
        hitl_instance_id=request.id,
        question=request.question,
        response=response,
        resolution=resolution,
        content_digest=request.digest,
        covers=_coverage(request, resolution, waives_prompt) if request.memo else None,
        memo=Memo.model_validate(request.memo) if request.memo else None,
        overrules=overrules(request.content, response),
    )


def _coverage(request: Request, resolution: Resolution, waives_prompt: bool) -> Coverage | None:
    """Say what an answer is bound to: all that people were shown, or else what rules read."""
    content, read = request.wire, request.rules_read
    if resolution.source in ("policy", "local") and not resolution.grant:
        free = [name for name in content if name not in (*read.content, "type", "sub_type")]
    else:
        free = ["prompt"] if waives_prompt else []
    if not (free or read.state):
        return None
    return Coverage(
        free=free,
        content_digest=bound_content_digest(content, free),
        state_fields=list(read.state),
        state_digest=read.state_digest,
    )
