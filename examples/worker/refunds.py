"""`start ORDER AMOUNT` asks and exits. `serve` pays or declines as the answers arrive."""

import signal
import sys
from typing import TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

import hgateway_sdk as hg


class Refund(TypedDict, total=False):
    order: str
    amount: int
    approved: bool


@hg.hitl_node
def review(state: Refund):
    answer = hg.raise_approval("refund", f"Refund {state['amount']} on {state['order']}?")
    return {"approved": answer["decision"] == "approve"}


def settle(state: Refund):
    print("Paid" if state["approved"] else "Declined", state["order"], flush=True)


builder = StateGraph(Refund).add_sequence([review, settle]).add_edge(START, "review")

with SqliteSaver.from_conn_string("refunds.sqlite") as checkpointer:
    worker = hg.Worker(builder.compile(checkpointer), "refunds", channels="#ops")
    match sys.argv[1:]:
        case ["start", order, amount]:
            worker.start({"order": order, "amount": int(amount)}, thread_id=order)
        case ["serve"]:
            signal.signal(signal.SIGTERM, lambda *_: worker.stop())
            worker.serve()
        case _:
            sys.exit(__doc__)
