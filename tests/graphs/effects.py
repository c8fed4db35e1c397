"""Graphs whose world changes under them. It is a folder, so that a server can share it."""

import operator
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, TypedDict

from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

import hgateway_sdk as hg


class World:
    def __init__(self, folder):
        self.folder = Path(folder)

    def __getitem__(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def __setitem__(self, name, value):
        (self.folder / name).write_text(str(value))

    @property
    def effects(self):
        return self["effects"].splitlines()

    def work(self, effect):
        """Fails for as many calls as `failures` says."""
        if failures := int(self["failures"] or 0):
            self["failures"] = failures - 1
            raise ConnectionError("the bank is down")
        with (self.folder / "effects").open("a") as file:
            file.write(f"{effect}\n")


class State(TypedDict, total=False):
    world: str
    is_approved: bool
    log: Annotated[list, operator.add]


def in_turn(*nodes, state=State, **last_options):
    builder, before = StateGraph(state), START
    for n, node in enumerate(nodes):
        builder.add_node(f"step{n}", node, **(last_options if node is nodes[-1] else {}))
        builder.add_edge(before, before := f"step{n}")
    return builder.compile()


def approves(prompt):
    return hg.raise_approval("pay", prompt)["decision"] == "approve"


@hg.hitl_node
def pay_the_price(state):
    world = World(state["world"])
    price, world["price"] = world["price"], world["next_price"] or world["price"]
    if approves(f"Pay {price}?"):
        world.work(f"paid {price}")


@hg.hitl_node
def pay_by_the_clock(state):
    if approves(f"Pay at {time.time_ns()}?"):
        World(state["world"]).work("paid")


@hg.hitl_node
def pay_as_edited(state):
    amount = hg.ModifiableField("amount", "Amount", 900, "number")
    answer = hg.raise_approval_with_edits("refund", "Refund it?", modifiable=[amount])
    if answer["decision"] == "approve":
        World(state["world"]).work(f"paid {answer.get('values', {}).get('amount', 900)}")


@hg.hitl_node
def ask_unless_safe(state):
    return {"is_approved": bool(World(state["world"])["is_safe"]) or approves("Run it?")}


@hg.hitl_node
def edit_unless_safe(state):
    world = World(state["world"])
    if world["is_safe"]:
        return {"log": ["900"]}
    match world["content"]:
        case "args":
            args = [hg.ToolArg("amount", "Amount", 900, "number")]
            amount = hg.raise_tool_args_edit("pay", "Pay?", tool_name="pay", args=args)["args"]
        case "draft":
            amount = {"amount": hg.raise_draft("pay", "Pay?", draft="900")["content"]}
        case "choice":
            choices = [hg.Choice("900", "In full"), hg.Choice("800", "In part")]
            amount = {"amount": hg.raise_approval("pay", "Pay?", choices=choices)["decision"]}
        case _:
            fields = [hg.ModifiableField("amount", "Amount", 900, "number")]
            amount = hg.raise_approval_with_edits("pay", "Pay?", modifiable=fields).get("values")
    return {"log": [str(amount["amount"] if amount else 900)]}


def pay_the_last_amount(state):
    World(state["world"]).work(f"paid {state['log'][-1]}")


def edit_in_a_subgraph_unless_safe(state):
    return {"log": ["900"]} if World(state["world"])["is_safe"] else _edit.invoke(state)


@hg.hitl_node
def ask_before_trying_again(state):
    world = World(state["world"])
    if approves("Pay 40?"):
        try:
            world.work("paid 40")
        except ConnectionError:
            if hg.raise_approval("again", "It failed. Try again?")["decision"] == "approve":
                world.work("paid 40")


@hg.hitl_node
def try_in_a_loop(state):
    for _ in range(3):
        with suppress(ConnectionError):
            if approves("Pay 40?"):
                World(state["world"]).work("paid 40")
            break


@hg.hitl_node
def pick_for_the_price(state):
    world, options = World(state["world"]), [hg.Choice("pay", "Pay"), hg.Choice("hold", "Hold")]
    price, world["price"] = world["price"], world["next_price"]
    picked = hg.raise_pick_one_option("pay", f"Pay {price}?", options=options)["selected"]
    world.work(f"{picked} {price}")


@hg.hitl_node
def hand_over_if_safe(state):
    if World(state["world"])["is_safe"]:
        _handover.invoke(state)
    return {"is_approved": approves("Run it?")}


class Chat(TypedDict, total=False):
    messages: Annotated[list, add_messages]
    chat: Annotated[list, add_messages]


def move_to_the_chat(state):
    return {"chat": state["messages"][:1], "messages": [("user", "Go on")]}


def run_if_approved(state):
    if state["is_approved"]:
        World(state["world"]).work("ran")


def review_unless_safe(state):
    return {"is_approved": True} if World(state["world"])["is_safe"] else _review.invoke(state)


@tool
@hg.hitl_node
def mail(world: str, to: str) -> str:
    """Send a mail."""
    if approves(f"Mail {to}?"):
        World(world).work(f"mailed {to}")
    return "done"


@tool(response_format="content_and_artifact")
@hg.hitl_node
def receipt(world: str, to: str) -> tuple:
    """Send a mail, and give more than text."""
    if approves(f"Mail {to}?"):
        World(world).work(f"mailed {to}")
    return "sent", {"to": to}


@tool
@hg.hitl_node
def wipe(world: str) -> str:
    """Ask twice."""
    if approves("Wipe it?") and approves("Are you sure?"):
        World(world).work("wiped")
    return "done"


@tool
def query(world: str, sql: str) -> str:
    """Run a statement."""
    if interrupt(f"Allow {sql}?", response_schema=bool):
        World(world).work(sql)
    return "done"


def _tools(**options):
    return in_turn(ToolNode([mail, receipt, wipe, query], **options), state=MessagesState)


def _retried(subgraph):
    policy = RetryPolicy(initial_interval=0.01, jitter=False)
    return in_turn(lambda state: subgraph.invoke(state), retry_policy=policy)


_review, _retry = in_turn(ask_unless_safe), ToolRetryMiddleware(initial_delay=0, jitter=False)
_edit = in_turn(edit_unless_safe)
_handover = in_turn(lambda _: Command(graph=Command.PARENT, update={"is_approved": True}))
_chat_tools = ToolNode([query], messages_key="chat")

priced = in_turn(pay_the_price)
clocked = in_turn(pay_by_the_clock)
edited = in_turn(pay_as_edited)
skipping = in_turn(ask_unless_safe, run_if_approved)
skipping_parent = in_turn(review_unless_safe, run_if_approved)
skipping_edit = in_turn(edit_unless_safe, pay_the_last_amount)
skipping_edit_parent = in_turn(edit_in_a_subgraph_unless_safe, pay_the_last_amount)
tools = _tools()
retried_tools = _tools(wrap_tool_call=_retry.wrap_tool_call, awrap_tool_call=_retry.awrap_tool_call)
retried_node = in_turn(pay_the_price, retry_policy=RetryPolicy(initial_interval=0.01))
retried_subgraph = _retried(priced)
retried_two_steps = _retried(skipping)
retried_edit = _retried(edited)
retried_edit_in_two_steps = _retried(skipping_edit)
retried_by_hand = in_turn(ask_before_trying_again)
retried_in_a_loop = in_turn(try_in_a_loop)
picked = in_turn(pick_for_the_price)
handing_over = in_turn(hand_over_if_safe, run_if_approved)
chat_tools = in_turn(move_to_the_chat, _chat_tools, state=Chat)
nested_tools = in_turn(
    lambda _: {"messages": [("user", "Go on")]},
    in_turn(chat_tools, state=Chat),
    state=MessagesState,
)
