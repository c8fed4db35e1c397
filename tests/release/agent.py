"""An agent that uses only what every release has. `agent.py NAME` runs one of its functions.

It prints the result as JSON, with the folder of the SDK that it ran on.
"""

import json
import operator
import signal
import sys
from pathlib import Path
from typing import Annotated, TypedDict

import hgateway_sdk as hg

SDK = str(Path(hg.__file__).parents[1])
THREAD = {"configurable": {"thread_id": "thread-1"}}


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]


@hg.hitl_node
def review(state):
    prompts = ["First?", "Second?"]
    return {"log": [hg.raise_approval("ship", each)["decision"] for each in prompts]}


def graph_of(*nodes, checkpointer=None):
    # Imported late, since `ask` is also run where there is no LangGraph.
    from langgraph.graph import START, StateGraph

    builder = StateGraph(Log)
    for node in nodes:
        builder.add_node(node).add_edge(START, node.__name__)
    return builder.compile(checkpointer)


def stored_graph(*nodes):
    import sqlite3

    from langgraph.checkpoint.sqlite import SqliteSaver

    connection = sqlite3.connect("threads.sqlite", check_same_thread=False)
    return graph_of(*nodes, checkpointer=SqliteSaver(connection))


def served_graph():
    @hg.hitl_node
    def ship(state):
        return {"log": [hg.raise_approval("ship", "Ship?", channels="#ops")["decision"], SDK]}

    return graph_of(ship)


def ask(**options):
    response = hg.ask("ship", hg.BinaryApprovalContent("Ship?"), channels="#ops", **options)
    resolution = hg.last_resolution()
    return [response, resolution.source, resolution.responders]


def ask_with_a_deadline():
    return ask(ttl_seconds=1, on_expiry="default-response", default_response={"decision": "reject"})


def ask_and_give_up():
    try:
        return ask(timeout=1)
    except hg.AnswerTimeout as error:
        return type(error).__name__


def run():
    return hg.run(stored_graph(review), {}, THREAD, channels="#ops")["log"]


def go_on():
    return hg.run(stored_graph(review), None, THREAD, channels="#ops")["log"]


def run_with_an_interrupt_that_returns():
    from langgraph.types import interrupt

    amounts = iter([10, 9000])

    def pay(state):
        amount = next(amounts, 10)
        return {"log": [[amount, interrupt(f"Pay {amount}?")]]}

    stated = {"approve": True, "reject": False}
    return hg.run(stored_graph(pay, review), {}, THREAD, channels="#ops", resume_with=stated)["log"]


def both_kinds_of_question():
    from langgraph.types import interrupt

    def pay(state):
        return {"log": [interrupt("Pay?")]}

    stated = {"approve": True, "reject": False}
    return stored_graph(pay, review), {"channels": "#ops", "resume_with": stated}


def start_work():
    graph, options = both_kinds_of_question()
    hg.Worker(graph, "releases", **options).start({}, "thread-1")


def work():
    graph, options = both_kinds_of_question()
    worker = hg.Worker(graph, "releases", **options)
    signal.signal(signal.SIGTERM, lambda *_: worker.stop())
    worker.serve()
    return graph.get_state(THREAD).values["log"]


if __name__ == "__main__":
    print(json.dumps({"sdk": SDK, "result": globals()[sys.argv[1]]()}))
