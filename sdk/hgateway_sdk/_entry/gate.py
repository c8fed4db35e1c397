"""Putting a tool call under the gateway's rules, and saying what came of an action."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, Unpack

from .._cascade import FeatureKeywords, Features, layer
from .._client.hosting import blocking
from .._drivers.explaining import Explain, ExplainRunner
from .._gate.client import ToolCall
from .._gate.results import send_result
from .._gate.verdict import Verdict
from .._langgraph.call import NodeCall, last_resolution, remember


class GateKeywords(FeatureKeywords, total=False):
    """The features, and what else the rules and the card can be told about a call."""

    features: Features
    server: str | None
    cwd: str | PathLike[str] | None
    workspace: str | PathLike[str] | None
    description: str | None
    annotations: Mapping[str, Any] | None
    state: object
    attempt: str | None


def gate(
    tool: str,
    args: Mapping[str, Any],
    *,
    call_id: str | None = None,
    session: str | None = None,
    timeout: float | None = None,
    explain: Explain | None = None,
    **more: Unpack[GateKeywords],
) -> Verdict:
    """Ask whether a tool may run with these arguments, and wait for the verdict.

    After `timeout` seconds the verdict is `pending`. The card stays open, and the same call picks
    it up again. If the gateway gives no verdict, this raises an `HGatewayError`. While it
    waits, `explain` replies to approvers' questions.

    if verdict := hg.gate("refund", {"amount": 120}):
        verdict.report(True, refund(**verdict.args))
    """
    call = _call(tool, args, call_id, session, dict(more))
    return _remembered(blocking(lambda _: call.verdict(timeout, ExplainRunner(explain))))


async def agate(
    tool: str,
    args: Mapping[str, Any],
    *,
    call_id: str | None = None,
    session: str | None = None,
    timeout: float | None = None,  # noqa: ASYNC109
    explain: Explain | None = None,
    **more: Unpack[GateKeywords],
) -> Verdict:
    """The same as `gate`, for async code: `await hg.agate("refund", {"amount": 120})`."""
    call = _call(tool, args, call_id, session, dict(more))
    return _remembered(await call.verdict(timeout, ExplainRunner(explain, is_async=True)))


def report(summary: object, ok: bool = True) -> None:
    """Put what came of the answer that was just returned on its card. A failure to is only logged.

    if hg.raise_approval("ship", "Ship it?")["decision"] == "approve":
        hg.report(f"Deployed {deploy()}")
    """
    if (request_id := last_resolution().hitl_instance_id) is None:
        return

    def send() -> None:
        blocking(lambda _: send_result(request_id, ok, summary))

    # A node may be on the event loop.
    if call := NodeCall.current():
        call.defer(send)
    else:
        send()


def _call(
    tool: str,
    args: Mapping[str, Any],
    call_id: str | None,
    session: str | None,
    more: dict[str, Any],
) -> ToolCall:
    about = {
        name: more.pop(name, None)
        for name in ("server", "cwd", "workspace", "description", "annotations", "state")
    }
    attempt = more.pop("attempt", None)
    call = ToolCall(
        tool, args, (layer(more.pop("features", None), more),), call_id, session, **about
    )
    if session and call.within and call.within.id != session:
        call = replace(call, within=None)
    return replace(call, attempt=attempt) if attempt else call


def _remembered(verdict: Verdict) -> Verdict:
    if verdict.resolution:
        remember(verdict.resolution)
    return verdict
