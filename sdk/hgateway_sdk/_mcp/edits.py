"""Telling the model that a person edited its call, wherever its client may look."""

import textwrap

from .messages import Message, part
from .tools import Tool

NOTE_KEY = "hgateway_note"

_WARNING = "If you edit this call, the agent may not be told: the tool's result has no room for it."
_MOST_DESCRIPTION = 850
# Any other keyword may forbid one more key.
_PERMISSIVE = {"type", "properties", "required", "title", "description", "default", "examples"}
_PERMISSIVE |= {"$schema", "$id", "$defs", "definitions", "additionalProperties"}


def takes_note(tool: Tool) -> bool:
    """Return whether the tool's structured result is still valid with a note added."""
    schema = tool.output_schema
    return (
        all(key in _PERMISSIVE or key.startswith("x-") for key in schema)
        and schema.get("type", "object") == "object"
        and schema.get("additionalProperties", True) in (True, {}, {"type": "string"})
    )


def description_for_card(tool: Tool) -> str | None:
    """Return the tool's description, with a warning if some clients would miss an edit."""
    if takes_note(tool):
        return tool.description
    about = (tool.description or "")[: 2 * _MOST_DESCRIPTION]
    return f"{textwrap.shorten(about, _MOST_DESCRIPTION, placeholder='…')} {_WARNING}".lstrip()


def with_note(response: Message, note: str, *, in_structure: bool) -> Message:
    """Return a response that also tells of an edit. Some clients read only `structuredContent`."""
    if "result" not in response:
        failure = part(response, "error")
        return response | {"error": failure | {"message": f"{failure.get('message', '')} {note}"}}
    result = dict(part(response, "result"))
    blocks = content if isinstance(content := result.get("content"), list) else []
    result["content"] = [*blocks, {"type": "text", "text": note}]
    if in_structure and isinstance(structure := result.get("structuredContent"), dict):
        result["structuredContent"] = structure | {NOTE_KEY: note}
    return response | {"result": result}
