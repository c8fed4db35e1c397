"""The SDK as a user calls it. This file is type-checked, never run.

Strict mypy reports an `ignore` that is not needed, so each one asserts that its line is refused.
"""

from typing import Any, Literal, TypedDict, assert_type

import agents
import pydantic_ai
from langchain_core.tools import BaseTool, tool
from langgraph.graph import StateGraph

import hgateway_sdk as hg
from hgateway_sdk.openai_agents import gated
from hgateway_sdk.pydantic_ai import Gate
from hgateway_sdk.testing import TIMEOUT, Asked, Resolved, scripted_answers

options = [hg.Choice("us", "US"), hg.Choice("eu", "EU")]
fields = [hg.FormField("boxes", "Boxes", hg.FieldType.NUMBER)]
args = [hg.ToolArg("limit", "Limit", 10, hg.FieldType.NUMBER)]
ask = hg.raise_interrupt


def each_content_type_gives_its_response() -> None:
    assert_type(ask("k", hg.BinaryApprovalContent("?")), hg.BinaryApprovalResponse)
    assert_type(ask("k", hg.ModifyApprovalContent("?")), hg.ModifyApprovalResponse)
    assert_type(ask("k", hg.SingleDecisionContent("?", options)), hg.SingleDecisionResponse)
    assert_type(ask("k", hg.MultiDecisionContent("?", options)), hg.MultiDecisionResponse)
    assert_type(ask("k", hg.RankDecisionContent("?", options)), hg.RankDecisionResponse)
    assert_type(ask("k", hg.FreetextContextContent("?")), hg.FreetextContextResponse)
    assert_type(ask("k", hg.FormContextContent("?", fields)), hg.FormContextResponse)
    assert_type(ask("k", hg.ConfirmContextContent("?")), hg.ConfirmContextResponse)
    assert_type(ask("k", hg.ContentEditContent("?")), hg.ContentEditResponse)
    assert_type(ask("k", hg.ToolArgsEditContent("?", "t", args)), hg.ToolArgsEditResponse)
    assert_type(hg.init().raise_interrupt("k", hg.ContentEditContent("?")), hg.ContentEditResponse)


def each_helper_gives_its_response() -> None:
    assert_type(hg.raise_approval("k", "?"), hg.BinaryApprovalResponse)
    assert_type(hg.raise_approval_with_edits("k", "?"), hg.ModifyApprovalResponse)
    assert_type(hg.raise_pick_one_option("k", "?", options=options), hg.SingleDecisionResponse)
    assert_type(hg.raise_pick_multiple_options("k", "?", options=options), hg.MultiDecisionResponse)
    assert_type(hg.raise_ranking_options("k", "?", options=options), hg.RankDecisionResponse)
    assert_type(hg.raise_req_for_context("k", "?"), hg.FreetextContextResponse)
    assert_type(hg.raise_form_fill("k", "?", fields=fields), hg.FormContextResponse)
    assert_type(hg.raise_confirm_context("k", "?"), hg.ConfirmContextResponse)
    assert_type(hg.raise_draft("k", "?"), hg.ContentEditResponse)
    assert_type(
        hg.raise_tool_args_edit("k", "?", tool_name="t", args=args), hg.ToolArgsEditResponse
    )
    assert_type(hg.last_resolution(), hg.Resolution)


def features_and_responses_are_checked() -> None:
    hg.raise_approval("k", "?", channels="#ops", users=["a@x.co"], ttl_seconds=hg.CLEAR_FEATURE)
    hg.raise_approval("k", "?", channel="#ops")  # type: ignore[call-arg]
    hg.raise_approval("k", "?", ttl_seconds="60")  # type: ignore[arg-type]
    hg.raise_approval("k", "?")["selected"]  # type: ignore[typeddict-item]


class State(TypedDict):
    build: int


@hg.hitl_node
def plain(state: State) -> State:
    return state


@hg.hitl_node(channels="#ops")
async def configured(state: State, *, retries: int = 1) -> State:
    return state


class Reviewer:
    @hg.hitl_node
    def review(self, state: State) -> int:
        return state["build"]


@hg.hitl_node
@tool
def pay(to: str) -> str:
    """Pay someone."""
    return to


async def hitl_node_keeps_signatures() -> None:
    assert_type(plain({"build": 1}), State)
    assert_type(await configured({"build": 1}, retries=2), State)
    assert_type(Reviewer().review({"build": 1}), int)
    assert_type(pay, BaseTool)
    plain("build")  # type: ignore[arg-type]
    StateGraph(State).add_node(plain).add_node(configured)


@hg.guard
def refund(order: str, amount: float = 0) -> int:
    return 1


@hg.guard(name="drop", ignore=["connection"], channels="#ops")
async def drop_table(connection: object, *, table: str) -> bool:
    return True


async def guard_keeps_signatures() -> None:
    assert_type(refund("A-412", amount=5), int)
    assert_type(await drop_table(None, table="orders"), bool)
    refund(412)  # type: ignore[arg-type]
    await drop_table(None)  # type: ignore[call-arg]
    hg.guard(channel="#ops")  # type: ignore[call-overload]


async def a_gate_gives_a_verdict() -> None:
    verdict = hg.gate("refund", {"amount": 5}, timeout=0, channels="#ops")
    assert_type(await hg.agate("refund", {}, call_id="1"), hg.Verdict)
    assert_type(verdict.verdict, Literal["allow", "deny", "pending"])
    assert_type(verdict.args, dict[str, Any])
    assert_type(verdict.reason, str | None)
    hg.gate("refund", {}, channel="#ops")  # type: ignore[call-arg]


def adapters_keep_their_frameworks_types() -> None:
    assert_type(gated(agents.Agent[int]("support"), channels="#ops"), agents.Agent[int])
    pydantic_ai.Agent(deps_type=int, capabilities=[Gate(pause=True, channels="#ops")])
    Gate(channel="#ops")  # type: ignore[call-arg]


def a_script_takes_every_kind_of_answer() -> None:
    with scripted_answers(
        {
            "one": {"decision": "approve"},
            "many": [TIMEOUT, Resolved({"confirmed": True}, comment="Checked")],
            "echo": lambda asked: {"value": asked.content.prompt},
        }
    ) as asked:
        assert_type(asked, list[Asked])


async def explain(question: str, request: hg.QuestionedRequest) -> str:
    return f"{request.hitl_key}: {question}"


def replies_to_questions() -> None:
    hg.gate("refund", {}, explain=explain)
    hg.gate("refund", {}, explain=lambda question: question.upper())
