"""`run` and `arun` on the real NeoGraph engine."""

import asyncio
import subprocess
import sys
import uuid
from itertools import pairwise

import pytest

import hgateway_sdk as hg
from hgateway_sdk import neograph
from tests.support.agents import click, fill_in, shows

ng = pytest.importorskip("neograph_engine")


class Node(ng.GraphNode):
    def __init__(self, name, body):
        super().__init__()
        self.name, self.body = name, body

    def get_name(self):
        return self.name

    def run(self, input):
        return [ng.ChannelWrite(self.name, self.body(input))]


def engine(*paths, store=True, definition=None, **bodies):
    """Each path names nodes in a row. A node writes what its body returns to its own channel."""
    kind = uuid.uuid4().hex
    ng.NodeFactory.register_type(kind, lambda name, config, context: Node(name, bodies[name]))
    stops = [["__start__", *path.split(), "__end__"] for path in paths]
    definition = {
        "name": "test",
        "channels": {name: {"reducer": "overwrite"} for name in bodies},
        "nodes": {name: {"type": kind} for name in bodies},
        "edges": [{"from": a, "to": b} for each in stops for a, b in pairwise(each)],
        **(definition or {}),
    }
    store = ng.InMemoryCheckpointStore() if store else None
    return ng.GraphEngine.compile(definition, ng.NodeContext(), store, stderr_notices=False)


def approval(reason, value=None):
    def body(input):
        if input.ctx.resume_value is None:
            raise ng.NodeInterrupt(value, reason=reason)
        return input.ctx.resume_value

    return body


def thread():
    return ng.RunConfig(thread_id="thread-1")


def values(result):
    return {name: each["value"] for name, each in result.output["channels"].items()}


async def test_a_node_interrupt_is_a_card_whose_answer_only_that_node_gets(slack, drive):
    shell = approval("This needs approval", {"cmd": "rm -r build", "password": "hunter2"})
    graph = engine("shell later", shell=shell, later=lambda input: [input.ctx.resume_value])
    run = drive(graph, thread())
    card = await click(slack, "This needs approval", "Approve")

    assert values(await run) == {"shell": {"approved": True}, "later": [None]}
    assert "rm -r build" in card.text
    assert "shell" in card.text
    assert "hunter2" not in card.text


async def test_a_second_run_on_the_same_thread_asks_again(slack, drive):
    graph = engine("shell", shell=approval("Run it?"))
    for count, (button, approved) in enumerate([("Approve", True), ("Reject", False)], 1):
        run = drive(graph, thread())
        await slack.until(lambda n=count: len(slack.messages("#ops")) == n, 10, what="a new card")
        await click(slack, "Run it?", button)
        assert values(await run) == {"shell": {"approved": approved}}


async def test_a_node_that_raises_again_after_its_answer_is_asked_again(slack, drive):
    def insist(input):
        if not (input.ctx.resume_value or {}).get("approved"):
            raise ng.NodeInterrupt("Please?")
        return "thanks"

    run = drive(engine("insist", insist=insist), thread())
    await click(slack, "Please?", "Reject")
    await slack.until(lambda: len(slack.messages("#ops")) == 2, 10, what="a second card")
    await click(slack, "Please?", "Approve")

    assert values(await run) == {"insist": "thanks"}


async def test_parallel_nodes_are_answered_in_any_order(slack, drive):
    run = drive(engine("left", "right", left=approval("Left?"), right=approval("Right?")), thread())
    await shows(slack, await click(slack, "Right?", "Reject"), "The agent has resumed")
    await click(slack, "Left?", "Approve")

    assert values(await run) == {"left": {"approved": True}, "right": {"approved": False}}
    assert len(slack.messages("#ops")) == 2


async def test_one_node_can_ask_several_typed_questions_with_features_of_their_own(slack, drive):
    def plan(input):
        regions = hg.SingleDecisionContent("Where?", [hg.Choice("eu", "EU"), hg.Choice("us", "US")])
        only_ana = hg.Approvers(users=[slack.person("ana").id])
        where = neograph.raise_interrupt(
            input, "where", regions, channels="#ops", approvers=only_ana
        )
        why = neograph.raise_interrupt(
            input, "why", hg.FreetextContextContent("Why?"), channels="ops"
        )
        return [where, why, hg.last_resolution().source]

    run = drive(engine("plan", plan=plan), thread(), channels="#general")
    await click(slack, "Where?", "US")
    await fill_in(slack, "Why?", "Answer…", {"Answer": "Latency"})

    assert values(await run) == {"plan": [{"selected": "us"}, {"value": "Latency"}, "human"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"store": False}, "checkpoint store"),
        ({"definition": {"interrupt_before": ["shell"]}}, "breakpoint"),
    ],
)
async def test_a_pause_that_no_answer_could_decide_raises(slack, drive, options, cause):
    with pytest.raises(hg.NotAsked, match=cause):
        await drive(engine("shell", shell=approval("Run it?"), **options), thread())
    assert not slack.messages("#ops")


def test_importing_the_sdk_loads_no_framework():
    code = "import sys, hgateway_sdk, hgateway_sdk.neograph; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith(("langgraph", "langchain", "neograph"))]


async def test_a_reason_that_starts_like_json_is_shown(gateway, slack):
    node = approval("[PROD] drops the orders table", {"cmd": "migrate"})
    run = asyncio.create_task(hg.arun(engine("a", a=node), thread(), channels="#ops"))

    card = await click(slack, "migrate", "Approve")

    assert "[PROD] drops the orders table" in card.text
    await run
