"""Reading the arguments of a call under review as its tool will, so that rules judge those."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

from pydantic import BaseModel

from ..._gate.schemas import conformed

Reader = Callable[[Mapping[str, Any]], dict[str, Any]]
"""Gives the arguments that a tool would run with. Raises `ValueError` if it would refuse them."""


def reader_of_schema(schema: Mapping[str, Any], root: Mapping[str, Any]) -> Reader | None:
    """From the part of a `per_call` interrupt's schema that describes the tool, if any does."""
    if "properties" not in schema:
        return None
    return partial(conformed, schema={**schema, "$defs": root.get("$defs", {})})


def readers_in(graph: Any) -> dict[str, Reader]:
    """For the tools of a graph's own `ToolNode`s, by name. A name that two tools share has none."""
    tools: dict[str, list[Any]] = {}
    for tool in _tools_in(graph):
        tools.setdefault(tool.name, []).append(tool)
    return {
        name: partial(_read, first)
        for name, (first, *others) in tools.items()
        if all(each is first for each in others)
    }


def _tools_in(graph: Any) -> Iterator[Any]:
    for node in graph.nodes.values():
        yield from getattr(node.bound, "tools_by_name", {}).values()


def _read(tool: Any, args: Mapping[str, Any]) -> dict[str, Any]:
    model, declared = tool.args_schema, tool.tool_call_schema
    if isinstance(declared, Mapping):
        return conformed(args, declared)
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise TypeError("the tool has no schema that can be read")
    if injected := model.model_fields.keys() - declared.model_fields.keys():
        # LangGraph fills these as the tool starts. A subclass keeps the validators of the rest.
        annotations = {"__annotations__": dict.fromkeys(injected, Any)}
        model = type(model.__name__, (model,), annotations | dict.fromkeys(injected))
    valid = model.model_validate(deepcopy(dict(args)))
    return {name: value for name, value in valid if name not in injected}
