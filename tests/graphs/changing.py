"""Graphs that know nothing of the gateway, and whose interrupts change from replay to replay."""

import uuid

from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt

from tests.graphs.effects import State, World, in_turn


def price_in(world):
    """Each look takes the next of the prices, and the last one stays."""
    price, *rest = world["prices"].split()
    world["prices"], world["looks"] = " ".join(rest or [price]), int(world["looks"] or 0) + 1
    if price == "down":
        raise ConnectionError("the shop is down")
    return price


def confirms(value):
    return interrupt(value, response_schema={"type": "boolean"})


def pay_if_confirmed(state):
    price = price_in(world := World(state["world"]))
    if confirms(f"Pay {price}?"):
        world.work(f"paid {price}")


def pay_if_confirmed_twice(state):
    price = price_in(world := World(state["world"]))
    if confirms(f"Pay {price}?") and confirms("Sure?"):
        world.work(f"paid {price}")


def pay_with_a_nonce(state):
    if confirms({"question": "Pay 40?", "amount": 40, "nonce": uuid.uuid4().hex}):
        World(state["world"]).work("paid 40")


def side_by_side(node):
    builder = StateGraph(State).add_node("left", node).add_node("right", node)
    return builder.add_edge(START, "left").add_edge(START, "right").compile()


def pay_if_reviewed(state):
    price = price_in(world := World(state["world"]))
    action = {"action": "pay", "args": {"amount": int(price)}}
    config = {"allow_accept": True, "allow_ignore": True}
    if interrupt([{"action_request": action, "config": config}])[0]["type"] == "accept":
        world.work(f"paid {price}")


@entrypoint()
def in_a_task(state):
    task(pay_if_confirmed)(state).result()
    return state


priced, twice = in_turn(pay_if_confirmed), in_turn(pay_if_confirmed_twice)
nested, reviewed = in_turn(in_turn(pay_if_confirmed)), in_turn(pay_if_reviewed)
nonce, nested_nonce = in_turn(pay_with_a_nonce), in_turn(in_turn(pay_with_a_nonce))
two_nonces = side_by_side(pay_with_a_nonce)
retried = in_turn(pay_if_confirmed, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
