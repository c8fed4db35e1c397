"""Gating Pydantic AI's output functions, which it runs without its tool hooks.

Its output hooks name neither a function's parameters nor the member of a union that was chosen.
So importing this module wraps the two functions through which every output's code is run.
"""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from pydantic_ai import ModelRetry, RunContext, _output
from pydantic_ai._function_schema import FunctionSchema
from pydantic_ai._run_context import get_current_run_context

from .._gate.client import ToolCall
from .._gate.verdict import CallDenied
from .adapting import calling, judge, reporting_errors, wrapping
from .pydantic_tools import Args, validating_edits


@wrapping(_output, "execute_output_function")
async def _gate_function(
    execute: Any, schema: FunctionSchema, *, run_context: RunContext[Any], args: Args, **more: Any
) -> Any:
    call = ToolCall(
        schema.name,
        args,
        session=run_context.conversation_id,
        description=schema.description,
        validator=validating_edits(run_context, schema.validator, args, args),
    )
    return await _run_if_allowed(
        call,
        lambda approved: execute(schema, run_context=run_context, args=approved, **more),
        run_context.deps,
        is_partial=run_context.partial_output,
    )


@wrapping(_output, "execute_choice_action")
async def _gate_choice(execute: Any, action: Any) -> Any:
    function = getattr(action, "func", action)
    name = getattr(function, "__name__", type(function).__name__)
    call = ToolCall(name, {}, description=inspect.getdoc(function))
    return await _run_if_allowed(
        call, lambda _: execute(action), getattr(get_current_run_context(), "deps", None)
    )


async def _run_if_allowed(
    call: ToolCall, run: Callable[[Args], Awaitable[Any]], deps: object, *, is_partial: bool = False
) -> Any:
    options = calling.get()
    if options is None or call.tool in options.ungated:
        return await run(dict(call.args))
    if is_partial:
        raise ModelRetry("The output is not complete yet.")
    call = replace(call, layers=(options.features,), state=options.state_in(deps), is_unique=True)
    verdict = await judge(call, pause=False)
    if not verdict:
        raise ModelRetry(str(CallDenied(verdict)))
    async with reporting_errors([verdict]):
        result = await run(verdict.args)
    await verdict.areport(True, result)
    return result
