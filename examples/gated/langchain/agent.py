"""A LangChain agent whose every tool call meets the gateway's rules."""

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

import hgateway_sdk as hg
from hgateway_sdk.langchain import GateMiddleware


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


class CannedModel(BaseChatModel):
    """Calls each tool, then repeats what it was told. It stands in for a real model."""

    _llm_type = "canned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        told = [each.text for each in messages if each.type == "tool"]
        calls = [{"id": name, "name": name, "args": args} for name, args in CALLS.items()]
        reply = AIMessage("\n".join(told), tool_calls=[] if told else calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


agent = create_agent(
    CannedModel(),
    tools=[find_order, refund, close_account],
    middleware=[GateMiddleware()],
    checkpointer=InMemorySaver(),
)
print(hg.run(agent, {"messages": ["Refund Acme and close its account."]})["messages"][-1].text)
