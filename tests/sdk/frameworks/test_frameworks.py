"""What the adapters for Pydantic AI and the OpenAI Agents SDK both promise."""

import asyncio
import subprocess
import sys
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import Field

from hgateway_sdk.testing import ALLOW, DENY, TIMEOUT, scripted_answers
from tests.sdk.frameworks.frameworks import OpenAIAgents, PydanticAI
from tests.sdk.langgraph.test_graphs import cards
from tests.support.agents import click, fill_in, shows
from tests.support.callers import allow, deny

pytestmark = pytest.mark.slow

SMALL = allow("values.amount < 10")
COLLECTABLE = "Waiting for the agent"


@pytest.fixture
def paid():
    return []


@pytest.fixture(params=[PydanticAI, OpenAIAgents])
def agent(request, paid):
    def refund(amount: Annotated[int, Field(lt=5000)] = 900, api_key: str = "") -> str:
        """Refund an order."""
        if amount == 13:
            raise RuntimeError("the bank is down")
        paid.append((amount, api_key) if api_key else amount)
        return f"receipt {amount}"

    return lambda *turns, **options: request.param([refund], *turns, **options)


def refunds(*amounts):
    return [("refund", {"amount": amount}) for amount in amounts]


async def test_parallel_calls_get_their_cards_together_and_the_model_is_told(
    agent, start, slack, paid, background
):
    await start(SMALL, deny("values.amount == 666"))
    agent = agent([*refunds(1, 666, 77), ("refund", {})])
    running = background(agent.run())
    await cards(slack, 2)
    edited = await fill_in(slack, "amount: 900", "Edit…", {"amount": "800"})
    await shows(slack, edited, "receipt 800")
    reason = {"Decision": "Reject", "Reason": "No"}
    await fill_in(slack, "amount: 77", "Answer with a reason…", reason)
    await running
    assert paid == [1, 800]
    assert agent.told == [
        "receipt 1",
        "A company rule (never) does not allow this call, so it was not run.",
        "Ana rejected this call, so it was not run. Their reason: No",
        "Ana changed the arguments before this call ran: amount from 900 to 800.\n\nreceipt 800",
    ]
    assert "Refund an order." in edited.text


async def test_the_model_is_told_that_nobody_answered(agent, paid):
    agent = agent(refunds(50))
    with scripted_answers({"refund": TIMEOUT}):
        await agent.run()
    assert (paid, agent.told[0][:15]) == ([], "Nobody answered")


async def test_an_edit_that_the_tool_does_not_accept_runs_nothing(
    agent, start, slack, paid, background
):
    await start()
    agent = agent(refunds(50))
    running = background(agent.run())
    card = await fill_in(slack, "amount: 50", "Edit…", {"amount": "9000"})
    await running
    await shows(slack, card, "Failed")
    assert paid == []
    assert "a person's edit is not valid (amount: " in agent.told[0]


async def test_a_failure_is_reported(agent, start, slack, background):
    await start()
    running = background(agent(refunds(13)).run())
    card = await click(slack, "amount: 13", "Approve")
    await asyncio.gather(running, return_exceptions=True)
    await shows(slack, card, "RuntimeError: the bank is down")
    assert "Failed" in card.text


async def test_a_credential_reaches_the_tool_and_no_card(agent, paid):
    agent = agent([("refund", {"amount": 50, "api_key": "hunter2hunter2"})])
    with scripted_answers({"refund": {**ALLOW, "values": {"amount": 40}}}) as asked:
        await agent.run()
    assert paid == [(40, "hunter2hunter2")]
    assert "hunter2" not in str(asked[0].values)


async def test_features_reach_the_question(agent):
    with scripted_answers({"refund": DENY}) as asked:
        await agent(refunds(50), channels="#finance").run()
    assert list(asked[0].features.routing.primary.channels) == ["#finance"]


@pytest.mark.parametrize("pause", [False, True])
async def test_with_no_gateway_nothing_runs(agent, start, paid, pause):
    await (await start(SMALL)).gateway.stop()
    agent = agent(refunds(1), pause=pause)
    assert await agent.run() is None
    assert paid == []
    assert "could not be checked for approval" in agent.told[0]


@pytest.mark.parametrize("pause", [False, True])
async def test_calls_that_look_alike_each_get_an_answer_of_their_own(
    agent, start, slack, paid, background, pause
):
    await start()
    agent, answered = agent(refunds(50), refunds(50), pause=pause), 0
    for buttons in [("Approve", "Reject"), ("Approve", "Approve")]:
        running = background(agent.run())
        for button in buttons:
            saved = await running if pause else None
            await slack.person("ana").click(card := (await cards(slack, answered + 1))[-1], button)
            await shows(slack, card, f"{button} · ")
            answered += 1
            running = background(agent.run(saved)) if pause else running
        assert await running is None
    assert (paid, agent.told) == ([50] * 3, ["receipt 50"] * 2)


async def test_a_paused_run_that_is_resumed_twice_runs_the_tool_once(agent, start, slack, paid):
    await start(SMALL)
    again = agent(refunds(1, 50, 60), pause=True)
    first = await agent(refunds(1, 50, 60), pause=True).run()
    await cards(slack, 2)
    assert (saved := await again.run(first)) and paid == [1]

    await shows(slack, await click(slack, "amount: 50", "Approve"), COLLECTABLE)
    assert (saved := await again.run(saved)) and paid == [1, 50]

    card = await fill_in(slack, "amount: 60", "Edit…", {"amount": "70"})
    await shows(slack, card, COLLECTABLE)
    assert await asyncio.gather(again.run(saved), again.run(saved)) == [None, None]
    assert await again.run(first) is None
    assert (paid, len(slack.messages("#ops"))) == ([1, 50, 70], 2)
    assert "has run already" in again.told[1] and "receipt 50" in again.told[1]


async def test_a_run_stays_paused_through_an_outage(agent, start, slack, paid):
    call = await start()
    agent = agent(refunds(50), pause=True)
    saved = await agent.run()
    await shows(slack, await click(slack, "amount: 50", "Approve"), COLLECTABLE)
    await call.gateway.stop()
    assert (saved := await agent.run(saved)) and paid == []
    await start()
    assert await agent.run(saved) is None
    assert paid == [50]


@pytest.mark.parametrize("holder", [dict, SimpleNamespace])
async def test_only_the_state_that_is_named_is_sent(agent, start, paid, holder):
    await start(deny("has(state.patient)"), allow("has(state.plan)"), unmatched="deny")
    context = holder(plan="gold", patient="Ann")
    await agent(refunds(1)).run(context=context)
    await agent(refunds(2), state=["plan", "absent"]).run(context=context)
    await agent(refunds(3), state=["plan", "patient"]).run(context=context)
    assert paid == [2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("adapter", "module", "name"),
    [
        ("langchain", "langgraph.prebuilt.tool_node", "ToolNode._execute_tool_async"),
        ("pydantic_ai", "pydantic_ai._output", "execute_choice_action"),
        ("openai_agents", "agents.run_internal.guardrails", "_input_guardrail_tool_gate"),
    ],
)
def test_a_version_that_lacks_a_hook_is_refused_at_the_start(adapter, module, name):
    code = f"import {module} as m; del m.{name}; import hgateway_sdk.{adapter}"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    last = error.splitlines()[-1]
    assert "cannot be gated" in last
    assert name.rpartition(".")[2] in last
