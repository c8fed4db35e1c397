"""The defaults of a tool's Python function, where its schema does not state them."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from .._fields import same
from .values import BadArguments, as_json

# What a framework itself passes to a tool.
_SUPPLIED_NAMES = ("run_manager", "callbacks")
_SUPPLIED_TYPES = re.compile("RunnableConfig|ToolRuntime|RunContext|Injected")


def unstated_defaults(function: Callable[..., Any], stated: Collection[str]) -> dict[str, Any]:
    """Return the defaults of a function's parameters as JSON, less the `stated` ones."""
    found: dict[str, Any] = {}
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # A built-in may have no signature.
        return found
    for name, each in parameters.items():
        is_supplied = name in _SUPPLIED_NAMES or _SUPPLIED_TYPES.search(str(each.annotation))
        if not (each.default is each.empty or name in stated or is_supplied):
            # Such as a client, which no rule could read.
            with suppress(BadArguments):
                found[name] = as_json(each.default, reveal=False)
    return found


def stated_in(schema: Mapping[str, Any]) -> list[str]:
    """List the arguments that a JSON Schema requires, or has a default for."""
    properties = schema.get("properties", {}).items()
    with_default = [k for k, each in properties if isinstance(each, Mapping) and "default" in each]
    return [*schema.get("required", ()), *with_default]


def with_defaults(schema: Mapping[str, Any], defaults: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a JSON Schema that states these defaults, and lets a model set nothing more."""
    properties = dict(schema.get("properties", {}))
    is_closed = schema.get("additionalProperties") is False
    for name, value in defaults.items():
        own = properties.get(name, {"enum": [value]} if is_closed else {})
        properties[name] = {"allOf": [own], "default": value}
    return {**schema, "properties": properties} if defaults else schema


def without_defaults(args: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the arguments that equal their defaults, so that those keep their Python types."""
    return {k: v for k, v in args.items() if not (k in defaults and same(as_json(v), defaults[k]))}
