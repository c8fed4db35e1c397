"""Graphs whose tools are gated."""

import uuid

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import RetryPolicy

import hgateway_sdk as hg
from hgateway_sdk.langchain import GateMiddleware
from tests.graphs.effects import World, in_turn
from tests.graphs.watched import ScriptedModel


@hg.guard(ignore=["world"])
def pay(world: str, amount: int = 900, note: str = "") -> str:
    """Pay someone."""
    World(world).work(f"paid {amount}")
    return f"receipt {amount}"


def pay_twice(state):
    world = state["world"]
    first = pay(world, 1)
    try:
        second = pay(world, 900)
    except hg.CallDenied as denied:
        second = denied.code
    World(world).work(f"{first}, {second}")


@hg.hitl_node
def pay_and_ask(state):
    pay(state["world"], 1)
    hg.raise_approval("more", "Pay 900 more?")


def pay_two_large(state):
    World(state["world"]).work(f"{pay(state['world'], 800)}, {pay(state['world'], 900)}")


def pay_the_price(state):
    world = World(state["world"])
    price, world["price"] = world["price"], world["next_price"] or world["price"]
    pay(state["world"], int(price))


def pay_with_a_fresh_note(state):
    pay(state["world"], 1, str(uuid.uuid4()))
    pay(state["world"], 900)


class Echoing(ScriptedModel):
    """Makes the calls that its input holds, and then notes what it was told of them."""

    def _generate(self, messages, stop=None, run_manager=None, **options):
        calls, told = messages[0].tool_calls, [each for each in messages if each.type == "tool"]
        World(calls[0]["args"]["world"])["told"] = "\n".join(each.text for each in told)
        reply = AIMessage("", tool_calls=[] if told else calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def refund(world: str, amount: int = 900) -> str:
    """Refund an order."""
    World(world).work(f"refunded {amount}")
    return f"receipt {amount}"


@hg.hitl_node
def careful(world: str) -> str:
    """Asks a question of its own."""
    return hg.raise_approval("sure", "Quite sure?")["decision"]


def _agent(*middleware):
    return create_agent(Echoing(), [refund, careful], middleware=[*middleware, GateMiddleware()])


def mail(to: str) -> str:
    """Send a mail."""
    return f"sent to {to}"


mailer = create_agent(ScriptedModel(), [mail], middleware=[GateMiddleware()])
then_asks = in_turn(pay_and_ask)
twice = in_turn(pay_twice)
two_large = in_turn(pay_two_large)
priced = in_turn(pay_the_price)
fresh = in_turn(pay_with_a_fresh_note)
retried = in_turn(pay_the_price, retry_policy=RetryPolicy(initial_interval=0.01))
tools = in_turn(ToolNode([tool(pay)]), state=MessagesState)
agent = _agent()
retried_agent = _agent(ToolRetryMiddleware(initial_delay=0, jitter=False, on_failure="continue"))
