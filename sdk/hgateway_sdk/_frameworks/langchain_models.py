"""Refusing the tools that a LangChain model's provider would run, out of the gate's sight."""

from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel

from .adapting import Options

# The calls of these come back to the agent. Anthropic defines its editor, shell, memory and
# computer tools, but the agent runs them. A tool search only finds other tools.
_OWN_TYPES = ("function", "custom", "text_editor_", "bash_", "memory_", "computer_2", "tool_search")
_OWN_KEYS = {"input_schema", "parameters", "properties", "toolSpec", "cachePoint"}
_DECLARATIONS = {"function_declarations", "functionDeclarations"}
_RAW_SETTINGS = ("model_kwargs", "additional_model_request_fields")
# With this tool, deepagents hands a job to an agent on another server.
_REMOTE_SUBAGENT = "start_async_task"


def check_model(options: Options, settings: Mapping[str, Any]) -> None:
    """Raise `ValueError` if a model's fields, or a request's settings, give its provider a tool."""
    check_tools(options, settings.get("tools") or ())
    options.check_settings({**settings, "tools": None})
    for key in _RAW_SETTINGS:
        if isinstance(raw := settings.get(key), Mapping):
            check_model(options, raw)


def check_tools(options: Options, tools: Iterable[object]) -> None:
    """Raise `ValueError` for each of these whose work the gate would not see."""
    for tool in tools:
        if isinstance(tool, BaseTool):
            if tool.name == _REMOTE_SUBAGENT:
                options.check_ungated(tool.name, "the way to a subagent on another server")
            continue
        fields = tool.model_dump(exclude_none=True) if isinstance(tool, BaseModel) else tool
        if isinstance(fields, Mapping):
            for name in _provider_names(fields):
                options.check_ungated(name, "run by the model's provider")


def _provider_names(tool: Mapping[str, Any]) -> list[str]:
    if str(tool.get("type")).startswith(_OWN_TYPES) or _OWN_KEYS & tool.keys():
        return []
    if name := tool.get("name") or tool.get("mcp_server_name") or tool.get("type"):
        return [str(name)]
    # Google names each of its tools by a key.
    return [key for key, value in tool.items() if key not in _DECLARATIONS and value is not None]
