"""Pydantic AI's `Gate`, with function tools and with an MCP server's."""

from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

from tests.sdk.frameworks.frameworks import PydanticAI, mcp_server
from tests.sdk.gate.front import IN_PLACE, NESTS, ORDERS, PARALLEL, SESSIONS, USER, VALIDATOR
from tests.sdk.gate.fronts.openai_agents import Resuming
from tests.sdk.gate.tools import TOOLS


class Pydantic(Resuming):
    async def run(self, *calls, nested=False, in_order=False):
        tools, toolsets = self.tools, []
        if "mcp" in self.name:
            tools, toolsets = [], [MCPToolset(mcp_server(TOOLS), tool_error_behavior="failed")]
        pause = "pausing" in self.name
        agent = top = PydanticAI(tools, calls, toolsets=toolsets, pause=pause, is_gated=not nested)
        if nested:

            async def delegate() -> str:
                return (await agent.agent.run("Go")).output

            top = PydanticAI([delegate], [("delegate", {})], pause=pause)
        with Agent.parallel_tool_call_execution_mode("sequential" if in_order else "parallel"):
            await self.to_the_end(top)
        return agent.told


EVERY = PARALLEL, NESTS, ORDERS, SESSIONS, USER
FRONTS = [
    Pydantic("pydantic-sync", *EVERY, VALIDATOR, IN_PLACE),
    Pydantic("pydantic-async", *EVERY, VALIDATOR, IN_PLACE),
    Pydantic("pydantic-sync-pausing", *EVERY, VALIDATOR),
    Pydantic("pydantic-async-pausing", *EVERY, VALIDATOR),
    Pydantic("pydantic-mcp", *EVERY, IN_PLACE),
    Pydantic("pydantic-mcp-pausing", *EVERY),
]
