"""`/mcp/NAME`: the front for MCP's streamable HTTP."""
