"""What the gate reads from a Pydantic AI run: a proposed call, and its place in the history."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic_ai import AbstractToolset, RunContext, ToolDefinition
from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.toolsets import ToolsetTool

from .._gate.arguments import Validator
from .._gate.client import ToolCall

Args = dict[str, Any]

_PLACE = "hgateway-place"
_HINTS = {
    "read_only": "readOnlyHint",
    "destructive": "destructiveHint",
    "idempotent": "idempotentHint",
    "open_world": "openWorldHint",
}


def proposed_call(
    ctx: RunContext[Any], call: ToolCallPart, tool_def: ToolDefinition, args: Args
) -> ToolCall:
    """Describe a call whose arguments Pydantic AI has validated as `args`."""
    tool = tool_of(ctx, call)
    server = _mcp_server(tool)
    hints = {hint: getattr(tool_def.annotations, name, None) for name, hint in _HINTS.items()}
    if server:
        hints |= (tool_def.metadata or {}).get("annotations") or {}
    proposed = ToolCall(
        call.tool_name,
        args,
        session=ctx.conversation_id,
        server=server,
        description=tool_def.description,
        annotations={hint: value for hint, value in hints.items() if value is not None},
    )
    # The validator of an MCP tool, or of one made from a schema, takes anything.
    if server or getattr(tool.args_validator, "title", "any") == "any":
        return replace(proposed, schema=tool_def.parameters_json_schema)
    given = call.args_as_dict()
    validator = validating_edits(ctx, tool.args_validator, given, args)
    return replace(proposed, args=given, validator=validator)


def tool_of(ctx: RunContext[Any], call: ToolCallPart) -> ToolsetTool[Any]:
    assert ctx.tool_manager and ctx.tool_manager.tools
    return ctx.tool_manager.tools[call.tool_name]


def validating_edits(ctx: RunContext[Any], own: Any, given: Args, valid: Args) -> Validator:
    """Make a validator that keeps `valid`, and puts only edits through the tool's `own`."""

    def validate(args: Args) -> Mapping[str, Any]:
        edited = [k for k in valid if k in args and (k not in given or args[k] != given[k])]
        if not edited:
            return valid
        whole = {name: args.get(name, value) for name, value in valid.items()}
        typed = own.validate_python(whole, context=ctx.validation_context, by_name=True)
        return valid | {name: typed[name] for name in edited}

    return validate


def _mcp_server(tool: ToolsetTool[Any]) -> str | None:
    """Name the tool's MCP server: by the toolset's `id`, or else as the server names itself."""
    while source := getattr(tool, "source_tool", None):
        tool = source
    toolsets: list[AbstractToolset[Any]] = []
    tool.toolset.apply(toolsets.append)
    for toolset in toolsets:
        # Importing `MCPToolset` would need its extra.
        if hasattr(type(toolset), "server_info"):
            about = getattr(toolset, "server_info", None)
            return toolset._explicit_id or (about and about.name) or toolset.id or "mcp"
    return None


class Bookmark:
    """What a call keeps across pauses, in the metadata of the response that made it.

    A resume marks a call as approved, whoever paused it. So `paused_by` tells the gate's pause
    from a tool's own request for approval, which that resume must not answer.
    """

    def __init__(self, ctx: RunContext[Any], call: ToolCallPart) -> None:
        self._messages, self._id = ctx.messages, call.tool_call_id
        self._key = f"hgateway:{self._id}"

    @property
    def call_id(self) -> str:
        """An id that survives a pause. Some providers name a call `call_0` in every turn."""
        place, response = self._response()
        if response is None:
            return uuid.uuid4().hex
        # The history may have been trimmed since the pause.
        place = (response.metadata or {}).get(_PLACE, place)
        name = f"{response.run_id} {response.timestamp.timestamp()} {place} {self._id}"
        # A tool that asked for an approval of its own has used up the gateway's.
        name += " again" * (self.paused_by == "tool")
        return hashlib.sha256(name.encode()).hexdigest()[:32]

    @property
    def paused_by(self) -> str | None:
        _, response = self._response()
        return (response.metadata or {}).get(self._key) if response else None

    def pause(self, by: Literal["gate", "tool"]) -> None:
        place, response = self._response()
        if response:
            metadata = {_PLACE: place} | (response.metadata or {}) | {self._key: by}
            self._messages[place] = replace(response, metadata=metadata)

    def _response(self) -> tuple[int, ModelResponse | None]:
        for place, message in reversed(list(enumerate(self._messages))):
            if isinstance(message, ModelResponse):
                return place, message
        return 0, None
