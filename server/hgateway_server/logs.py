"""Structured logs on standard error: readable at a terminal, JSON lines elsewhere."""

import json
import logging
import sys

import structlog
from pydantic_core import to_json
from structlog.typing import EventDict, Processor

from .config.settings import Settings


def _as_json(_logger: object, _method: str, event: EventDict) -> str:
    """Render a log line, with an encoder several times faster than the standard library's."""
    try:
        return to_json(event, ensure_ascii=True, inf_nan_mode="strings", fallback=repr).decode()
    except ValueError:
        return json.dumps(event, default=repr)


def configure_logs(settings: Settings) -> None:
    style = settings.hgateway_log_format
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # A plain traceback: the rich kind prints local variables, and with them tokens.
        structlog.processors.format_exc_info,
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            repr_native_str=True,
            exception_formatter=structlog.dev.plain_traceback,
        )
        if style == "console" or (style == "auto" and sys.stderr.isatty())
        else _as_json,
    ]
    structlog.configure(
        processors=shared,
        wrapper_class=structlog.make_filtering_bound_logger(settings.hgateway_log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries stay at warning whatever our level is: their debug lines hold payloads and tokens.
    handler = logging.StreamHandler(sys.stderr)
    formatter = structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *shared]))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
