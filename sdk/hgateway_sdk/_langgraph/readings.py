"""Telling the gateway what a node made of an answer, where the card would otherwise mislead."""

import logging
from functools import lru_cache

from .._client.registrar import Registrar
from .._wire import Reading

log = logging.getLogger("hgateway_sdk")


def report(registrar: Registrar | None, request_id: str, reading: Reading) -> None:
    """Blocks for one exchange at most, and never fails the node."""
    try:
        _send(registrar or Registrar.current(), request_id, reading)
    except Exception as error:
        log.warning("not_confirmed: the card of %s may be out of date: %s", request_id, error)


@lru_cache(maxsize=1024)
def _send(registrar: Registrar, request_id: str, reading: Reading) -> None:
    """Cached, since a node reads its answers again on every replay."""
    path, body = f"api/v1/sdk/hitl/{request_id}/read", {"reading": reading}
    registrar.http._send("POST", path, registrar.api_key, json=body).result().checked()
