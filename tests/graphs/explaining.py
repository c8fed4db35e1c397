"""Assistants that reply to approvers' questions."""

from typing import Any, TypedDict

from langgraph.graph import START, MessagesState, StateGraph


class Asked(TypedDict, total=False):
    question: str
    request: dict[str, Any]
    state: Any
    reply: str


def _graph(state, node):
    return StateGraph(state).add_node("reply", node).add_edge(START, "reply").compile()


def _plain(state):
    if state["question"] == "Fail?":
        raise ValueError("the secret is hunter2")
    return {"reply": f"{state['question']} {state['request']['hitl_key']} {state['state']}"}


def _chat(state):
    first, *_, last = (each.content for each in state["messages"])
    said = [{"type": "text", "text": f"{last} {'Allow first?' in first}"}]
    return {"messages": [{"role": "assistant", "content": said}]}


plain = _graph(Asked, _plain)
chat = _graph(MessagesState, _chat)
