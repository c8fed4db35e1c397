"""A gateway that records, and small real graphs to ask it from."""

import json
import operator
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

import hgateway_sdk as hg
from hgateway_sdk._wire import Envelope, Question, Registration, content_digest

API_KEY = "agent-key-for-tests"
APPROVE = {"decision": "approve"}
REJECT = {"decision": "reject"}
THREAD = {"configurable": {"thread_id": "thread-1"}}
SAMPLES = [
    json.loads(line)
    for line in (Path(__file__).parents[2] / "data/wire-samples.jsonl").read_text().splitlines()
]


class RecordingGateway:
    """Reads each body with the gateway's own model, and gives one id to each question."""

    def __init__(self) -> None:
        self.calls: list[dict[str, Any]] = []
        self.requests: dict[str, dict[str, Any]] = {}
        self.failure: Exception | hg.Ack | None = None
        self._ids: dict[Question, str] = {}
        self._changed = threading.Condition()

    def register(self, wire: dict[str, Any], *, agent_api_key: str) -> hg.Ack:
        with self._changed:
            self.calls.append(wire)
            if isinstance(self.failure, Exception):
                raise self.failure
            if self.failure:
                return self.failure
            question = Registration.model_validate_json(json.dumps(wire, allow_nan=False)).question
            request_id = self._ids.setdefault(question, f"request-{len(self._ids) + 1}")
            self.requests.setdefault(request_id, wire)
            self._changed.notify_all()
        return hg.Ack(True, request_id, "raised")

    def wait_for(self, count: int) -> None:
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.requests) >= count, timeout=30)

    @property
    def prompts(self) -> list[str]:
        return [wire["content"]["prompt"] for wire in self.requests.values()]

    def id_of(self, prompt: str) -> str:
        return list(self.requests)[self.prompts.index(prompt)]

    def envelope(self, prompt: str, response: dict[str, Any], **resolution: Any) -> dict[str, Any]:
        wire = self.requests[self.id_of(prompt)]
        return Envelope(
            hitl_instance_id=self.id_of(prompt),
            question=Registration.model_validate(wire).question,
            response=response,
            resolution=hg.Resolution(**{"source": "human", **resolution}),
            content_digest=content_digest(wire["content"]),
        ).model_dump(mode="json")

    def answer(self, paused: dict[str, Any], prompt: str, response: Any, **resolution: Any) -> Any:
        """The command that resumes the interrupt showing this question's marker."""
        (interrupt,) = (
            each
            for each in paused["__interrupt__"]
            if each.value["hitl_instance_id"] == self.id_of(prompt)
        )
        return Command(resume={interrupt.id: self.envelope(prompt, response, **resolution)})


class Log(TypedDict, total=False):
    log: Annotated[list[Any], operator.add]
    data: Any


def graph_of(*nodes: Callable[..., Any], state: type = Log, checkpointer: Any = ...) -> Any:
    """A graph that runs its nodes side by side."""
    builder = StateGraph(state)
    for node in nodes:
        builder.add_node(node).add_edge(START, node.__name__)
    return builder.compile(InMemorySaver() if checkpointer is ... else checkpointer)


def tool_graph(*tools: Any) -> Any:
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    return builder.add_edge(START, "tools").compile(InMemorySaver())


def tool_calls(name: str, *arguments: dict[str, Any]) -> dict[str, Any]:
    calls = [{"name": name, "args": args, "id": f"call-{n}"} for n, args in enumerate(arguments)]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def shown(paused: dict[str, Any]) -> Any:
    (interrupt,) = paused["__interrupt__"]
    return interrupt.value


def decide(prompt: str, key: str = "ship", **options: Any) -> str:
    return hg.raise_approval(key, prompt, **options)["decision"]


@hg.hitl_node
def review(state):
    return {"log": [decide("Ship?")]}


@hg.hitl_node
async def async_review(state):
    return {"log": [decide("Ship?")]}
