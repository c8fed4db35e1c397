"""A tool review in an unmodified LangChain graph gets the guarantees of a gated call."""

from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AfterValidator, SecretStr

import hgateway_sdk as hg
from tests.binding.test_replays import nth_card
from tests.graphs.watched import ScriptedModel
from tests.support.agents import THREAD, click, fill_in, script, tool_results
from tests.support.threads import Thread

APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}
ANY = {"name": "any", "when": "true", "decide": APPROVE}
REFUSED = "A company rule does not allow"
LOGIN = SecretStr("hunter2")


@tool
def push(branch: Annotated[str, AfterValidator(str.lower)], depth: int = 1, force: bool = True):
    """Push a branch."""
    return f"RAN {branch} {depth} {force}"


@tool
def shell(command: str, way_in: SecretStr = LOGIN):
    """Run a command."""
    return f"RAN {command}"


def refusing(when):
    return {"name": "never", "when": when, "decide": REJECT}


@pytest.fixture
def review(background):
    def start(name, args, config=True):
        middleware = HumanInTheLoopMiddleware({name: config})
        graph = create_agent(
            ScriptedModel(), [push, shell], middleware=[middleware], checkpointer=InMemorySaver()
        )

        async def run():
            (result,) = tool_results(await hg.arun(graph, script([name, args]), THREAD))
            return result

        return background(run())

    return start


@pytest.mark.parametrize(
    ("args", "when"),
    [
        ({"branch": "x"}, "has(values.force) && values.force"),
        ({"branch": "MAIN"}, 'values.branch == "main"'),
        ({"branch": "x", "depth": "20"}, "values.depth == 20"),
        ({"branch": "x", "dry_run": True}, "!has(values.dry_run)"),
    ],
)
async def test_rules_judge_what_the_tool_would_run_with(ruled, review, args, when):
    await ruled(refusing(when), ANY)

    assert REFUSED in await review("push", args)


@pytest.mark.slow
async def test_on_a_server_a_per_call_review_brings_its_schema(ruled, langgraph, client):
    agent = {"langgraph": {"url": langgraph.url}, "watch": {"every": "100ms"}}
    await ruled(refusing("values.amount == 20 && has(values.api_key)"), ANY, agent=agent)
    given = script(["pay", {"to": "Maya", "amount": "20"}])
    thread = await Thread.start(client, "watched_per_call", given)

    assert REFUSED in tool_results(await thread.result())[0]


async def test_rules_see_a_call(ruled, review):
    when = 'call.annotations.destructiveHint && call.session == "thread-1"'
    await ruled({"name": "calls", "when": when, "decide": APPROVE})

    assert await review("push", {"branch": "x"}) == "RAN x 1 True"


@pytest.mark.parametrize("command", ["echo [masked]", "echo password=hunter2hunter2"])
async def test_a_rule_reads_what_only_looks_masked_and_the_text_around_a_mask(
    ruled, review, command
):
    await ruled({"name": "echo", "when": 'values.command.startsWith("echo")', "decide": APPROVE})

    assert await review("shell", {"command": command}) == f"RAN {command}"


async def test_a_secret_default_stays_off_the_card(ruled, review, slack):
    await ruled()
    review("shell", {"command": "ls"})

    card = await nth_card(slack, 1)
    assert "way_in" in card.text and "hunter2" not in card.text


async def test_unmatched_can_deny_a_review(ruled, review):
    await ruled(agent={"calls": {"unmatched": "deny"}})

    assert REFUSED in await review("push", {"branch": "x"})


async def test_unmatched_never_allows_a_review(ruled, review, slack):
    await ruled(agent={"calls": {"unmatched": "allow"}})
    run = review("push", {"branch": "x"})

    await click(slack, "Run push?", "Approve")
    assert await run == "RAN x 1 True"


@pytest.mark.parametrize(
    ("edit", "problem"), [({"branch": "MAIN"}, "would take it as"), ({"depth": "1.5"}, "not take")]
)
async def test_an_edit_that_the_tool_would_not_run_as_written_is_asked_again(
    ruled, review, slack, edit, problem
):
    await ruled(refusing('values.branch == "main"'))
    run = review("push", {"branch": "x"})
    await fill_in(slack, "Run push?", "Edit…", edit)

    assert problem in (await nth_card(slack, 2)).text
    assert not run.done()


async def test_a_changed_description_gets_a_new_card(ruled, review, slack):
    await ruled()
    costs = iter(["40", "4000"])
    config = {"allowed_decisions": ["approve"], "description": lambda *_: f"Costs {next(costs)}"}
    run = review("push", {"branch": "x"}, config=config)
    await click(slack, "Costs 40", "Approve")

    assert "4000" in (await nth_card(slack, 2)).text
    assert not run.done()


async def test_an_approval_that_waits_for_its_batch_meets_a_new_rule(ruled, slack, background):
    gateway = await ruled()
    middleware = HumanInTheLoopMiddleware({"push": True, "shell": True})
    graph = create_agent(
        ScriptedModel(), [push, shell], middleware=[middleware], checkpointer=InMemorySaver()
    )
    given = script(["push", {"branch": "x"}], ["shell", {"command": "ls"}])
    run = background(hg.arun(graph, given, THREAD))
    await click(slack, "Run push?", "Approve")
    await slack.wait_for_message("#ops", "Run shell?")

    await gateway.stop()
    await ruled(refusing('key == "push"'))
    await click(slack, "Run shell?", "Approve")

    pushed, listed = tool_results(await run)
    assert REFUSED in pushed and listed == "RAN ls"
