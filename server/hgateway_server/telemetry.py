"""Exporting the audit over OpenTelemetry: a log record for each event, a span for each decision.

Both are made from the stored audit, behind a cursor, so no call waits for the collector and an
outage loses nothing. The SDK's batch processors would drop what they cannot send.
"""

import asyncio
import hashlib
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from opentelemetry import trace
from opentelemetry._logs import LogRecord, SeverityNumber
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk._logs import ReadableLogRecord
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from pydantic_core import to_json
from redis.exceptions import RedisError

from hgateway_routing.audit.decisions import is_decision
from hgateway_routing.audit.events import Event
from hgateway_routing.audit.following import Follower
from hgateway_routing.audit.log import AuditLog
from hgateway_routing.errors import AuditIncomplete
from hgateway_routing.requests.posted import caller_trace
from hgateway_routing.store.signals import cancelled
from hgateway_sdk._shared import Masking, masked_whole

from . import VERSION

log = structlog.get_logger()

POLL_SECONDS = 1.0
_LONGEST_BACKOFF = 30
# Collectors refuse a large request, as often as it is sent.
_BATCH_BYTES = 1024 * 1024
_SCOPE = InstrumentationScope("hgateway", VERSION)
_TRACEPARENT = re.compile("00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
_ATTRIBUTES = ("seq", "request", "agent", "key", "verdict", "source", "rules", "would")

# It quotes a header that it cannot parse, and those hold the collector's key.
logging.getLogger("opentelemetry.util.re").disabled = True


@web.middleware
async def noting_trace(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Have the caller's `traceparent` stored with what it asks."""
    given = request.headers.get("traceparent", "")
    caller_trace.set(given if _TRACEPARENT.fullmatch(given) else None)
    return await handler(request)


class ExportFailed(Exception):
    pass


class _DecisionIds(IdGenerator):
    """Derives a span's ids from its event, so that a repeat and its log record have the same."""

    _hash = b""

    def take(self, event: Event) -> None:
        self._hash = hashlib.sha256(f"{event['id']} {event['request']}".encode()).digest()

    def generate_span_id(self) -> int:
        return int.from_bytes(self._hash[:8])

    def generate_trace_id(self) -> int:
        return int.from_bytes(self._hash[16:])


class SignalExport:
    """Sends one signal, `logs` or `traces`. Each has a cursor, as a collector may take only one."""

    def __init__(self, signal: str, audit: AuditLog, masking: Masking) -> None:
        self._signal, self._masking = signal, masking.for_credentials
        own = Resource.create({"service.name": "hgateway", "service.version": VERSION})
        self._resource = own.merge(OTELResourceDetector().detect())
        self._ids = _DecisionIds()
        provider = TracerProvider(
            resource=self._resource, id_generator=self._ids, shutdown_on_exit=False
        )
        self._tracer = provider.get_tracer(_SCOPE.name, _SCOPE.version)
        self._exporter: Any = OTLPLogExporter() if signal == "logs" else OTLPSpanExporter()
        self._batches: Callable[[list[Event]], Iterator[Sequence[object]]] = (
            self._records if signal == "logs" else self._spans
        )
        # The exporters block, and a thread that sealing needs must not wait for a collector.
        self._thread = ThreadPoolExecutor(1, f"otel-{signal}")
        self._follower = Follower(audit, f"otel-{signal}", self._send)

    async def run(self) -> None:
        """Follow the audit until cancelled."""
        failures = 0
        try:
            while not cancelled():
                try:
                    has_more, failures = await self._follower.step(), 0
                except (ExportFailed, RedisError, AuditIncomplete) as error:
                    has_more, failures = False, failures + 1
                    log.warning("otel_postponed", signal=self._signal, error=str(error))
                if not has_more:
                    await asyncio.sleep(POLL_SECONDS * min(1 + failures**2, _LONGEST_BACKOFF))
        finally:
            self._exporter.shutdown()
            self._thread.shutdown(wait=False)

    async def _send(self, events: list[Event]) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._export, events)

    def _export(self, events: list[Event]) -> None:
        for batch in filter(None, self._batches(events)):
            if self._exporter.export(batch).name != "SUCCESS":
                raise ExportFailed(
                    "The collector did not take them. Check OTEL_EXPORTER_OTLP_ENDPOINT and "
                    "OTEL_EXPORTER_OTLP_HEADERS."
                )

    def _records(self, events: list[Event]) -> Iterator[list[ReadableLogRecord]]:
        batch, size = list[ReadableLogRecord](), 0
        for event in events:
            # The audit has a question's content and people's words as they were given.
            body = to_json(masked_whole(event, self._masking))
            if size + len(body) > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
            span = self._span(event) if is_decision(event) else None
            record = LogRecord(
                timestamp=_nanoseconds(event["at"]),
                context=trace.set_span_in_context(span) if span else _caller(event),
                severity_number=SeverityNumber.INFO,
                event_name=f"hgateway.{event['event']}",
                body=body.decode(),
                attributes={"log.record.uid": event["id"], **_attributes(event)},
            )
            batch.append(ReadableLogRecord(record, self._resource, _SCOPE))
            size += len(body)
        yield batch

    def _spans(self, events: list[Event]) -> Iterator[list[ReadableSpan]]:
        spans = map(self._span, filter(is_decision, events))
        # One that the sampler leaves out cannot be read.
        yield [each for each in spans if isinstance(each, ReadableSpan)]

    def _span(self, decision: Event) -> trace.Span:
        """Make the span that lasts from the asking to the decision."""
        self._ids.take(decision)
        span = self._tracer.start_span(
            f"decide {decision['key']}",
            _caller(decision),
            trace.SpanKind.SERVER,
            {"hgateway.source": "policy", **_attributes(decision)},
            start_time=_nanoseconds(decision["at"] - decision.get("seconds", 0)),
        )
        span.end(_nanoseconds(decision["at"]))
        return span


def _caller(event: Event) -> Context:
    return TraceContextTextMapPropagator().extract({"traceparent": event.get("traceparent", "")})


def _attributes(event: Event) -> dict[str, Any]:
    return {f"hgateway.{name}": value for name in _ATTRIBUTES if (value := event.get(name))}


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1000) * 1_000_000
