"""Put every tool call of a Pydantic AI agent under the gateway's rules."""

import hashlib
import uuid
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, Unpack

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, ModelRetry, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import CallDeferred, ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext

from ._calls.adapting import Options, judge, names, reporting_errors
from ._calls.client import ToolCall
from ._calls.verdict import Verdict, invalid
from ._cascade import FeatureKeywords, Features, layer
from ._errors import validation_problems

__all__ = ["Gate"]

_Args = dict[str, Any]
_HINTS = {
    "read_only": "readOnlyHint",
    "destructive": "destructiveHint",
    "idempotent": "idempotentHint",
    "open_world": "openWorldHint",
}


class Gate(AbstractCapability[Any]):
    """A call that needs a person waits in place or, with `pause`, ends the run as a deferred one.

    Approving a deferred call only has the gateway asked again. A native or external tool cannot be
    gated, so a run that has one raises `ValueError` unless `ungated` names it.

    agent = Agent(model, tools=[refund], capabilities=[Gate(channels="#ops")])
    """

    def __init__(
        self,
        *,
        pause: bool = False,
        ungated: Collection[str] = (),
        features: Features = None,
        **flat: Unpack[FeatureKeywords],
    ) -> None:
        self._options = Options(layer(features, flat), pause, names(ungated))
        # The running call's verdict, once it is allowed. One gate serves many calls at once.
        self._allowed: ContextVar[list[Verdict]] = ContextVar("hgateway_allowed")

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        """So that no other capability changes the arguments after they have been judged."""
        return CapabilityOrdering(position="innermost")

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        offered = request_context.model_request_parameters
        for native in offered.native_tools:
            if native.kind != "tool_search":
                self._options.check_ungated(native.kind, "run by the model's provider")
        for tool in offered.function_tools:
            if tool.kind == "external":
                self._options.check_ungated(tool.name, "run outside the agent")
        return request_context

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: _Args,
        handler: Callable[[_Args], Awaitable[Any]],
    ) -> Any:
        """`handler` runs every `before_tool_execute`, and then the tool."""
        allowed: list[Verdict] = []
        token = self._allowed.set(allowed)
        try:
            async with reporting_errors(allowed, but=(CallDeferred,)):
                result = await handler(args)
        except (ToolFailedError, ToolRetryError) as error:
            part = error.tool_failed if isinstance(error, ToolFailedError) else error.tool_retry
            if allowed and allowed[0].reason and isinstance(part, ToolReturnPart):
                part.content = _noted(part.content, allowed[0].reason)
            raise
        finally:
            self._allowed.reset(token)
        for verdict in allowed:
            value = result.return_value if isinstance(result, ToolReturn) else result
            await verdict.areport(True, value)
            result = _noted(result, verdict.reason) if verdict.reason else result
        return result

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: _Args
    ) -> _Args:
        pause = self._options.pause
        asked = ToolCall(
            call.tool_name,
            args,
            (self._options.features,),
            call_id=_lasting_id(ctx, call) if pause else uuid.uuid4().hex,
            session=ctx.conversation_id,
            description=tool_def.description,
            annotations=_annotations(tool_def),
        )
        verdict = await judge(asked, pause=pause, is_resumed=ctx.tool_call_approved)
        if verdict.verdict == "pending":
            raise ApprovalRequired({"hgateway": verdict.id})
        if not verdict:
            raise ToolFailed(verdict.reason or "This call was not run.")
        edits = {name: value for name, value in verdict.args.items() if value is not args[name]}
        approved = await _validated(ctx, call, args, edits) if edits else args
        if isinstance(approved, Verdict):
            await verdict.areport(False, approved.reason)
            raise ToolFailed(f"{verdict.reason} {approved.reason}")
        self._allowed.get().append(verdict)
        return approved


def _lasting_id(ctx: RunContext[Any], call: ToolCallPart) -> str:
    """Some providers name a call `call_0` in every turn, so its response is part of its name."""
    for place, message in reversed(list(enumerate(ctx.messages))):
        if isinstance(message, ModelResponse):
            name = f"{message.run_id} {message.timestamp.timestamp()} {place} {call.tool_call_id}"
            return hashlib.sha256(name.encode()).hexdigest()[:32]
    return uuid.uuid4().hex


async def _validated(
    ctx: RunContext[Any], call: ToolCallPart, args: _Args, edits: _Args
) -> _Args | Verdict:
    """Only the edits are taken from the result, since the rest has been validated once already."""
    assert ctx.tool_manager
    try:
        checked = await ctx.tool_manager.validate_tool_call(
            replace(call, args=args | edits), approved=True, wrap_validation_errors=False
        )
    except ValidationError as error:
        where, problem = next(validation_problems(error))
        return invalid(f"the edit is not valid ({'.'.join(map(str, where))}: {problem})")
    except (ModelRetry, ToolFailed) as error:
        return invalid(f"the edit is not valid ({error.message})")
    valid = checked.validated_args or {}
    for name, edit in edits.items():
        if name not in valid or _is_rewritten(edit, valid[name]):
            return invalid(f"the tool would take the edit of {name} for another value")
    return args | {name: valid[name] for name in edits}


def _is_rewritten(edit: object, valid: object) -> bool:
    """A validator may parse "5" as 5. One that makes 500 of 5 gives what nobody approved."""
    is_alike = any(isinstance(edit, k) and isinstance(valid, k) for k in (str, int | float))
    return is_alike and edit != valid


def _annotations(tool: ToolDefinition) -> dict[str, bool]:
    hints = {hint: getattr(tool.annotations, name, None) for name, hint in _HINTS.items()}
    return {hint: value for hint, value in hints.items() if value is not None}


def _noted(result: Any, note: str) -> Any:
    """The history goes on showing the model's own arguments."""
    if isinstance(result, ToolReturn):
        return replace(result, return_value=_noted(result.return_value, note))
    return f"{note}\n\n{result}" if isinstance(result, str) else [note, result]
