"""Telling the gateway what came of an action."""

import json
import logging

from .._drivers.api import GatewayApi
from .._errors import HGatewayError
from .._limits import MAX_SUMMARY
from .._masking import Masking
from .._state import outgoing_state

log = logging.getLogger("hgateway_sdk")

# Masking knows a secret by its whole shape, so it reads this far past the cut.
_MARGIN = 1000


def summarised(result: object, masking: Masking) -> str:
    """Any value as masked text of a bounded length."""
    start = result[: MAX_SUMMARY + _MARGIN] if isinstance(result, str) else result
    masked = outgoing_state(start, masking)
    if isinstance(result, str) and len(result) > MAX_SUMMARY + _MARGIN:
        masked = f"{masked[:-_MARGIN]}…"
    if not isinstance(masked, str):
        masked = "" if masked is None else json.dumps(masked, ensure_ascii=False)
    return masked if len(masked) <= MAX_SUMMARY else f"{masked[: MAX_SUMMARY - 1]}…"


async def send_result(request_id: str, ok: bool, result: object) -> None:
    """The action is done by now, so this never fails the caller."""
    api = GatewayApi()
    try:
        summary = summarised(result, (await api.registrar()).masking)
        await api.report(request_id, {"ok": bool(ok), "summary": summary})
    except HGatewayError as error:
        log.warning("not_reported: the card of %s will show no result: %s", request_id, error)
