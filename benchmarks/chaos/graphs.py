"""The graphs of a chaos run. Each appends `name=decision` to `log`, and `end` as it finishes."""

import operator
from contextlib import suppress
from typing import Annotated, Any

import httpx
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.config import get_config
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt

import hgateway_sdk as hg
from hgateway_sdk.config import load_settings

settings = load_settings()
http = httpx.Client(headers={"Authorization": f"Bearer {settings.agent_api_key}"}, timeout=3)


class State(MessagesState):
    questions: list[dict[str, Any]]
    log: Annotated[list[str], operator.add]


def with_sdk(question):
    name, ttl = question["name"], question["ttl"]
    choices = [hg.Choice(key, key.title()) for key in question["choices"]]
    features = hg.RunFeatures(
        routing=hg.Routing(hg.Recipients(channels=[question["channel"]])),
        ttl=ttl and hg.Ttl(ttl, hg.OnExpiry.DEFAULT_RESPONSE, {"decision": question["default"]}),
        approvers=hg.Approvers(required=2) if question["required"] == 2 else None,
    )
    content = hg.BinaryApprovalContent(f"Allow {name}?", choices)
    answer = hg.raise_interrupt("allow", content, features, fallback={"ask": name})
    return f"{name}={answer['decision']}"


def with_bare_values(question):
    """An existing client: it registers on every replay, and takes any resume value as it is."""
    name, where = question["name"], get_config()["configurable"]
    features = {"routing": {"primary": {"channels": [question["channel"]], "users": []}}}
    if question["ttl"]:
        features["ttl"] = {
            "seconds": question["ttl"],
            "on_expiry": "default-response",
            "default_response": {"decision": question["default"]},
        }
    body = {
        "spec_version": "1.1",
        "hitl_key": name,
        "content": {
            "type": "approval",
            "sub_type": "binary",
            "prompt": f"Allow {name}?",
            "choices": [{"key": key, "label": key.title()} for key in question["choices"]],
        },
        "runtime": {key: where[key] for key in ("thread_id", "run_id", "checkpoint_ns")},
        "features": features,
    }
    shown = {"ask": name, "bare": True}
    with suppress(httpx.HTTPError):
        reply = http.post(settings.url + settings.register_endpoint, json=body).raise_for_status()
        shown = {"__hgateway_owned__": True, "hitl_instance_id": reply.json()["hitl_instance_id"]}
    return f"{name}={interrupt(shown)['decision']}"


def bare(*indexes):
    return lambda state: {"log": [with_bare_values(state["questions"][i]) for i in indexes]}


def sdk(*indexes):
    return hg.hitl_node(lambda state: {"log": [with_sdk(state["questions"][i]) for i in indexes]})


def side_by_side(*nodes):
    builder, names = StateGraph(State), [f"ask{index}" for index in range(len(nodes))]
    for name, node in zip(names, nodes, strict=True):
        builder.add_node(name, node).add_edge(START, name)
    return builder.add_node("end", lambda _: {"log": ["end"]}).add_edge(names, "end").compile()


@tool
@hg.hitl_node
def act(question: dict) -> str:
    """Do something that needs approval."""
    return with_sdk(question)


def call_tools(state):
    calls = [{"name": "act", "args": {"question": q}, "id": q["name"]} for q in state["questions"]]
    return {"messages": [AIMessage("", tool_calls=calls)]}


def report(state):
    return {"log": [*(each.content for each in state["messages"][1:]), "end"]}


one = side_by_side(sdk(0))
two = side_by_side(sdk(0, 1))
branches = side_by_side(sdk(0), sdk(1, 2))
bare_two = side_by_side(bare(0, 1))
bare_branches = side_by_side(bare(0), bare(1))
tools = (
    StateGraph(State)
    .add_sequence([("model", call_tools), ("tools", ToolNode([act])), ("end", report)])
    .add_edge(START, "model")
    .compile()
)
