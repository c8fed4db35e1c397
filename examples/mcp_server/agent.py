"""Stands in for any MCP client: it starts the server in mcp.json, and makes three calls."""

import asyncio
import json
from pathlib import Path

from mcp import Client, StdioServerParameters

SHOP = json.loads(Path("mcp.json").read_text())["mcpServers"]["shop"]
CALLS = {
    "find_order": {"order": "A-412"},
    "close_account": {"customer": "C-7"},
    "refund": {"order": "A-412", "amount": 120},
}


async def main():
    async with Client(StdioServerParameters(**SHOP)) as client:
        for tool, arguments in CALLS.items():
            said = "Repeat the same call"
            while "Repeat the same call" in said:
                result = await client.call_tool(tool, arguments)
                said = "\n".join(each.text for each in result.content)
            print(said)


asyncio.run(main())
