"""`run` and `arun` with interrupts that were raised without the SDK."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

import hgateway_sdk as hg
from tests.graphs.watched import agent
from tests.support.agents import (
    asks,
    click,
    fill_in,
    in_turn,
    script,
    shows,
    side_by_side,
    tool_results,
)

YES_OR_NO = {"approve": True, "reject": False}


def plainly(*prompts):
    return lambda state: {"log": [interrupt(each) for each in prompts]}


async def test_an_unknown_shape_raises_and_nobody_is_asked(slack, drive):
    with pytest.raises(hg.NotAsked, match=r"'step0'.*resume_with"):
        await drive(in_turn(plainly("Ship?")), {})
    assert not slack.messages("#ops")


async def test_stated_values_answer_each_interrupt_of_a_subgraph_in_turn(slack, drive):
    inner = in_turn(plainly("First?", "Second?"), checkpointer=None)
    run = drive(in_turn(inner), {}, resume_with=YES_OR_NO)
    await click(slack, "First?", "Approve")
    await click(slack, "Second?", "Reject")

    assert await run == {"log": [True, False]}


async def test_an_approval_never_applies_to_arguments_that_changed_since(slack, drive):
    amounts = iter([10])

    def pay(state):
        amount = next(amounts, 9000)
        return {"log": [(amount, interrupt(f"Pay {amount}?"))]}

    run = drive(side_by_side(pay, asks("Sibling?")), {}, resume_with=YES_OR_NO)
    stale = await slack.wait_for_message("#ops", "Pay 10?")
    await click(slack, "Sibling?", "Approve")
    await shows(slack, stale, "the thread has moved on")
    await click(slack, "Pay 9000?", "Reject")

    assert (await run)["log"][0] == (9000, False)


async def test_the_tasks_of_an_entrypoint_are_each_asked(slack, drive):
    @task
    def check(name):
        return interrupt(f"Keep {name}?")

    @entrypoint(checkpointer=InMemorySaver())
    def tidy(names):
        return [check(name).result() for name in names]

    run = drive(tidy, ["logs", "cache"], resume_with=YES_OR_NO)
    await click(slack, "Keep logs?", "Approve")
    await click(slack, "Keep cache?", "Reject")

    assert await run == [True, False]


async def test_an_edit_that_the_tools_schema_refuses_is_asked_again(slack, drive):
    graph = agent("per_call", checkpointer=InMemorySaver())
    run = drive(graph, script(("pay", {"to": "acme", "amount": 900})))
    await fill_in(slack, "Run pay?", "Edit…", {"amount": "1.5"})
    await fill_in(slack, "whole number", "Edit…", {"amount": "2"})

    assert "RAN pay acme 2" in tool_results(await run)[0]


async def test_a_follow_up_does_not_inherit_a_default_that_is_no_answer_to_it(slack, drive):
    ttl = {"ttl_seconds": 600, "on_expiry": "default-response"}
    graph = agent("batched", checkpointer=InMemorySaver())
    input = script(("pay", {"to": "acme", "amount": 900}))
    run = drive(graph, input, default_response={"decision": "reject"}, **ttl)
    await click(slack, "Run pay?", "Respond")
    await fill_in(slack, "Respond in place of pay", "Answer…", {"Response": "No"})

    assert tool_results(await run) == ["No"]
