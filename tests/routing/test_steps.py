import asyncio
from itertools import groupby

from hgateway_routing.steps import Cohorts, in_step


async def test_calls_take_each_step_in_a_row_and_in_the_order_that_they_came():
    cohorts, done = Cohorts(), []

    async def call(number):
        for _ in range(number):
            await in_step()
        await cohorts.start()
        for step in "abc":
            done.append(f"{step}{number}")
            await in_step()

    await asyncio.gather(*map(call, range(3)))

    assert " ".join(done) == "a0 a1 a2 b0 b1 b2 c0 c1 c2"


async def test_a_flood_starts_in_several_cohorts_despite_a_call_that_left():
    cohorts = Cohorts()
    starts = [cohorts.start() for _ in range(40)]
    starts[0].cancel()

    started = []
    while not starts[-1].done():
        await in_step()
        started.append(sum(each.done() for each in starts))

    assert [count for count, _ in groupby(started)] == [1, 16, 32, 40]
