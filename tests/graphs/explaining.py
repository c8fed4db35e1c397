"""Assistants that reply to approvers' questions."""

from typing import Any, TypedDict

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, StateGraph


class Asked(TypedDict, total=False):
    question: str
    request: dict[str, Any]
    state: Any
    reply: str


def _plain(state):
    if state["question"] == "Fail?":
        raise ValueError("the secret is hunter2")
    return {"reply": f"{state['question']} {state['request']['hitl_key']} {state['state']}"}


class Echo(BaseChatModel):
    """Repeats the question, and says whether it was shown the request."""

    @property
    def _llm_type(self):
        return "echo"

    def _generate(self, messages, *_, **__):
        text = f"{messages[-1].content} {'Allow first?' in messages[0].content}"
        said = AIMessage([{"type": "text", "text": text}])
        return ChatResult(generations=[ChatGeneration(message=said)])


plain = StateGraph(Asked).add_node("reply", _plain).add_edge(START, "reply").compile()
chat = create_agent(Echo())
