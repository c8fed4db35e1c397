"""The table's tools, on the official MCP server."""

from mcp.server.mcpserver import MCPServer

from tests.sdk.gate.tools import TOOLS


def server():
    made = MCPServer("table", log_level="WARNING")
    for tool in TOOLS:
        made.add_tool(tool)
    return made


if __name__ == "__main__":
    server().run()
