"""How the OpenAI Agents SDK reads a tool's arguments, so that the gate reads them the same way."""

import inspect
import json
from types import SimpleNamespace
from typing import Any

from agents import FunctionTool
from agents._function_tool_arguments import PreparedFunctionArguments
from agents.function_schema import FuncSchema
from agents.mcp.util import _MCPToolSource
from agents.tool import get_function_tool_origin
from agents.tool_context import ToolContext
from pydantic_core import to_json

from .._gate.client import ToolCall
from .._gate.verdict import Verdict


class ToolArguments:
    """One tool's arguments, from the model's JSON to the gate, and from a verdict to the tool."""

    def __init__(self, tool: FunctionTool) -> None:
        self._tool = tool
        # `function_tool` keeps the function's model only in the closure of its invoker.
        invoke = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
        kept = inspect.getclosurevars(invoke).nonlocals if invoke else {}
        self._preparer = kept.get("_prepare_arguments")
        self._function: FuncSchema | None = kept["schema"] if self._preparer else None
        fields = self._function.params_pydantic_model.model_fields if self._function else {}
        # Rules and people know a parameter by the name that the model writes.
        self._names = {
            name: field.validation_alias if isinstance(field.validation_alias, str) else name
            for name, field in fields.items()
        }

    def proposed_call(self, arguments: str) -> ToolCall | None:
        """Describe a call of the tool, unless its arguments are no JSON object."""
        tool, schema = self._tool, self._tool.params_json_schema
        # Under a strict schema, the model writes null for what the MCP server is not to be sent.
        if isinstance(source := tool._mcp_server_ref, _MCPToolSource):
            arguments = source.normalize_arguments(arguments)
            schema = source.resolve()[1].model_dump(by_alias=True)["inputSchema"]
        if (given := _parsed(arguments)) is None:
            return None
        origin, hints = get_function_tool_origin(tool), tool.mcp_annotations
        return ToolCall(
            tool.qualified_name,
            given,
            server=origin.mcp_server_name if origin else None,
            description=tool.description,
            annotations=hints.model_dump(by_alias=True, exclude_none=True) if hints else None,
            validator=self._validate if self._function else None,
            schema=None if self._function else schema,
        )

    def unnormalised(self, arguments: str) -> dict[str, Any]:
        """Return the arguments as version 0.2 sent them, with only the outer defaults filled."""
        fields = self._tool.params_json_schema.get("properties", {}).items()
        known = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        given = _parsed(arguments) or {}
        return given | {name: value for name, value in known.items() if name not in given}

    def hand_over(self, context: ToolContext[Any], verdict: Verdict) -> None:
        """Put the approved arguments in a call's context. A function will not validate them."""
        if verdict.reason or not self._function:
            arguments = to_json(verdict.args, by_alias=True, fallback=str).decode()
            context.tool_arguments = arguments
        if self._function:
            values: Any = SimpleNamespace(**{n: verdict.args[k] for n, k in self._names.items()})
            context._function_tool_arguments = PreparedFunctionArguments(
                self._preparer, context.tool_arguments, *self._function.to_call_args(values)
            )

    def _validate(self, args: dict[str, Any]) -> dict[str, Any]:
        assert self._function
        values = vars(self._function.params_pydantic_model(**args))
        return {key: values[name] for name, key in self._names.items()}


def _parsed(arguments: str) -> dict[str, Any] | None:
    try:
        args = json.loads(arguments.strip() or "{}")
    except (ValueError, RecursionError):
        return None
    return args if isinstance(args, dict) else None
