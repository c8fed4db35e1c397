"""What the reviewer of a tool call sees, and what the model is told."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver

import hgateway_sdk as hg
from tests.graphs.watched import ScriptedModel, agent, pay
from tests.support.agents import THREAD, script, tool_results

REJECT = {"decision": "reject"}
PAY = script(["pay", {"to": "all-staff@example.com", "amount": 5, "api_key": "sk-live-12345"}])


def run(**options):
    return hg.arun(agent("batched", checkpointer=InMemorySaver()), PAY, THREAD, **options)


@pytest.mark.parametrize(("masking", "is_shown"), [("credentials", True), ("personal", False)])
async def test_only_credentials_are_masked(
    ruled, slack, background, monkeypatch, masking, is_shown
):
    if masking == "personal":
        monkeypatch.setenv("HGATEWAY_MASKING_ARGUMENTS", masking)
    await ruled()
    background(run())

    card = await slack.wait_for_message("#ops", "Run pay?")
    assert ("all-staff@example.com" in card.text, "sk-live-12345" in card.text) == (is_shown, False)


@pytest.mark.parametrize(
    ("effects", "told"),
    [
        ({"ttl": "100ms", "default_response": REJECT}, "Nobody answered"),
        ({"decide": REJECT}, "A company rule does not allow"),
    ],
)
async def test_the_model_is_told_who_said_no(ruled, effects, told):
    await ruled({"name": "guard", "when": "true", **effects})

    (result,) = tool_results(await run())
    assert told in result


async def test_a_long_argument_that_cannot_be_edited_hides_no_amount(ruled, slack, background):
    await ruled()
    given = script(["pay", {"to": "word " * 2000, "amount": 987654}])
    review = HumanInTheLoopMiddleware({"pay": {"allowed_decisions": ["approve", "reject"]}})
    graph = create_agent(ScriptedModel(), [pay], middleware=[review], checkpointer=InMemorySaver())
    background(hg.arun(graph, given, THREAD))

    assert "987654" in (await slack.wait_for_message("#ops", "Run pay?")).text
