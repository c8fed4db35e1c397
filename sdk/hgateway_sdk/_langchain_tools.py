"""Holding a LangChain tool to the call that was allowed, whatever middleware lies between."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import FILTERED_ARGS
from langchain_core.tracers.context import register_configure_hook

from ._fields import same

_check: ContextVar[BaseCallbackHandler | None] = ContextVar("hgateway_tool_check", default=None)
register_configure_hook(_check, inheritable=False)


def name_of(request: ToolCallRequest) -> str:
    """That of the tool which will run, where a middleware has chosen another than the model."""
    return request.tool.name if request.tool else request.tool_call["name"]


@contextmanager
def only_as_allowed(request: ToolCallRequest) -> Iterator[None]:
    """Within this, the call raises `ValueError` as it starts if it is changed, or a repeat."""
    token = _check.set(_Check(request))
    try:
        yield
    finally:
        _check.reset(token)


class _Check(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, request: ToolCallRequest) -> None:
        self._name, self._id = name_of(request), request.tool_call["id"]
        self._args = deepcopy(request.tool_call["args"])
        self._declared = request.tool.args.keys() - FILTERED_ARGS if request.tool else set()
        self._started_under: list[UUID | None] = []

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **about: Any) -> None:
        parent = about.get("parent_run_id")
        # The tool may itself run others, and an agent among them may use the same id.
        if about.get("tool_call_id") != self._id or self._started_under not in ([], [parent]):
            return
        if self._started_under:
            raise _misplaced(f"repeats the call of {self._name}")
        if serialized["name"] != self._name or self._differ_from(about.get("inputs") or {}):
            raise _misplaced(f"changed the call of {self._name}")
        self._started_under = [parent]

    def _differ_from(self, inputs: Mapping[str, Any]) -> bool:
        """LangChain drops what a model gives for an injected argument."""
        kept = {k: v for k, v in self._args.items() if k in inputs or k in self._declared}
        return not same(kept, dict(inputs))


def _misplaced(deed: str) -> ValueError:
    return ValueError(
        f"A middleware after GateMiddleware {deed}, so it was not run that way. "
        "List GateMiddleware last."
    )
