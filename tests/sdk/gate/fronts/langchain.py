"""`GateMiddleware` on a LangChain agent. A nested agent has no gate of its own."""

import json
import uuid

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver

import hgateway_sdk as hg
from hgateway_sdk.langchain import GateMiddleware
from tests.graphs.watched import ScriptedModel
from tests.sdk.gate.front import IN_PLACE, NESTS, ORDERS, PARALLEL, SESSIONS, USER, VALIDATOR, Front
from tests.sdk.gate.tools import TOOLS
from tests.support.agents import script, tool_results
from tests.support.runners import in_thread

OWN = [tool(each) for each in TOOLS]
HELPER = create_agent(ScriptedModel(), OWN)


def delegate(job: str) -> str:
    """Hand calls to another agent."""
    return "\n".join(tool_results(HELPER.invoke(script(*json.loads(job)))))


async def adelegate(job: str) -> str:
    return "\n".join(tool_results(await HELPER.ainvoke(script(*json.loads(job)))))


DELEGATE = StructuredTool.from_function(delegate, adelegate)
AGENT = create_agent(ScriptedModel(), [*OWN, DELEGATE], middleware=[GateMiddleware()])


class LangChain(Front):
    async def run(self, *calls, nested=False, in_order=False):
        given = script(("delegate", {"job": json.dumps(calls)})) if nested else script(*calls)
        config = {"max_concurrency": 1} if in_order else {}
        if "pausing" in self.name:
            config["configurable"] = {"thread_id": uuid.uuid4().hex}
            run = hg.arun if "async" in self.name else lambda *all: in_thread(hg.run, *all)
            running = run(AGENT.copy({"checkpointer": InMemorySaver()}), given, config)
        elif "async" in self.name:
            running = AGENT.ainvoke(given, config)
        else:
            running = in_thread(AGENT.invoke, given, config)
        return tool_results(await running)


TRAITS = VALIDATOR, PARALLEL, NESTS, ORDERS, SESSIONS, USER
FRONTS = [
    LangChain("langchain-sync", *TRAITS),
    LangChain("langchain-async", *TRAITS, IN_PLACE),
    LangChain("langchain-sync-pausing", *TRAITS),
    LangChain("langchain-async-pausing", *TRAITS),
]
