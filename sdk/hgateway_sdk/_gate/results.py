"""Telling the gateway what came of an action."""

import logging
from collections.abc import Collection, Sequence

from .._client.api import GatewayApi
from .._errors import HGatewayError
from .._protocol.calls import ResultsTaken
from .._protocol.masking.state import summarised

log = logging.getLogger("hgateway_sdk")

_NOT_REPORTED = "not_reported: the card of %s will show no result: %s"


async def send_result(
    request_id: str, ok: bool, result: object, secrets: Collection[str] = ()
) -> None:
    """Report an action's result. The action is done by now, so a failure is only logged."""
    # A call that an outage let through is unknown to the gateway.
    if not request_id:
        return
    api = GatewayApi()
    try:
        summary = summarised(result, (await api.registrar()).masking.knowing(secrets))
        await api.report(request_id, {"ok": bool(ok), "summary": summary})
    except HGatewayError as error:
        log.warning(_NOT_REPORTED, request_id, error)


async def send_results(results: Sequence[tuple[str, bool, object]]) -> None:
    """Report up to `MAX_RESULTS` results in one request."""
    api = GatewayApi()
    try:
        masking = (await api.registrar()).masking
        named = [
            {"id": of, "ok": ok, "summary": summarised(said, masking)} for of, ok, said in results
        ]
        refused = (await api.report_all(ResultsTaken, named)).refused
    except HGatewayError as error:
        refused = {request_id: str(error) for request_id, _, _ in results}
    for request_id, why in refused.items():
        log.warning(_NOT_REPORTED, request_id, why)
