"""Which signals OpenTelemetry's standard variables turn on."""

from collections.abc import Mapping

from ..errors import StartupError
from .settings import http_url


def otel_signals(variables: Mapping[str, str]) -> list[str]:
    """List those of `logs` and `traces` that are to be exported. Raises `StartupError`."""
    if variables.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    return [signal for signal in ("logs", "traces") if _is_on(signal.upper(), variables)]


def _is_on(signal: str, variables: Mapping[str, str]) -> bool:
    def name_of(option: str) -> str:
        own = f"OTEL_EXPORTER_OTLP_{signal}_{option}"
        return own if own in variables else f"OTEL_EXPORTER_OTLP_{option}"

    endpoint, protocol = name_of("ENDPOINT"), name_of("PROTOCOL")
    exporters = variables.get(f"OTEL_{signal}_EXPORTER", "otlp").lower()
    if endpoint not in variables or "otlp" not in exporters:
        return False
    if variables.get(protocol, "http/protobuf") != "http/protobuf":
        raise StartupError(
            f"{protocol}: the gateway exports only http/protobuf. Set that, with your collector's "
            "HTTP port (usually 4318), or set OTEL_SDK_DISABLED=true."
        )
    try:
        http_url(variables[endpoint])
    except ValueError as error:
        raise StartupError(f"{endpoint}: {error}.") from None
    return True
