"""A graph for a LangGraph server. It asks #ops before it ships; the gateway resumes it."""

from typing import TypedDict

from langgraph.graph import START, StateGraph

import hgateway_sdk as hg


class Release(TypedDict, total=False):
    build: int
    shipped: bool


@hg.hitl_node
def review(state: Release) -> Release:
    answer = hg.raise_interrupt(
        "ship-build",
        hg.BinaryApprovalContent(prompt=f"Ship build {state['build']}?"),
        features=hg.RunFeatures(routing=hg.Routing(primary=hg.Recipients(channels=["#ops"]))),
        fallback={"decision": "reject"},
    )
    return {"shipped": answer["decision"] == "approve"}


graph = StateGraph(Release).add_node(review).add_edge(START, "review").compile()
