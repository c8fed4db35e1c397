"""The agents whose paused runs are in the snapshots, written with the public API alone.

A saved run names these nodes, tools and arguments, so do not change them.
"""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import interrupt

import hgateway_sdk as hg
from hgateway_sdk.langchain import GateMiddleware
from tests.graphs.watched import ScriptedModel
from tests.support.agents import in_turn, script

RAN = []


def refund(order: str, amount: int, currency: str = "EUR", api_key: str = "") -> str:
    """Refund an order."""
    RAN.append(f"{order} {amount} {currency} {api_key}".strip())
    return f"receipt {order}"


guarded_refund = hg.guard(refund)


def refund_call(order, amount=900):
    return "refund", {"order": order, "amount": amount, "api_key": "sk-stored"}


def asks(*prompts):
    @hg.hitl_node
    def node(state):
        answers = [hg.raise_approval("ship", each)["decision"] for each in prompts]
        RAN.append(" ".join(answers))

    return node


def guards(state):
    guarded_refund("guarded-1", 800)
    guarded_refund("guarded-2", 900, api_key="sk-stored")


def interrupts(state):
    RAN.append(f"interrupt {interrupt('Plain?')}")


def threads(checkpointer):
    """By thread id, its graph and its first input."""

    def graph(node):
        return in_turn(node, checkpointer=checkpointer), {"log": []}

    def agent(middleware, *calls):
        parts = {"middleware": [middleware], "checkpointer": checkpointer}
        return create_agent(ScriptedModel(), [refund], **parts), script(*calls)

    return {
        "unanswered": graph(asks("Unanswered?")),
        "answered": graph(asks("Answered?")),
        "half-answered": graph(asks("First half?", "Second half?")),
        "guarded": graph(guards),
        "plain": graph(interrupts),
        "gated": agent(GateMiddleware(), refund_call("gated-1", 5), refund_call("gated-2")),
        "reviewed": agent(HumanInTheLoopMiddleware({"refund": True}), refund_call("reviewed-1")),
    }


async def run(graph, given, thread_id):
    config = {"configurable": {"thread_id": thread_id}}
    return await hg.arun(graph, given, config, resume_with={"approve": True, "reject": False})
