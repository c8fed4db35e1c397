"""Pydantic AI and the OpenAI Agents SDK behind one face, with models that reuse call ids.

Each turn is a list of calls, and each call a tool's name and its arguments.
"""

import asyncio
import socket
from contextlib import asynccontextmanager

import agents
import pydantic_ai
import uvicorn
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from mcp.server.mcpserver import MCPServer
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models.function import FunctionModel

from hgateway_sdk.openai_agents import gated, release_answered
from hgateway_sdk.pydantic_ai import Gate

agents.set_tracing_disabled(True)


class PydanticAI:
    """`told` is what the model last saw of its calls. A run that pauses returns its state."""

    def __init__(self, tools, *turns, others=(), toolsets=(), is_gated=True, **options):
        self.told = []

        def reply(messages, info):
            parts = [part for message in messages for part in message.parts]
            self.told = [str(part.content) for part in parts if isinstance(part, ToolReturnPart)]
            turn = sum(isinstance(message, ModelResponse) for message in messages)
            calls = turns[turn] if turn < len(turns) else []
            made = [ToolCallPart(*call, tool_call_id=f"call_{n}") for n, call in enumerate(calls)]
            return ModelResponse(made or [TextPart("Done")])

        self.agent = pydantic_ai.Agent(
            FunctionModel(reply),
            tools=tools,
            toolsets=toolsets,
            output_type=[str, pydantic_ai.DeferredToolRequests],
            capabilities=[Gate(**options), *others] if is_gated else others,
        )

    async def run(self, saved=None, context=None):
        if saved:
            messages, paused = saved
            result = await self.agent.run(
                message_history=ModelMessagesTypeAdapter.validate_json(messages),
                deferred_tool_results=paused.build_results(approve_all=True),
            )
        else:
            result = await self.agent.run("Go", conversation_id="always the same", deps=context)
        return None if result.output == "Done" else (result.all_messages_json(), result.output)


class OpenAIAgents:
    def __init__(self, tools, *turns, is_gated=True, **options):
        self.told, self.config = [], agents.RunConfig()
        tools = [agents.function_tool(each) if callable(each) else each for each in tools]
        self.agent = agents.Agent("a", tools=tools, model=self.model(*turns))
        if is_gated:
            gated(self.agent, **options)

    def model(self, *turns, prefix="call"):
        """The SDK itself refuses an id that is used twice in one run."""

        def reply(call):
            outputs = [each for each in call.input if each.get("type") == "function_call_output"]
            self.told = [_text(each["output"]) for each in outputs]
            done, made = sum(each["call_id"].startswith(prefix) for each in outputs), 0
            for turn in turns:
                if made == done:
                    return [
                        function_call(*call, call_id=f"{prefix}_{n}")
                        for n, call in enumerate(turn, made)
                    ]
                made += len(turn)
            return [assistant_message("Done")]

        return ScriptedModel([ModelStep.respond(reply)] * 20)

    async def run(self, saved=None, context=None):
        given = await agents.RunState.from_string(self.agent, saved) if saved else "Go"
        if saved and not await release_answered(given):
            return saved
        result = await agents.Runner.run(self.agent, given, context=context, run_config=self.config)
        return result.to_state().to_string() if result.interruptions else None


def _text(output):
    return output if isinstance(output, str) else "\n".join(part["text"] for part in output)


def mcp_server(tools, **about):
    """An MCP server named `shop` with these functions, each with the options in `about`."""
    server = MCPServer("shop", log_level="WARNING")
    for tool in tools:
        server.add_tool(tool, structured_output=False, **about)
    return server


@asynccontextmanager
async def served(server):
    """Serve an MCP server on loopback, and yield its address."""
    config = uvicorn.Config(
        server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1
    )
    http = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(http._serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            http.should_exit = True
            await serving
