"""The examples in docs/content-types.md, and how a person answers each.

The tests run them and the screenshots show them, so that neither can drift from the page.
"""

import ast
import asyncio
import re
import uuid
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

import hgateway_sdk as hg
from tests.bot.samples import CONSENT
from tests.support.servers import ROOT

ANSWERS = {
    "approval": ("Approve", None),
    "approval-with-edits": ("Edit…", {"Amount": "80", CONSENT: True}),
    "pick-one": ("Asia Pacific", None),
    "pick-several": ("Choose…", {"Pick 1 to 2": ["Legal", "Support"]}),
    "ranking": ("Reorder…", {"1st": "Login loop"}),
    "free-text": ("Answer…", {"Account name": "Globex"}),
    "form": ("Fill in…", {"Boxes": "3", "Ship on": "2031-03-02", "Carrier": "DHL"}),
    "confirmation": ("Confirm", None),
    "draft": ("Edit…", {"Draft": "Sorry for the wait. Your parcel ships today."}),
    "tool-arguments": ("Edit…", {"Row limit": "50"}),
}


class State(TypedDict, total=False):
    answer: Any


@dataclass(frozen=True)
class Example:
    name: str
    code: str
    button: str
    entries: dict | None

    @property
    def response(self):
        return ast.literal_eval(self.code.rpartition("\n# ")[2])

    def start(self):
        """Run the example as a node of a real graph. The task's result is the final state."""

        @hg.hitl_node(channels=["#ops"])
        def review(state):
            names = {"hg": hg}
            exec(self.code, names)
            return {"answer": names["answer"]}

        graph = StateGraph(State).add_node(review).add_edge(START, "review")
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        return asyncio.create_task(hg.arun(graph.compile(InMemorySaver()), {}, config))


def examples():
    page = (ROOT / "docs" / "content-types.md").read_text(encoding="utf-8")
    found = re.findall(r"```python\n(.*?)```\s+!\[.*?\]\(images/(.*?)\.png\)", page, re.DOTALL)
    return [Example(name, code, *ANSWERS[name]) for code, name in found]
