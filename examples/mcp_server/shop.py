"""An ordinary MCP server. It knows nothing of hgateway."""

from mcp.server import MCPServer

server = MCPServer("shop", log_level="WARNING")


@server.tool()
def find_order(order: str) -> str:
    """Look an order up."""
    return f"Order {order} came to 120."


@server.tool()
def refund(order: str, amount: int) -> str:
    """Pay money back to the customer."""
    return f"Refunded {amount} on {order}."


@server.tool()
def close_account(customer: str) -> str:
    """Delete a customer and all their orders."""
    return f"Closed the account of {customer}."


server.run()
