"""A Pydantic AI agent that exits while people think, and goes on from its saved messages."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ModelMessagesTypeAdapter
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from hgateway_sdk.pydantic_ai import Gate


def find_order(order: str) -> str:
    """Look an order up."""
    return f"{order} was for 120."


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


def close_account(customer: str) -> str:
    """Close a customer's account."""
    return f"Closed the account of {customer}."


CALLS = {
    "find_order": {"order": "A-412"},
    "refund": {"order": "A-412", "amount": 120},
    "close_account": {"customer": "Acme"},
}


def canned(messages, info):
    """Calls each tool, then repeats what it was told. It stands in for a real model."""
    told = [part.content for part in messages[-1].parts if isinstance(part, ToolReturnPart)]
    calls = [ToolCallPart(name, args) for name, args in CALLS.items()]
    return ModelResponse([TextPart("\n".join(told))] if told else calls)


agent = Agent(
    FunctionModel(canned),
    tools=[find_order, refund, close_account],
    capabilities=[Gate(pause=True)],
    output_type=[str, DeferredToolRequests],
)
SAVED = Path(".paused.json")

if sys.argv[1] == "start":
    result = agent.run_sync("Refund Acme and close its account.")
else:
    saved = json.loads(SAVED.read_text())
    result = agent.run_sync(
        message_history=ModelMessagesTypeAdapter.validate_json(saved["messages"]),
        # This approves nothing. It has the gate ask the gateway again.
        deferred_tool_results=DeferredToolResults(approvals=dict.fromkeys(saved["calls"], True)),
    )

if isinstance(result.output, DeferredToolRequests):
    calls = [call for call, about in result.output.metadata.items() if "hgateway" in about]
    SAVED.write_text(json.dumps({"messages": result.all_messages_json().decode(), "calls": calls}))
    sys.exit("Paused.")
print(result.output)
