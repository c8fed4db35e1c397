"""An agent of the OpenAI Agents SDK whose every tool call meets the gateway's rules."""

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from hgateway_sdk.openai_agents import gated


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


def canned(call):
    """Calls each tool, then repeats what it was told. It stands in for a real model."""
    told = [each["output"] for each in call.input if "output" in each]
    calls = [function_call(name, args, call_id=name) for name, args in CALLS.items()]
    return [assistant_message("\n".join(told))] if told else calls


set_tracing_disabled(True)
model = ScriptedModel([ModelStep.respond(canned)] * 2)
tools = [function_tool(each) for each in (find_order, refund, close_account)]
agent = gated(Agent("support", model=model, tools=tools))
print(Runner.run_sync(agent, "Refund Acme and close its account.").final_output)
