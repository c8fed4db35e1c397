"""Holding a LangChain tool to the call that was allowed, whatever middleware lies between."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any
from uuid import UUID

from langchain.agents.middleware import ToolCallRequest
from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.tools import FILTERED_ARGS

from .._fields import same


def name_of(request: ToolCallRequest) -> str:
    """That of the tool which will run, where a middleware has chosen another than the model."""
    return request.tool.name if request.tool else request.tool_call["name"]


def only_as_allowed(request: ToolCallRequest) -> ToolCallRequest:
    """From now on, the call raises `ValueError` as it starts if it is changed, or a repeat.

    The check goes into this call's own config, which the tool is run with in whatever thread.
    """
    config = request.runtime.config
    given = config.get("callbacks") or []
    manager = given.copy() if isinstance(given, BaseCallbackManager) else BaseCallbackManager(given)
    others = (each for each in manager.handlers if not isinstance(each, _Check))
    manager.handlers = [_Check(request, manager.parent_run_id), *others]
    config["callbacks"] = manager
    return request


class _Check(BaseCallbackHandler):
    raise_error = run_inline = True

    def __init__(self, request: ToolCallRequest, parent: UUID | None) -> None:
        self._name, self._tool, self._parent = name_of(request), request.tool, parent
        self._args = deepcopy(request.tool_call["args"])
        self._run: UUID | None = None
        self._has_ended = False

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **about: Any) -> None:
        # A tool that is given its config may run others with it.
        is_nested = self._run and not self._has_ended and serialized["name"] != self._name
        if is_nested or about.get("parent_run_id") != self._parent:
            return
        if self._run:
            raise _misplaced(f"repeats the call of {self._name}")
        if not (self._is_the_tool(serialized) and self._are_the_args(about.get("inputs") or {})):
            raise _misplaced(f"changed the call of {self._name}")
        self._run = about["run_id"]

    def on_tool_end(self, output: Any, **about: Any) -> None:
        self._has_ended |= about["run_id"] == self._run

    def on_tool_error(self, error: BaseException, **about: Any) -> None:
        self.on_tool_end(None, **about)

    def _is_the_tool(self, serialized: Mapping[str, Any]) -> bool:
        is_as_described = not self._tool or self._tool.description == serialized["description"]
        return serialized["name"] == self._name and is_as_described

    def _are_the_args(self, inputs: Mapping[str, Any]) -> bool:
        """LangChain drops what a model gives for an injected argument."""
        declared = self._tool.args.keys() - FILTERED_ARGS if self._tool else set()
        kept = {k: v for k, v in self._args.items() if k in inputs or k in declared}
        return same(kept, dict(inputs))


def _misplaced(deed: str) -> ValueError:
    return ValueError(
        f"A middleware after GateMiddleware {deed}, so it was not run that way. "
        "List GateMiddleware last."
    )
