"""Telling the gateway what came of an action."""

import json
import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from cachetools import LRUCache
from pydantic_core import from_json

from .._client.api import GatewayApi
from .._errors import GatewayUnreachable, HGatewayError
from .._protocol.calls import ResultsTaken
from .._protocol.limits import MAX_OUTPUT_BYTES
from .._protocol.masking.patterns import Masking
from .._protocol.masking.state import masked_whole, summarised
from .values import BadArguments, as_json

log = logging.getLogger("hgateway_sdk")

_NOT_REPORTED = "not_reported: the card of %s will show no result: %s"

# The results that an outage has kept from their sessions: by key and session, then by request.
_overdue: LRUCache[tuple[str, str], dict[str, dict[str, Any]]] = LRUCache(1000)
_overdue_lock = threading.Lock()


async def send_result(
    request_id: str,
    ok: bool,
    result: object,
    output: object = None,
    *,
    secrets: Collection[str] = (),
    session: str | None = None,
) -> None:
    """Report an action's result. The action is done by now, so a failure is only logged.

    `output` is sent only for a `session` that wants it, whose next call then waits for this result.
    """
    # A call that an outage let through is unknown to the gateway.
    if not request_id:
        return
    api = GatewayApi()
    try:
        registrar = await api.registrar()
        masking = registrar.masking.knowing(secrets)
        body: dict[str, Any] = {"ok": bool(ok), "summary": summarised(result, masking)}
        if session:
            body["output"] = sendable(_parsed(output), masking)
        try:
            await _post(api, request_id, body)
        except GatewayUnreachable:
            if session:
                with _overdue_lock:
                    _overdue.setdefault((registrar.api_key, session), {})[request_id] = body
            raise
    except HGatewayError as error:
        log.warning(_NOT_REPORTED, request_id, error)


async def send_overdue(key: str, session: str, patience: float) -> None:
    """Send the results that a session still lacks. Raises `GatewayUnreachable`."""
    with _overdue_lock:
        results = _overdue.get((key, session), {})
    for request_id, body in list(results.items()):
        try:
            await _post(GatewayApi(), request_id, body, patience)
        except GatewayUnreachable:
            raise
        except HGatewayError as error:
            log.warning(_NOT_REPORTED, request_id, error)
        results.pop(request_id, None)


async def _post(api: GatewayApi, request_id: str, body: dict[str, Any], *patience: float) -> None:
    """Post a result. If its output is refused, the call must still count as having succeeded."""
    try:
        await api.report(request_id, body, *patience)
    except HGatewayError as error:
        if isinstance(error, GatewayUnreachable) or body.get("output") is None:
            raise
        await api.report(request_id, body | {"output": None}, *patience)


def sendable(value: object, masking: Masking) -> Any:
    """Mask an output or a message as arguments are masked. Returns `None` if it cannot go whole.

    Half an address is another address, so nothing is trimmed to fit.
    """
    with suppress(BadArguments):
        plain = as_json(value, reveal=False)
        if len(json.dumps(plain, ensure_ascii=False).encode()) <= MAX_OUTPUT_BYTES:
            return masked_whole(plain, masking.for_arguments)
    return None


def mcp_output(result: Mapping[str, Any]) -> Any:
    """Read what an MCP tool returned: its structured result, or else its text."""
    if (found := result.get("structuredContent")) is not None:
        # Python's servers wrap whatever is not an object.
        is_wrapped = isinstance(found, dict) and found.keys() == {"result"}
        return _parsed(found["result"] if is_wrapped else found)
    blocks = content if isinstance(content := result.get("content"), list) else []
    texts = [_parsed(each["text"]) for each in blocks if isinstance(each, dict) and "text" in each]
    return texts[0] if len(texts) == 1 else texts


def _parsed(output: object) -> object:
    """Parse a text that holds a JSON object or list, as frameworks give these to the model."""
    if isinstance(output, str) and len(output) <= MAX_OUTPUT_BYTES:
        with suppress(ValueError, TypeError):
            if isinstance(parsed := from_json(output, allow_inf_nan=False), dict | list):
                return parsed
    return output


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
