"""An ordinary LangChain agent. It imports nothing of hgateway's."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} on {order}."


def close_account(customer: str) -> str:
    """Close a customer's account."""
    return f"Closed the account of {customer}."


class CannedModel(BaseChatModel):
    """Calls both tools, then stops. It stands in for a real model, so that no key is needed."""

    _llm_type = "canned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls = [
            {"id": "1", "name": "refund", "args": {"order": "A-412", "amount": 120}},
            {"id": "2", "name": "close_account", "args": {"customer": "Acme"}},
        ]
        reply = AIMessage("", tool_calls=calls if messages[-1].type == "human" else [])
        return ChatResult(generations=[ChatGeneration(message=reply)])


agent = create_agent(
    CannedModel(),
    tools=[refund, close_account],
    middleware=[
        HumanInTheLoopMiddleware(
            {"refund": True, "close_account": {"allowed_decisions": ["approve", "reject"]}}
        )
    ],
)
