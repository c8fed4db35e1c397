"""Put every tool call of a LangChain agent under the gateway's rules."""

import uuid
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.types import Command

from ._calls.adapting import Options, names
from ._calls.client import ToolCall
from ._calls.verdict import CallDenied, Verdict, unchecked
from ._cascade import FeatureKeywords, Features, layer
from ._errors import AnswerUnused, HGatewayError
from ._frameworks.langchain_tools import name_of, only_as_allowed
from ._langgraph.guarding import Guarded

__all__ = ["GateMiddleware"]

T = TypeVar("T")
_Reply = ToolMessage | Command[Any]


class GateMiddleware(AgentMiddleware[Any, Any]):
    """A call that needs a person pauses the graph, or waits in place if it has no checkpointer.

    List it last: a call that a later middleware changes or repeats raises `ValueError` unrun. So
    does a tool that the model's provider runs, which cannot be gated, unless `ungated` names it.

    agent = create_agent(model, tools, middleware=[GateMiddleware(channels="#ops")])
    """

    def __init__(
        self,
        *,
        ungated: Collection[str] = (),
        features: Features = None,
        **flat: Unpack[FeatureKeywords],
    ) -> None:
        super().__init__()
        self._options = Options(layer(features, flat), pause=True, ungated=names(ungated))

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], T]
    ) -> T:
        for tool in request.tools:
            if isinstance(tool, dict):
                name = str(tool.get("name") or tool.get("type") or next(iter(tool), ""))
                self._options.check_ungated(name, "run by the model's provider")
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[T]]
    ) -> T:
        return await self.wrap_model_call(request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]
    ) -> _Reply:
        def run(verdict: Verdict) -> _Reply:
            return handler(only_as_allowed(passage.allowed(verdict)))

        passage = _Passage(request)
        try:
            return passage.told(self._guarded(request).run(run))
        except HGatewayError as error:
            return passage.refused(error)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        async def run(verdict: Verdict) -> _Reply:
            return await handler(only_as_allowed(passage.allowed(verdict)))

        passage = _Passage(request)
        try:
            return passage.told(await self._guarded(request).arun(run))
        except HGatewayError as error:
            return passage.refused(error)

    def _guarded(self, request: ToolCallRequest) -> Guarded[_Reply]:
        call = ToolCall(
            name_of(request),
            _arguments(request),
            (self._options.features,),
            # For a call that waits in place. One that pauses is named by its place in the graph.
            call_id=uuid.uuid4().hex,
            description=request.tool.description if request.tool else None,
            annotations=_annotations(request),
            state=request.state,
        )
        # Each call is a task of its own, which no other call's pause replays.
        return Guarded(call, keep=False, result=_result)


class _Passage:
    """One call's way through the gate, and what the model is told of it."""

    def __init__(self, request: ToolCallRequest) -> None:
        self._request = request
        self._verdict: Verdict | None = None

    def allowed(self, verdict: Verdict) -> ToolCallRequest:
        self._verdict = verdict
        return self._request.override(tool_call={**self._request.tool_call, "args": verdict.args})

    def told(self, reply: _Reply) -> _Reply:
        if not (self._verdict and (note := self._verdict.reason)):
            return reply
        if isinstance(reply, ToolMessage):
            return _with_note(reply, note)
        if not isinstance(reply.update, dict) or not (messages := _messages(reply)):
            return reply
        noted = [_with_note(m, note) if isinstance(m, ToolMessage) else m for m in messages]
        return replace(reply, update={**reply.update, "messages": noted})

    def refused(self, error: HGatewayError) -> ToolMessage:
        # Once the tool has begun, an error is its own.
        if self._verdict or isinstance(error, AnswerUnused):
            raise error
        verdict, call = (
            error.verdict if isinstance(error, CallDenied) else unchecked(error),
            self._request.tool_call,
        )
        return ToolMessage(
            verdict.reason, tool_call_id=call["id"], name=call["name"], status="error"
        )


def _arguments(request: ToolCallRequest) -> dict[str, Any]:
    """With the tool's defaults, since rules and people judge the values that will be used."""
    fields = request.tool.args if request.tool else {}
    defaults = {name: each["default"] for name, each in fields.items() if "default" in each}
    given = request.tool_call["args"]
    return {**given, **{name: value for name, value in defaults.items() if name not in given}}


def _annotations(request: ToolCallRequest) -> dict[str, Any]:
    """LangChain's MCP adapter keeps them in a tool's metadata."""
    metadata = (request.tool.metadata if request.tool else None) or {}
    return {k: v for k, v in metadata.items() if k.endswith("Hint") and isinstance(v, bool)}


def _result(reply: _Reply) -> tuple[bool, object]:
    messages = [reply] if isinstance(reply, ToolMessage) else _messages(reply)
    for each in messages:
        if isinstance(each, ToolMessage):
            return each.status != "error", str(each.text)
    return True, ""


def _messages(command: Command[Any]) -> list[Any]:
    update = getattr(command, "update", None)
    messages = update.get("messages") if isinstance(update, dict) else None
    return messages if isinstance(messages, list) else []


def _with_note(message: ToolMessage, note: str) -> ToolMessage:
    content = message.content
    noted = (
        f"{note}\n\n{content}"
        if isinstance(content, str)
        else [{"type": "text", "text": note}, *content]
    )
    return message.model_copy(update={"content": noted})
