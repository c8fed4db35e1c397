"""Graphs whose state is updated while they wait. `pay` must never run unless it is approved."""

import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import hgateway_sdk as hg


class Payment(TypedDict, total=False):
    amount: int
    is_plain: bool
    log: Annotated[list, operator.add]


@hg.hitl_node
def review(state):
    prompt = f"Pay {state['amount']}?"
    if not state["amount"]:
        return {"log": ["unasked"]}
    if state.get("is_plain"):
        return {"log": ["approve" if interrupt(prompt) else "reject"]}
    return {"log": [hg.raise_approval("pay", prompt, channels="#ops")["decision"]]}


def pay(state):
    return {"log": [f"pay {state['amount']}"]}


def mail(state):
    return {"log": ["mail"]}


@hg.hitl_node
def refund(state):
    if state.get("is_plain"):
        return {"log": ["refund" if interrupt("Refund it?") else "keep"]}
    return {"log": [hg.raise_approval("refund", "Refund it?", channels="#ops")["decision"]]}


def payment(**options):
    builder = StateGraph(Payment).add_sequence([review, pay]).add_node(refund)
    return builder.add_edge(START, "review").compile(**options)


def with_a_sibling(**options):
    builder = StateGraph(Payment).add_node(review).add_node(mail)
    return builder.add_edge(START, "review").add_edge(START, "mail").compile(**options)


def in_a_subgraph(**options):
    builder = StateGraph(Payment).add_node("inner", payment())
    return builder.add_edge(START, "inner").compile(**options)


alone, sibling, nested = payment(), with_a_sibling(), in_a_subgraph()
