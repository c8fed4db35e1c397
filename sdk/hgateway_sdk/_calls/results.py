"""Telling the gateway what came of an action."""

import logging

from .._drivers.api import GatewayApi
from .._errors import HGatewayError
from .._state import summarised

log = logging.getLogger("hgateway_sdk")


async def send_result(request_id: str, ok: bool, result: object) -> None:
    """The action is done by now, so this never fails the caller."""
    api = GatewayApi()
    try:
        summary = summarised(result, (await api.registrar()).masking)
        await api.report(request_id, {"ok": bool(ok), "summary": summary})
    except HGatewayError as error:
        log.warning("not_reported: the card of %s will show no result: %s", request_id, error)
