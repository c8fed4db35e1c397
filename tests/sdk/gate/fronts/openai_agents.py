"""The OpenAI Agents SDK's `gated`, with function tools and with an MCP server's."""

from contextlib import AsyncExitStack, asynccontextmanager

from agents import Runner, ToolExecutionConfig
from agents.mcp import MCPServerStreamableHttp

from tests.sdk.frameworks.frameworks import OpenAIAgents, mcp_server, served
from tests.sdk.gate.front import IN_PLACE, NESTS, ORDERS, PARALLEL, SESSIONS, USER, VALIDATOR, Front
from tests.sdk.gate.fronts.guard import awaitable
from tests.sdk.gate.tools import TOOLS
from tests.support.harness import eventually


class Resuming(Front):
    """A framework that saves a paused run itself."""

    @property
    def tools(self):
        return [awaitable(tool) for tool in TOOLS] if "async" in self.name else TOOLS

    async def start(self, *rules, **config):
        self.gateway = await super().start(*rules, **config)
        return self.gateway

    async def to_the_end(self, agent):
        async def is_answered():
            return not await self.gateway.in_stage("pending")

        # The first resume is likely to come before any answer.
        saved = await agent.run()
        while saved and (saved := await agent.run(saved)):
            await eventually(is_answered, within=60)


class OpenAI(Resuming):
    async def run(self, *calls, nested=False, in_order=False):
        pause, is_mcp = "pausing" in self.name, "mcp" in self.name
        tools = [] if is_mcp else self.tools
        agent = top = OpenAIAgents(tools, calls, pause=pause, is_gated=not nested)
        if nested:

            async def delegate() -> str:
                return (await Runner.run(agent.agent, "Go")).final_output

            # Only an agent that is itself a tool can pause its caller.
            call = ("delegate", {"input": "Go"} if pause else {})
            tool = agent.agent.as_tool("delegate", "") if pause else delegate
            top = OpenAIAgents([tool], [call], pause=pause)
        if in_order:
            top.config.tool_execution = ToolExecutionConfig(max_function_tool_concurrency=1)
        async with AsyncExitStack() as stack:
            if is_mcp:
                server = MCPServerStreamableHttp(
                    {"url": self.url}, client_session_timeout_seconds=60
                )
                agent.agent.mcp_servers.append(await stack.enter_async_context(server))
            await self.to_the_end(top)
        return agent.told

    @asynccontextmanager
    async def serving(self, ruled):
        async with AsyncExitStack() as stack:
            front = await stack.enter_async_context(super().serving(ruled))
            if "mcp" in self.name:
                front.url = await stack.enter_async_context(served(mcp_server(TOOLS)))
            yield front


EVERY = PARALLEL, NESTS, ORDERS, SESSIONS, USER
FRONTS = [
    OpenAI("openai-sync", *EVERY, VALIDATOR, IN_PLACE),
    OpenAI("openai-async", *EVERY, VALIDATOR, IN_PLACE),
    OpenAI("openai-sync-pausing", *EVERY, VALIDATOR),
    OpenAI("openai-async-pausing", *EVERY, VALIDATOR),
    OpenAI("openai-mcp", *EVERY, IN_PLACE),
    OpenAI("openai-mcp-pausing", *EVERY),
]
