"""Telling which of a thread's interrupts belongs to which request."""

from collections.abc import Mapping
from typing import Any

OWNED = "__hgateway_owned__"
NEIGHBOURS = "__hgateway_neighbours__"

_MOST_ANSWERS_PER_TASK = 1000
_BODIES = ({"spec_version", "hitl_key", "runtime"}, {"tool", "attempt", "step", "runtime"})


def marker(request_id: str) -> dict[str, Any]:
    """What a pause shows once the gateway has taken the question."""
    return {OWNED: True, "hitl_instance_id": request_id}


def marked_request(value: object) -> str | None:
    """The id of the request that an interrupt's value names, if it is a marker."""
    if isinstance(value, Mapping) and value.get(OWNED):
        request_id = value.get("hitl_instance_id")
        return request_id if isinstance(request_id, str) else None
    return None


def unregistered(value: object) -> dict[str, Any] | None:
    """The body of a registration or a call that an interrupt's value holds, if it is one."""
    if isinstance(value, Mapping) and any(value.keys() >= keys for keys in _BODIES):
        return {key: each for key, each in value.items() if key not in (OWNED, NEIGHBOURS)}
    return None


def raised_by_task(interrupt_id: str, checkpoint_ns: str) -> bool:
    """Whether the task with this namespace raised the interrupt, however deeply it is nested.

    LangGraph hashes the namespace, with the number of answers that the task holds if it has any.
    """
    # It comes with LangGraph, which an agent need not have.
    from xxhash import xxh3_128_hexdigest

    return any(
        xxh3_128_hexdigest((f"{checkpoint_ns}|{held}" if held else checkpoint_ns).encode())
        == interrupt_id
        for held in range(_MOST_ANSWERS_PER_TASK)
    )


def outermost_task_id(checkpoint_ns: str) -> str:
    """The id under which the thread's state lists the task, from `node:id|inner:id`."""
    return checkpoint_ns.partition("|")[0].rpartition(":")[2]
