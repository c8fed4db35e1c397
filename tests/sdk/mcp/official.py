"""A server written with the official library."""

from typing import Annotated

from mcp.server.mcpserver import Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field


class Reason(BaseModel):
    reason: str


def ask_why() -> Elicit[Reason]:
    return Elicit("Why?", Reason)


def shop():
    server = MCPServer("shop", log_level="WARNING")

    @server.tool()
    def refund(
        amount: int,
        region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
        why: Annotated[Reason, Resolve(ask_why)],
    ) -> str:
        return f"Refunded {amount} in {region}: {why.reason}"

    @server.tool()
    def echo(text: str) -> str:
        return text

    return server


if __name__ == "__main__":
    shop().run()
