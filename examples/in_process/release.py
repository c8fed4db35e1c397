"""One graph with both kinds of question: the SDK's, and a plain `interrupt()`."""

from typing import Literal, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

import hgateway_sdk as hg


class Release(TypedDict, total=False):
    build: int
    approved: bool
    region: str


@hg.hitl_node
def review(state: Release):
    answer = hg.raise_approval("ship", f"Ship build {state['build']}?")
    return {"approved": answer["decision"] == "approve"}


def pick_region(state: Release):
    return {"region": interrupt("Which region goes first?", response_schema=Literal["eu", "us"])}


graph = (
    StateGraph(Release)
    .add_node(review)
    .add_node(pick_region)
    .add_edge(START, "review")
    .add_conditional_edges("review", lambda state: "pick_region" if state["approved"] else END)
    .compile(checkpointer=InMemorySaver())
)

if __name__ == "__main__":
    print(hg.run(graph, {"build": 412}, channels="#ops"))
