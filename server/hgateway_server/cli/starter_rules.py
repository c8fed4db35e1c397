"""Writing starter rules for an MCP server's tools. What the server says is untrusted text."""

import json
from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten

from hgateway_sdk import HGatewayError
from hgateway_sdk._shared import MAX_KEY, mcp

from ..config.settings import Settings
from ..errors import StartupError
from .output import printable

_HEAD = """\
# Starter rules for the MCP server {name}. Review them, then put them in hgateway.yml.
# As they are, every call is asked in #ops. To settle a tool's calls without asking, replace its
# `channels` with `decide: {{decision: approve}}` or `decide: {{decision: reject}}`.
# The comments are the server's own claims: a read-only tool may still read your secrets.
# Relay it under the same name: hgateway-mcp --name {name} -- COMMAND
rules:"""


async def starter_rules(name: str, command: Sequence[str], environment: Mapping[str, str]) -> str:
    """Start the server, and return a rule for each of its tools. Raises `StartupError`."""
    secret = {each for each in Settings.model_fields if each.startswith(("slack_", "redis_"))}
    rest = {each: value for each, value in environment.items() if each.lower() not in secret}
    try:
        tools = {tool.name: tool for tool in await mcp.tools_of(command, rest)}
    except HGatewayError as error:
        raise StartupError(f"{printable(error)}.") from None
    rules = [
        "\n".join(_rule(name, tool, number))
        for number, tool in enumerate(tools.values(), 1)
        if tool.name.isprintable() and 0 < len(tool.name.strip()) <= MAX_KEY
    ]
    if not rules:
        raise StartupError(f"{printable(command[0])} has no tools, so it needs no rules.")
    return _HEAD.format(name=name) + "\n" + "\n\n".join(rules)


def _rule(server: str, tool: mcp.Tool, number: int) -> Iterator[str]:
    if about := shorten((tool.description or "")[:1000], 90, placeholder="…"):
        yield f"  # {_comment(about)}"
    if arguments := ", ".join(f"values.{each}" for each in mcp.part(tool.schema, "properties")):
        yield f"  # {_comment(shorten(arguments, 200, placeholder=' …'))}"
    is_read_only = tool.annotations.get("readOnlyHint") is True
    is_harmless = tool.annotations.get("destructiveHint") is False
    claim = "is read-only" if is_read_only else "writes" if is_harmless else "may destroy data"
    yield f"  # It {claim}, says the server." if tool.annotations else f"  # It {claim}."
    title = f"{server} {tool.name}"
    yield f"  - name: {_quoted(title if len(title) <= 100 else f'{server} tool {number}')}"
    condition = f"call.server == {_quoted(server)} && key == {_quoted(tool.name)}"
    yield "    when: '{}'".format(condition.replace("'", "''"))
    yield '    channels: ["#ops"]'


def _quoted(text: str) -> str:
    """Quote printable text as JSON, which CEL and YAML both read as the same text."""
    return json.dumps(text, ensure_ascii=False)


def _comment(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
