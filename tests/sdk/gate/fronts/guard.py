"""`@hg.guard` below a framework's validation, which `validate_call` stands for."""

import asyncio
import functools

from pydantic import ValidationError, validate_call

import hgateway_sdk as hg
from tests.sdk.gate.front import IN_PLACE, PARALLEL, SESSIONS, USER, VALIDATOR, Front
from tests.sdk.gate.tools import TOOLS
from tests.support.agents import THREAD, side_by_side
from tests.support.runners import in_thread


def awaitable(tool):
    @functools.wraps(tool)
    async def run(*args, **named):
        return tool(*args, **named)

    return run


SYNC = {tool.__name__: validate_call(hg.guard(tool)) for tool in TOOLS}
ASYNC = {tool.__name__: validate_call(hg.guard(awaitable(tool))) for tool in TOOLS}


def call(name, args):
    try:
        return SYNC[name](**args)
    except (hg.CallDenied, ValidationError) as error:
        return str(error)


async def acall(name, args):
    try:
        return await ASYNC[name](**args)
    except (hg.CallDenied, ValidationError) as error:
        return str(error)


class Waiting(Front):
    async def run(self, *calls):
        make = acall if IN_PLACE in self.traits else functools.partial(in_thread, call)
        return await asyncio.gather(*(make(*each) for each in calls))


class Pausing(Front):
    async def run(self, *calls):
        def node(each):
            async def anode(state):
                return {"log": [await acall(*each)]}

            return anode if "async" in self.name else lambda state: {"log": [call(*each)]}

        graph = side_by_side(*map(node, calls))
        if "async" in self.name:
            return (await hg.arun(graph, {}, THREAD))["log"]
        return (await in_thread(hg.run, graph, {}, THREAD))["log"]


EVERY = VALIDATOR, PARALLEL, SESSIONS, USER
FRONTS = [
    Waiting("guard-sync", *EVERY),
    Waiting("guard-async", *EVERY, IN_PLACE),
    Pausing("guard-sync-pausing", *EVERY),
    Pausing("guard-async-pausing", *EVERY),
]
