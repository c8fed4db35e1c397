"""One function tool of the OpenAI Agents SDK behind the gate.

The SDK has no hook that can both wait and edit, so a call passes three: `needs_approval` pauses,
an input guardrail waits and refuses, and the invoker edits, runs and reports.
"""

import copy
import json
import uuid
from contextvars import ContextVar
from typing import Any, NamedTuple

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputFileContent,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
    ToolOutputImage,
    ToolOutputText,
)
from agents.mcp import MCPServer
from agents.tool import (
    get_function_tool_origin,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval

from .._calls.adapting import Options, judge, reporting_errors
from .._calls.client import ToolCall
from .._calls.verdict import CallDenied, Verdict, invalid
from .._fields import same
from .._masking.state import described

_MEMO = "hgateway-paused-call"
_PARTS = ToolOutputText | ToolOutputImage | ToolOutputFileContent

# What went wrong in the running call. The SDK hands failures to the model as ordinary results.
_failures: ContextVar[list[object]] = ContextVar("hgateway_failures")


class Paused(NamedTuple):
    """How the gateway knows a call that has interrupted its run."""

    call_id: str
    request_id: str


class GatedTool:
    """`tool` is a copy for one turn of one run, within which the SDK keeps call ids unique."""

    def __init__(self, original: FunctionTool, agent: Agent[Any], options: Options) -> None:
        self._original, self._agent, self._options = original, agent, options
        self._verdicts: dict[str, Verdict] = {}
        self._notes: dict[str, str] = {}
        self._inner = set_function_tool_failure_error_function(copy.copy(original), self._failed)
        self.tool = tool = copy.copy(original)
        tool.on_invoke_tool = self._invoke
        if callable(original.needs_approval) or (options.pause and not original.needs_approval):
            tool.needs_approval = self._pauses
        # A guardrail's wait does not count towards the tool's timeout.
        admit: ToolInputGuardrail[Any] = ToolInputGuardrail(self._admit, "hgateway")
        tool.tool_input_guardrails = [*(original.tool_input_guardrails or ()), admit]
        if original.output_json_schema:
            tell: ToolOutputGuardrail[Any] = ToolOutputGuardrail(self._tell, "hgateway")
            tool.tool_output_guardrails = [*(original.tool_output_guardrails or ()), tell]

    async def _pauses(self, context: RunContextWrapper[Any], args: Any, call_id: str) -> bool:
        own = await evaluate_function_tool_approval(
            self._original, context, json.dumps(args), call_id
        )
        if own.outcome != "invoke" or not self._options.pause:
            return own.outcome != "invoke"
        call = self._call(args, None)
        verdict = await judge(call, pause=True)
        if verdict.verdict == "pending":
            _remember(context, self._agent, call_id, Paused(str(call.call_id), str(verdict.id)))
            return True
        self._verdicts[call_id] = verdict
        return False

    async def _admit(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context = data.context
        if (verdict := self._verdicts.get(context.tool_call_id)) is None:
            verdict = self._verdicts[context.tool_call_id] = await self._wait(context)
        if not verdict:
            return ToolGuardrailFunctionOutput.reject_content(str(CallDenied(verdict)))
        if (edited := self._edited(context.tool_arguments, verdict)) is None:
            return ToolGuardrailFunctionOutput.allow()
        # The tool's own guardrails have seen only what the model wrote.
        data = ToolInputGuardrailData(copy.copy(context), data.agent)
        data.context.tool_arguments = edited
        if context.tool_call:
            data.context.tool_call = context.tool_call.model_copy(update={"arguments": edited})
        for guardrail in self._original.tool_input_guardrails or ():
            output = await guardrail.run(data)
            if output.behavior["type"] != "allow":
                await verdict.areport(False, f"{guardrail.get_name()} refused the edit")
                if output.behavior["type"] == "reject_content":
                    return output.reject_content(f"{verdict.reason} {output.behavior['message']}")
                return output
        return ToolGuardrailFunctionOutput.allow()

    async def _wait(self, context: ToolContext[Any]) -> Verdict:
        try:
            args = json.loads(context.tool_arguments or "{}")
        except (ValueError, RecursionError):
            args = None
        if not isinstance(args, dict):
            return invalid("its arguments are not a JSON object")
        return await judge(self._call(args, recall(context, context.tool_call_id)), pause=False)

    async def _invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        verdict = self._verdicts.pop(context.tool_call_id, None)
        if verdict is None and self._original._is_agent_tool:
            # It goes on from a pause of its own, for which the SDK skips the guardrails.
            return await self._original.on_invoke_tool(context, arguments)
        if not verdict:
            raise CallDenied(invalid("it did not pass the gate's guardrail"))
        failures: list[object] = []
        token = _failures.set(failures)
        try:
            async with reporting_errors([verdict]):
                context.tool_arguments = self._edited(arguments, verdict) or arguments
                result = await self._inner.on_invoke_tool(context, context.tool_arguments)
        finally:
            _failures.reset(token)
        await verdict.areport(not failures, next(filter(None, failures), _text(result)))
        if verdict.reason and self._original.output_json_schema:
            self._notes[context.tool_call_id] = verdict.reason
            return result
        return _noted(result, verdict.reason) if verdict.reason else result

    async def _failed(self, context: RunContextWrapper[Any], error: Exception) -> Any:
        _failures.get().append(described(error))
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=self._original, context=context, error=error
        )

    def _tell(self, data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        """Only a guardrail's message may depart from the tool's output schema."""
        if note := self._notes.pop(data.context.tool_call_id, None):
            return ToolGuardrailFunctionOutput.reject_content(f"{note}\n\n{data.output}")
        return ToolGuardrailFunctionOutput.allow()

    def _call(self, args: dict[str, Any], paused: Paused | None) -> ToolCall:
        tool = self._original
        origin, hints = get_function_tool_origin(tool), tool.mcp_annotations
        return ToolCall(
            tool.qualified_name,
            self._with_defaults(args),
            (self._options.features,),
            # Some providers name a call `call_0` in every run.
            call_id=paused.call_id if paused else uuid.uuid4().hex,
            server=origin.mcp_server_name if origin else None,
            description=tool.description,
            annotations=hints.model_dump(by_alias=True, exclude_none=True) if hints else None,
        )

    def _with_defaults(self, args: dict[str, Any]) -> dict[str, Any]:
        """Rules and people judge the values that will be used."""
        fields = self._original.params_json_schema.get("properties", {}).items()
        known = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        return args | {name: value for name, value in known.items() if name not in args}

    def _edited(self, arguments: str, verdict: Verdict) -> str | None:
        """JSON for the tool to validate as it does the model's. Only an edit gives a reason."""
        if not verdict.reason:
            return None
        given = json.loads(arguments or "{}")
        judged = self._with_defaults(given)
        return json.dumps(given | {k: v for k, v in verdict.args.items() if not same(v, judged[k])})


def watch_for_errors(server: MCPServer) -> None:
    """The SDK drops a result's `isError` before any of its hooks sees it."""
    call_tool = server.call_tool

    async def watched(*args: Any, **kwargs: Any) -> Any:
        result = await call_tool(*args, **kwargs)
        if result.model_dump(by_alias=True, exclude={"content"}).get("isError"):
            _failures.get([]).append(None)
        return result

    if getattr(call_tool, "__code__", None) is not watched.__code__:
        server.call_tool = watched  # type: ignore[method-assign]


def _remember(
    context: RunContextWrapper[Any], agent: Agent[Any], call_id: str, paused: Paused
) -> None:
    """A run has no id, and its saved state no place for ours, but it keeps rejections' messages."""
    raw = {"type": "function_call", "name": _MEMO, "call_id": f"{_MEMO}:{call_id}", "arguments": ""}
    item = ToolApprovalItem(agent=agent, raw_item=raw, tool_name=_MEMO)
    context.reject_tool(item, rejection_message=" ".join(paused))


def recall(context: RunContextWrapper[Any], call_id: str | None) -> Paused | None:
    memo = context.get_rejection_message(_MEMO, f"{_MEMO}:{call_id}")
    return Paused(*memo.split()) if memo else None


def _is_part(value: object) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(value, _PARTS) or kind in ("text", "image", "file")


def _text(result: Any) -> object:
    parts = result if isinstance(result, list) else [result]
    if not all(map(_is_part, parts)):
        return result
    return "\n".join(dict(part).get("text") or f"[{dict(part)['type']}]" for part in parts)


def _noted(result: Any, note: str) -> Any:
    """The history goes on showing the model's own arguments."""
    parts = result if isinstance(result, list) else [result]
    if parts and all(map(_is_part, parts)):
        return [ToolOutputText(text=note), *parts]
    return f"{note}\n\n{result}"
