"""Which headers cross the relay. Neither side's credentials do."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from yarl import URL

from hgateway_routing.rules.agents import McpServer
from hgateway_sdk._shared import mcp

from ..common import ApiError

SESSION, METHOD, LAST_EVENT = "mcp-session-id", "mcp-method", "last-event-id"
CONVERSATION = "hgateway-session"
"""Names the session of a client's calls. MCP's 2026 revision has no session of its own."""
JSON, EVENTS = "application/json", "text/event-stream"

_FROM_CLIENT = ("accept", LAST_EVENT, "traceparent", "tracestate")
_FROM_SERVER = ("content-type", "cache-control", "retry-after", "allow")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PLAIN = re.compile(r"(?!=\?base64\?.*\?=$)(?! )[ -~]*(?<! )")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HEADER_MISMATCH = -32020


def check_origin(given: Mapping[str, str]) -> None:
    """Refuse calls from web pages. Under DNS rebinding, even Origin and Host may match."""
    if (origin := given.get("Origin")) is None:
        return
    try:
        is_ours = URL(origin).host in _LOOPBACK and origin.partition("://")[2] == given.get("Host")
    except ValueError:
        is_ours = False
    if not is_ours:
        raise ApiError(403, "forbidden", "Web pages may not call MCP servers. Send no Origin.")


def check_method(given: Mapping[str, str], message: mcp.Message) -> None:
    """Refuse an Mcp-Method header that differs from the body, since a proxy may route by it."""
    if given.get(METHOD) not in (None, message.get("method")):
        problem = "its Mcp-Method header is not the method in its body"
        raise mcp.BadMessage(_HEADER_MISMATCH, problem, mcp.id_of(message))


def for_server(given: Mapping[str, str], server: McpServer, sent: mcp.Sent) -> dict[str, str]:
    """Return the headers to send on. Those that repeat the body come from what was judged."""
    method, passed = sent.request.get("method"), _only(given, _FROM_CLIENT)
    if method and METHOD in passed:
        passed[METHOD] = method
    if method in (mcp.CALL, mcp.LIST):
        claimed = {
            k: passed.pop(k) for k in list(passed) if k.startswith(("mcp-name", "mcp-param-"))
        }
        if sent.tool and METHOD in passed:
            arguments = mcp.part(sent.request, "params", "arguments")
            if not sent.tool.schema:
                # The client may know a tool that the server does not list.
                judged = {_spelt(each) for each in arguments.values()}
                passed |= {name: value for name, value in claimed.items() if value in judged}
            passed |= [
                ("mcp-name", _encoded(sent.tool.name)),
                *_mirrored(sent.tool.schema, arguments),
            ]
    # With the client's charset, such as UTF-7, the server could read other text than we did.
    ours = {"accept-encoding": "identity"} | ({"content-type": JSON} if sent.request else {})
    return passed | ours | {name: value.get_secret_value() for name, value in server.headers}


def for_client(given: Mapping[str, str]) -> dict[str, str]:
    return _only(given, _FROM_SERVER)


def _only(given: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    lowered = {name.lower() for name in given if "_" not in name or "-param-" in name.lower()}
    return {name: given[name] for name in lowered if name in names or name.startswith("mcp-")}


def _mirrored(schema: mcp.Message, value: Any) -> Iterator[tuple[str, str]]:
    """Yield a header for each argument that the tool's schema marks with `x-mcp-header`."""
    name = schema.get("x-mcp-header")
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _mirrored(mcp.part(schema, "properties", key), each)
    elif isinstance(name, str) and _TOKEN.fullmatch(name) and isinstance(value, str | int | float):
        yield f"mcp-param-{name.lower()}", _spelt(value)


def _spelt(value: Any) -> str:
    return _encoded(value if isinstance(value, str) else json.dumps(value))


def _encoded(text: str) -> str:
    return (
        text if _PLAIN.fullmatch(text) else f"=?base64?{base64.b64encode(text.encode()).decode()}?="
    )
