"""Small graphs, and a person's side of a card."""

import asyncio
import json
import operator
import sys
from contextlib import asynccontextmanager, suppress
from typing import Annotated, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

import hgateway_sdk as hg

THREAD = {"configurable": {"thread_id": "thread-1"}}


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]


def in_turn(*nodes, **options):
    builder = StateGraph(Log).add_sequence([(f"step{n}", node) for n, node in enumerate(nodes)])
    return builder.add_edge(START, "step0").compile(**{"checkpointer": InMemorySaver(), **options})


def side_by_side(*nodes):
    builder = StateGraph(Log)
    for n, node in enumerate(nodes):
        builder.add_node(f"branch{n}", node).add_edge(START, f"branch{n}")
    return builder.compile(checkpointer=InMemorySaver())


def asks(*prompts, **options):
    """A node that asks for each approval in turn, and logs the decisions."""

    @hg.hitl_node
    def node(state):
        answers = [hg.raise_approval("ship", each, **options)["decision"] for each in prompts]
        return {"log": [f"{each} {answer}" for each, answer in zip(prompts, answers, strict=True)]}

    return node


async def click(slack, text, button):
    card = await slack.wait_for_message("#ops", text, within=60)
    await slack.person("ana").click(card, button)
    return card


async def fill_in(slack, text, button, values):
    card, ana = await click(slack, text, button), slack.person("ana")
    # On a busy machine, a placeholder opens first.
    await slack.until(lambda: ana.modal and "One moment" not in ana.modal.text, 30)
    await ana.submit(values)
    return card


async def shows(slack, card, text):
    await slack.until(lambda: text in card.text, 30, what=f"{text!r} on {card!r}")


def script(*calls):
    """The input that has a scripted agent make these tool calls."""
    return {"messages": [{"role": "user", "content": json.dumps(calls)}]}


def tool_results(values):
    """By tool call, from a server's messages or from those in this process."""
    messages = [
        each if isinstance(each, dict) else each.model_dump() for each in values["messages"]
    ]
    results = {each["tool_call_id"]: each["content"] for each in messages if each["type"] == "tool"}
    return [str(results[call]) for call in sorted(results)]


@asynccontextmanager
async def python(*arguments):
    """A child process that is killed when the block ends."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, *map(str, arguments), stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


async def output(process):
    printed, _ = await process.communicate()
    assert process.returncode == 0
    return printed.decode()
