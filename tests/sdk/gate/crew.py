"""Runs turns of the table in a real crew, in CrewAI's own environment.

Each line of input is a turn. Each line of output is what its model was told.
"""

import functools
import json
import os
import re
import sys
from pathlib import Path

from crewai import Agent, BaseLLM, Crew, Task

import hgateway_sdk as hg
from tests.sdk.gate import tools

DOCS = Path(__file__).parents[3] / "docs/frameworks.md"
RECIPE = {}
exec(re.search(r"## CrewAI.*?```python\n(.*?)```", DOCS.read_text(), re.S)[1], RECIPE)


class Scripted(BaseLLM):
    calls: list
    told: list

    def supports_function_calling(self):
        return True

    def call(self, messages, *args, **kwargs):
        self.told[:] = [each["content"] for each in messages if each["role"] == "tool"]
        made = [
            {"id": f"call_{n}", "function": {"name": name, "arguments": json.dumps(given)}}
            for n, (name, given) in enumerate(self.calls)
        ]
        return made if made and not self.told else "Done"


def update(user: str, patch: tools.Patch) -> str:
    """Change the given fields of a user. CrewAI hands over a model as a dict with every field."""
    return tools.update(user, tools.Patch(**{k: v for k, v in patch.items() if v is not None}))


def gated(function, is_async):
    @functools.wraps(function)
    async def awaitable(*args, **named):
        return function(*args, **named)

    guarded = hg.guard(awaitable if is_async else function)
    return RECIPE["tool"](RECIPE["errors_as_text"](guarded))


def agent(role, calls, **more):
    model = Scripted(model="scripted", calls=calls, told=[])
    return Agent(role=role, goal="Work", backstory="None", llm=model, **more)


def run(calls, nested, is_async, environment):
    os.environ.update(environment)
    hg.init()  # Each case has a gateway of its own.
    functions = [update if each is tools.update else each for each in tools.TOOLS]
    crew = [clerk := agent("clerk", calls, tools=[gated(each, is_async) for each in functions])]
    if nested:
        job = {"task": "Go", "context": "None", "coworker": "clerk"}
        crew.insert(0, agent("boss", [("delegate_work_to_coworker", job)], allow_delegation=True))
    task = Task(description="Go", expected_output="Done", agent=crew[0])
    Crew(agents=crew, tasks=[task]).kickoff()
    return clerk.llm.told


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(run(**json.loads(line))), file=replies, flush=True)
