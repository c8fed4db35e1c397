"""What approved tools have returned, kept with their task so that a replay does not repeat them.

A `ToolNode` is replayed whole when one of its tools asks again or fails. A result rides on the
envelope of its go-ahead: one more resume value would change the id of the task's next interrupt.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pydantic_core import to_json

from .task import Task

_RESULT = "__hgateway_result__"


@dataclass(frozen=True)
class Result:
    value: Any
    asked: list[str]
    """The keys of the questions that the call asked, in order."""


def is_tool_body(function: Callable[..., Any], caller: FrameType | None) -> bool:
    """A helper inside a tool is not: the work follows it, so it must check every replay."""
    tool = caller.f_locals.get("self") if caller else None
    if not hasattr(tool, "return_direct"):
        return False
    owners = {"func": tool, "coroutine": tool, "_run": type(tool), "_arun": type(tool)}
    return any(getattr(owner, name, None) is function for name, owner in owners.items())


def fingerprint(task: Task, place: str, arguments: Mapping[str, Any]) -> str:
    """Tells a call from the others of its task."""
    try:
        given = to_json(arguments, bytes_mode="base64", fallback=lambda each: type(each).__name__)
    except ValueError:
        given = b""
    return f"{task.tool_call_id}/{place}/{hashlib.sha256(given).hexdigest()}"


def keep(task: Task, call: str, request_ids: list[str], result: Result) -> None:
    serde = task.checkpointer.serde
    try:
        saved = serde.dumps_typed(result.value)
    except Exception:
        # This is what the model is given of such an object.
        saved = serde.dumps_typed(str(result.value))
    is_tuple = isinstance(result.value, tuple)
    note = {"call": call, "asked": result.asked, "value": list(saved), "is_tuple": is_tuple}

    def noted(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(noted, value))
        is_its = isinstance(value, Mapping) and value.get("hitl_instance_id") in request_ids
        return {**value, _RESULT: note} if is_its else value

    task.change_held(noted)


def kept(task: Task, call: str) -> Result | None:
    for held in task.held():
        for each in held if isinstance(held, list) else [held]:
            if isinstance(each, Mapping) and (note := each.get(_RESULT)) and note["call"] == call:
                value = task.checkpointer.serde.loads_typed(tuple(note["value"]))
                is_tuple = note["is_tuple"] and isinstance(value, list)
                return Result(tuple(value) if is_tuple else value, note["asked"])
    return None
