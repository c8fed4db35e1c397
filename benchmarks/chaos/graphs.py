"""The graphs of a chaos run. Each appends `name=decision` to `log`, and `end` as it finishes.

Tools and refunds also have an effect outside the graph, which no checkpoint can take back.
"""

import json
import operator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import httpx
from langchain.agents.middleware import ToolRetryMiddleware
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
failed = set()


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


def take_effect(question, amount=None):
    with Path(question["effects"]).open("a") as file:
        file.write(json.dumps([question["name"], amount]) + "\n")


@hg.hitl_node
def refund(state):
    (question,) = state["questions"]
    name, amount = question["name"], hg.ModifiableField("amount", "Amount", 900, "number")
    answer = hg.raise_approval_with_edits(
        "refund",
        f"Allow {name}?",
        modifiable=[amount],
        channels=question["channel"],
        fallback={"ask": name},
    )
    if answer["decision"] == "approve":
        take_effect(question, answer.get("values", {}).get("amount", amount.value))
    return {"log": [f"{name}={answer['decision']}"]}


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
def act(question: dict, is_flaky: bool) -> str:
    """Do something that needs approval."""
    if (entry := with_sdk(question)).endswith("=approve"):
        if is_flaky and question["name"] not in failed:
            failed.add(question["name"])
            raise ConnectionError
        take_effect(question)
    return entry


def report(state):
    return {"log": [*(each.content for each in state["messages"][1:]), "end"]}


def with_tools(is_flaky):
    def call_tools(state):
        calls = [
            {"name": "act", "args": {"question": each, "is_flaky": is_flaky}, "id": each["name"]}
            for each in state["questions"]
        ]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    retry = ToolRetryMiddleware(initial_delay=0).awrap_tool_call if is_flaky else None
    steps = [("model", call_tools), ("tools", ToolNode([act], awrap_tool_call=retry))]
    builder = StateGraph(State).add_sequence([*steps, ("end", report)])
    return builder.add_edge(START, "model").compile()


one = side_by_side(sdk(0))
two = side_by_side(sdk(0, 1))
branches = side_by_side(sdk(0), sdk(1, 2))
bare_two = side_by_side(bare(0, 1))
bare_branches = side_by_side(bare(0), bare(1))
edited = side_by_side(refund)
tools = with_tools(is_flaky=False)
retried_tools = with_tools(is_flaky=True)
